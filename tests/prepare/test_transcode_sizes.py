"""`transcode --size`, `--fast-decode` and `--train-size`."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from repeats import essence, results_for
from skimage.metrics import peak_signal_noise_ratio
from torchvision.transforms.v2.functional import resize

from framegauge.core import FramegaugeError, kinds, open_source, transcode
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.sources.lerobot.recording import recording_options
from framegauge.core.video.encode.ahead import mapped_ahead
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.size_notes import SMALLER, size_notes

from clips import decoded_in_order, moving_frames, shared, write_images, write_video
from robots import CAMERA, DEPTH, change_feature, contents, copy_of, depth_maps, write_v2

WRIST, EXTERIOR = "observation.images.wrist", "observation.images.exterior"
QUICK = {"speed": "ultrafast", "crf": 15}


def by_torchvision(frames, width, height):
    planes = torch.from_numpy(np.array(frames)).movedim(-1, -3)
    return resize(planes, [height, width]).movedim(-3, -1).numpy()


def nearest_by_torch(maps, width, height):
    planes = torch.from_numpy(np.array(maps, "f4"))[None]
    return torch.nn.functional.interpolate(planes, (height, width), mode="nearest-exact")[0]


def mean_psnr(originals, copies):
    return np.mean(list(map(peak_signal_noise_ratio, originals, copies)))


def meta(root, name):
    return json.loads((root / "meta" / name).read_text())


def assert_describes(stats, frames, unit=255):
    values = np.reshape(frames, (-1, np.atleast_3d(frames[0]).shape[2])) / unit
    expected = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    for name, value in expected.items():
        assert np.allclose(stats[name], value[:, None, None], rtol=0, atol=1e-9), name
        assert np.shape(stats[name]) == (len(value), 1, 1)
    assert stats["count"] == [len(frames)]


@pytest.mark.parametrize(
    ("source", "stored", "words"),
    [
        ((640, 480), (640, 480), []),
        ((640, 480), (342, 256), ["undone"]),
        ((480, 640), (256, 342), ["undone"]),
        ((640, 480), (224, 224), ["undone", "aspect ratio"]),
        ((96, 96), (224, 224), ["enlarging"]),
        ((320, 192), (224, 224), ["undone", "aspect ratio", "enlarging"]),
    ],
)
def test_what_a_size_costs_is_said(source, stored, words):
    notes = size_notes(source, stored)
    assert len(notes) == len(words)
    assert all(word in note for word, note in zip(words, notes, strict=True))


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_threads_keep_the_order_and_read_little_ahead(threads):
    numbers = iter(range(100))
    results = mapped_ahead(str, numbers, threads)
    assert next(results) == "0"
    assert (ahead := next(numbers)) < 10
    assert list(results) == [str(one) for one in range(1, 100) if one != ahead]


@pytest.mark.parametrize(("size", "stored"), [(32, (48, 32)), ((45, 33), (45, 33))])
def test_a_tree_is_resized_and_scored_as_stored_or_as_fed(tmp_path, frames, size, stored):
    write_images(tmp_path / "tree/stills", frames)
    video, out = write_video(tmp_path / "tree/video.mp4", frames), tmp_path / "out"
    originals = {"stills.mp4": frames, "video.mp4": decoded_in_order(video)}
    for fed in (None, (24, 20)):
        done = transcode(video.parent, out, "h264", size=size, train_size=fed, **QUICK)
        assert done.attrs["warnings"].count(SMALLER) == 1
        assert len(done) == 2
        for row in done.to_dict("records"):
            copy = open_source(out / row["item"])[:]
            assert copy.shape[2:0:-1] == (row["stored_width"], row["stored_height"]) == stored
            assert row["skipped"] == bool(fed)  # scored anew, and not written anew
            pair = (by_torchvision(one, *fed or stored) for one in (originals[row["item"]], copy))
            assert row["psnr"] == pytest.approx(mean_psnr(*pair), abs=0.05)


def test_stills_are_torchvisions_pictures(tmp_path, folder, frames):
    transcode(folder, tmp_path / "out", "png", size="40x24")
    written = [np.array(Image.open(one)) for one in sorted((tmp_path / "out").glob("*/*.png"))]
    assert np.abs(by_torchvision(frames, 40, 24).astype(int) - written).max() <= 1


def test_fast_decoding_reaches_the_encoder_and_the_rows(cli, tmp_path, frames):
    video = write_video(tmp_path / "a.mp4", frames)
    for word, cabac in (("off", b"cabac=1"), ("on", b"cabac=0")):
        command = ["--out", tmp_path / word, "--codec=h264", "--size=source"]
        (row,) = cli("transcode", video, *command, f"--fast-decode={word}")["rows"]
        assert cabac in (tmp_path / word / "a.mp4").read_bytes()
        assert (row["size"], row["fast_decode"], row["stored_width"]) == (None, word == "on", 96)


@pytest.mark.parametrize(("codec", "pix_fmt"), [("png", None), ("ffv1", "gray16le")])
def test_depth_is_never_blended(tmp_path, codec, pix_fmt):
    root = write_images(tmp_path / "maps", maps := depth_maps(3))
    row = transcode(root, tmp_path / "out", codec, pix_fmt=pix_fmt, size=30).iloc[0]
    with open_source(row["path"]) as copy:
        written = [copy.depth(number) for number in range(3)]
    assert np.array_equal(written, nearest_by_torch(maps, 44, 30))
    assert row["depth_rmse"] == 0


@pytest.mark.parametrize("name", ["v21_video", "v30_video", "v30_image"])
def test_a_dataset_describes_what_is_stored(tmp_path, name):
    root, out = shared(f"lerobot/{name}"), tmp_path / "out"
    options = {"camera": "exterior", "size": (48, 32), "fast_decode": True, **QUICK}
    transcode(root, out, "h264", **options)
    feature = meta(out, "info.json")["features"][EXTERIOR]
    assert feature["shape"] == [32, 48, 3]
    assert (feature["info"]["video.width"], feature["info"]["video.height"]) == (48, 32)
    if name == "v21_video":
        old, new = (
            [json.loads(line)["stats"] for line in (one / "meta/episodes_stats.jsonl").open()]
            for one in (root, out)
        )
    else:
        assert feature["info"]["video.fast_decode"] == 1
        old, new = ([*episode_stats(one), meta(one, "stats.json")] for one in (root, out))
    for number, (before, after) in enumerate(zip(old, new, strict=True)):
        frames = open_source(out, camera=EXTERIOR, episode=number if number < 4 else None)[:]
        assert_describes(after[EXTERIOR], frames)
        assert after[EXTERIOR].keys() == before[EXTERIOR].keys()
        assert after | {EXTERIOR: None} == before | {EXTERIOR: None}
        if "q10" in after[EXTERIOR] and number < 4:
            tenth = np.quantile(frames, 0.1, axis=(0, 1, 2), method="inverted_cdf")
            assert np.allclose(np.ravel(after[EXTERIOR]["q10"]), tenth / 255)
    if name != "v30_image":
        assert open_source(out, camera=WRIST).width == 320
    written = contents(out / "meta")
    again = transcode(root, out, "h264", **options)  # from the ledger alone
    assert again["skipped"].all()
    assert contents(out / "meta") == written


def episode_stats(root):
    for line in pq.read_table(root / "meta/episodes").to_pylist():
        stats = {}
        for column in (one for one in line if one.startswith("stats/")):
            _, key, name = column.split("/")
            stats.setdefault(key, {})[name] = line[column]
        yield stats


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ([3, 64, 96], [3, 32, 48]),
        ([96, 64, 3], [48, 32, 3]),
        ([3, 480, 640], [3, 32, 48]),
        ([64, 96], [32, 48]),
        (None, [32, 48, 3]),
    ],
)
def test_a_shape_keeps_its_order(tmp_path, stated, expected):
    root = write_v2(tmp_path / "robot", [moving_frames(2)])
    change_feature(root, CAMERA, shape=stated)
    transcode(root, tmp_path / "out", "h264", size=32, **QUICK)
    assert meta(tmp_path / "out", "info.json")["features"][CAMERA]["shape"] == expected


@pytest.mark.parametrize(("farthest", "unit"), [(3.1, 1000), (3100, 1)])
def test_a_depth_camera_keeps_its_values_and_its_unit(tmp_path, farthest, unit):
    root, out = (
        write_v2(tmp_path / "robot", [moving_frames(3)], depths=[depth_maps(3)]),
        tmp_path / "out",
    )
    stats = {name: [[[farthest]]] for name in ("min", "max", "mean", "std")} | {"count": [3]}
    (root / "meta/stats.json").write_text(json.dumps({DEPTH: stats}))
    transcode(root, out, "h264", size=32, per_camera={"depth": {"codec": "hevc", "size": (40, 24)}})
    before, after = (
        [open_source(one, camera=DEPTH).depth(number) for number in range(3)] for one in (root, out)
    )
    assert np.array_equal(after, nearest_by_torch(before, 40, 24))
    assert_describes(meta(out, "stats.json")[DEPTH], after, unit)
    shapes = [one["shape"] for one in meta(out, "info.json")["features"].values()]
    assert shapes == [[32, 48, 3], [24, 40, 1]]


def test_statistics_that_cannot_be_read_leave_no_dataset(tmp_path):
    root = write_v2(tmp_path / "robot", [moving_frames(2)])
    (root / "meta/episodes_stats.jsonl").write_text('{"episode_index": 0}')
    done = transcode(root, tmp_path / "out", "h264", size=32, **QUICK)
    assert "episodes_stats.jsonl cannot be read: 'stats' is missing" in done["error"].iloc[-1]
    assert not (tmp_path / "out/meta/info.json").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "45x32"}, "would be 45×32, which yuv420p cannot hold"),
        ({"size": 33}, "Use yuv444p, or a size with even sides"),
        ({"size": (1, 2, 3)}, r"size is \(1, 2, 3\); it must be width and height"),
        ({"size": "32,64"}, "one value for each setting"),
        ({"per_camera": "wrist:size=0"}, "For observation.images.wrist: size is '0'"),
        ({"fast_decode": "yes"}, "it must be off or on"),
        ({"train_size": "224"}, "train-size is '224'; it must be width and height"),
    ],
)
def test_bad_sizes_are_refused(tmp_path, options, message):
    with pytest.raises(FramegaugeError, match=message):
        kinds.plan(
            TranscodeRequest(shared("lerobot/v30_video"), tmp_path / "out", "h264", **options)
        )


def test_a_camera_that_undoes_the_main_size_is_repeated_so(tmp_path):
    own = "wrist:size=source:fast_decode=off"
    root, options = copy_of("v30_video", tmp_path), {"size": 96, "fast_decode": "on"}
    first = results_for(TranscodeRequest(root, tmp_path / "out", "h264", per_camera=own, **options))
    assert first.spec.per_camera == {WRIST: Encoding.of("h264")}
    assert essence(kinds.plan(first.request)) == essence(first.spec)


def test_the_estimate_is_of_the_stored_size(cli, tmp_path):
    command = ["transcode", shared("lerobot/v30_video"), "--out", tmp_path / "out", "--codec=h264"]
    command += ["--size=48", "--speed=ultrafast"]
    planned = cli(*command, "--dry-run")
    assert SMALLER in planned["warnings"]
    cli(*command)
    written = sum(map(len, contents(tmp_path / "out").values()))
    assert planned["estimate"]["bytes"] == pytest.approx(written, rel=0.25)


def test_only_a_size_or_fast_decoding_changes_whose_a_folder_is(tmp_path, folder):
    transcode(folder, out := tmp_path / "out", "png")
    (ledger,) = out.glob("*/job.json")
    as_released = {"codec": "png"} | dict.fromkeys(("pix_fmt", "gop", "crf", "quality", "speed"))
    assert json.loads(ledger.read_text())["job"]["encoding"] == as_released
    with pytest.raises(FramegaugeError, match="another job or settings"):
        transcode(folder, out, "png", size=32)


def test_the_recorder_is_told_of_fast_decoding_and_cannot_resize():
    def options(**settings):
        return recording_options(Encoding.of("av1", **settings), None)

    assert "--dataset.rgb_encoder.fast_decode=2" in options(fast_decode=True)[0]
    assert "fast_decode" not in " ".join(options()[0])
    assert options(size="224x224")[0] == []

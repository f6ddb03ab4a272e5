"""With a training size, studies measure what torchvision would hand to the model."""

import json
import shlex

import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio
from torchvision.transforms.v2.functional import resize

from framegauge.core import (
    FramegaugeError,
    kinds,
    open_source,
    recommend,
    sweep,
    transcode,
    worst_frames,
)
from framegauge.core.studies.compression import RecommendRequest, SweepRequest
from framegauge.core.studies.compression.applying import transcode_options
from framegauge.core.studies.compression.measure import load_times
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.sizes import stored_wh

from clips import decoded_in_order, moving_frames, write_images, write_video
from robots import CAMERA, copy_of, depth_maps, write_v2

FRAMES = moving_frames(16, 192, 128)
SEEN = 64, 48
H264 = {"codec": "h264", "pix_fmt": "yuv444p", "speed": "veryfast"}


def as_seen(frames, size_wh=SEEN):
    planes = torch.from_numpy(np.array(frames)).permute(0, 3, 1, 2)
    return resize(planes, size_wh[::-1], antialias=True).permute(0, 2, 3, 1).numpy()


def psnr_as_seen(originals, decoded, size_wh=SEEN):
    pairs = zip(as_seen(originals, size_wh), as_seen(decoded, size_wh), strict=True)
    return np.mean([peak_signal_noise_ratio(old, new) for old, new in pairs])


def followed(cli, command, folder):
    return cli(*shlex.split(command)[1:], cwd=folder)


@pytest.mark.parametrize(
    ("size", "source_wh", "expected"),
    [
        (None, (640, 480), (640, 480)),
        ("224x224", (640, 480), (224, 224)),
        ("224", (640, 480), (298, 224)),
        ("224", (360, 640), (224, 398)),
        ("95", (127, 95), (127, 95)),
        ("33", (100, 100), (33, 33)),
    ],
)
def test_a_short_side_keeps_the_shape(size, source_wh, expected):
    assert stored_wh(size, source_wh) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": "0x10"}, "size is '0x10'"),
        ({"size": "big"}, "size is 'big'"),
        ({"fast_decode": "2"}, "must be off or on"),
        ({"train_size": "224"}, "train-size is '224'; it must be width and height"),
        ({"train_size": (224, 22.5)}, r"such as \(224, 224\)"),
        ({"train_size": "4x4", "min_ssim": 0.9}, "The training size is too small for SSIM"),
        ({"goal": "best"}, "no goal 'best'"),
        ({"max_size_vs_source": 0}, "must be above 0"),
        ({"step_ms": 10, "batch_size": 0}, "batch-size is 0"),
    ],
)
def test_bad_options_are_refused_before_a_run(options, cause):
    with pytest.raises(FramegaugeError, match=cause):
        kinds.plan(RecommendRequest("sample:tabletop", min_psnr=30, **options))


def test_every_stored_size_is_scored_as_torchvision_delivers_it(tmp_path):
    folder = write_images(tmp_path / "frames", FRAMES, "{}.png")
    sizes = "source,96,64x48"
    rows = sweep(folder, **H264, crf=18, size=sizes, fast_decode="off,on", train_size="64x48")
    shapes = rows[["size", "stored_width", "stored_height"]].drop_duplicates()
    assert shapes.fillna("source").to_numpy().tolist() == [
        ["source", 192, 128],
        ["96", 144, 96],
        ["64x48", 64, 48],
    ]
    assert rows["fast_decode"].tolist() == [False, True] * 3
    for row in rows.itertuples():
        decoded = decoded_in_order(row.path)
        assert decoded[0].shape[1::-1] == (row.stored_width, row.stored_height)
        assert row.psnr == pytest.approx(psnr_as_seen(FRAMES, decoded), abs=0.1)
        with open(row.path, "rb") as file:  # noqa: PTH123 - x264 writes its settings into it
            assert (b"cabac=0" in file.read()) == row.fast_decode
    worst = worst_frames(rows, 0)
    assert np.abs(worst.original - as_seen(FRAMES[worst.frames]).astype(int)).max() <= 1
    assert worst.decoded.shape == worst.original.shape


def test_without_a_training_size_lost_detail_counts_in_full(tmp_path):
    folder = write_images(tmp_path / "frames", FRAMES, "{}.png")
    rows = sweep(folder, codec="png", size="64x48")
    enlarged = as_seen(as_seen(FRAMES), (192, 128))
    assert rows["psnr"].item() == pytest.approx(psnr_as_seen(FRAMES, enlarged, (192, 128)), abs=0.1)
    assert any("Without --train-size" in note for note in rows.attrs["warnings"])


@pytest.mark.parametrize("decoder", ["framegauge", "pyav", "opencv"])
def test_what_is_timed_ends_at_the_training_size(tmp_path, monkeypatch, decoder):
    delivered, real = [], load_times.timed_rounds

    def spy(calls, seed):
        delivered.append(calls[None](0).shape)
        return real(calls, seed)

    def resizing(frames, size_wh):
        delivered.append((frames.shape[2], size_wh))
        return real_resizing(frames, size_wh)

    real_resizing = load_times.resized_for_training
    monkeypatch.setattr(load_times, "timed_rounds", spy)
    monkeypatch.setattr(load_times, "resized_for_training", resizing)
    video = write_video(tmp_path / "clip.mp4", FRAMES)
    rows = sweep(video, **H264, size="96,64x48", train_size=SEEN, decoder=decoder)
    assert set(rows["status"]) == {"ok"}
    assert set(delivered) == {(1, 48, 64, 3), (192, SEEN), (144, SEEN)}


def test_a_preset_is_tried_at_each_stored_size():
    plain, both = (
        kinds.plan(SweepRequest("sample:tabletop", preset="codecs", size=sizes)).encodings
        for sizes in (None, "source,128")
    )
    assert both[::2] == plain
    assert [one.model_copy(update={"size": None}) for one in both[1::2]] == list(plain)
    assert {one.size for one in both[1::2]} == {"128"}


def test_depth_is_never_blended(tmp_path):
    maps = depth_maps(6)
    folder = write_images(tmp_path / "depth", maps, "{}.png")
    rows = sweep(folder, codec="ffv1", size="40x24", train_size="40x24")
    assert (rows["depth_rmse"].item(), rows["zeros_lost"].item()) == (0, 0)
    worst = worst_frames(rows, 0)
    assert worst.decoded.shape[1:] == (24, 40)
    assert 0 in worst.decoded
    assert np.isin(worst.decoded, maps).all()


def test_a_sweeps_pick_is_delivered_as_promised(tmp_path, cli):
    folder = write_images(tmp_path / "frames", FRAMES, "{}.png")
    advice = sweep(folder, **H264, crf=14, size="96", train_size="64x48", min_psnr=30).attrs
    assert "cannot be undone" in advice["headline"]["detail"]
    (pick,) = advice["picks"].values()
    (row,) = followed(cli, advice["transcode_command"], tmp_path)["rows"]
    assert psnr_as_seen(FRAMES, decoded_in_order(row["path"])) == pytest.approx(
        pick["psnr"], abs=0.1
    )
    assert row["psnr"] == pytest.approx(pick["psnr"], abs=0.3)


def test_the_fastest_is_no_worse_and_no_larger_on_every_camera(tmp_path, cli, monkeypatch):
    root = copy_of("v30_video", tmp_path)
    narrowed = {"codec": "h264", "gop": 2, "fast_decode": "on", "size": "64x48", "frames": 12}
    advice = recommend(root, train_size="64x48", decoder="framegauge", **narrowed).attrs
    assert (advice["goal"], advice["limits"]["size_vs_source"]) == ("fastest", 1)
    followed(cli, advice["transcode_command"], tmp_path)
    (out,) = tmp_path.glob("v30_video-h264-*")
    # What today's setting loses, found with other code.
    again = tmp_path / "again"
    before = after = 0
    assert len(advice["checked"]) > 1
    for check in advice["checked"]:
        old, new = (sorted(one.glob(f"videos/{check['camera']}/*/*")) for one in (root, out))
        originals = np.concatenate(list(map(decoded_in_order, old)))
        folder = write_images(again / check["camera"], originals, "{}.png")
        rate = json.loads((root / "meta/info.json").read_text())["fps"]
        (path,) = transcode(folder, f"{folder}-av1", "av1", crf=30, fps=rate)["path"]
        today = psnr_as_seen(originals, decoded_in_order(path))
        assert check["limits"]["psnr"] == pytest.approx(today, abs=0.8)
        copied = np.concatenate(list(map(decoded_in_order, new)))
        assert 0 <= psnr_as_seen(originals, copied) - check["limits"]["psnr"] < 2
        before += sum(one.stat().st_size for one in old)
        after += sum(one.stat().st_size for one in new)
    assert after <= before
    monkeypatch.chdir(tmp_path)
    exec(advice["training_code"], names := {})
    assert names["dataset"][3][advice["checked"][0]["camera"]].shape == (3, 48, 64)


def test_each_camera_is_written_at_its_own_size(tmp_path):
    root = copy_of("v30_video", tmp_path)
    facts = open_source(root).describe()
    encodings = Encoding.of("h264", size="32x32", fast_decode=True), Encoding.of("h264")
    by_camera = dict(zip(facts["cameras"], encodings, strict=True))
    transcode(root, tmp_path / "out", **transcode_options(facts, by_camera, {}))
    widths = [open_source(tmp_path / "out", camera=key).width for key in by_camera]
    assert widths == [32, open_source(root, camera=facts["cameras"][1]).width]


def test_no_one_is_told_that_training_is_fed_while_a_camera_is_not_counted(tmp_path):
    root = write_v2(tmp_path / "robot", [FRAMES], depths=[depth_maps(len(FRAMES), 192, 128)])
    loop = {"step_ms": 1e6, "decoder": "framegauge", "min_psnr": 25}
    advice = recommend(root, **H264, gop=2, **loop).attrs
    assert advice["training"]["today"]["waits"] == "unsure"
    assert "That leaves out depth." in " ".join(advice["verdict"])


def test_a_size_that_nothing_reaches_is_named(tmp_path):
    video = write_video(tmp_path / "clip.mp4", FRAMES)
    limits = {"min_psnr": 35, "max_size_vs_source": 0.01}
    for goal in ("smallest", "fastest"):
        rows = recommend(video, **H264, gop=2, train_size=SEEN, goal=goal, step_ms=1e5, **limits)
        advice, nearest = rows.attrs, rows.attrs["nearest"]
        assert (advice["best"], advice["binding"]) == (None, ["size_vs_source"])
        assert nearest["psnr"] >= 35
        same = rows[
            rows["path"]
            == nearest["path"].replace(f"crf{nearest['crf']}", f"crf{nearest['crf'] + 1}")
        ]
        assert same["psnr"].item() < 35
        assert "training does not wait for data" in " ".join(advice["verdict"])
        assert "within 0.01× today's size" in advice["verdict"][0]


def test_images_have_no_setting_to_match_and_the_run_says_so(tmp_path):
    root = write_v2(tmp_path / "robot", [FRAMES], as_images=True)
    spec = kinds.plan(RecommendRequest(root, camera=CAMERA, train_size=SEEN))
    assert (spec.limits, spec.is_psnr_as_today) == ({"psnr": 40, "size_vs_source": 1}, False)
    assert any("least PSNR is 40 dB" in note for note in spec.warnings)


@pytest.mark.parametrize(("step_ms", "waits"), [(0.01, "yes"), (3_000_000, "no")])
def test_speed_is_advised_only_to_training_that_waits(tmp_path, step_ms, waits):
    folder = write_images(tmp_path / "frames", FRAMES, "{}.png")
    loop = {"step_ms": step_ms, "batch_size": 32, "workers": 1}
    advice = recommend(folder, **H264, gop=2, size="64x48", train_size=SEEN, **loop).attrs
    assert advice["training"]["today"]["waits"] == waits
    if waits == "no":
        assert advice["keep"]
        assert "Training does not wait for data" in advice["headline"]["detail"]
    else:
        assert "training waits for data at least" in " ".join(advice["verdict"])

"""In one environment with the real LeRobot. Only `make lerobot` collects this file."""

import json
import re
import shlex
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from huggingface_hub import HfApi
from lerobot.datasets import video_utils
from lerobot.datasets.dataset_metadata import CODEBASE_VERSION
from lerobot.datasets.language import language_feature_info
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.datasets.utils import get_safe_version
from lerobot.datasets.video_utils import FrameTimestampError, decode_video_frames
from lerobot_training import pixels_of, trained
from skimage.metrics import peak_signal_noise_ratio
from torchcodec import decoders
from torchvision.transforms.v2 import Resize

from framegauge.core import FrameDataset, RobotDataset, open_source, transcode
from framegauge.core.base.errors import UnsupportedError
from framegauge.core.kinds import results_of
from framegauge.core.video.decoders import LEROBOT_DECODERS, reading_with
from framegauge.core.video.encode.priority import priority_kept
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from clips import moving_frames, shared, write_video
from robots import (
    CAMERA,
    CAMERAS,
    DEPTH,
    EDITS,
    RANGE,
    Edit,
    change_column,
    change_feature,
    contents,
    copy_of,
    depth_maps,
    number_in,
    write_edited,
)

WRIST = "observation.images.wrist"


@pytest.mark.parametrize("backend", ["torchcodec", "pyav"])
def test_both_datasets_feed_dataloaders_side_by_side(backend):
    root = shared("lerobot/v30_video")
    fps = float(open_source(root).fps)
    theirs = LeRobotDataset(
        "lab/arm", root, delta_timestamps={WRIST: [-2 / fps, 0]}, video_backend=backend
    )
    loaders = [
        torch.utils.data.DataLoader(one, 16, num_workers=1)
        for one in (FrameDataset(root, [-2, 0], camera=WRIST), theirs)
    ]
    count = 0
    for ours, expected in zip(*loaders, strict=True):
        assert torch.equal(ours["index"], expected["index"])
        assert torch.equal(ours["is_pad"], expected[f"{WRIST}_is_pad"])
        assert torch.equal(ours["frames"], pixels_of(expected[WRIST]))
        count += len(ours["index"])
    assert count == 133


@pytest.mark.parametrize(
    ("name", "codec"), [("v30_video", "h264"), ("v30_video", "hevc"), ("v30_image", "av1")]
)
def test_lerobot_loads_what_we_transcoded(cli, tmp_path, name, codec):
    root, out = shared(f"lerobot/{name}"), tmp_path / "out"
    assert cli("transcode", root, "--out", out, "--codec", codec, "--gop=5", "--crf=12")["done"]
    before, after = (LeRobotDataset("lab/arm", one) for one in (root, out))
    assert len(before) == len(after) == 133
    for key in after.meta.camera_keys:
        assert after.meta.features[key]["info"]["video.codec"] == codec
    ours = {key: open_source(out, camera=key) for key in after.meta.camera_keys}
    for index in range(len(after)):
        old, new = before[index], after[index]
        assert torch.equal(old["action"], new["action"])
        for key, source in ours.items():
            assert np.array_equal(pixels_of(new[key]), source[index])
            assert (old[key] - new[key]).abs().mean() < 0.03


def assert_rows_are_lerobots(root, backend="pyav", episodes=None):
    """Returns the number of each row's picture, as LeRobot gives it, by camera."""
    theirs = LeRobotDataset("lab/arm", root, episodes, video_backend=backend)
    rows, numbers = [theirs[index] for index in range(len(theirs))], {}
    for key in theirs.meta.camera_keys:
        ours = FrameDataset(root, camera=key, episode=episodes and episodes[0])
        assert len(ours) == len(rows)
        for index, row in enumerate(rows):
            sample, is_depth = ours[index], key in (DEPTH, RANGE)
            expected = row[key][0].round() if is_depth else pixels_of(row[key])
            assert torch.equal(sample["frames"][0].to(expected.dtype), expected)
            assert sample["episode"] == row["episode_index"]
            numbers.setdefault(key, []).append(number_in(expected))
    return numbers


@pytest.mark.parametrize("name", [name for name, edit in EDITS.items() if all(edit.kept)])
def test_edited_rows_get_lerobots_pictures_also_after_transcoding(tmp_path, name):
    root = write_edited(tmp_path / "edited", EDITS[name])
    recorded = dict.fromkeys(CAMERAS, tuple(number for _, number in EDITS[name].recorded))
    transcode(root, tmp_path / "half", "h264", pix_fmt="yuv444p", crf=10, speed="ultrafast")
    transcode(tmp_path / "half", out := tmp_path / "out", "hevc", pix_fmt="gray12le")
    assert set(LeRobotDataset("lab/arm", out).meta.video_keys) == set(CAMERAS)
    for one, backend in ((root, "pyav"), (out, "pyav"), (out, "torchcodec")):
        numbers = assert_rows_are_lerobots(one, backend)
        assert {key: tuple(found) for key, found in numbers.items()} == recorded


def test_one_episode_and_a_table_out_of_order_are_read_as_lerobot_does(tmp_path):
    root = write_edited(tmp_path / "stale", EDITS["file index behind"])
    assert assert_rows_are_lerobots(root, episodes=[1])[DEPTH] == [8, 9, 12, 13, 15]
    root = write_edited(tmp_path / "swapped", Edit(lines=(1, 0, 2)))
    assert assert_rows_are_lerobots(root)[DEPTH][:2] == [8, 9]


def test_history_is_counted_in_rows_as_lerobot_does(tmp_path):
    root = write_edited(tmp_path / "edited", EDITS["rows dropped"], cameras=[DEPTH])
    theirs = LeRobotDataset("lab/arm", root, delta_timestamps={DEPTH: [-2 / 25, 0, 1 / 25]})
    for index, ours in enumerate(FrameDataset(root, [-2, 0, 1])):
        assert torch.equal(ours["frames"].float(), theirs[index][DEPTH][:, 0])
        assert torch.equal(ours["is_pad"], theirs[index][f"{DEPTH}_is_pad"])
    assert index == 15


def test_float_depth_is_in_lerobots_millimetres():
    root = shared("faults/lerobot-float-depth")
    theirs = LeRobotDataset("lab/arm", root)[40]["observation.images.exterior"][0]
    assert np.array_equal(open_source(root).depth(40), theirs.round())


def test_the_default_revision_is_the_one_that_lerobot_picks(hub, monkeypatch):
    files = {str(name): data for name, data in contents(shared("lerobot/v30_video")).items()}
    commits = {ref: hub.push("datasets/lab/arm", files, ref) for ref in ("v2.1", "v3.0", "main")}
    monkeypatch.setattr("lerobot.datasets.utils.HfApi", partial(HfApi, hub.address))
    theirs = get_safe_version("lab/arm", CODEBASE_VERSION)
    assert open_source("hf:lab/arm").describe()["revision"] == commits[theirs]


def test_vmaf_is_measured_without_libvmaf(cli):
    result = cli("sweep", shared("video/robot_exterior.mp4"), "--crf=15,45", "--frames=4", "--vmaf")
    better, worse = (row["vmaf"] for row in result["rows"])
    assert 90 < better <= 100
    assert worse < better - 20
    assert any("vmaf-torch" in text for text in result["warnings"])


@pytest.fixture
def work(monkeypatch):
    """A context that lists what PyAV and torchcodec are asked to do."""
    steps, real_open = [], av.open

    def watched(frame):
        def to_ndarray(**options):
            steps.append(("convert", frame.pts, options))
            return frame.to_ndarray(**options)

        return SimpleNamespace(pts=frame.pts, to_ndarray=to_ndarray)

    @contextmanager
    def watched_open(*arguments, **options):
        with real_open(*arguments, **options) as container:

            def seek(offset, **options):
                steps.append(("seek", offset))
                container.seek(offset, **options)

            def decode(stream):
                context = stream.codec_context
                steps.append(("threads", context.thread_count, context.thread_type))
                return map(watched, container.decode(stream))

            yield SimpleNamespace(
                streams=container.streams, demux=container.demux, seek=seek, decode=decode
            )

    class WatchedDecoder(decoders.VideoDecoder):
        def __init__(self, source, **options):
            super().__init__(source, **options)
            self.opened = hasattr(source, "read"), options

        def get_frames_at(self, indices):
            steps.append(("batch", indices, self.opened))
            return super().get_frames_at(indices)

    @contextmanager
    def watching():
        with monkeypatch.context() as patch:
            patch.setattr(av, "open", watched_open)
            patch.setattr(decoders, "VideoDecoder", WatchedDecoder)
            # Its own would still hold the decoders that earlier tests opened, unwatched.
            patch.setattr(video_utils, "_default_decoder_cache", video_utils.VideoDecoderCache())
            yield steps

    return watching


def assert_same_work(steps, ours, theirs):
    """Two calls for the same frames: ours gives [N, H, W, 3], and LeRobot's [N, 3, H, W]."""
    expected, their_steps = theirs().movedim(1, -1).numpy(), steps.copy()
    steps.clear()
    delivered = ours()
    assert steps == their_steps != []
    assert np.array_equal(delivered, expected)
    assert delivered.strides[1:] == expected.strides[1:], "another layout means another copy"
    steps.clear()


@pytest.mark.parametrize("backend", LEROBOT_DECODERS)
@pytest.mark.parametrize(("codec", "gop"), [("av1", 2), ("h264", 2), ("h264", 10), ("hevc", 10)])
def test_our_way_does_lerobots_work_on_our_encodings(tmp_path, work, backend, codec, gop):
    path = tmp_path / "clip.mp4"
    write_encoding(moving_frames(25), (96, 64), Fraction(30), Encoding.of(codec, gop=gop), path)
    with work() as steps, reading_with(backend, path, (96, 64), as_lerobot=True) as read:
        for request in ([24], *([index] for index in range(24)), [9, 10], [3, 22], [23, 24]):
            times = np.float32(np.divide(request, 30)).tolist()
            theirs = partial(decode_video_frames, path, times, 1e-4, backend, return_uint8=True)
            assert_same_work(steps, partial(read, request), theirs)


@pytest.mark.parametrize("backend", LEROBOT_DECODERS)
def test_our_way_does_the_work_of_lerobots_dataset_on_its_own_file(work, backend):
    root = shared("lerobot/v30_video")
    theirs = LeRobotDataset("lab/arm", root, video_backend=backend, return_uint8=True)
    path = root / theirs.meta.get_video_file_path(0, WRIST)
    with work() as steps, reading_with(backend, path, (320, 192), as_lerobot=True) as read:
        for index in range(96):  # three episodes in one file
            row = theirs.hf_dataset[index]
            asked = {WRIST: [float(row["timestamp"])]}
            frames = theirs.reader._query_videos(asked, int(row["episode_index"]))[WRIST][None]
            if row["episode_index"] == 0:
                assert_same_work(steps, partial(read, [index]), lambda frames=frames: frames)
            else:  # its times are rounded within the episode, so other frames cost one more
                assert np.array_equal(read([index]), frames.movedim(1, -1))


def test_our_way_misses_a_frame_of_an_open_gop_as_lerobot_does(tmp_path):
    options = {"x265-params": "keyint=8:min-keyint=8:open-gop=1:bframes=3:b-adapt=0:log-level=none"}
    path = write_video(tmp_path / "open.mp4", moving_frames(24), "libx265", **options)
    with pytest.raises(FrameTimestampError):
        decode_video_frames(path, [7 / 25], 1e-4, "pyav")
    with (
        reading_with("pyav", path, (96, 64), as_lerobot=True) as read,
        pytest.raises(UnsupportedError, match=r"misses the frame at 0\.280 s"),
    ):
        read([7])


def test_lerobot_loads_cameras_that_have_their_own_settings(tmp_path):
    root, out = write_edited(tmp_path / "edited", Edit()), tmp_path / "out"
    colour = [key for key in CAMERAS if key not in (DEPTH, RANGE)]
    own = {
        DEPTH: {"codec": "hevc"},
        RANGE: {"codec": "hevc"},
        colour[0]: {"codec": "vp9", "crf": 10},
    }
    transcode(root, out, "h264", pix_fmt="yuv444p", crf=10, per_camera=own)
    features = LeRobotDataset("lab/arm", out).meta.features
    codecs = [features[key]["info"]["video.codec"] for key in (*colour, DEPTH, RANGE)]
    assert codecs == ["vp9", "h264", "hevc", "hevc"]
    for backend in ("pyav", "torchcodec"):
        assert assert_rows_are_lerobots(out, backend) == assert_rows_are_lerobots(root)


def test_lerobot_loads_what_a_recommendation_promised(cli, tmp_path):
    root = shared("lerobot/v30_video")
    options = "--codec=h264", "--pix-fmt=yuv444p", "--gop=5", "--frames=10", "--min-psnr=38"
    advice = cli("recommend", root, *options)
    assert "LeRobot's torchcodec decoding" in advice["verdict"][0]
    cli(*shlex.split(advice["command"])[1:], cwd=tmp_path)
    before, after = (LeRobotDataset("lab/arm", one) for one in (root, *tmp_path.glob("v30_video*")))
    pairs = [(before[index], after[index]) for index in range(len(before))]
    for promise in advice["promised"]:
        key = promise["camera"]
        by_frame = [
            peak_signal_noise_ratio(old[key].numpy(), new[key].numpy()) for old, new in pairs
        ]
        assert 37.8 <= np.mean(by_frame) == pytest.approx(promise["psnr"], abs=0.2)


def assert_same_samples(root, **options):
    """One by one, and as a DataLoader's batches; and what training reads beside them."""
    theirs, ours = LeRobotDataset("lab/arm", root, **options), RobotDataset(root, **options)
    order = np.random.default_rng(0).permutation(len(theirs)).tolist()
    for index, sample in zip(order, ours.__getitems__(order), strict=True):
        expected = theirs[index]
        assert sample.keys() == expected.keys()
        for key, value in expected.items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(sample[key], value, rtol=0, atol=0, msg=key)
            else:
                assert sample[key] == value, key
    for name in ("num_frames", "num_episodes", "episodes", "fps", "features"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert dict(ours.absolute_to_relative_idx or {}) == (theirs.absolute_to_relative_idx or {})
    keys = ["camera_keys", "video_keys", "image_keys", "depth_keys", "has_language_columns"]
    for name in (*keys, "total_episodes", "total_frames", "total_tasks", "robot_type", "shapes"):
        assert getattr(ours.meta, name) == getattr(theirs.meta, name), name
    np.testing.assert_equal(ours.meta.stats, theirs.meta.stats)
    assert ours.meta.tasks.equals(theirs.meta.tasks)
    assert list(ours.meta.episodes) == list(theirs.meta.episodes)


EXTERIOR = "observation.images.exterior"
WINDOWS = {"action": [step / 30 for step in range(40)], "index": [0], EXTERIOR: [-2 / 30, 0, 0]}


@pytest.mark.parametrize("name", ["v30_video", "v30_image"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"delta_timestamps": WINDOWS, "episodes": [3, 1], "return_uint8": True},
        {"delta_timestamps": {EXTERIOR: [1 / 30]}, "episodes": [2], "image_transforms": Resize(9)},
    ],
)
def test_robot_datasets_samples_are_lerobots(name, options):
    assert_same_samples(shared(f"lerobot/{name}"), **options)


@pytest.mark.parametrize("unit", ["mm", "m"])
def test_every_kind_of_feature_is_lerobots(tmp_path, unit):
    random, root = np.random.default_rng(0), tmp_path / "recorded"
    values = {
        "video": lambda: moving_frames(1, seed=int(random.integers(99)))[0],
        "image": lambda: random.integers(256, size=(64, 96, 3), dtype="u1"),
        "depth_video": lambda: random.integers(11_000, size=(64, 96, 1), dtype="u2"),
        "depth_image": lambda: depth_maps(1)[0, ..., None],
        "metres_image": lambda: random.random((64, 96, 1), "f4"),
        "float64": lambda: random.random(3),
        "matrix": lambda: random.random((2, 3), "f4"),
        "cube": lambda: random.integers(9, size=(2, 1, 2), dtype="i4"),
        "uint8": lambda: random.integers(256, size=4, dtype="u1"),
        "reward": lambda: random.random(1, "f4"),
        "done": lambda: random.random(1) < 0.5,
    }
    features = {"remark": {"dtype": "string", "shape": (1,), "names": None}}
    for key, make in values.items():
        features[key] = {"dtype": make().dtype.name, "shape": make().shape, "names": None}
        if (kind := key.rpartition("_")[2]) in ("video", "image"):
            features[key] |= {"dtype": kind, "names": ["height", "width", "channels"]}
            features[key] |= {"info": {"is_depth_map": True}} if "_" in key else {}
    recorder = LeRobotDataset.create("lab/arm", 10, features, root)
    for task in ("lift", "pour ü", "lift"):
        for number in range(4):
            row = {key: make() for key, make in values.items()}
            recorder.add_frame(row | {"task": task, "remark": f"step {number}"})
        with priority_kept():  # LeRobot's SVT-AV1 would leave this process real-time
            recorder.save_episode(parallel_encoding=False)
    recorder.finalize()
    assert_same_samples(root, depth_output_unit=unit, return_uint8=unit == "m")
    deltas = {key: [-0.1, 0.2] for key in values}
    assert_same_samples(root, depth_output_unit=unit, delta_timestamps=deltas)


def test_language_columns_are_lerobots(tmp_path):
    root, said = copy_of("v30_image", tmp_path), {"role": "user", "content": "go", "style": None}
    said |= {"camera": None, "tool_calls": [json.dumps({"name": "say", "arguments": {"a": 1}})]}
    rows = {"language_events": [said], "language_persistent": [said | {"timestamp": 0.5}]}
    for key, feature in language_feature_info().items():
        change_feature(root, key, **feature)
        change_column(next(root.glob("data/*/*")), key, [rows[key], []] * 66 + [[]])
    assert_same_samples(root, episodes=[0])


def test_a_size_gives_what_lerobots_resize_gives():
    root, resize = shared("lerobot/v30_video"), Resize((96, 128))
    for as_uint8, gap in ((True, 0), (False, 1.01 / 255)):
        theirs = LeRobotDataset("lab/arm", root, image_transforms=resize, return_uint8=as_uint8)
        ours = RobotDataset(root, size=(128, 96), return_uint8=as_uint8)
        for index in range(0, 133, 12):
            torch.testing.assert_close(ours[index][WRIST], theirs[index][WRIST], rtol=0, atol=gap)


def test_lerobots_training_learns_the_same_with_the_one_changed_line(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(# train\.py.*?)```", manual, re.DOTALL)
    ours, inputs, losses = trained(script, tmp_path / "ours", "--num_workers=1")
    assert (inputs[WRIST]["shape"], len(set(losses)) >= 3) == ([3, 224, 224], True)
    own_class = (
        "from torchvision.transforms.v2 import Resize; real = factory.LeRobotDataset; "
        "resizing = {'image_transforms': Resize((224, 224))}; "
        "factory.LeRobotDataset = lambda name, **given: real(name, **given | resizing)"
    )
    script = re.sub(r".*for_lerobot.*", own_class, script)
    theirs, _, their_losses = trained(script, tmp_path / "theirs", "--num_workers=0")
    assert losses == their_losses
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:meta lists a stale")
def test_loaders_times_the_real_class_and_never_lets_it_download(cli, tmp_path):
    options = "--train-size=64x48", "--workers=0", "--batch-size=4", "--rounds=3", "--frames=8"
    results = results_of(cli("loaders", shared("lerobot/v30_video"), *options)["run"])
    assert [(row.variant, row.max_error) for row in results.rows] == [
        ("lerobot", 0),
        ("robot-dataset", 0),
    ]
    for row in results.rows:
        exec(results.code_of(row), names := {"__name__": "__main__"})
        assert names["batch"][WRIST].shape == (4, 3, 48, 64)
    root = write_edited(tmp_path / "edited", EDITS["an episode emptied"], cameras=[CAMERA])
    before, result = contents(root), cli("loaders", root, *options)
    assert (result["rows"][0]["variant"], contents(root)) == ("lerobot-like", before)
    assert any("finds files or episodes missing" in note for note in result["warnings"])

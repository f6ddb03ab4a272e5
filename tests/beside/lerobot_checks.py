"""In one environment with the real LeRobot. Only `make lerobot` collects this file."""

import shlex
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from huggingface_hub import HfApi
from lerobot.datasets import video_utils
from lerobot.datasets.dataset_metadata import CODEBASE_VERSION
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.datasets.utils import get_safe_version
from lerobot.datasets.video_utils import FrameTimestampError, decode_video_frames
from skimage.metrics import peak_signal_noise_ratio
from torchcodec import decoders

from framegauge.core import FrameDataset, open_source, transcode
from framegauge.core.base.errors import UnsupportedError
from framegauge.core.video.decoders import LEROBOT_DECODERS, reading_with
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from clips import moving_frames, shared, write_video
from robots import CAMERAS, DEPTH, EDITS, RANGE, Edit, contents, number_in, write_edited

WRIST = "observation.images.wrist"


def pixels_of(images):
    """LeRobot's float [..., 3, H, W] as ours."""
    return (255 * images).round().to(torch.uint8).movedim(-3, -1)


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

"""Frames at the size that a model is fed, and in the caller's own array."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch
from torchvision.transforms.v2.functional import resize

from framegauge.core import FramegaugeError, VideoReader
from framegauge.core.video.depth import DepthReader, DepthScale
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from clips import decoded_in_order, moving_frames, write_turned, write_video


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", moving_frames(20), g="5")
    return path, decoded_in_order(path)


def by_torchvision(frames, size_wh):
    planes = torch.from_numpy(frames.copy()).permute(0, 3, 1, 2)
    return resize(planes, list(size_wh[::-1])).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("size", [(32, 32), (96, 17), (131, 200), (1, 1), (96, 64)])
@pytest.mark.parametrize("degrees", [0, 90])
def test_frames_equal_torchvisions_resize(tmp_path, clip, size, degrees):
    write_turned(clip[0], tmp_path / "turned.mov", degrees, False)
    expected = by_torchvision(np.rot90(clip[1], degrees // 90, (1, 2)), size)
    with VideoReader(tmp_path / "turned.mov", size=size) as video:
        assert (video.width, video.height) == size
        assert np.array_equal(video.read([7, 2, 7]), expected[[7, 2, 7]])
        assert np.array_equal(video[-1], expected[-1])
        assert video.read([]).shape == (0, *size[::-1], 3)


def test_the_files_own_size_needs_no_torch(clip):
    code = (
        "import sys; from framegauge.core import VideoReader;"
        "VideoReader(sys.argv[1], size=(96, 64))[3]; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, clip[0]], check=True)


@pytest.mark.parametrize("size", [224, (224,), (0, 5), (-1, 5), (2.5, 4), (3, 4, 5), (9000, 9)])
def test_a_bad_size_is_refused(clip, size):
    with pytest.raises(FramegaugeError, match=r"size is .*; it must be width and height"):
        VideoReader(clip[0], size=size)


def test_depth_takes_the_nearest_pixel(tmp_path):
    maps = np.random.default_rng(0).choice(np.uint16([0, 700, 4000]), (3, 48, 96))
    path, scale = tmp_path / "depth.mkv", DepthScale()
    write_encoding(maps, (96, 48), Fraction(30), Encoding.of("ffv1"), path, scale)
    with DepthReader(path, scale, size=(32, 16)) as video:
        assert np.array_equal(video[:], maps[:, 1::3, 1::3])
        out = np.zeros((1, 16, 32), np.uint16)
        assert np.array_equal(video.read([2], out=out), maps[2:, 1::3, 1::3])


@pytest.mark.parametrize("size", [(96, 64), (40, 30)])
def test_reading_into_part_of_an_array(clip, size):
    batch = np.zeros((5, *size[::-1], 3), np.uint8)
    part = batch[1:4]
    assert VideoReader(clip[0], size=size).read([9, 0, 9], out=part) is part
    assert np.array_equal(part, by_torchvision(clip[1][[9, 0, 9]], size))
    assert not batch[[0, 4]].any()


@pytest.mark.parametrize(
    ("out", "problem"),
    [
        (np.zeros((2, 64, 96, 3), np.uint8), r"uint8 \[2, 64, 96, 3\]"),
        (np.zeros((1, 64, 96, 3), np.float32), "float32"),
        (np.zeros((1, 64, 96, 4), np.uint8)[..., :3], "not contiguous"),
        (np.frombuffer(bytes(64 * 96 * 3), np.uint8).reshape(1, 64, 96, 3), "read-only"),
        (torch.zeros((1, 64, 96, 3), dtype=torch.uint8), "a Tensor"),
    ],
)
def test_an_unfit_array_is_refused(clip, out, problem):
    with pytest.raises(FramegaugeError, match=rf"out is {problem}.*uint8 \[1, 64, 96, 3\]"):
        VideoReader(clip[0]).read([0], out=out)

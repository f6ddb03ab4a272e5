"""The direct conversion of 4:4:4, against FFmpeg's own."""

import av
import numpy as np
import pytest

from framegauge.core import VideoReader
from framegauge.core.video import yuv444
from framegauge.core.video.picture import RgbConverter

from clips import decoded_in_order, moving_frames, rgb_of, write_video


def noise(pix_fmt, matrix, colour_range):
    planes = np.random.default_rng(matrix).integers(256, size=(3, 131, 97), dtype=np.uint8)
    planes[1] = planes[1].clip(16, 225)  # swscale overflows on the brightest and bluest
    frame = av.VideoFrame.from_ndarray(planes, pix_fmt)
    frame.colorspace, frame.color_range = matrix, colour_range
    return frame


@pytest.mark.parametrize("pix_fmt", ["yuv444p", "yuvj444p"])
@pytest.mark.parametrize("matrix", [1, 2, 5, 6, 9])
def test_the_pixels_are_ffmpegs(pix_fmt, matrix):
    for colour_range in (0, 1, 2):
        frame, guarded = noise(pix_fmt, matrix, colour_range), np.full((133, 97, 3), 7, np.uint8)
        yuv444.converter(frame)(frame, guarded[1:-1])
        assert np.array_equal(guarded[1:-1], rgb_of(frame))
        assert (guarded[[0, -1]] == 7).all()


def test_a_rare_matrix_is_left_to_ffmpeg():
    frame = noise("yuv444p", 7, 1)
    assert np.array_equal(RgbConverter()(frame), rgb_of(frame))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("gop", ["1", "2"])
def test_a_video_for_training_reads_as_it_decodes(tmp_path, gop, threads):
    path = tmp_path / "a.mp4"
    write_video(path, moving_frames(41), "libx264", "yuv444p", g=gop, tune="fastdecode")
    expected, random = decoded_in_order(path), np.random.default_rng(0)
    with VideoReader(path, threads=threads) as video:
        batches = [random.integers(41, size=size) for size in [1, 2, 32] * 8]
        for request in [*batches, *([index] for index in range(41))]:
            assert np.array_equal(video.read(request), expected[request])

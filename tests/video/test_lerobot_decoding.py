"""LeRobot's ways of decoding, without LeRobot. `tests/beside` compares them with the real ones."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch

from framegauge.core.base.errors import UnsupportedError
from framegauge.core.video.decoders import LEROBOT_DECODERS, reading_with, why_unavailable
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import stored_name, write_encoding

from clips import decoded_in_order, moving_frames, shared, write_video


@pytest.fixture(params=LEROBOT_DECODERS)
def name(request):
    if problem := why_unavailable(request.param):
        pytest.skip(problem)
    return request.param


def encoded(tmp_path, codec, fps=Fraction(30), **settings):
    encoding = Encoding.of(codec, **settings)
    path = tmp_path / stored_name(encoding)
    write_encoding(moving_frames(30, 95, 63), (95, 63), fps, encoding, path)
    return path


def assert_delivers_every_frame(name, path, size_wh):
    expected = decoded_in_order(path)[:, : size_wh[1], : size_wh[0]].astype(np.int16)
    last = len(expected) - 1
    singles = [[index] for index in np.random.default_rng(0).permutation(last + 1).tolist()]
    with reading_with(name, path, size_wh, as_lerobot=True) as read:
        for request in (*singles, [0, 1], [last - 1, last], [9, 13], [0, last]):
            delivered = read(request)
            assert (delivered.dtype, delivered.shape) == (np.uint8, expected[request].shape)
            # Conversions differ a little, so each must also be nearer than its neighbours are.
            for index, frame in zip(request, delivered, strict=True):
                near = range(max(index - 2, 0), min(index + 2, last) + 1)
                gaps = {other: np.abs(expected[other] - frame).mean() for other in near}
                assert gaps[index] == min(gaps.values()) < 1.5


@pytest.mark.parametrize("codec", ["av1", "h264", "hevc", "vp9", "ffv1"])
@pytest.mark.parametrize(("gop", "fps"), [(2, Fraction(30)), (12, Fraction(30000, 1001))])
def test_every_frame_of_our_encodings_is_delivered(tmp_path, name, codec, gop, fps):
    assert_delivers_every_frame(name, encoded(tmp_path, codec, fps, gop=gop), (95, 63))


@pytest.mark.parametrize(
    "file",
    [
        "v21_video/videos/chunk-000/observation.images.wrist/episode_000000.mp4",
        "v30_video/videos/observation.images.wrist/chunk-000/file-000.mp4",  # three episodes
    ],
)
def test_every_frame_of_lerobots_files_is_delivered(name, file):
    assert_delivers_every_frame(name, shared(f"lerobot/{file}"), (320, 192))


def test_a_gap_in_time_never_gives_another_frame(tmp_path, name):
    times = [*range(10), *range(40, 50)]
    path = write_video(tmp_path / "gap.mp4", moving_frames(20), times=times, g="2")
    expected, missed = decoded_in_order(path).astype(np.int16), []
    with reading_with(name, path, (96, 64), as_lerobot=True) as read:
        for index in range(20):
            try:
                gaps = np.abs(expected - read([index])).mean(axis=(1, 2, 3))
            except UnsupportedError:
                missed.append(index)
            else:
                assert gaps.argmin() == index
    assert bool(missed) == (name == "torchcodec"), "only it goes by the average rate"


@pytest.mark.parametrize(("decoder", "codec"), [("pyav", "png"), ("opencv", "h264")])
def test_stills_and_other_decoders_are_read_as_ever(tmp_path, decoder, codec):
    path = encoded(tmp_path, codec)
    with (
        reading_with(decoder, path, (95, 63)) as plain,
        reading_with(decoder, path, (95, 63), as_lerobot=True) as read,
    ):
        assert np.array_equal(read([3, 29]), plain([3, 29]))


def test_pytorch_has_one_thread_and_gets_its_own_back(tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    with reading_with("pyav", encoded(tmp_path, "h264"), (95, 63), as_lerobot=True):
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == 3

import os
from fractions import Fraction

import av
import numpy as np
import pytest

from framegauge.core import FramegaugeError, VideoReader
from framegauge.core.base.errors import UnsupportedError
from framegauge.core.sources.lerobot.recording import recording_options
from framegauge.core.video.decoders import DECODERS, reading_with, why_unavailable
from framegauge.core.video.depth import DepthScale
from framegauge.core.video.encode.encoder import encoder_options, passes_trial, working_codecs
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.grid import encodings_of
from framegauge.core.video.patterns import pattern_named, requests
from framegauge.core.video.stored import open_encoding, stored_name, write_encoding
from framegauge.core.video.swscale import converter

from clips import decoded_in_order, ffmpeg, moving_frames, rgb_of, write_video

COLOURS = np.array([(220, 30, 30), (40, 200, 60), (30, 60, 230), (12, 12, 12)], np.uint8)


def encode(tmp_path, frames, codec, fps=Fraction(30), **settings):
    encoding = Encoding.of(codec, **settings)
    path = tmp_path / stored_name(encoding)
    write_encoding(frames, frames[0].shape[1::-1], fps, encoding, path)
    return path


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "stream_name"),
    [
        *[("libx264", layout, "h264") for layout in ("yuv420p", "yuvj420p", "yuv444p10le")],
        *[("hevc", layout, "hevc") for layout in ("yuv422p", "gbrp")],
        ("av1", "yuv420p", "av1"),
        ("vp9", "yuv444p", "vp9"),
        ("ffv1", "yuv420p", "ffv1"),
    ],
)
def test_settings_and_colour_reach_the_file(tmp_path, codec, pix_fmt, stream_name):
    bars = np.broadcast_to(COLOURS.repeat(32, axis=0), (11, 64, 128, 3))
    path = encode(tmp_path, bars, codec, Fraction(30000, 1001), pix_fmt=pix_fmt, gop=4, crf=10)
    video = VideoReader(path)
    assert (video.facts.codec, video.facts.pix_fmt) == (stream_name, pix_fmt)
    assert (len(video), video.fps, video.keyframes) == (11, Fraction(30000, 1001), [0, 4, 8])
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        assert frame.colorspace != 2, "2 is an unspecified matrix"
        assert frame.color_range != 0
    by_ffmpeg = np.frombuffer(ffmpeg("-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"), "u1")
    for pixels in (video[5], by_ffmpeg.reshape(bars.shape)[5]):
        assert np.abs(pixels[32, 16::32].astype(int) - COLOURS).max() <= 4


@pytest.mark.parametrize(("codec", "settings"), [("ffv1", {"pix_fmt": "bgr0"}), ("png", {})])
def test_lossless_is_lossless(tmp_path, frames, codec, settings):
    assert np.array_equal(open_encoding(encode(tmp_path, frames, codec, **settings))[:], frames)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9", "ffv1", "jpeg", "webp"])
def test_odd_sizes_come_back_odd(tmp_path, codec):
    frames = moving_frames(5, 97, 65)
    decoded = open_encoding(encode(tmp_path, frames, codec, crf=10, quality=95))[:]
    assert decoded.shape == frames.shape
    assert np.abs(decoded.astype(int) - frames)[:, -1].mean() < 8


@pytest.mark.parametrize(
    ("codec", "settings", "cause"),
    [
        ("av1", {"pix_fmt": "yuv444p"}, "cannot write yuv444p"),
        ("h264", {"crf": 60}, "CRF 0 to 51"),
        ("av1", {"crf": 0}, "CRF 1 to 63"),
        ("h264", {"speed": "12"}, "no speed 12"),
        ("av1", {"speed": "fast"}, "no speed fast"),
        ("jpeg", {"pix_fmt": "yuv420p10le"}, "cannot hold"),
    ],
)
def test_what_an_encoder_lacks_is_refused(tmp_path, frames, codec, settings, cause):
    with pytest.raises(UnsupportedError, match=cause):
        encode(tmp_path, frames, codec, **settings)
    assert not list(tmp_path.iterdir())


def test_frames_too_small_for_an_encoder(tmp_path):
    with pytest.raises(UnsupportedError, match="too small"):
        encode(tmp_path, moving_frames(3, 8, 8), "hevc")


@pytest.mark.skipif(not hasattr(os, "SCHED_FIFO"), reason="this system has no real-time policy")
def test_av1_does_not_make_the_process_real_time(tmp_path, frames):
    encode(tmp_path, frames, "av1")
    assert os.sched_getscheduler(0) != os.SCHED_FIFO


def test_only_encoders_that_pass_a_trial_are_offered():
    assert passes_trial("h264")
    # One is Apple's and the other NVIDIA's, so no machine has both.
    assert not {"h264_videotoolbox", "h264_nvenc"} <= set(working_codecs())


@pytest.mark.parametrize(
    ("gop", "b_frames"), [(1, "0"), (2, "0"), (5, "0"), (20, None), (None, None)]
)
def test_nvenc_is_asked_for_no_b_frames_where_they_would_not_fit(gop, b_frames):
    encoding = Encoding.of("h264_nvenc", gop=gop, crf=25)
    assert encoder_options(encoding).get("bf") == b_frames
    assert "bf" not in encoder_options(Encoding.of("h264", gop=gop))
    options, sentence = recording_options(encoding, None)
    assert any('"bf": "0"' in option for option in options) == bool(b_frames)
    assert "constant QP" in sentence


def test_a_grid_has_no_repeats():
    labels = [
        one.label for one in encodings_of(codec=["h264", "jpg", "png"], gop=[2, None], quality=[90])
    ]
    assert labels == [
        "H.264 · yuv420p · GOP 2 · default CRF",
        "H.264 · yuv420p · default GOP · default CRF",
        "JPEG · yuv420p · quality 90",
        "PNG",
    ]


@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_each_decoder_delivers_the_frames_asked_for(tmp_path, name, codec):
    if problem := why_unavailable(name):
        pytest.skip(problem)
    path = encode(tmp_path, moving_frames(30, 95, 63), codec, gop=7)
    expected = decoded_in_order(path)[:, :63, :95].astype(int)
    with reading_with(name, path, (95, 63)) as read:
        for request in ([29], [6, 7], [9, 13], [0], [24, 25, 26, 27, 28, 29]):
            delivered = read(request)
            assert delivered.dtype == np.uint8
            assert np.abs(delivered - expected[request]).mean() < 1.5


@pytest.mark.parametrize("matrix", [1, 2, 5, 6, 9])
@pytest.mark.parametrize("colour_range", [0, 1, 2])
def test_direct_conversion_equals_pyavs(matrix, colour_range):
    planes = np.random.default_rng(5).integers(256, size=(48, 80), dtype=np.uint8)
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
    frame.colorspace, frame.color_range = matrix, colour_range
    guarded = np.full((34, 80, 3), 7, np.uint8)
    converter(frame)(frame, guarded[1:-1])
    assert np.array_equal(guarded[1:-1], rgb_of(frame))
    assert (guarded[[0, -1]] == 7).all()


@pytest.mark.parametrize(
    ("pattern", "length", "expected"),
    [
        ("2_frames_4_space", 5, [[0, 4], [0, 4]]),
        ("6_frames", 3, [[0, 1, 2], [0, 1, 2]]),
        ("-1:0:2", 4, [[0, 1, 3], [0, 1, 3]]),
        ("1_frame", 1, [[0], [0]]),
        ("sequential", 12, [list(range(10)), [10, 11]]),
    ],
)
def test_requests(pattern, length, expected):
    assert requests(pattern, length, 2, seed=0) == expected


def test_requests_are_seeded_distinct_and_half_odd():
    frames = [request[0] for request in requests("1_frame", 100, 50, seed=3)]
    assert (len(set(frames)), sum(frame % 2 for frame in frames)) == (50, 25)
    assert requests("1_frame", 100, 50, seed=3) != requests("1_frame", 100, 50, seed=4)


def test_pattern_names():
    assert pattern_named(" 0:-8:-4") == "-8:-4:0"
    with pytest.raises(FramegaugeError, match="no pattern '3_frames'"):
        pattern_named("3_frames")


@pytest.mark.parametrize("writer", ["ours", "the tests'"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_short_hevc_clips_have_sound_times(tmp_path, frames, count, writer):
    for turn in range(5):
        # x265 reads freed memory here, so leave values in it that MP4 cannot take as times.
        stale = [np.full(size, 2**40) for size in range(128, 8192, 16)]
        del stale
        path = tmp_path / f"{turn}.mp4"
        if writer == "ours":
            encoding = Encoding.of("hevc", gop=10)
            write_encoding(frames[:count], (96, 64), Fraction(25), encoding, path)
        else:
            write_video(path, frames[:count], "libx265", **{"x265-params": "log-level=none"})
        with av.open(str(path)) as container:
            times = [frame.time for frame in container.decode(video=0)]
        assert times == [number / 25 for number in range(count)]


@pytest.mark.parametrize("side", [32, 64])
def test_hevc_is_lossless_on_frames_of_one_coding_block(tmp_path, side):
    """Left to itself, x265 gets a fade wrong when its memory holds frames like these."""
    scale, encoding = DepthScale(), Encoding.of("hevc")
    for step in range(20, 400, 20):
        fade = np.ones((16, side, side), "u2") * np.arange(1000, 9000, step, "u2")[:16, None, None]
        write_encoding(fade, (side, side), Fraction(25), encoding, tmp_path / "a.mp4", scale)
        with av.open(str(tmp_path / "a.mp4")) as container:
            codes = [frame.to_ndarray() for frame in container.decode(video=0)]
        assert np.array_equal(codes, scale.codes()[fade])
    with pytest.raises(UnsupportedError, match="16 wide"):
        encode(tmp_path, moving_frames(3, 16, 64), "hevc")

"""Whatever the container, a video's samples and times come through a transcode."""

import av
import numpy as np
import pytest

from framegauge.core import VideoReader, open_source, transcode

from clips import ffmpeg, moving_frames, shared, write_images, write_turned, write_video

UNEVEN = [number + number // 4 * 2 for number in range(20)]


def planes_and_times(path):
    """As the ffmpeg command shows them: upright, and in the file's own pixel format."""
    with av.open(str(path)) as container:
        times = np.array([frame.time for frame in container.decode(video=0)], float)
    return ffmpeg("-i", path, "-fps_mode", "passthrough", "-f", "rawvideo", "-"), times


def lossless_copy(source, out, **settings):
    row = transcode(source, out, "h264", crf=0, speed="ultrafast", **settings).iloc[0]
    assert row["status"] == "ok", row["error"]
    return row


@pytest.mark.parametrize("name", ["plain.mp4", "same.avi", "vfr.mp4"])
def test_the_reported_files(tmp_path, name):
    source = shared(f"faults/transcode/{name}")
    samples, times = planes_and_times(lossless_copy(source, tmp_path / "out")["path"])
    assert samples == planes_and_times(source)[0]
    expected = planes_and_times(source.with_name("plain.mp4") if "avi" in name else source)[1]
    assert times == pytest.approx(expected, abs=1e-4)
    assert name == "vfr.mp4" or open_source(source).fps == 30


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{box}", "mpeg4", {}) for box in ("avi", "mp4", "mkv", "ts", "wmv")),
        *((f"a.{box}", "libx264", {"x264-params": "open-gop=1"}) for box in ("mp4", "mkv", "flv")),
        ("a.avi", "libx264", {"bf": "0"}),
        ("a.webm", "libvpx", {}),
        ("a.ts", "mpeg2video", {"bf": "2"}),
    ],
)
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p"])
def test_uneven_times_are_kept(tmp_path, name, codec, options, pix_fmt):
    source = write_video(tmp_path / name, moving_frames(20), codec, times=UNEVEN, g="6", **options)
    row = lossless_copy(source, tmp_path / "out", pix_fmt=pix_fmt)
    samples, times = planes_and_times(row["path"])
    assert times - times[0] == pytest.approx(np.array(UNEVEN) / 25, abs=1e-4)
    assert pix_fmt != "yuv420p" or samples == planes_and_times(source)[0]


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "degrees", "mirrored"),
    [
        ("libx264", "yuv420p", 90, False),
        ("libx264", "yuvj420p", 180, True),
        ("libx264", "yuvj420p", 0, False),
        ("mjpeg", "yuvj420p", 0, False),
    ],
)
def test_turned_and_full_range_videos_lose_nothing(tmp_path, codec, pix_fmt, degrees, mirrored):
    plain = write_video(tmp_path / "plain.mov", moving_frames(8), codec, pix_fmt)
    source = write_turned(plain, tmp_path / "a.mov", degrees, mirrored)
    path = lossless_copy(source, tmp_path / "out")["path"]
    assert planes_and_times(path)[0] == planes_and_times(source)[0]
    assert np.array_equal(VideoReader(path)[:], VideoReader(source)[:])


def test_what_was_padded_for_its_odd_size_keeps_that_size(tmp_path):
    first = lossless_copy(write_images(tmp_path / "a", moving_frames(4, 95, 63)), tmp_path / "b")
    again = VideoReader(lossless_copy(first["path"], tmp_path / "c")["path"])
    assert again[:].shape == (4, 63, 95, 3)
    assert np.array_equal(again[:], VideoReader(first["path"])[:])


def test_a_stream_without_times_says_so(tmp_path):
    source = write_video(tmp_path / "a.h264", moving_frames(8))
    row = lossless_copy(source, tmp_path / "out")
    samples, times = planes_and_times(row["path"])
    assert (samples, "constant rate" in row["notes"][0]) == (planes_and_times(source)[0], True)
    assert times == pytest.approx(np.arange(8) / 25)

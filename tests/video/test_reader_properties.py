"""Whatever wrote the file, the reader returns what sequential decoding does, or a clear error."""

from itertools import accumulate

import av
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, VideoReader

from clips import decoded_in_order, ffmpeg, moving_frames, write_video

QUIET = "log-level=none"
# Encoder, pixel format, containers, and the private options to choose from.
WRITERS = {
    "h264": (
        *("libx264", "yuv420p", "mp4 mkv mov ts avi flv h264 nut"),
        [
            {"x264-params": params}
            for params in (
                *("bframes=0", "bframes=3:b-adapt=0", "bframes=8:b-adapt=0:ref=6"),
                *("bframes=3:b-adapt=0:open-gop=1", "bframes=3:b-pyramid=strict:b-adapt=0"),
                *("intra-refresh=1", "interlaced=1", "slices=3:repeat-headers=1", "cqm=jvt"),
            )
        ],
    ),
    "hevc": (
        *("libx265", "yuv420p", "mp4 mkv ts hevc"),
        [
            {"x265-params": f"{QUIET}:{params}"}
            for params in (
                *("open-gop=1:b-adapt=0", "open-gop=0", "bframes=0", "bframes=7:b-adapt=0"),
                *(
                    "temporal-layers=3:b-adapt=0",
                    "open-gop=0:radl=2:scenecut=0",
                    "repeat-headers=1",
                ),
            )
        ],
    ),
    "hevc 10 bit": ("libx265", "yuv422p10le", "mov", [{"x265-params": QUIET}]),
    "av1": (
        *("libsvtav1", "yuv420p", "mp4 mkv ivf"),
        [
            {"preset": "10", "svtav1-params": params}
            for params in (
                *("tune=1", "pred-struct=1", "irefresh-type=1"),
                # With it, the SVT-AV1 3.1 in these now and then never ends a file.
                *([] if av.__version__[:2] in ("16", "17") else ["hierarchical-levels=3"]),
                *("film-grain=8", "scm=1", "enable-overlays=1"),
            )
        ],
    ),
    "vp9": ("libvpx-vp9", "yuv420p", "webm mp4", [{"cpu-used": "5"}, {"deadline": "realtime"}]),
    "vp8": ("libvpx", "yuv420p", "webm", [{}]),
    "mpeg4": ("mpeg4", "yuv420p", "avi mp4", [{}, {"bf": "2"}]),
    "mpeg2": ("mpeg2video", "yuv420p", "ts mpg", [{}, {"bf": "2"}]),
    "mjpeg": ("mjpeg", "yuvj422p", "avi mov", [{}]),
    "ffv1": ("ffv1", "bgr0", "mkv avi", [{}, {"level": "3"}]),
    "raw": ("rawvideo", "yuv420p", "avi y4m", [{}]),
    "gif": ("gif", "rgb8", "gif", [{}]),
}


def assert_reads_as_sequential(path, seed=0, threads=1):
    expected, random = decoded_in_order(path), np.random.default_rng(seed)
    last = len(expected) - 1
    with VideoReader(path, threads=threads) as video:
        assert len(video) == len(expected)
        requests = [[last], [last], [0]]
        for _ in range(6):
            at, step = random.integers(last + 1), random.integers(1, 5)
            requests += [random.integers(last + 1, size=random.integers(1, 5))]
            requests += [[max(at - back, 0) for back in range(5, -1, -1)]]
            requests += [[index] for index in range(at, last + 1, step)][:8]
        for request in [*requests, *([index] for index in range(last + 1))]:
            assert np.array_equal(video.read(request), expected[request]), request
        return video.index_kind


@pytest.mark.parametrize("writer", WRITERS)
def test_any_codec_container_and_gop_structure(tmp_path, writer):
    codec, pix_fmt, containers, choices = WRITERS[writer]

    @settings(max_examples=min(40, 3 * len(containers.split()) * len(choices)))
    @given(
        container=st.sampled_from(containers.split()),
        options=st.sampled_from(choices),
        gop=st.sampled_from([12, 2, 5, 1, 33]),
        count=st.sampled_from([45, 23, 70, 2]),
        uneven=st.booleans(),
        threads=st.sampled_from([1, 1, 3]),
        seed=st.integers(0, 999),
    )
    def check(container, options, gop, count, uneven, threads, seed):
        # Given a hierarchy of nothing but keyframes, SVT-AV1 hangs about once in a thousand.
        assume(gop > 1 or "hierarchical" not in options.get("svtav1-params", ""))
        steps = np.random.default_rng(seed).integers(1, 4, count).tolist()
        times = list(accumulate(steps)) if uneven and container != "avi" else None
        frames, path = moving_frames(count, seed=seed), tmp_path / f"clip.{container}"
        write_video(path, frames, codec, pix_fmt, times, g=str(gop), **options)
        assert_reads_as_sequential(path, seed, threads)

    check()


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("originals"), moving_frames(75)
    fixed = "b-adapt=0:scenecut=0"
    write_video(folder / "h264.mp4", frames, g="15", **{"x264-params": fixed})
    write_video(
        folder / "hevc.mp4", frames, "libx265", g="15", **{"x265-params": f"{QUIET}:{fixed}"}
    )
    write_video(
        folder / "other.mp4", moving_frames(30, seed=1), g="10", profile="baseline", crf="35"
    )
    return folder


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ("-ss 0.9", "", "trimmed.mp4"),
        ("-ss 0.9", "-t 1.3", "trimmed.mkv"),
        ("", "-ss 0.3 -copyinkf", "starts-mid-gop.ts"),
        ("", "-movflags frag_keyframe+empty_moov", "fragmented.mp4"),
        ("", "-movflags negative_cts_offsets", "negative.mp4"),
        ("", "-live 1", "no-cues.mkv"),
        ("", "-output_ts_offset 95442", "wrapping.ts"),
        ("", "-bsf:v setts=pts=DTS", "decode-order-times.mp4"),
        ("-stream_loop 2", "", "looped.mp4"),
        ("-f lavfi -i sine=d=3", "-c:a aac", "with-audio.mov"),
    ],
)
def test_what_the_ffmpeg_command_writes(tmp_path, originals, codec, before, after, name):
    source = originals / f"{codec}.mp4"
    ffmpeg(*before.split(), "-i", source, "-c:v", "copy", *after.split(), tmp_path / name)
    assert_reads_as_sequential(tmp_path / name)


def test_joined_recordings_with_other_parameter_sets(tmp_path, originals):
    parts = [
        ffmpeg("-i", originals / name, "-c", "copy", "-f", "mpegts", "-")
        for name in ("h264.mp4", "other.mp4")
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join([*parts, parts[0]]))
    assert assert_reads_as_sequential(tmp_path / "joined.ts") == "decoded"


@pytest.mark.parametrize(
    "encoder",
    [
        "libaom-av1 -cpu-used 8 -g 30",
        "libaom-av1 -cpu-used 8 -g 30 -usage realtime -error-resilience default",
        "libxvid -bf 2 -g 12",
        "prores_ks",
    ],
)
def test_encoders_that_only_ffmpeg_has(tmp_path, originals, encoder):
    if encoder.split()[0] not in ffmpeg("-encoders").decode():
        pytest.skip(f"this ffmpeg has no {encoder.split()[0]}")
    path = tmp_path / ("a.avi" if "xvid" in encoder else "a.mkv")
    ffmpeg("-i", originals / "h264.mp4", "-c:v", *encoder.split(), path)
    assert_reads_as_sequential(path)


def test_a_change_of_size_is_an_error(tmp_path):
    parts = [write_video(tmp_path / f"{side}.ts", moving_frames(5, side)) for side in (96, 64)]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(FramegaugeError, match=r"both\.ts changes size: frame 5 is 64×64"):
        VideoReader(tmp_path / "both.ts")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.8])
def test_a_cut_off_file_is_named_as_such(tmp_path, name, share):
    path = write_video(tmp_path / name, moving_frames(60), crf="5")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FramegaugeError, match=rf"{name} .*cut off"):
        VideoReader(path)


def test_a_cut_off_file_with_its_index_in_front(tmp_path, originals):
    ffmpeg("-i", originals / "h264.mp4", "-c", "copy", "-movflags", "faststart", tmp_path / "a.mp4")
    (tmp_path / "a.mp4").write_bytes((tmp_path / "a.mp4").read_bytes()[:-10])
    with pytest.raises(FramegaugeError, match=r"a\.mp4 is cut off"):
        VideoReader(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("codec", "name"),
    [("libx264", "a.mp4"), ("libx265", "a.mkv"), ("libsvtav1", "a.mp4"), ("libvpx-vp9", "a.webm")],
)
def test_mutated_files_give_frames_or_a_clear_error(tmp_path, codec, name):
    clean = write_video(tmp_path / name, moving_frames(12), codec, g="6").read_bytes()

    @settings(max_examples=60)
    @given(st.integers(0, 10**6))
    def check(seed):
        random, data = np.random.default_rng(seed), np.frombuffer(clean, np.uint8).copy()
        places = random.integers(len(data), size=random.integers(1, 12))
        data[places] = random.integers(256, size=len(places))
        (tmp_path / name).write_bytes(data.tobytes())
        try:
            with VideoReader(tmp_path / name) as video:
                outcome = video[::-1].shape == (len(video), video.height, video.width, 3)
        except FramegaugeError as error:
            outcome = name in str(error)
        assert outcome

    check()

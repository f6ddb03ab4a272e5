"""In a damaged file a frame is the one that the whole file has under that number, or an error."""

import re

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, VideoReader
from framegauge.core.video.read.sequential import whole_frames

from clips import decoded_in_order, ffmpeg, moving_frames, rgb_of, shared, write_video

COUNT, GOP = 60, 10
ENCODERS = {
    "h264": "libx264 -crf 12 -x264-params scenecut=0",
    "open": "libx264 -crf 12 -x264-params open-gop=1:b-adapt=0:scenecut=0",
    "large": "libx264 -crf 1 -x264-params scenecut=0",  # a packet can hold all the damage
    "hevc": "libx265 -crf 8 -preset fast -x265-params log-level=none:scenecut=0",
    "mpeg4": "mpeg4 -q:v 2 -bf 2",
    "xvid": "libxvid -q:v 2 -bf 2",  # with two frames in some packets, and none in others
    "mpeg2": "mpeg2video -q:v 2 -bf 2",
    "vp9": "libvpx-vp9 -crf 10 -b:v 0 -cpu-used 5",
    "av1": "libsvtav1 -crf 5 -preset 11",
    "ffv1": "ffv1",
}
MUXING = {
    "plain": "",
    "sound": "-f lavfi -i sine=d=2.4 -c:a aac",
    "uneven": "-vf setpts=(N+floor(N/7))/25/TB -fps_mode passthrough",
    "fragments": "-movflags frag_keyframe+empty_moov",
}
# In these, the container's count or times place every frame after the damage.
PLACED = [
    *(f"plain-{codec}.{box}" for codec in ("h264", "mpeg4") for box in ("mp4", "mkv", "ts", "avi")),
    *("plain-open.mkv", "plain-open.avi", "plain-large.ts", "plain-hevc.mp4", "plain-hevc.ts"),
    *("plain-vp9.webm", "plain-av1.mp4", "plain-mpeg2.ts", "plain-ffv1.mkv", "plain-h264.m2ts"),
    *("sound-hevc.mp4", "sound-vp9.mp4", "sound-h264.mkv", "sound-h264.avi", "uneven-h264.mp4"),
]
OTHERS = [
    *("uneven-h264.mkv", "uneven-h264.ts", "fragments-h264.mp4", "plain-xvid.avi"),
    "plain-mpeg4.wmv",
]


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    noise = np.random.default_rng(0).integers(8, size=(COUNT, 96, 128, 3), dtype="u1")
    source = write_video(folder / "source.mkv", moving_frames(COUNT, 128, 96) ^ noise, "ffv1")

    def whole(name):
        muxing, codec, _ = re.split(r"[-.]", name)
        if not (folder / name).exists():
            options = f"{MUXING[muxing]} -c:v {ENCODERS[codec]} -g {GOP} -cluster_time_limit 400"
            ffmpeg("-i", source, *options.split(), "-threads", 1, folder / name)
        return folder / name

    return whole


def zeroed(whole, path, start, count=4096):
    data = bytearray(whole.read_bytes())
    data[start : start + count] = bytes(count)
    path.write_bytes(data)
    return path


def packets_in(path):
    with av.open(str(path)) as container:
        return [(one.pos, one.size) for one in container.demux(video=0) if one.size]


def readable(path, expected):
    """The frames that can be read, each checked. The reader has to have named the others."""
    good = []
    with VideoReader(path) as video:
        announced = video.damaged_frames
        for number in np.random.default_rng(0).permutation(len(video)).tolist():
            if number in announced:
                with pytest.raises(FramegaugeError, match=rf"{path.name} is damaged"):
                    video[number]
            else:
                assert np.array_equal(video[number], expected[number]), number
                good.append(number)
    if announced:
        with pytest.raises(FramegaugeError, match=rf"{path.name} is damaged"):
            list(whole_frames(path))
    else:
        assert len(good) == len(expected)
    return sorted(good)


@pytest.mark.parametrize("name", PLACED + OTHERS)
def test_zeros_anywhere_among_the_frames(make, tmp_path, name):
    whole = make(name)
    expected, size = decoded_in_order(whole), whole.stat().st_size
    assert len(readable(whole, expected)) == len(expected)

    @settings(max_examples=5)
    @given(st.integers(0, 10**6))
    def check(seed):
        start = int(size * np.random.default_rng(seed).uniform(0.1, 0.6))
        path = zeroed(whole, tmp_path / f"{seed}-{name}", start)
        try:
            good = readable(path, expected)
        except FramegaugeError as error:
            good = str(error)
        if name in PLACED:
            # Two GOPs at most, and the open end of the next.
            assert (len(VideoReader(path)), good[-1]) == (COUNT, COUNT - 1)
            assert len(good) >= COUNT - 2 * GOP - 4
        elif isinstance(good, str):
            assert f"{path.name} is damaged" in good or "no frame" in good

    check()


@pytest.mark.parametrize(
    "name", ["plain-h264.flv", "plain-h264.nut", "plain-mpeg2.mpg", "plain-hevc.hevc"]
)
def test_zeros_from_inside_a_keyframe_in_other_containers(make, tmp_path, name):
    whole = make(name)
    with av.open(str(whole)) as container:
        keys = [bytes(one) for one in container.demux(video=0) if one.is_keyframe]
    path = zeroed(whole, tmp_path / name, whole.read_bytes().index(keys[2][-200:-184]) - 800)
    assert 10 <= len(readable(path, decoded_in_order(whole))) <= COUNT - 6


def test_an_mxf_file_that_lacks_frames_is_refused(make, tmp_path):
    whole = make("plain-mpeg2.mxf")
    path = zeroed(whole, tmp_path / "a.mxf", packets_in(whole)[23][0] - 100)
    with pytest.raises(FramegaugeError, match=r"a\.mxf is damaged .* of its 60 frames"):
        VideoReader(path)


@pytest.mark.parametrize("name", ["damaged-hevc.mp4", "damaged-vp9.webm"])
def test_the_reported_files(cli, tmp_path, name):
    path = shared(f"faults/damaged/{name}")
    good = readable(path, decoded_in_order(path.with_name(name.replace("damaged", "whole"))))
    assert (len(VideoReader(path)), good[0], good[-1]) == (60, 0, 59)
    facts = cli("inspect", path)
    assert f"{60 - len(good)} of its frames cannot be read" in " ".join(facts["warnings"])
    for command, *options in (["transcode", "--codec=h264"], ["extract"]):
        out = tmp_path / command
        result = cli(command, path, "--out", out, *options, status=1)
        assert (result["done"], result["failed"]) == (0, 1)
        assert f"{name} is damaged" in str(result)
        assert [one.name for one in out.iterdir()] == [".framegauge"]


@pytest.mark.parametrize("name", ["plain-h264.mp4", "plain-mpeg4.avi", "plain-hevc.ts"])
def test_a_damaged_first_keyframe_is_no_late_start(make, tmp_path, name):
    whole = make(name)
    position, size = packets_in(whole)[0]
    path = zeroed(whole, tmp_path / name, position + size - 1000, 600)
    good = readable(path, decoded_in_order(whole))
    assert (good[0] >= GOP - 4, good[-1]) == (True, COUNT - 1)


@pytest.mark.parametrize("name", ["plain-h264.mp4", "plain-h264.avi", "plain-hevc.mp4"])
def test_a_first_keyframe_that_is_no_longer_known_as_one(make, tmp_path, name):
    whole = make(name)
    path = zeroed(whole, tmp_path / name, packets_in(whole)[0][0] + 200)
    assert readable(path, decoded_in_order(whole))[-GOP:] == list(range(COUNT - GOP, COUNT))


@pytest.mark.parametrize("start", [0, 188 * 3])
def test_a_lost_start_leaves_nothing_to_count_from(make, tmp_path, start):
    path = zeroed(make("plain-h264.ts"), tmp_path / "a.ts", start, 188 * 30)
    with pytest.raises(FramegaugeError, match=r"a\.ts is damaged at its start"):
        VideoReader(path)


@pytest.mark.parametrize("name", ["plain-h264.mp4", "plain-hevc.mkv", "plain-mpeg4.avi"])
def test_two_places_of_damage(make, tmp_path, name):
    whole = make(name)
    path = zeroed(whole, tmp_path / name, packets_in(whole)[13][0] + 20, 1000)
    zeroed(path, path, packets_in(whole)[43][0] + 20, 1000)
    assert {0, 25, 35, 59} <= set(readable(path, decoded_in_order(whole))) - {19, 49}


@pytest.mark.parametrize("lost", [1, 7, 15, 21])
def test_packets_lost_from_a_transport_stream(make, tmp_path, lost):
    whole = make("plain-hevc.ts")
    data, start = whole.read_bytes(), packets_in(whole)[23][0] + 188
    (tmp_path / "a.ts").write_bytes(data[:start] + data[start + 188 * lost :])
    good = readable(tmp_path / "a.ts", decoded_in_order(whole))
    assert (len(good) < COUNT, good[-1]) == (True, COUNT - 1)


@pytest.mark.parametrize("name", ["uneven-h264.ts", "plain-h264.h264"])
def test_frames_that_nothing_can_place_are_errors(cli, make, tmp_path, name):
    whole = make(name)
    path = zeroed(whole, tmp_path / name, packets_in(whole)[23][0] + 20)
    good = readable(path, decoded_in_order(whole))
    assert good == list(range(len(good)))
    assert 20 <= len(good) <= 24
    with pytest.raises(FramegaugeError, match="does not tell how many frames were lost"):
        VideoReader(path)[45]
    assert "Nothing in it tells" in " ".join(cli("inspect", path)["warnings"])


def test_noise_that_only_the_decoder_notices(make, tmp_path):
    whole = make("plain-large.mp4")
    (position, size), data = packets_in(whole)[20], bytearray(whole.read_bytes())
    data[position + 100 : position + size] = b"\xff" * (size - 100)
    (tmp_path / "a.mp4").write_bytes(data)
    video = VideoReader(tmp_path / "a.mp4")
    with pytest.raises(FramegaugeError, match=r"a\.mp4 is damaged or cut off: frame 25"):
        video[25]
    assert video.damaged_frames == list(range(20, 30))
    assert np.array_equal(video[30:], decoded_in_order(whole)[30:])


@pytest.mark.parametrize("box", ["mp4", "mkv", "ts", "avi"])
def test_dropped_frames_are_no_damage(make, tmp_path, box):
    dropping = "-vf select=not(between(n\\,20\\,29)) -fps_mode passthrough -c:v libx264 -g 10"
    ffmpeg("-i", make("plain-h264.mp4"), *dropping.split(), tmp_path / f"a.{box}")
    path = tmp_path / f"a.{box}"
    assert len(readable(path, decoded_in_order(path))) == 50


@pytest.mark.parametrize("tail", [bytes(5000), b"Recorded by a camera. " * 40], ids=["0", "text"])
@pytest.mark.parametrize("name", ["plain-h264.ts", "fragments-h264.mp4", "plain-h264.flv"])
def test_what_is_appended_is_no_damage(make, tmp_path, name, tail):
    (tmp_path / name).write_bytes(make(name).read_bytes() + tail)
    assert len(readable(tmp_path / name, decoded_in_order(make(name)))) == COUNT


def test_segments_that_were_cut_inside_a_gop_join_up(make, tmp_path):
    cutting = "-c copy -f segment -segment_time 0.3 -break_non_keyframes 1"
    ffmpeg("-i", make("plain-h264.ts"), *cutting.split(), tmp_path / "%02d.ts")
    parts = [one.read_bytes() for one in sorted(tmp_path.glob("*.ts"))]
    (path := tmp_path / "all.ts").write_bytes(b"".join(parts))
    assert len(parts) > 5
    assert len(readable(path, decoded_in_order(make("plain-h264.ts")))) == COUNT


@pytest.mark.parametrize(("name", "options"), [("a.mov", "-c:v png"), ("a.ogv", "-ac 2")])
def test_other_healthy_files_stay_whole(make, tmp_path, name, options):
    ffmpeg("-i", make("sound-h264.mkv"), "-t", 0.5, *options.split(), path := tmp_path / name)
    with av.open(str(path)) as container:
        packets = [one for one in container.demux(video=0) if one.size]
        expected = [rgb_of(frame) for packet in packets for frame in packet.decode()]
    assert len(readable(path, expected)) == len(expected)
    assert np.array_equal([rgb_of(frame) for frame, _ in whole_frames(path)], expected)


def test_parameter_sets_in_a_packet_of_their_own_are_no_lost_frame(make, tmp_path):
    whole = make("plain-h264.mkv")
    with av.open(str(whole)) as source, av.open(str(tmp_path / "a.mkv"), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        record = stream.codec_context.extradata
        sps = record[8 : 8 + int.from_bytes(record[6:8])]
        for packet in [one for one in source.demux(video=0) if one.size]:
            alone = av.Packet(len(sps).to_bytes(4) + sps)
            alone.pts, alone.dts, alone.time_base = packet.pts, packet.dts, packet.time_base
            for one in [alone, packet] if packet.is_keyframe and packet.pts else [packet]:
                one.stream = stream
                out.mux(one)
    assert len(packets_in(tmp_path / "a.mkv")) == COUNT + 5
    assert len(readable(tmp_path / "a.mkv", decoded_in_order(whole))) == COUNT


def test_matroska_blocks_that_ffmpeg_passes_over(make, tmp_path):
    """It gives up on a cluster at each block of a track whose entry is gone."""
    data = make("sound-h264.mkv").read_bytes()
    entry = data.rindex(b"\xd7\x81\x02", 0, data.index(b"A_AAC"))
    (path := tmp_path / "a.mkv").write_bytes(data[:entry] + b"\xd7\x81\x07" + data[entry + 3 :])
    assert len(packets_in(path)) < COUNT
    with pytest.raises(FramegaugeError, match=r"a\.mkv .*damaged"):
        VideoReader(path)[1]


def test_an_encoder_that_pads_with_zeros_is_not_damaged(make, tmp_path):
    data = make("plain-h264.h264").read_bytes()
    padded = data.replace(b"\0\0\0\1", bytes(600) + b"\0\0\0\1").removeprefix(bytes(600))
    (tmp_path / "a.h264").write_bytes(padded)
    ffmpeg("-i", tmp_path / "a.h264", "-c", "copy", tmp_path / "a.mov")
    for name in ("a.h264", "a.mov"):
        assert len(readable(tmp_path / name, decoded_in_order(tmp_path / name))) > COUNT - 3

"""Indexes in the cache, and long videos that open by their container's table."""

import multiprocessing
import os
import pickle
import shutil
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, VideoReader
from framegauge.core.video import mp4
from framegauge.core.video.container import open_video
from framegauge.core.video.read import index_cache, index_file, kept_index, table
from framegauge.core.video.read.index import index_from_headers

from clips import decoded_in_order, ffmpeg, moving_frames, write_turned, write_video

ORDER = [17, 3, 29, 4, 0]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("videos"), moving_frames(30)
    write_video(folder / "h264.mp4", frames, g="10")
    write_video(folder / "mpeg4.avi", frames, "mpeg4", g="10", bf="2")
    write_video(folder / "av1.mp4", frames, "libsvtav1", g="2", preset="12")
    write_turned(folder / "h264.mp4", folder / "turned.mov", 90, True)
    return folder


@pytest.fixture
def built(monkeypatch, tmp_path):
    """`built()` lists the kinds of index that were built, by this process and its forks."""
    (log := tmp_path / "log").touch()
    for kind, build in kept_index.BUILDERS.items():

        def logged(path, kind=kind, build=build):
            if (index := build(path)) is not None:
                time.sleep(0.02)  # long enough for a second process to arrive
                with log.open("a") as file:
                    file.write(f"{kind}\n")
            return index

        monkeypatch.setitem(kept_index.BUILDERS, kind, logged)
    return lambda: log.read_text().split()


@pytest.fixture
def all_are_long(monkeypatch):
    monkeypatch.setattr(table, "LEAST_FRAMES", 2)
    monkeypatch.setattr(table, "_SHARE", 100)


@pytest.fixture
def all_are_mapped(monkeypatch):
    monkeypatch.setattr(index_cache, "MAPPED_BYTES", 1)


def entries():
    return sorted(index_cache.folder().glob("*.packets"))


def check(path, frames=None):
    frames = decoded_in_order(path) if frames is None else frames
    with VideoReader(path) as video:
        assert np.array_equal(video.read(ORDER), frames[ORDER])


def told(video):
    names = ("facts", "width", "keyframes", "frame_bytes", "frame_seconds", "index_kind")
    return [len(video), *(getattr(video, name) for name in names), video.read(ORDER).tobytes()]


def overwrite_unseen(path, content):
    """In place, with the times set back."""
    state = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))


@pytest.mark.parametrize("name", ["h264.mp4", "mpeg4.avi", "av1.mp4", "turned.mov"])
def test_a_file_is_indexed_once_and_nothing_is_put_beside_it(videos, built, tmp_path, name):
    before = sorted(videos.iterdir())
    (link := tmp_path / "link").symlink_to(videos)
    first, second = VideoReader(videos / name), VideoReader(link / name)
    assert told(first) == told(second) == told(pickle.loads(pickle.dumps(second)))
    assert first.facts == kept_index.video_facts(videos / name)
    assert built() == ["packets"]
    assert sorted(videos.iterdir()) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_and_threads_that_open_at_once_index_once(videos, built):
    context = multiprocessing.get_context("fork")
    frames = decoded_in_order(path := videos / "mpeg4.avi")  # its threads do not survive a fork
    children = [context.Process(target=check, args=[path, frames], daemon=True) for _ in range(3)]
    [child.start() for child in children]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, [path] * 2, [frames] * 2))
    [child.join(60) for child in children]
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert built() == ["packets"]


def test_a_file_replaced_at_the_same_size_and_time_is_indexed_again(tmp_path):
    frames = moving_frames(30)
    path = write_video(tmp_path / "a.y4m", frames, "rawvideo")
    old = VideoReader(path)
    frames[17] = frames[2]  # far from both ends
    overwrite_unseen(path, write_video(tmp_path / "b.y4m", frames, "rawvideo").read_bytes())
    check(path)
    with pytest.raises(FramegaugeError, match="has changed since it was opened"):
        old[17]
    check(path)


def test_a_change_that_no_time_shows_costs_one_error(tmp_path, monkeypatch):
    """As on Windows, which keeps no time of the last change."""
    frames = moving_frames(30)
    path = write_video(tmp_path / "a.y4m", frames, "rawvideo")
    stamp = VideoReader(path)._kept.stamp
    monkeypatch.setattr(kept_index.Stamp, "of", lambda _: stamp)
    write_video(path, frames[::-1], "rawvideo")
    with pytest.raises(FramegaugeError, match="has changed"):
        check(path)
    check(path)


def test_a_damaged_entry_is_made_again(videos):
    expected = told(VideoReader(videos / "h264.mp4"))
    (entry,) = entries()
    whole = entry.read_bytes()

    @settings(max_examples=40)
    @given(st.integers(0, len(whole) - 1), st.sampled_from(["cut", "flip", "zero"]))
    def survives(at, harm):
        rest = {"cut": b"", "flip": bytes([whole[at] ^ 4]) + whole[at + 1 :]}
        entry.write_bytes(whole[:at] + rest.get(harm, bytes(len(whole) - at)))
        assert told(VideoReader(videos / "h264.mp4")) == expected
        assert entry.read_bytes() == whole

    survives()


def test_an_entry_of_another_version_is_not_used(videos, built, monkeypatch):
    check(videos / "h264.mp4")
    monkeypatch.setattr(index_file, "VERSION", index_file.VERSION + 1)
    check(videos / "h264.mp4")
    assert built() == ["packets"] * 2


@pytest.mark.parametrize("fault", ["no folder", "full"])
def test_a_cache_that_cannot_be_written_keeps_no_video_shut(
    videos, built, tmp_path, monkeypatch, all_are_mapped, fault
):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    if fault == "full":
        monkeypatch.setattr(index_cache, "publish", refuse)
    else:
        (tmp_path / "cache").touch()
    video = VideoReader(videos / "h264.mp4")
    video.close()
    assert told(pickle.loads(pickle.dumps(video))) == told(VideoReader(videos / "h264.mp4"))
    assert built() == ["packets"]


def test_a_large_index_is_neither_pickled_nor_held_when_idle(videos, built, all_are_mapped):
    process = psutil.Process()
    before, video = process.num_fds(), VideoReader(videos / "h264.mp4")
    expected = told(video)
    assert entries()[0].read_bytes()[-200:] not in pickle.dumps(video)
    assert told(pickle.loads(pickle.dumps(video))) == expected
    assert built() == ["packets"]
    shutil.rmtree(index_cache.folder())  # as if another process made room
    assert told(video) == expected
    video.close()
    assert process.num_fds() <= before
    assert told(video) == expected
    assert built() == ["packets"] * 2


def test_an_idle_reader_does_not_take_on_another_files_index(videos, tmp_path, all_are_mapped):
    path = shutil.copy(videos / "h264.mp4", tmp_path / "a.mp4")
    with VideoReader(path) as video:
        expected = video[3]
    path.chmod(0o600)
    check(path)
    with video:
        assert np.array_equal(video[3], expected)
    shutil.copy(videos / "av1.mp4", path)
    check(path)
    with pytest.raises(FramegaugeError, match=r"a\.mp4 has changed since it was opened"):
        video[3]


def test_the_cache_is_bounded_and_keeps_what_is_used(videos, built, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "MOST_BYTES", 10 * 4096)
    trim, listings = index_cache._trim, []
    monkeypatch.setattr(index_cache, "_trim", lambda *given: listings.append(1) or trim(*given))
    for number in range(20):
        VideoReader(videos / "h264.mp4")
        VideoReader(shutil.copy(videos / "h264.mp4", tmp_path / f"{number}.mp4"))
        assert len(entries()) <= 10
    assert len(built()) == 21
    assert len(listings) <= 5
    (index_cache.folder() / "total").write_bytes(b"\xff")
    check(videos / "av1.mp4")
    assert len(entries()) == 8


def test_a_runs_own_encodings_stay_out_of_the_cache(videos, home):
    (home / "runs" / "1").mkdir(parents=True)
    check(shutil.copy(videos / "h264.mp4", home / "runs" / "1"))
    assert not index_cache.folder().exists()


@pytest.mark.parametrize(("gop", "threads"), [(2, 1), (1, 1), (16, 1), (16, 3)])
def test_av1_by_its_table_is_what_the_pass_finds(tmp_path, built, all_are_long, gop, threads):
    times = list(accumulate(np.random.default_rng(gop).integers(1, 4, 29).tolist(), initial=0))
    source, path = tmp_path / "a.mp4", tmp_path / "with_sound.mp4"
    write_video(source, moving_frames(30), "libsvtav1", times=times, g=str(gop), preset="12")
    ffmpeg("-f", "lavfi", "-i", "sine=d=3", "-i", source, "-c:v", "copy", path)
    for one in (source, path):
        expected, video = decoded_in_order(one), VideoReader(one, threads=threads)
        for request in (ORDER, *([index] for index in range(30))):
            assert np.array_equal(video.read(request), expected[request])
        lazily = video.frame_seconds, video.keyframes, video.frame_bytes
        assert built()[-1] == "table"
        assert video.damaged_frames == []
        assert (video.frame_seconds, video.keyframes, video.frame_bytes) == lazily
        check(one)
    assert built() == ["table", "packets"] * 2


def test_much_reading_brings_the_pass(videos, built, all_are_long, monkeypatch):
    monkeypatch.setattr(table, "_SHARE", 0.5)
    video = VideoReader(videos / "av1.mp4")
    video[7]
    assert built() == ["table"]
    assert np.array_equal(list(video), decoded_in_order(videos / "av1.mp4"))
    assert built() == ["table", "packets"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("-ss 0.3", ""), ("-itsoffset 1", ""), ("", "-movflags frag_keyframe+empty_moov")],
)
def test_an_unusual_table_gets_the_pass(videos, built, tmp_path, all_are_long, before, after):
    path = tmp_path / "a.mp4"
    ffmpeg(*before.split(), "-i", videos / "av1.mp4", "-c", "copy", *after.split(), path)
    assert np.array_equal(VideoReader(path)[:], decoded_in_order(path))
    assert built() == ["packets"]


@pytest.mark.parametrize("start", [0, -40])
def test_damage_is_found_when_it_is_read(videos, built, tmp_path, all_are_long, start):
    packets, path = index_from_headers(videos / "av1.mp4").packets, tmp_path / "a.mp4"
    content = np.fromfile(videos / "av1.mp4", np.uint8)
    content[packets.positions[16] : packets.positions[17] + 16][start:] = 0
    content.tofile(path)
    video, expected = VideoReader(path), decoded_in_order(videos / "av1.mp4")
    assert np.array_equal(video[25], expected[25])
    assert built() == ["table"]
    with pytest.raises(FramegaugeError, match="frame 16 cannot be decoded whole"):
        video[16]
    assert np.array_equal(video[24], expected[24])


def test_a_file_that_changes_under_its_table_is_noticed(videos, tmp_path, all_are_long):
    path = shutil.copy(videos / "av1.mp4", tmp_path / "a.mp4")
    video = VideoReader(path)
    expected = video[3]
    other = write_video(tmp_path / "b.mp4", moving_frames(30, seed=1), "libsvtav1", g="2")
    overwrite_unseen(path, other.read_bytes())
    with pytest.raises(FramegaugeError, match="has changed since it was opened"):
        video[3]
    assert not np.array_equal(VideoReader(path)[3], expected)


def test_a_harmed_table_is_refused_or_read_as_ffmpeg_reads_it(videos, tmp_path):
    whole, path = (videos / "av1.mp4").read_bytes(), tmp_path / "a.mp4"
    spans = [(whole.rindex(b"elst"), whole.rindex(b"mdia")), (whole.rindex(b"stts"), len(whole))]
    words = [at for start, stop in spans for at in range(start, stop - 4, 4)]

    @settings(max_examples=200)
    @given(st.sampled_from(words), st.sampled_from([0, 1, 2, 29, 31, 600, 1 << 31, (1 << 32) - 1]))
    def agrees(at, number):
        path.write_bytes(whole[:at] + struct.pack(">I", number) + whole[at + 4 :])
        if (samples := mp4.plain_samples(path, b"av01", 2)) is None:
            return
        try:
            container, _ = open_video(path)
        except FramegaugeError:  # then the reader refuses the file too
            return
        with container:
            shown = [one for one in container.demux(video=0) if one.size and not one.is_discard]
            found = [(one.pos, one.size, float(one.pts * one.time_base)) for one in shown]
        assert np.allclose(found, np.column_stack([*samples[:2], samples.seconds]), rtol=1e-9)

    agrees()

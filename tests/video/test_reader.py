"""The reader on real files, and in processes and threads."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from framegauge.core import FramegaugeError, VideoReader
from framegauge.core.video.container import opened_video, refuse_if_cut_off
from framegauge.core.video.read.index import index_from_headers
from framegauge.core.video.read.planned_cursor import PlannedCursor, SurpriseError, plan

from clips import decoded_in_order, moving_frames, shared, write_turned, write_video

AWKWARD = [
    *("b_frames.mp4", "hevc_gop3.mp4", "av1.mp4", "variable_rate.mkv", "odd_size.webm"),
    *("bt709.mp4", "full_range.webm", "rotated.mp4", "trimmed.mp4", "audio_first.mkv"),
]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", moving_frames(60), g="15")
    return path, decoded_in_order(path)


def cell(frame, row, column):
    height, width = frame.shape[:2]
    return frame[int((row + 0.5) * height / 4), int((column + 0.5) * width / 4)].astype(int)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_frames_show_their_own_number_and_colours(name):
    expected = json.loads(shared("awkward/expected.json").read_text())[name]
    with VideoReader(shared(f"awkward/{name}")) as video:
        assert (len(video), video.width, video.height) == (
            *(expected["frames"], expected["width"], expected["height"]),
        )
        count = len(video)
        for index in [*np.random.default_rng(0).integers(count, size=count), *range(count), 0]:
            frame = video[index]
            bits = [cell(frame, 1 + bit // 4, bit % 4).mean() > 128 for bit in range(12)]
            assert sum(on << bit for bit, on in enumerate(bits)) == expected["first_number"] + index
            assert np.abs(cell(frame, 0, 0) - (40, 200, 60)).max() <= 6
            assert np.abs(cell(frame, 0, 3) - 30).max() <= 6
        assert video.index_kind == "headers"


@pytest.mark.parametrize("name", ["asl_book.mkv", "robot_wrist.mp4"])
def test_real_clips_equal_sequential_decoding(name):
    expected = decoded_in_order(shared(f"video/{name}"))
    with VideoReader(shared(f"video/{name}")) as video:
        order = np.random.default_rng(1).integers(len(expected), size=(6, 4))
        assert len(video) == len(expected)
        for request in order:
            assert np.array_equal(video.read(request), expected[request])


def test_the_rate_stays_a_fraction():
    assert VideoReader(shared("video/bottle-detection.mp4")).fps == Fraction(179, 6)


def test_indexing(clip):
    path, expected = clip
    with VideoReader(path) as video:
        assert np.array_equal(video.read([40, 36, 40]), expected[[40, 36, 40]])
        assert np.array_equal(video[-1], expected[-1])
        assert np.array_equal(video[5:20:7], expected[5:20:7])
        assert np.array_equal(list(video), expected)
        assert video.read([]).shape == (0, 64, 96, 3)
        assert video[3].flags.c_contiguous
        video[3][:] = 0
        assert np.array_equal(video[3], expected[3])
        with pytest.raises(IndexError, match=r"clip\.mp4 has no frame 60: its frames are 0 to 59"):
            video[60]
        with pytest.raises(TypeError):
            video[1.5]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_turned_and_mirrored_video_is_upright(tmp_path, clip, degrees, mirrored):
    path, stored = clip
    write_turned(path, tmp_path / "turned.mov", degrees, mirrored)
    upright = np.rot90(stored[20], degrees // 90)
    assert np.array_equal(
        VideoReader(tmp_path / "turned.mov")[20], upright[:, :: -1 if mirrored else 1]
    )


def check_reads(video, expected, seed):
    for index in np.random.default_rng(seed).integers(len(expected), size=60):
        assert np.array_equal(video[index], expected[index])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_parent_and_children_read_at_once(clip, method, threads):
    path, expected = clip
    with VideoReader(path, threads=threads) as video:
        video[20]
        context = multiprocessing.get_context(method)
        with context.Pool(2) as pool:  # pickles the reader
            assert np.array_equal(pool.map(video.read, [[50], [7]])[0][0], expected[50])
        if method == "fork":  # inherits it
            children = [
                context.Process(target=check_reads, args=(video, expected, n)) for n in (1, 2)
            ]
            [child.start() for child in children]
            check_reads(video, expected, 0)
            [child.join(60) for child in children]
            assert [child.exitcode for child in children] == [0, 0]


def test_pickled_and_shared_between_threads(clip):
    path, expected = clip
    video = VideoReader(path)
    video[33]
    check_reads(pickle.loads(pickle.dumps(video)), expected, 0)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: check_reads(video, expected, seed), range(3)))


def test_a_replaced_file_is_noticed(tmp_path):
    path = write_video(tmp_path / "a.mp4", moving_frames(20))
    video = VideoReader(path)
    write_video(path, moving_frames(20, seed=1))
    with pytest.raises(FramegaugeError, match=r"a\.mp4 has changed since it was opened"):
        video[10]


def test_a_decoder_that_surprises_leads_to_the_checked_index(clip, monkeypatch):
    def surprise(*_):
        raise SurpriseError

    monkeypatch.setattr(PlannedCursor, "_receive", surprise)
    video = VideoReader(clip[0])
    check_reads(video, clip[1], 0)
    assert video.index_kind == "decoded"


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libsvtav1"])
def test_pictures_that_nothing_needs_are_skipped(tmp_path, codec):
    index = index_from_headers(write_video(tmp_path / "a.mp4", moving_frames(40), codec, g="40"))
    (stretch,) = plan(index, [index.packet_units[index.frame_packets[38]]], -2, 0)
    assert stretch.first == 0
    assert len(stretch.needed) < 30


@pytest.mark.parametrize("step", [1, 3])
def test_reading_forward_decodes_each_packet_about_once(tmp_path, monkeypatch, step):
    path = write_video(tmp_path / "a.mp4", moving_frames(90), g="90")
    fed, decode = [], PlannedCursor._decode
    monkeypatch.setattr(
        PlannedCursor, "_decode", lambda self, packets: (fed.extend(packets), decode(self, packets))
    )
    video = VideoReader(path)
    for index in range(0, 90, step):
        video[index]
    assert 90 // step <= len(fed) <= 100


def test_a_file_that_is_deleted_while_it_is_open_is_named(tmp_path, frames):
    path = write_video(tmp_path / "a.mp4", frames)

    def check_after_deleting():
        with opened_video(path) as (_, stream):
            path.unlink()
            refuse_if_cut_off(path, stream)

    with pytest.raises(FramegaugeError, match=r"a\.mp4 cannot be read"):
        check_after_deleting()

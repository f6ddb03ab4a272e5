"""LeRobot datasets whose files differ from what `meta` says. The real loader is in tests/beside."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from framegauge.core import FrameDataset, FramegaugeError, open_source, sweep, transcode
from framegauge.core.sources.lerobot import rows

from clips import moving_frames, shared, write_video
from robots import (
    CAMERA,
    CAMERAS,
    DEPTH,
    EDITS,
    PHOTO,
    RANGE,
    Edit,
    change_column,
    change_feature,
    change_info,
    contents,
    copy_of,
    number_in,
    png,
    tiff,
    write_edited,
    write_v2,
)

QUICKLY = {"codec": "h264", "crf": 10, "speed": "ultrafast"}
FIRST_DATA = "data/chunk-000/000000.parquet"
OF_BOTH_VERSIONS = [(name, "v3.0") for name in EDITS] + [(one, "v2.1") for one in list(EDITS)[:7]]


def numbers_in(location, **part):
    source = open_source(location, **part)
    read = source.depth if source.depth_scale else source.__getitem__
    return [number_in(read(index)) for index in range(len(source))]


def notes_of(location, **part):
    return " ".join(open_source(location, **part).describe()["warnings"])


def push(hub, root):
    hub.push("datasets/lab/arm", {str(name): data for name, data in contents(root).items()})
    return "hf:lab/arm"


@pytest.mark.parametrize(("name", "version"), OF_BOTH_VERSIONS)
def test_each_row_keeps_its_picture(tmp_path, name, version):
    root, recorded = write_edited(tmp_path / "set", EDITS[name], version), EDITS[name].recorded
    assert set(transcode(root, tmp_path / "out", **QUICKLY)["status"]) == {"ok"}
    for one in (root, tmp_path / "out"):
        for key in CAMERAS:
            assert numbers_in(one, camera=key) == [number for _, number in recorded]
        last = [number for episode, number in recorded if episode == 2]
        assert numbers_in(one, camera=PHOTO, episode=2, start=1) == last[1:]
    assert ("stale length" in notes_of(root)) == ("length" in EDITS[name].stale)


def test_any_rows_can_be_dropped(tmp_path_factory):
    kept = st.lists(st.integers(0, 7), min_size=1, unique=True).map(sorted)
    three = st.lists(st.integers(0, 9), min_size=3, max_size=3)

    @settings(max_examples=12)
    @given(st.tuples(kept, kept, kept), three, three, three)
    def check(kept, files, lengths, stated):
        edit = Edit(kept, files, {"length": lengths, "data/file_index": stated})
        root = write_edited(tmp_path_factory.mktemp("t"), edit, cameras=[CAMERA, PHOTO])
        for key in (CAMERA, PHOTO):
            assert numbers_in(root, camera=key) == [number for _, number in edit.recorded]

    check()


def test_commands_and_training_see_the_rows(cli, tmp_path):
    root = write_edited(tmp_path / "set", EDITS["lengths too long"], cameras=[CAMERA, DEPTH])
    facts = cli("inspect", root)
    assert (facts["frames"], facts["dataset_frames"]) == (16, 16)
    files = cli("frames", root, "--episode=1", "--out", tmp_path / "out")["files"]
    assert [number_in(Image.open(file)) for file in files] == [8, 9, 12, 13, 15]
    for key in (CAMERA, DEPTH):
        table = sweep(root, camera=key, episode=1, codec="png", decoder="framegauge")
        saved = sorted((tmp_path / "home").glob(f"runs/{table.attrs['run']}/*/original/*.png"))
        assert [number_in(Image.open(file)) for file in saved] == [8, 9, 12, 13, 15]
    sample = FrameDataset(root, [-3, -1, 0])[7]
    assert [*map(number_in, sample["frames"])] == [8, 9, 12]
    assert (sample["episode"], sample["is_pad"].tolist()) == (1, [True, False, False])


def test_an_episode_without_rows_is_named_and_never_sampled(tmp_path):
    root = write_edited(tmp_path / "set", EDITS["an episode emptied"], cameras=[CAMERA])
    with pytest.raises(FramegaugeError, match=r"Episode 1 of .* has no frames"):
        open_source(root, episode=1)
    table = sweep(root, sample_episodes=3, codec="png", decoder="framegauge")
    assert table["episode"].tolist() == [0, 2]


def test_a_table_that_lost_lines_or_a_total_that_is_stale(tmp_path):
    root = write_edited(tmp_path / "set", Edit(lines=(0, 1)), cameras=[CAMERA])
    assert numbers_in(root) == list(range(16))
    assert "episode 2 are left out" in notes_of(root)
    (table,) = root.glob("meta/episodes/*/*")
    table.rename(table.with_name("file-004.parquet"))
    assert numbers_in(root) == list(range(16))


def test_an_episode_may_lie_in_two_files(tmp_path):
    root = write_edited(tmp_path / "set", Edit(), cameras=[CAMERA, PHOTO])
    table = pq.read_table(path := root / "data/chunk-000/file-001.parquet")
    pq.write_table(table[:3], path)
    pq.write_table(table[3:], path.with_name("file-002.parquet"))
    transcode(root, tmp_path / "out", **QUICKLY)
    for one, key in ((root, CAMERA), (root, PHOTO), (tmp_path / "out", PHOTO)):
        assert numbers_in(one, camera=key, episode=1) == list(range(8, 16))


@pytest.mark.parametrize(
    "name", ["lengths too long", "file index behind", "chunk index of no file"]
)
def test_the_hub_gives_the_same_rows(hub, tmp_path, monkeypatch, name):
    location = push(hub, write_edited(tmp_path / "set", EDITS[name], cameras=[CAMERA, PHOTO]))
    assert numbers_in(location, episode=1, camera=PHOTO) == [8, 9, 12, 13, 15]
    recorded = [number for _, number in EDITS[name].recorded]
    assert numbers_in(location) == recorded
    monkeypatch.setenv("HF_ENDPOINT", hub.closed_address)
    assert numbers_in(location) == recorded


def test_a_large_dataset_on_the_hub_is_checked_as_it_is_read(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_MOST_FILES", 0)
    edit = Edit((range(8), range(3, 8), range(8)), stale={"length": [8, 8, 8]})
    location = push(hub, write_edited(tmp_path / "set", edit, "v2.1", [CAMERA]))
    source = open_source(location)
    assert (len(source), sum(name.endswith(".parquet") for name in hub.sent)) == (24, 1)
    assert "taken on trust" in " ".join(source.notes())
    with pytest.raises(FramegaugeError, match="has 5 rows, where meta lists 8"):
        source[8]
    assert numbers_in(location) == [number for _, number in edit.recorded]
    location = push(hub, write_edited(tmp_path / "v3", EDITS["file index behind"], cameras=[PHOTO]))
    assert numbers_in(location, episode=1) == [8, 9, 12, 13, 15]


def test_without_its_data_a_video_opens_only_if_it_has_a_frame_for_each_row(tmp_path):
    edit = Edit((range(8), range(3, 8), range(8)))
    root = write_edited(tmp_path / "set", edit, "v2.1", [CAMERA])
    (root / FIRST_DATA).write_bytes(b"PAR1 cut off")
    with pytest.raises(FramegaugeError, match=r"000000\.parquet cannot be read"):
        open_source(root)
    shutil.rmtree(root / "data")
    assert numbers_in(root, episode=2) == list(range(16, 24))
    assert "not here" in notes_of(root, episode=2)
    with pytest.raises(FramegaugeError, match=r"000001\.parquet is missing"):
        open_source(root, episode=1)


@pytest.mark.parametrize(("rows_kept", "expected"), [(8, range(8)), (7, range(1, 8))])
def test_timestamps_that_start_at_one_frame(tmp_path, rows_kept, expected):
    """GR00T's end one frame past the video. Where they do not, the first row was dropped."""
    edit = Edit((range(rows_kept),) * 3, without=("frame_index",))
    root = write_edited(tmp_path / "set", edit, "v2.0", [CAMERA])
    change_column(root / FIRST_DATA, "timestamp", np.arange(1, rows_kept + 1) / 25)
    transcode(root, tmp_path / "out", **QUICKLY)
    assert numbers_in(root, episode=0) == numbers_in(tmp_path / "out", episode=0) == [*expected]
    assert ("GR00T" in notes_of(root)) == (rows_kept == 8)


def test_rows_follow_a_video_that_has_gaps_or_another_rate(tmp_path):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [CAMERA])
    greys, times = open_source(root)[:], [2, 3, 4, 7, 8, 9, 10, 15]
    write_video(root / f"videos/{CAMERA}/000000.mp4", greys[:8], times=times)
    change_column(root / FIRST_DATA, "timestamp", np.divide(times, 25))
    assert set(transcode(root, tmp_path / "out", **QUICKLY, pix_fmt="yuv444p")["status"]) == {"ok"}
    assert numbers_in(root) == numbers_in(tmp_path / "out") == list(range(24))
    root = write_edited(tmp_path / "halved", EDITS["every other row"], "v2.1", [CAMERA])
    change_info(root, fps=12.5)
    assert numbers_in(root) == list(range(1, 24, 2))


@pytest.mark.parametrize(
    ("seconds", "expected", "note"),
    [
        (np.arange(8) / 25 + 0.004, range(8), "up to 4 ms"),
        (np.arange(8) / 22, range(8), "paired in order"),
        (np.zeros(8), [0] * 8, "share a picture"),
    ],
)
def test_timestamps_off_the_videos_are_noted(tmp_path, seconds, expected, note):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [CAMERA])
    change_column(root / FIRST_DATA, "timestamp", seconds)
    assert (numbers_in(root, episode=0), note in notes_of(root)) == ([*expected], True)


@pytest.mark.parametrize("fps", [12.5, 20, 30, 50])
def test_a_video_written_at_another_rate_is_refused_for_that(tmp_path, fps):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [CAMERA])
    change_info(root, fps=fps)
    change_column(root / FIRST_DATA, "timestamp", np.arange(8) / fps)
    with pytest.raises(FramegaugeError, match=f"at 25 frames a second, but the dataset at {fps}"):
        open_source(root)


def test_a_transcode_that_is_run_again_follows_the_rows(tmp_path):
    root = write_edited(tmp_path / "set", Edit(), cameras=[PHOTO])
    transcode(root, tmp_path / "out", **QUICKLY)
    table = pq.read_table(path := root / "data/chunk-000/file-001.parquet")
    pq.write_table(table.take([0, 1, *range(8, 16)]), path)
    transcode(root, tmp_path / "out", **QUICKLY)
    assert numbers_in(tmp_path / "out") == [*range(10), *range(16, 24)]


def test_a_row_past_the_end_fails_alone(cli, tmp_path):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [CAMERA])
    write_video(root / f"videos/{CAMERA}/000001.mp4", open_source(root)[8:15])
    source, cause = open_source(root), "000001.mp4 has 7 frames, and episode 1 needs 8"
    assert [number_in(source[index]) for index in (14, 16)] == [14, 16]
    with pytest.raises(FramegaugeError, match=cause):
        source[15]
    assert cause in " ".join(cli("inspect", root)["warnings"])
    assert cause in " ".join(transcode(root, tmp_path / "out", **QUICKLY)["error"].dropna())


def test_rows_after_damage_keep_their_pictures(cli, tmp_path):
    root = write_v2(tmp_path / "set", np.split(moving_frames(65), [5]))
    video = max(root.rglob("*.mp4"))
    write_video(video, moving_frames(60, seed=1), g="10", crf="5")
    whole, content = open_source(root)[:], bytearray(video.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    video.write_bytes(content)
    source, lost = open_source(root), []
    for index, expected in enumerate(whole):
        try:
            assert np.array_equal(source[index], expected)
        except FramegaugeError:
            lost.append(index)
    assert 5 < lost[0] <= lost[-1] < 64
    assert f"{len(lost)} rows of episode 1" in " ".join(cli("inspect", root)["warnings"])


@pytest.mark.parametrize("seconds", [np.zeros(8), 1.7e9 + np.arange(8) / 25])
def test_images_that_no_video_could_be_found_by_are_not_converted(tmp_path, seconds):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [PHOTO])
    change_column(root / FIRST_DATA, "timestamp", seconds)
    assert numbers_in(root) == list(range(24))
    with pytest.raises(FramegaugeError, match="cannot become video"):
        transcode(root, tmp_path / "out", **QUICKLY)


def test_rows_that_were_trimmed_and_a_stale_file_index(cli, tmp_path):
    source = open_source(shared("faults/lerobot-trimmed-rows"))
    assert np.rint((source[:].mean(axis=(1, 2, 3)) - 16) / 4).tolist() == list(range(10, 30))
    root = shared("faults/lerobot-stale-file-index")
    files = cli("frames", root, "--out", tmp_path / "frames")["files"]
    transcode(root, tmp_path / "out", **QUICKLY)
    saved = np.stack([Image.open(file) for file in files]).astype(int)
    assert len(saved) == 15
    assert np.abs(open_source(tmp_path / "out")[:] - saved).max() <= 2


def test_a_rate_that_differs_is_named(cli, tmp_path):
    root, rates = shared("faults/lerobot-2997"), "at 29.97 frames a second, but the dataset at 30"
    assert rates in cli("inspect", root, status=2)["error"]
    short = shutil.copytree(root, tmp_path / "short", copy_function=shutil.copyfile)
    (data,) = short.glob("data/*/*")
    pq.write_table(pq.read_table(data)[:40], data)
    assert rates in notes_of(short)  # they have not drifted apart by half a frame


def test_a_camera_that_is_absent_is_noted(hub, cli, tmp_path):
    root = shared("faults/lerobot-first-camera-absent")
    for location in (root, push(hub, root)):
        facts = cli("inspect", location)
        assert (facts["camera"], facts["frames"]) == (CAMERA, 10)
        assert "observation.images.old" in facts["warnings"][-1]
        table = sweep(location, camera="all", codec="png", decoder="framegauge")
        assert table["camera"].tolist() == [CAMERA]
    assert (
        "images.old/episode_000000.mp4" in cli("inspect", root, "--camera=old", status=2)["error"]
    )
    assert transcode(root, tmp_path / "out", **QUICKLY)["status"].tolist() == ["ok"]


@pytest.mark.parametrize("dtype", ["video", "image"])
def test_a_camera_that_only_info_knows_of_is_noted(tmp_path, dtype):
    root = write_edited(tmp_path / "set", Edit(), cameras=[DEPTH])
    change_feature(root, "observation.images.gone", dtype=dtype)
    assert numbers_in(root) == list(range(24))
    assert "observation.images.gone" in notes_of(root)


def test_float_depth_is_in_metres(cli):
    root = shared("faults/lerobot-float-depth")
    facts = cli("inspect", root)
    assert (facts["depth"], "1,250 mm" in facts["warnings"][0]) == (True, True)
    assert np.unique(open_source(root).depth(132)).tolist() == [1250]


@pytest.mark.parametrize(
    ("info", "stored", "expected"),
    [
        ({"is_depth_map": True}, tiff(np.float32([[1.25, np.nan, np.inf, -1]])), [1250, 0, 0, 0]),
        ({"is_depth_map": True, "depth_unit": "mm"}, tiff(np.float32([[7.6, 1e6]])), [8, 65535]),
        ({"is_depth_map": True, "depth_unit": "mm"}, tiff(np.uint16([[900, 0]])), [900, 0]),
        ({"is_depth_map": True}, tiff(np.int32([[900, 0]])), [900, 0]),
        ({}, png(np.uint16([[900, 0]])), [900, 0]),
    ],
    ids=["metres", "float millimetres", "16 bits", "32 bits", "not flagged"],
)
def test_depth_images_of_every_kind(tmp_path, info, stored, expected):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [RANGE])
    change_feature(root, RANGE, info=info)
    change_column(root / FIRST_DATA, RANGE, [{"bytes": stored, "path": "a"}] * 8)
    assert open_source(root).depth(3).tolist() == [expected]


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("v21_video", {"info": {"video.is_depth_map": True}}),
        ("v30_video", {"video_info": {"video.is_depth_map": True}}),
        ("v30_image", {"info": {"is_depth_map": True}}),
    ],
)
def test_colour_that_is_flagged_as_depth_opens_as_colour(hub, cli, tmp_path, name, flag):
    root, key = copy_of(name, tmp_path), "observation.images.exterior"
    expected = open_source(root, camera=key)[5]
    change_feature(root, key, **flag)
    for location in (root, push(hub, root)):
        facts = cli("inspect", location, f"--camera={key}", "--frames=6")
        assert (facts["depth"], "read as colour" in facts["warnings"][-1]) == (False, True)
        assert np.array_equal(open_source(location, camera=key)[5], expected)
    assert open_source(root).describe()["camera"] == key
    transcode(root, tmp_path / "out", camera=key, **QUICKLY)
    assert "is_depth_map" not in notes_of(tmp_path / "out", camera=key)


def test_version_2_needs_no_column_of_episodes(tmp_path):
    root = write_edited(tmp_path / "set", Edit(), "v2.1", [CAMERA])
    expected = numbers_in(root)
    for path in root.glob("data/*/*.parquet"):
        pq.write_table(pq.read_table(path).drop_columns("episode_index"), path)
    assert numbers_in(root) == expected

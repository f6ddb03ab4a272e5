"""Recordings as plain scripts write them, with each library's defaults."""

import json
import shlex
import shutil

import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr

from framegauge.core import FramegaugeError, open_source, transcode
from framegauge.core.sources.robot.meta import RecordingMeta

FRAMES = np.random.default_rng(0).integers(256, size=(6, 16, 24, 3), dtype=np.uint8)
ACTIONS = np.arange(12, dtype=np.float32).reshape(6, 2)


def hdf5(path, arrays, **attributes):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes)
    return path


def replay_buffer(path, frames=FRAMES, actions=ACTIONS, version=3, **options):
    root = zarr.open_group(path, mode="w", zarr_format=version)
    root.create_array("data/img", data=frames, chunks=(1, 16, 24, 1), **options)
    root.create_array("data/action", data=actions, chunks=(2, 2))
    root.create_array("meta/episode_ends", data=np.array([2, 6]))
    return path


def as_files(frames):
    files = [cv2.imencode(".png", frame)[1].ravel() for frame in frames]
    return np.stack([np.pad(one, (0, 2000 - len(one))) for one in files])


@pytest.mark.parametrize("kind", ["2", "3", "zip", "shards"])
def test_chunks_that_zarr_left_out_are_read_as_blank_with_a_note(tmp_path, kind):
    frames, actions = FRAMES.copy(), ACTIONS.copy()
    frames[0] = frames[5, ..., 2] = actions[4:] = 0
    options = {"2": {"version": 2}, "shards": {"shards": (2, 16, 24, 3)}}.get(kind, {})
    path = replay_buffer(tmp_path / "a.zarr", frames, actions, **options)
    if kind == "zip":
        path = shutil.make_archive(path, "zip", path)
    with open_source(path) as source:
        assert np.array_equal(source[:], frames)
        assert np.array_equal(source.actions(1), actions[2:])
        notes = source.notes()
        assert set(notes) <= set(RecordingMeta(source, "a", None, None).notes)
    expected = ["data/img lacks chunks for 2 steps, in episode 0 and 1 more"] * (kind != "shards")
    expected += ["data/action lacks chunks for 2 steps, in episode 1"]
    assert [note.partition(", and they are read as 0.")[0] for note in notes] == expected


def test_converting_a_zarr_without_its_chunks_of_zeros(tmp_path):
    path = replay_buffer(tmp_path / "a.zarr", actions=0 * ACTIONS)
    transcode(path, tmp_path / "out", "h264", to="lerobot", fps=10, workers=1)
    assert pq.read_table(tmp_path / "out/data")["action"].to_pylist() == [[0, 0]] * 6


@pytest.mark.parametrize("shards", [None, (6, 16, 24, 3)])
def test_a_camera_that_ends_without_chunks_is_cut_off(tmp_path, shards):
    frames = np.concatenate([FRAMES[:4], 0 * FRAMES[4:]])
    with pytest.raises(FramegaugeError, match=r"data/img .* may be cut off"):
        open_source(replay_buffer(tmp_path / "a.zarr", frames, shards=shards))[:]


@pytest.mark.parametrize("name", ["meta/episode_ends/c/0", "data/action/c/1/0"])
def test_lost_ends_and_empty_files_are_not_blank(tmp_path, name):
    path = replay_buffer(tmp_path / "a.zarr")
    (path / name).unlink() if "ends" in name else (path / name).write_bytes(b"")
    with pytest.raises(FramegaugeError, match="cut off"):
        open_source(path).actions(1)


def test_black_and_dark_frames_do_not_decide_the_range_of_floats(tmp_path):
    frames = np.concatenate([FRAMES[:1], 0 * FRAMES[1:]])
    np.save(tmp_path / "a.npy", frames.astype(np.float32))
    assert np.array_equal(open_source(tmp_path / "a.npy")[:], frames)
    np.save(tmp_path / "b.npy", np.concatenate([FRAMES[:1] % 2, FRAMES]).astype(np.float32))
    assert np.array_equal(open_source(tmp_path / "b.npy")[0], FRAMES[0] % 2)


def test_plain_and_encoded_cameras_of_one_aloha_episode_keep_their_colours(tmp_path):
    arrays = {"observations/images/plain": FRAMES, "observations/images/files": as_files(FRAMES)}
    path = hdf5(tmp_path / "episode_0.hdf5", arrays)
    for camera in ("plain", "files"):
        assert np.array_equal(open_source(path, camera=camera)[:], FRAMES)


@pytest.mark.parametrize(
    ("stated", "fps"),
    [({}, 50), ({"fps": 30}, 30), ({"frame_rate": np.float32(12.5)}, 12.5), ({"fps": "?"}, 50)],
)
def test_a_stated_rate_wins_over_alohas(tmp_path, stated, fps):
    path = hdf5(tmp_path / "episode_0.hdf5", {"observations/images/top": FRAMES}, **stated)
    assert open_source(path).fps == fps


def test_a_cameras_files_are_no_state(tmp_path):
    arrays = {"obs/top": FRAMES, "obs/wrist": as_files(FRAMES), "obs/joints": ACTIONS}
    arrays = {f"data/demo_0/{key}": one for key, one in (arrays | {"action": ACTIONS}).items()}
    path = hdf5(tmp_path / "a.hdf5", arrays)
    assert "obs/wrist is left out" in open_source(path).notes()[0]
    assert "--colours to bgr" in open_source(path, keys="camera=wrist").notes()[0]
    assert np.array_equal(open_source(path, keys="camera=wrist", colours="bgr")[:], FRAMES)
    for keys in (None, "camera=wrist"):
        action, state, _ = open_source(path, keys=keys).recording.steps(0)
        assert np.array_equal(state, ACTIONS)
        assert np.array_equal(action, ACTIONS)


def test_files_without_pictures_are_left_out_unless_they_are_episodes(tmp_path):
    hdf5(tmp_path / "episode_1.hdf5", {"observations/images/top": FRAMES})
    hdf5(tmp_path / "calibration.h5", {"matrix": np.eye(3)})
    with open_source(tmp_path) as source:
        assert source.recording.lengths == {1: 6}
        assert source.left_out_notes() == ["Files without pictures are left out: calibration.h5."]
    hdf5(tmp_path / "episode_2.hdf5", {"action": ACTIONS})
    with pytest.raises(FramegaugeError, match=r"episode_2\.hdf5 lacks"):
        open_source(tmp_path)


def test_numbers_beside_a_npy_of_frames(tmp_path):
    (path := tmp_path / "in").mkdir()
    np.save(path / "frames.npy", FRAMES)
    np.save(path / "actions.npy", ACTIONS)
    transcode(path, tmp_path / "out", "png", to="lerobot", fps=10, workers=1)
    assert pq.read_table(tmp_path / "out/data").num_rows == 6
    with open_source(path) as source:
        assert np.array_equal(source[:], FRAMES)
        assert "left out: actions.npy" in source.notes()[0]


def test_the_suggested_keys_survive_a_shell_and_keep_the_episodes(tmp_path):
    path = hdf5(tmp_path / "a.h5", {"my camera": FRAMES, "act": ACTIONS, "ends": [2, 6]})
    with pytest.raises(FramegaugeError) as caught:
        open_source(path)
    (keys,) = shlex.split(str(caught.value).partition("such as ")[2].removesuffix("."))
    assert open_source(path, keys=keys.replace("NAME", "act")).recording.lengths == {0: 2, 1: 4}


def test_descriptions_without_shards_do_not_hide_an_image(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), FRAMES[0])
    for name in ("features.json", "dataset_info.json"):
        (tmp_path / name).write_text(json.dumps({}))
    assert len(open_source(tmp_path)) == 1

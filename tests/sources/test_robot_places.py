"""Where a robot recording is found: among other files, in an upload, and on the hub."""

import io
import shutil

import h5py
import numpy as np
import pytest
from huggingface_hub import constants

from framegauge.core import FramegaugeError, open_source, transcode
from framegauge.core.sources import hub as hub_source
from framegauge.core.sources.opening import add_path, add_upload

import robot_recordings as write
from clips import write_images, write_video

ARM = "datasets/lab/arm"
FOLDERS = {"aloha": write.aloha, "a.zarr": write.replay_buffer, "rlds": write.rlds}
FILES = {"lift.hdf5": write.robomimic, "cup.zarr.zip": lambda path: write.umi(path, lossless=True)}


def files_of(path, root=None):
    files = [one for one in [path, *path.rglob("*")] if one.is_file()]
    return {one.relative_to(root or path.parent).as_posix(): one.read_bytes() for one in files}


def sent(path):
    return add_upload([(name, io.BytesIO(content)) for name, content in files_of(path).items()])


def is_read_from(location, made):
    source = open_source(location)
    return np.array_equal(source[:], made.frames(source.camera_key))


@pytest.mark.parametrize("name", FOLDERS | FILES)
def test_an_upload_of_a_file_a_folder_or_its_zip(tmp_path, name):
    made = (FOLDERS | FILES)[name](tmp_path / name)
    assert is_read_from(sent(made.path).path, made)
    for top in (True, False) if name in FOLDERS else ():
        assert is_read_from(sent(write.zipped(made.path, top)).path, made)


def test_a_zip_of_hdf5_says_to_unpack_it(tmp_path):
    with pytest.raises(FramegaugeError, match=r"aloha\.zip holds no Zarr.*Unpack it"):
        open_source(write.zipped(write.aloha(tmp_path / "aloha").path))


def test_stray_arrays_do_not_make_a_recording(tmp_path, frames):
    (videos := tmp_path / "videos").mkdir()
    write_video(videos / "clip.mp4", frames)
    write_images(images := tmp_path / "images", frames)
    for folder in (videos, images):
        np.save(folder / "frames.npy", frames)
        with h5py.File(folder / "clip.h5", "w") as file:
            file["labels"] = np.ones((3, 4))
    write.aloha(images)
    assert (open_source(videos).kind, open_source(images).kind) == ("videos", "images")
    assert open_source(write.zipped(images)).kind == "images"
    assert open_source(sent(tmp_path / "images.zip").path).kind == "images"
    write.replay_buffer(videos / "replay_buffer.zarr")  # as diffusion-policy's real robot has it
    assert open_source(videos).kind == "videos"


def test_a_recordings_own_previews_do_not_hide_it(tmp_path, frames):
    made = write.aloha(tmp_path / "aloha")
    video = write_video(made.path / "episode_0_video.mp4", frames)
    for name in ("episode_1_video.mp4", "episode_2_video.mp4", "overview.mp4"):
        shutil.copy(video, made.path / name)
    assert is_read_from(made.path, made)


def test_a_folder_of_one_zarr_opens_and_of_two_names_them(tmp_path):
    made = write.replay_buffer(tmp_path / "pusht" / "a.zarr")
    assert is_read_from(tmp_path / "pusht", made)
    with pytest.raises(FramegaugeError, match="img is one array of a Zarr"):
        open_source(made.path / "data" / "img")
    write.replay_buffer(tmp_path / "pusht" / "b.zarr")
    with pytest.raises(FramegaugeError, match=r"2 Zarr recordings: a\.zarr, b\.zarr"):
        open_source(tmp_path / "pusht")


@pytest.mark.parametrize("name", FOLDERS | FILES)
def test_the_hub_sends_only_the_recording_and_it_stays_at_hand(hub, tmp_path, monkeypatch, name):
    made = (FOLDERS | FILES)[name](tmp_path / name)
    extras = {"README.md": b"#", "demo.mp4": b"video", "policy.ckpt": b"weights"}
    commit = hub.push(ARM, files_of(made.path) | extras, "main", "v1")
    hub.push(ARM, extras)
    assert is_read_from("hf:lab/arm@v1", made)
    assert open_source("hf:lab/arm@v1").describe()["revision"] == commit
    assert extras.keys().isdisjoint(hub.sent)
    dataset = add_path("hf:lab/arm@v1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert is_read_from(dataset.name, made)


def test_a_zarrs_chunks_come_as_they_are_read(hub, tmp_path):
    made = write.replay_buffer(tmp_path / "a.zarr", dtype=np.uint8)
    hub.push(ARM, files_of(made.path, made.path))
    source = open_source("hf:lab/arm")
    assert source.stored_bytes == open_source(made.path).stored_bytes
    assert np.array_equal(source[5], made.frames("img")[5])
    assert [name for name in hub.sent if name.endswith(".0.0.0")] == ["1.0.0.0"]
    hub_source.fetch_all(source.path)
    assert all(file.exists() for file in source.recording.files(2))


@pytest.mark.parametrize(("name", "first"), [("aloha", 6), ("rlds", 10)])
def test_of_a_large_recording_the_first_files_are_used(hub, tmp_path, monkeypatch, name, first):
    hub.push(ARM, files_of(FOLDERS[name](tmp_path / name).path))
    monkeypatch.setattr(hub_source, "_MOST_BYTES", 10)
    source = open_source("hf:lab/arm")
    assert len(source) == first
    assert source.left_out_notes()[0].startswith("Only 1 of lab/arm's")
    with pytest.raises(FramegaugeError, match=r"only a part\. Only 1 of"):
        transcode("hf:lab/arm", tmp_path / "out", "png", to="lerobot", fps=10)


def test_a_split_is_a_folder_or_one_of_rlds(hub, tmp_path):
    for suite in ("libero_goal", "libero_10"):
        write.libero(tmp_path / "all" / suite / "a_demo.hdf5", task=suite)
    hub.push(ARM, files_of(tmp_path / "all"))
    assert open_source("hf:lab/arm:libero_10").describe()["task"] == "libero_10"
    assert hub.sent == ["a_demo.hdf5"]
    made = write.rlds(tmp_path / "rlds", splits={"train": [2], "val": [1]})
    hub.push(ARM, files_of(made.path))
    assert np.array_equal(open_source("hf:lab/arm:val")[:], made.episodes[2].frames["image_0"])
    with pytest.raises(FramegaugeError, match="has no parquet files of test"):
        open_source("hf:lab/arm:test")


def test_a_recording_on_the_hub_is_converted(hub, tmp_path, cli):
    made = write.replay_buffer(tmp_path / "a.zarr", dtype=np.uint8)
    hub.push(ARM, files_of(made.path))
    options = "--to=lerobot", "--codec=png", "--fps=10", "--out", tmp_path / "out"
    cli("transcode", "hf:lab/arm", *options)
    assert np.array_equal(open_source(tmp_path / "out")[:], made.frames("img"))

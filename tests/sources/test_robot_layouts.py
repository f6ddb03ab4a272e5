"""Each layout of a robot recording gives back what was recorded."""

import multiprocessing
import pickle
import shlex
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import cv2
import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from imagecodecs.numcodecs import Jpeg2k, register_codecs

from framegauge.core import FramegaugeError, open_source
from framegauge.core.sources.robot import array_recording, blocks, zarr_store
from framegauge.core.sources.robot.keys import Keys, UnknownLayoutError, format_keys, parse_keys
from framegauge.core.sources.robot.tfrecords import Shard

import robot_recordings as write
from clips import shared
from robot_recordings import Written, episodes


def npz(path, save=np.savez):
    made = episodes(["top", "wrist"])
    arrays = {key: Written(path, made).frames(key) for key in made[0].frames}
    arrays |= {key: np.concatenate([getattr(e, key) for e in made]) for key in ("action", "state")}
    save(path, episode_ends=[6, 10, 15], **arrays)
    return Written(path, made)


def sharded(path):
    return write.replay_buffer(path, zarr_format=3, chunk=2, shards=(6, 48, 64, 3))


# By the name to write to: the writer, the format and the rate.
LAYOUTS = {
    "aloha": (write.aloha, "ALOHA", 50),
    "aloha-h5": (partial(write.aloha, suffix=".h5"), "ALOHA", 50),
    "lift.hdf5": (write.robomimic, "robomimic", 20),
    "bowl_demo.hdf5": (write.libero, "LIBERO", 20),
    "floats.zarr": (write.replay_buffer, "diffusion-policy", None),
    "third.zarr": (partial(write.replay_buffer, zarr_format=3), "diffusion-policy", None),
    "sharded.zarr": (sharded, "diffusion-policy", None),
    "bytes.zarr.zip": (partial(write.replay_buffer, dtype=np.uint8), "diffusion-policy", None),
    "top.zip": (partial(write.replay_buffer, top="a/b.zarr"), "diffusion-policy", None),
    "cup.zarr.zip": (partial(write.umi, lossless=True), "UMI", None),
    "rlds": (write.rlds, "RLDS", None),
    "nested": (partial(write.rlds, nested_action=True), "RLDS", None),
    "plain.npz": (npz, "NumPy", None),
    "packed.npz": (partial(npz, save=np.savez_compressed), "NumPy", None),
}
ONE_OF_EACH = ["aloha", "lift.hdf5", "floats.zarr", "cup.zarr.zip", "rlds", "plain.npz"]


def written(tmp_path, name):
    return LAYOUTS[name][0](tmp_path / name)


def state_of(folder):
    return {one: one.stat().st_mtime_ns for one in folder.rglob("*") if "home" not in one.parts}


@pytest.mark.parametrize("name", LAYOUTS)
def test_frames_numbers_and_tasks_are_those_recorded(tmp_path, name):
    (tmp_path / "data").mkdir()
    made, (_, layout, fps) = written(tmp_path / "data", name), LAYOUTS[name]
    before, order = state_of(tmp_path / "data"), [14, 0, 5, 6, 6, 7, 3]
    for camera in made.episodes[0].frames:
        with open_source(made.path, camera=camera) as source:
            assert np.array_equal(source[:], made.frames(camera))
            assert np.array_equal(source.read(order), made.frames(camera)[order])
    facts = source.describe()
    assert (facts["format"], facts["fps"], facts["lossy"]) == (layout, fps, None)
    assert facts["cameras"] == list(made.episodes[0].frames)
    for number, one in enumerate(made.episodes):
        action, state, task = source.recording.steps(number)
        np.testing.assert_array_equal(state, one.state, strict=True)
        if layout == "UMI":
            assert action is None
            assert "stores no action, and none is made up" in facts["warnings"][0]
        else:
            np.testing.assert_array_equal(action, one.action, strict=True)
        assert task == (one.task if layout in ("LIBERO", "RLDS") else None)
        assert all(file.is_file() for file in source.recording.files(number))
    assert state_of(tmp_path / "data") == before


def test_compressed_aloha_is_what_its_own_loader_decodes(tmp_path):
    path = write.aloha(tmp_path / "aloha", compress=True).path
    with h5py.File(path / "episode_1.hdf5") as file:
        rows, size = file["observations/images/cam_high"], file["compress_len"][:].max()
        expected = [cv2.imdecode(row, cv2.IMREAD_COLOR) for row in rows]
        source = open_source(path, episode=1)  # beside the user's own handle
        assert np.array_equal(source[:], expected)
    assert source[0][0, -1, 2] > 150  # the blue at the top
    assert (source.lossy_format, source.stored_bytes) == ("JPEG", 4 * size)
    h5py.File(path / "episode_1.hdf5", "r+").close()  # which a lock of ours would forbid


def test_episodes_keep_their_numbers_and_natural_order(tmp_path):
    made = write.aloha(tmp_path / "aloha", numbers=[2, 10, 31])
    assert open_source(made.path).recording.lengths == {2: 6, 10: 4, 31: 5}
    for source in open_source(made.path, episode=10), open_source(made.path / "episode_10.hdf5"):
        assert np.array_equal(source[:], made.episodes[1].frames["cam_high"])
    many = write.robomimic(tmp_path / "many.hdf5", episodes(["front_image"], [1, 2] * 6, (8, 8)))
    assert np.array_equal(open_source(many.path)[:], many.frames("front_image"))


def test_what_only_later_episodes_hold_is_left_out_with_a_note(tmp_path):
    def notes(path):
        return [note for note in open_source(path).notes() if "first episode lacks" in note]

    made = episodes(["top"], lengths=[3]) + episodes(["top", "wrist"], lengths=[3, 3])
    assert notes(write.aloha(tmp_path / "same", made[1:]).path) == []
    (note,) = notes(write.aloha(tmp_path / "aloha", made).path)
    assert "observations/images/wrist, as in episode_1.hdf5" in note
    (note,) = notes(write.robomimic(tmp_path / "lift.hdf5", made).path)
    assert "obs/wrist, as in data/demo_1 of lift.hdf5" in note
    (tmp_path / "numpy").mkdir()
    np.savez(tmp_path / "numpy" / "0.npz", frames=made[0].frames["top"])
    np.savez(tmp_path / "numpy" / "1.npz", frames=made[1].frames["top"], action=made[1].action)
    (note,) = notes(tmp_path / "numpy")
    assert "action, as in 1.npz" in note


def test_a_folder_of_liberos_tasks_is_one_recording(tmp_path):
    tasks = [write.libero(tmp_path / "goal" / f"{task}_demo.hdf5", task=task) for task in "ab"]
    source = open_source(tmp_path / "goal", episode=4)
    assert np.array_equal(source[:], tasks[1].episodes[1].frames["agentview_rgb"])
    assert [source.recording.steps(number).task for number in range(6)] == list("aaabbb")
    with h5py.File(tasks[0].path, "r+") as file:
        file["data"].attrs["macros_image_convention"] = "opencv"
    assert (source.turn, open_source(tasks[0].path).turn) == (180, 0)


def test_robomimic_names_its_state_and_states_no_rate_that_it_lacks(tmp_path):
    with h5py.File(path := write.robomimic(tmp_path / "lift.hdf5").path, "r+") as file:
        file["data"].attrs["env_args"] = "{not JSON"
        for demo in file["data"].values():
            demo["obs/extrinsics"] = np.ones((len(demo["actions"]), 2, 4, 4))
            demo["obs/agentview_depth"] = np.ones((len(demo["actions"]), 48, 64, 1), np.float32)
    source = open_source(path)
    assert source.fps is None
    assert source.recording.state_names[2:4] == ["robot0_eef_pos_2", "robot0_eef_quat_0"]
    assert source.notes() == [
        "obs/agentview_depth is left out: depth is not read from robot recordings.",
        "obs/extrinsics is left out: float64 of this shape is taken for no camera.",
    ]
    for name in ("agentview", "observation.images.agentview", "observation.images.agentview_image"):
        assert open_source(path, camera=name).camera_key == "agentview_image"


@pytest.mark.parametrize(
    ("dtype", "largest", "note"),
    [(np.float32, 1, "scaled"), (np.float64, 1, "scaled"), (np.int64, 255, None)],
)
def test_values_to_one_and_to_255_give_the_same_pictures(tmp_path, dtype, largest, note):
    made = write.replay_buffer(tmp_path / "a.zarr", dtype=dtype, largest=largest)
    source = open_source(made.path)
    assert np.array_equal(source[:], made.frames("img"))
    assert source.notes() == [f"img is {np.dtype(dtype)} from 0 to 1, {note} to 8 bits."] * bool(
        note
    )


def test_lossy_codecs_of_zarr_are_decoded_and_named(tmp_path):
    register_codecs(verbose=False)
    codec = {"dtype": np.uint8, "chunk": 1, "compressors": Jpeg2k(level=50)}
    for path, camera, lossy in [
        (write.umi(tmp_path / "umi.zarr").path, "camera0_rgb", "JPEG XL"),
        (write.replay_buffer(tmp_path / "dp.zarr", **codec).path, "img", "JPEG 2000"),
    ]:
        source, chunks = open_source(path), (path / "data" / camera).glob("[0-9]*")
        assert np.array_equal(source[:], zarr.open_array(path / "data" / camera, mode="r")[:])
        assert source.lossy_format == lossy
        assert source.stored_bytes == sum(chunk.stat().st_size for chunk in chunks)


def test_stored_bytes_are_the_cameras_own(tmp_path):
    with h5py.File(path := write.robomimic(tmp_path / "lift.hdf5").path) as file:
        sizes = [
            demo["obs/agentview_image"].id.get_storage_size() for demo in file["data"].values()
        ]
    assert open_source(path).stored_bytes == sum(sizes)
    assert open_source(path, episode=1, frames=2).stored_bytes == sizes[1] // 2
    chunks = (write.replay_buffer(path := tmp_path / "a.zarr").path / "data/img").glob("[0-9]*")
    assert open_source(path).stored_bytes == sum(chunk.stat().st_size for chunk in chunks)


def test_a_chunk_is_decompressed_once_and_few_are_kept(tmp_path, monkeypatch):
    made, reads, read = write.replay_buffer(tmp_path / "a.zarr"), [], zarr_store._Array.read
    source = open_source(made.path)
    source.notes()
    monkeypatch.setattr(zarr_store._Array, "read", lambda *at: reads.append(at[1:]) or read(*at))
    source[0][:] = 0  # which must not reach what is kept
    assert np.array_equal(list(source), made.frames("img"))
    assert reads == [(0, 4), (4, 8), (8, 12), (12, 15)]
    source.close()
    monkeypatch.setattr(blocks, "MOST_BYTES", 5 * 48 * 64 * 3)
    source.read([0, 5, 1, 4])
    source[0]
    assert reads[4:] == [(0, 4), (4, 8), (0, 4)]


def test_more_files_than_stay_open(tmp_path, monkeypatch):
    monkeypatch.setattr(array_recording, "_MOST_OPEN_FILES", 1)
    made, order = write.aloha(tmp_path / "aloha"), [0, 7, 12] * 20
    with ThreadPoolExecutor(3) as pool:
        frames = list(pool.map(open_source(made.path).__getitem__, order))
    assert np.array_equal(frames, made.frames("cam_high")[order])
    assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE) < 20


def read_all(source, expected):
    for index in [*range(15), *range(14, -1, -1)]:
        assert np.array_equal(source[index], expected[index])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_forks_threads_and_pickles_read_alike(tmp_path, name):
    made = written(tmp_path, name)
    source = open_source(made.path)
    expected = made.frames(source.camera_key)
    source[0]
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(read_all, source, expected) for _ in range(2)]
        child = multiprocessing.get_context("fork").Process(
            target=read_all, args=(source, expected)
        )
        child.start()
        child.join(60)
        child.kill()
    assert (child.exitcode, [one.result() for one in busy]) == (0, [None, None])
    sent = pickle.dumps(source)
    assert len(sent) < 10_000
    read_all(pickle.loads(sent), expected)


def test_opening_imports_only_its_own_format_and_exits_cleanly(tmp_path):
    script = (
        "import sys, threading\nfrom framegauge.core import open_source\n"
        "heavy = lambda: sorted({'torch', 'tensorflow', 'zarr', 'h5py'} & set(sys.modules))\n"
        "open_source(sys.argv[1])[0]; print(heavy())\n"
        "source = open_source(sys.argv[2]); source[0]; print(heavy())\n"
        "held = threading.Timer(60, print, [source]); held.daemon = True; held.start()"
    )
    paths = [written(tmp_path, name).path for name in ("rlds", "aloha")]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["[]", "['h5py']"], "")


def test_rlds_has_splits_versions_and_filler(tmp_path):
    splits, filler = {"val": [1], "train": [1, 1]}, [(0, "image_1"), (2, "image_1")]
    made = write.rlds(tmp_path / "set", splits=splits, filler=filler)
    (made.path / "0.9.0").mkdir()
    for name in ("features.json", "dataset_info.json"):
        (made.path / "0.9.0" / name).write_text("{}")
    for path in (made.path, made.path / "1.0.0"):
        source = open_source(path, camera="image_1")
        assert source.recording.lengths == {0: 4, 1: 5, 2: 6}
    assert [source.recording.has_camera("image_1", one) for one in range(3)] == [True, False, False]
    filler_note, colours, order = source.notes()
    assert filler_note == "image_1 holds only blank filler in episode 1 and 1 more."
    assert "does not state the order of colours" in colours
    assert order.endswith("2 of train, then 1 of val.")


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300), min_size=2, max_size=2),
    st.sampled_from(["bytes", "zlib"]),
)
def test_rlds_numbers_come_through_in_each_encoding(tmp_path_factory, numbers, encoding):
    action, state = np.array([numbers, [1, -1]]), np.array([[1 / 3, 1e300], [0, -1]])
    rows = [zlib.compress(row.tobytes()) if encoding == "zlib" else row.tobytes() for row in state]
    picture = cv2.imencode(".png", np.zeros((4, 6, 3), np.uint8))[1].tobytes()
    values = {"action": action, "observation/joints": rows, "observation/rgb": [picture] * 2}
    features = {
        "action": write.tensor_feature(action[0]),
        "observation/joints": write.tensor_feature(state[0], encoding),
        "observation/rgb": write.image_feature((-1, -1, 3), "png"),
    }
    record = write.tfrecord(write.example({f"steps/{key}": one for key, one in values.items()}))
    path = write.write_rlds(tmp_path_factory.mktemp("set"), features, {}, {"train": [[record]]})
    source = open_source(path)
    assert source[:].shape == (2, 4, 6, 3)
    np.testing.assert_array_equal(source.actions(0), action, strict=True)
    np.testing.assert_array_equal(source.recording.steps(0).state, state, strict=True)


def test_real_pusht_is_what_zarr_reads():
    root = zarr.open_group(path := shared("robots/pusht.zarr"), mode="r")
    source, rows = open_source(path, episode=1), slice(*root["meta/episode_ends"][:2])
    assert np.array_equal(source[:], root["data/img"][rows])
    assert np.array_equal(source.actions(1), root["data/action"][rows])
    assert (source.describe()["episodes"], source.fps, source.warnings) == (40, None, [])


def test_real_bridge_has_three_cameras_though_its_flags_deny_all():
    path = shared("robots/bridge_dataset")
    source = open_source(path, camera="image_2")
    assert source.recording.contents.colour_cameras == ["image_0", "image_1", "image_2"]
    assert source.recording.lengths == {0: 10, 1: 10, 2: 10}
    action, _, task = source.recording.steps(0)
    assert task == "put cup from counter or drying rack into sink"
    shard = next(path.rglob("*.tfrecord*")).read_bytes()
    assert action.shape == (10, 7)
    assert action.tobytes() in shard
    start = shard.index(b"\xff\xd8\xff", shard.index(b"steps/observation/image_2"))
    first = cv2.imdecode(np.frombuffer(shard[start:], np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(source[0], first[..., ::-1])


@pytest.mark.parametrize(
    "stored",
    [
        lambda frames: frames,
        np.asfortranarray,
        lambda frames: frames.transpose(0, 3, 1, 2),
        lambda frames: (frames / 255).astype(">f4"),
        lambda frames: np.concatenate([frames, frames[..., :1]], axis=3),
    ],
)
def test_an_array_of_frames(tmp_path, frames, stored):
    np.save(path := tmp_path / "clip.npy", stored(np.array(frames)))
    source = open_source(path)
    assert np.array_equal(source[:], frames)
    assert (source.fps, source.actions(0), source.camera_key) == (None, None, "frames")


def test_grey_frames_but_no_single_picture(tmp_path, frames):
    np.save(path := tmp_path / "clip.npy", grey := np.array(frames)[..., 0])
    assert np.array_equal(open_source(path)[:], np.stack([grey] * 3, axis=3))
    np.save(path, frames[0])
    with pytest.raises(UnknownLayoutError, match=r"frames \(\d+×\d+×3, uint8\)"):
        open_source(path)


def test_an_unknown_layout_lists_its_arrays_and_opens_with_their_keys(tmp_path):
    made = Written(tmp_path / "own.h5", episodes(["a", "b"]))
    with h5py.File(made.path, "w") as file:
        file["left/rgb"], file["ends"] = made.frames("a"), [6, 10, 15]
        files = file.create_dataset("right/rgb", (15,), h5py.vlen_dtype(np.uint8))
        for at, frame in enumerate(made.frames("b")):
            files[at] = cv2.imencode(".png", frame[..., ::-1])[1]
        action = np.concatenate([one.action for one in made.episodes])
        file["arm"], file["grip"], file["same"] = action[:, :6], action[:, 6], h5py.SoftLink("arm")
    with pytest.raises(UnknownLayoutError, match=r"left/rgb \(15×48×64×3, uint8\)") as caught:
        open_source(made.path)
    assert ("arm", (15, 6), "float64") in pickle.loads(pickle.dumps(caught.value)).arrays
    keys = "camera=left/rgb,camera=right/rgb,action=same,action=grip,episode_ends=ends"
    source = open_source(made.path, keys=keys, camera="right_rgb")
    assert np.array_equal(source[:], made.frames("b"))
    assert np.array_equal(source.actions(2), made.episodes[2].action)
    assert source.recording.action_names[-2:] == ["same_5", "grip"]
    for wrong, cause in [("camera=rgb", "several arrays called"), ("camera=arm", "not frames")]:
        with pytest.raises(FramegaugeError, match=cause):
            open_source(made.path, keys=wrong)


def test_numbered_groups_are_episodes(tmp_path):
    with h5py.File(path := tmp_path / "own.h5", "w") as file:
        for number, one in zip((2, 10, 11), made := episodes(["a"]), strict=True):
            file[f"traj_{number}/obs/rgb"], file[f"traj_{number}/act"] = one.frames["a"], one.action
    with pytest.raises(UnknownLayoutError, match=r"each traj_\* are act") as caught:
        open_source(path)
    (advice,) = shlex.split(str(caught.value).split("such as ")[1].removesuffix("."))
    source = open_source(path, keys=advice.replace("NAME", "act"), episode=10)
    assert np.array_equal(source[:], made[1].frames["a"])
    assert np.array_equal(source.actions(10), made[1].action)


def test_keys_override_a_known_layout(tmp_path):
    made = written(tmp_path, "cup.zarr.zip")
    source = open_source(made.path, keys="action=robot0_eef_pos")
    assert np.array_equal(source.actions(1), made.episodes[1].state[:, :3])
    assert (source.format, source.notes()) == ("UMI", [])
    source = open_source(written(tmp_path, "lift.hdf5").path, keys="state=object")
    assert source.recording.steps(0).state.shape == (6, 10)
    source = open_source(written(tmp_path, "nested").path, keys="action=world_vector")
    assert source.actions(0).shape == (6, 3)


NAMES = st.lists(st.from_regex(r"\w([\w ,/.*-]{0,6}\w)?", fullmatch=True), max_size=2, unique=True)


@given(NAMES, NAMES, NAMES)
def test_keys_are_read_as_they_are_written(camera, action, ends):
    keys = Keys(tuple(camera), tuple(action), episode_ends=tuple(ends[:1]))
    assert parse_keys(format_keys(keys)) == keys


@pytest.mark.parametrize("text", ["rgb", "camera=", "lens=rgb", "episodes=a*,episode_ends=b"])
def test_keys_that_mean_nothing_are_refused(text):
    with pytest.raises(FramegaugeError, match=r"^keys .*; give "):
        parse_keys(text)


def test_a_record_may_order_and_pack_its_fields_as_protobuf_allows(tmp_path):
    floats = b"".join(b"\x0d" + np.float32(one).tobytes() for one in (0.5, -2))
    lists = {b"a" * 200: write.field(2, floats), b"b": write.field(3, b"\x08\x01\x08\xac\x02")}
    entries = (write.field(2, values) + write.field(1, name) for name, values in lists.items())
    example = write.field(1, b"".join(write.field(1, entry) for entry in entries))
    (path := tmp_path / "shard").write_bytes(write.tfrecord(example))
    with closing(Shard(path)) as shard:
        found = shard.lists(next(shard.records()))
        numbers = {name: shard.numbers(values).tolist() for name, values in found.items()}
    assert numbers == {"a" * 200: [0.5, -2], "b": [1, 300]}

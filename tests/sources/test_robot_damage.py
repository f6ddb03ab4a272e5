"""A robot recording that is damaged, absurd or linked elsewhere is refused, and never misread."""

import json
import shutil
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from imagecodecs.numcodecs import Jpeg, Jpeg2k, Jpegxl, Png, register_codecs
from numcodecs import Blosc, Zstd

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base import confinement
from framegauge.core.sources.robot.zips import ZipEntries

import robot_recordings as write

CAMERA = "observations/images/cam_high"


def read_through(path):
    with open_source(path) as source:
        steps = [source.recording.steps(number) for number in source.recording.lengths]
        return source[:], [one.state.tobytes() for one in steps], source.describe()["frames"]


def refusal(path, cause):
    """It names the file, and nothing large was allocated."""
    tracemalloc.start()
    try:
        with pytest.raises(FramegaugeError, match=cause) as caught:
            read_through(path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    assert path.name in str(caught.value)


def restate(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def replaced(file, name, **options):
    del file[name]
    return file.create_dataset(name, **options)


def linked(file, name, link):
    del file[name]
    file[name] = link


def virtual(file, other):
    layout = h5py.VirtualLayout((4, 14), np.float32)
    layout[:] = h5py.VirtualSource(other, "action", (4, 14))
    del file["action"]
    file.create_virtual_dataset("action", layout)


def through_a_soft_link(file, other):
    file["far"] = h5py.ExternalLink(other, "/")
    linked(file, "action", h5py.SoftLink("/far/action"))


def half_written(file, _):
    replaced(file, CAMERA, shape=(4, 48, 64, 3), dtype="u1", chunks=(1, 48, 64, 3))[:2] = 9


HDF5_FAULTS = {
    "lengths differ: action .* has 3 steps": lambda f, _: replaced(
        f, "action", data=np.ones((3, 14))
    ),
    "holds 13 numbers a step": lambda f, _: replaced(f, "action", data=np.ones((4, 13))),
    "lacks action": lambda f, _: f.pop("action"),
    "frames of 8×8": lambda f, _: replaced(f, CAMERA, data=np.ones((4, 8, 8, 3), "u1")),
    "frames of 90000×90000": lambda f, _: replaced(
        f, CAMERA, shape=(4, 90_000, 90_000, 3), dtype="u1", chunks=(1, 8, 8, 3)
    ),
    "1 GiB": lambda f, _: replaced(
        f,
        CAMERA,
        shape=(4, 48, 64, 3),
        dtype="u1",
        chunks=(300_000, 48, 64, 3),
        maxshape=(None, 48, 64, 3),
    ),
    "not all of it was ever written": half_written,
    "action .* not all of it": lambda f, _: replaced(f, "action", shape=(4, 14), dtype="f4"),
    "an external link": lambda f, other: linked(
        f, "observations", h5py.ExternalLink(other, "observations")
    ),
    "an external link., which is not": through_a_soft_link,
    "external storage": lambda f, other: replaced(
        f, "action", shape=(4, 14), dtype="f4", external=[(str(other), 0, 224)]
    ),
    "a virtual dataset": virtual,
    "leads in a circle": lambda f, _: linked(f, "action", h5py.SoftLink("/action")),
    "plugin 32001": lambda f, _: replaced(
        f, "action", shape=(4, 14), dtype="f4", compression=32001, allow_unknown_filter=True
    ),
}


@pytest.mark.parametrize("cause", HDF5_FAULTS)
def test_a_fault_in_one_hdf5_file(tmp_path, cause):
    path = write.aloha(tmp_path / "aloha").path
    other = shutil.copy(path / "episode_1.hdf5", tmp_path / "other.hdf5")
    with h5py.File(path / "episode_1.hdf5", "r+") as file:
        HDF5_FAULTS[cause](file, other)
    refusal(path, f"(?=.*episode_1.hdf5).*{cause}")


@pytest.mark.parametrize(("steps", "cause"), [(10**12, "the limit is"), (10**6, "ever written")])
def test_an_hdf5_shape_that_is_only_a_claim(tmp_path, steps, cause):
    with h5py.File(path := tmp_path / "episode_0.hdf5", "w") as file:
        file.create_dataset(CAMERA, (steps, 480, 640, 3), "u1", chunks=(1, 480, 640, 3))
    refusal(path, cause)


def test_a_cut_off_jpeg_and_a_mix_of_plain_and_compressed(tmp_path):
    path = write.aloha(tmp_path / "aloha", compress=True).path
    with h5py.File(path / "episode_1.hdf5", "r+") as file:
        file[CAMERA][2, 800:] = 0
    refusal(path, "Frame 2 in .*episode_1.hdf5 is cut off")
    write.aloha(path, numbers=[3, 4, 5])
    refusal(path, "episode_3.hdf5 holds frames of 64×48 in uint8, but .* encoded pictures")


def rewritten(path, name, values):
    zarr.open_array(path / name, mode="r+")[: len(values)] = values


ZARR_FAULTS = {
    "lacks its chunk data/img/1.0.0.0": lambda path: (path / "data/img/1.0.0.0").unlink(),
    "lacks its chunk data/action/0.0": lambda path: (path / "data/action/0.0").unlink(),
    "img .* cut off, damaged": lambda path: (path / "data/img/1.0.0.0").write_bytes(b"\2" * 40),
    "episode_ends ends at 14": lambda path: rewritten(path, "meta/episode_ends", [6, 10, 14]),
    "does not rise": lambda path: rewritten(path, "meta/episode_ends", [6, 5, 15]),
    "from -50 to": lambda path: rewritten(path, "data/img", np.full((1, 48, 64, 3), -50)),
    "values from nan": lambda path: rewritten(path, "data/img", np.full((1, 48, 64, 3), np.nan)),
    "from 0.5 to 0.5": lambda path: rewritten(path, "data/img", np.full((4, 48, 64, 3), 0.5)),
    "zarray is cut off": lambda path: (path / "data/img/.zarray").write_text("{"),
}
ZARR_CLAIMS = {
    "lacks its chunk": {"shape": [10**12, 48, 64, 3]},
    "the limit is 1 GiB": {"chunks": [10**9, 48, 64, 3]},
    "over a million chunks": {"shape": [15, 10**6, 10**6, 3]},
    "codec pickle, which is refused": {"compressor": {"id": "pickle"}},
    "codec imagecodecs_npy, which is refused": {"filters": [{"id": "imagecodecs_npy"}]},
    "holds objects": {"dtype": "|O"},
}


@pytest.mark.parametrize("cause", [*ZARR_FAULTS, *ZARR_CLAIMS])
def test_a_fault_in_a_zarr(tmp_path, cause):
    path = write.replay_buffer(tmp_path / "a.zarr").path
    if cause in ZARR_FAULTS:
        ZARR_FAULTS[cause](path)
    else:
        restate(path / "data/img/.zarray", **ZARR_CLAIMS[cause])
    refusal(path, cause)


@pytest.mark.parametrize(
    "codec", [None, Blosc("lz4", 0), Blosc("zstd"), Zstd(), Jpegxl(), Jpeg2k(), Jpeg(), Png()]
)
def test_a_chunk_that_is_cut_off(tmp_path, codec):
    register_codecs(verbose=False)
    path = write.replay_buffer(tmp_path / "a.zarr", None, "u1", chunk=1, compressors=codec).path
    read_through(path)
    content = (chunk := path / "data/img/1.0.0.0").read_bytes()
    for share in (0, 0.5, 0.9):
        chunk.write_bytes(content[: int(share * len(content))])
        refusal(path, "data/img .* cut off")


def test_a_shard_that_lacks_a_chunk_or_names_pickle(tmp_path):
    options = {"zarr_format": 3, "chunk": 2, "shards": (6, 48, 64, 3)}
    path = write.replay_buffer(tmp_path / "a.zarr", **options).path
    zarr.open_array(path / "data/img", mode="r+")[-2:] = 0  # which Zarr 3 leaves out
    zarr.open_array(path / "data/img", mode="r+")[12] = 1
    refusal(path, "lacks a chunk in its shard")
    node = path / "data/img/zarr.json"
    node.write_text(node.read_text().replace('"zstd"', '"numcodecs.pickle"'))
    refusal(path, "numcodecs.pickle, which is refused")


@pytest.mark.parametrize("name", ["data/img/1.0.0.0", "data/img"])
def test_a_link_out_of_a_dashboards_folders(tmp_path, monkeypatch, name):
    made = write.replay_buffer(tmp_path / "shown" / "a.zarr")
    (made.path / name).rename(tmp_path / "private")
    (made.path / name).symlink_to(tmp_path / "private")
    assert np.array_equal(open_source(made.path)[:], made.frames("img"))
    monkeypatch.setattr(confinement, "_folders", [tmp_path / "shown"])
    with pytest.raises(FramegaugeError, match="Others can reach this dashboard"):
        read_through(made.path)


def test_faults_of_rlds(tmp_path):
    path = write.rlds(tmp_path / "set").path
    shard, info = next(path.rglob("*00000-of*")), path / "1.0.0/dataset_info.json"
    whole, first = shard.read_bytes(), 16 + int.from_bytes(shard.read_bytes()[:8], "little")
    for content, cause in [
        (whole[:-9], "00000-of-00002 is cut off: it has"),
        (whole[:first], "holds 1 episodes, and dataset_info.json says 2"),
        (write.tfrecord(b"", length=2**60), "is cut off: it has 16 bytes"),
        (b"\1" + whole, "the length at byte 0 fails its checksum"),
        (whole.replace(b"square 1", b"square 2"), "Episode 1 of .* fails its checksum"),
    ]:
        shard.write_bytes(content)
        refusal(path, cause)
    shard.unlink()
    refusal(path, "00000-of-00002 is missing")
    info.write_text(info.read_text().replace("{DATASET}", "../{DATASET}"))
    refusal(path, "links to .*, outside it")


@pytest.mark.parametrize("key", ["state", "frames"])
def test_unequal_lengths_in_rlds(tmp_path, key):
    made = write.episodes(["image_0"], dtype=np.float32)
    short = {"state": made[1].state[1:], "frames": {"image_0": made[1].frames["image_0"][1:]}}
    made[1] = made[1]._replace(**{key: short[key]})
    refusal(write.rlds(tmp_path / "set", made).path, "differ in episode 1 .* has 3 steps, but .* 4")


def test_numpy_is_never_unpickled_or_read_past_its_end(tmp_path, frames):
    np.save(path := tmp_path / "clip.npy", np.empty((2, 4, 4, 3), object))
    refusal(path, "pickle is never run")
    np.save(path, frames)
    path.write_bytes(path.read_bytes()[:-1])
    refusal(path, "is cut off")
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    refusal(path, "Git LFS pointer")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Files of each kind, with what they give."""
    root, made = tmp_path_factory.mktemp("small"), write.episodes(["a"], (2, 1), (8, 8), dtype="f4")
    paths = [
        write.replay_buffer(root / "a.zarr.zip", made).path,
        write.rlds(root / "rlds", made, {"train": [2]}).path,
        write.robomimic(root / "a.hdf5", made).path,
    ]
    files = [path if path.is_file() else next(path.rglob("*.tfrecord*")) for path in paths]
    return [(p, f, f.read_bytes(), read_through(p)) for p, f in zip(paths, files, strict=True)]


@given(st.integers(0, 2), st.floats(0, 1, exclude_max=True))
def test_a_file_cut_off_anywhere_is_refused(small, kind, share):
    path, file, content, _ = small[kind]
    file.write_bytes(content[: int(share * len(content))])
    with pytest.raises(FramegaugeError, match=path.name):
        read_through(path)


@given(st.integers(0, 1), st.integers(0, 10**6), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless_where_there_are_checksums(small, kind, at, bits):
    path, file, content, (frames, states, _) = small[kind]
    changed = bytearray(content)
    changed[at % len(content)] ^= bits
    file.write_bytes(changed)
    try:
        found = read_through(path)
    except FramegaugeError:
        return
    assert np.array_equal(found[0], frames)
    assert found[1] == states


@given(
    st.dictionaries(st.text("aé/.0", min_size=1, max_size=5), st.binary(max_size=40), min_size=1),
    st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    st.sampled_from([zipfile.ZIP64_LIMIT, 20]),
)
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zips_entries_are_those_that_zipfile_reads(tmp_path_factory, files, method, limit):
    path = tmp_path_factory.mktemp("zip") / "a.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", limit)  # as if it were over 4 GB
        with zipfile.ZipFile(path, "w", method) as archive:
            archive.comment = b"made for a test"
            for name, content in [(next(iter(files)), b"overwritten"), *files.items()]:
                with archive.open(name, "w", force_zip64=limit == 20) as entry:
                    entry.write(content)
    entries = ZipEntries(path)
    assert {name: entries.read(name) for name in entries.places} == files
    assert all(entries.size(name) == archive.getinfo(name).compress_size for name in files)

"""Which files are a robot recording's, by their names: in a folder, a zip or on the hub."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.errors import FramegaugeError
from ..base.images import IMAGE_SUFFIXES
from ..base.paths import in_natural_order, is_litter
from ..base.tree import walk
from .listing import folder_by_folder, with_suffix
from .video import VIDEO_SUFFIXES

HDF5, ZARR, ZIPPED_ZARR, RLDS, NUMPY = "HDF5", "Zarr", "zipped Zarr", "RLDS", "NumPy"
HDF5_SUFFIXES, NUMPY_SUFFIXES = (".hdf5", ".h5", ".hdf"), (".npy", ".npz")
ZARR_GROUP, ZARR_ARRAY, ZARR_NODE = ZARR_FILES = ".zgroup", ".zarray", "zarr.json"
ZARR_ZIP = ".zarr.zip"
RLDS_FEATURES, RLDS_INFO = "features.json", "dataset_info.json"
_ENDINGS = (*HDF5_SUFFIXES, *NUMPY_SUFFIXES, *ZARR_FILES, ZARR_ZIP, RLDS_FEATURES)
_OTHER_SOURCES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".parquet"}
_MOST_LOOKED_AT = 1000  # files of other sources, before a folder is taken to hold no recording


class Found(NamedTuple):
    kind: str
    names: Sequence[str]  # its files, or for Zarr and RLDS its folders
    # Beside videos or images, HDF5 may well hold their labels. Its content has to decide.
    is_doubtful: bool = False

    def only(self, where: object, how: str = "Open one of them") -> str:
        """Of a kind whose files or folders are each a whole recording."""
        if (count := len(self.names)) > 1:
            listed = ", ".join(self.names[:5]) + (", …" if count > 5 else "")
            raise FramegaugeError(f"{where} holds {count} {self.kind} recordings: {listed}. {how}.")
        return self.names[0]


def found_in(names: Collection[str]) -> Found | None:
    """From the files' relative paths, with Zarr's hidden ones."""
    if not any(name.lower().endswith(_ENDINGS) for name in names):
        return None
    zarrs = _outermost(posixpath.dirname(node) for node in zarr_nodes(names))
    visible = [name for name in names if not is_litter(name)] if zarrs != [""] else []
    others = with_suffix(visible, _OTHER_SOURCES)
    if rlds := _rlds_folders(visible):
        has_shards = any(".tfrecord" in name for name in visible)
        return Found(RLDS, rlds) if len(others) <= has_shards * len(visible) // 2 else None
    if zarrs:  # diffusion-policy keeps a real robot's videos beside a Zarr without pictures
        return Found(ZARR, zarrs) if not _has_more_than_previews(others) else None
    if files := with_suffix(visible, HDF5_SUFFIXES):
        stems = tuple(posixpath.splitext(posixpath.basename(name))[0] for name in files)
        # ALOHA draws episode_0_video.mp4 and episode_0_qpos.png beside episode_0.hdf5.
        unrelated = [name for name in others if not posixpath.basename(name).startswith(stems)]
        is_stray = len(unrelated) > len(files)
        return None if is_stray else Found(HDF5, folder_by_folder(files), bool(others))
    zips = [name for name in visible if name.lower().endswith(ZARR_ZIP)]
    if zips and not _has_more_than_previews(others):
        return Found(ZIPPED_ZARR, in_natural_order(zips))
    files = with_suffix(visible, NUMPY_SUFFIXES)
    return Found(NUMPY, folder_by_folder(files)) if files and not others else None


def names_under(folder: Path, places: list[Path]) -> list[str]:
    """As much as `found_in` needs: no chunk of a Zarr, and only the first of a million images."""
    if marks := _zarr_marks(folder):
        return marks
    names, others, has_recording = list[str](), 0, False

    def enters(name: str, entry: os.DirEntry[str]) -> bool:
        names.extend(f"{name}/{mark}" for mark in _zarr_marks(entry.path))
        return not (names and posixpath.dirname(names[-1]) == name)

    for relative, files in walk(folder, places, enters):
        names += (here := [posixpath.join(relative, file.name) for file in files])
        others += len(with_suffix(here, _OTHER_SOURCES))
        has_recording |= bool(with_suffix(here, HDF5_SUFFIXES))
        if others > _MOST_LOOKED_AT and not has_recording:
            return []
    return names


def zarr_nodes(names: Iterable[str]) -> list[str]:
    """The files that describe a Zarr's groups and arrays."""
    return [name for name in names if name.endswith(ZARR_FILES) and is_zarr_metadata(name)]


def zarr_nodes_under(folder: Path, places: list[Path]) -> list[str]:
    """Without listing any array's chunks."""
    nodes = _zarr_marks(folder)

    def enters(name: str, entry: os.DirEntry[str]) -> bool:
        marks = _zarr_marks(entry.path)
        nodes.extend(f"{name}/{mark}" for mark in marks)
        return ZARR_ARRAY not in marks and name.rpartition("/")[2] != "c"  # version 3's chunks

    for _ in walk(folder, places, enters):
        pass
    return nodes


def is_zarr_metadata(name: str) -> bool:
    """Hidden, and yet no litter."""
    folder, last = posixpath.split(name)
    return last in (*ZARR_FILES, ".zattrs") and not is_litter(folder)


def _zarr_marks(folder: Path | str) -> list[str]:
    return [mark for mark in ZARR_FILES if os.path.lexists(f"{folder}/{mark}")]


def _outermost(folders: Iterable[str]) -> list[str]:
    found: list[str] = []
    for folder in sorted(set(folders), key=lambda name: name.split("/")):
        if not found or not (found[-1] == "" or folder.startswith(f"{found[-1]}/")):
            found.append(folder)
    return found


def _has_more_than_previews(others: list[str]) -> bool:
    return len(others) > 1 or bool(with_suffix(others, VIDEO_SUFFIXES | {".parquet"}))


def _rlds_folders(names: Collection[str]) -> list[str]:
    """Of a dataset's versions, the latest, as TensorFlow Datasets takes it."""
    described = [name for name in names if posixpath.basename(name) in (RLDS_FEATURES, RLDS_INFO)]
    with_shards = {posixpath.dirname(name) for name in names if ".tfrecord" in name}
    folders = {posixpath.dirname(name) for name in described if name.endswith(RLDS_FEATURES)}
    folders &= with_shards | {posixpath.dirname(n) for n in described if n.endswith(RLDS_INFO)}

    def version(folder: str) -> tuple[str, list[int]]:
        match = re.fullmatch(r"(.*/|)(\d+\.\d+\.\d+)", folder)
        return (match[1], list(map(int, match[2].split(".")))) if match else (folder, [])

    return list({version(one)[0]: one for one in sorted(folders, key=version)}.values())

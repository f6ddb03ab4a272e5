"""From a path to the recording there. Each format's library is imported only for its own files."""

import posixpath
from contextlib import closing
from copy import copy
from functools import lru_cache
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.tree import real_path
from .. import robot_files
from ..listing import with_suffix
from ..parquet import PARTIAL_NOTE
from ..robot_files import HDF5, NUMPY, RLDS, ZARR, ZIPPED_ZARR, Found
from .array_recording import ArrayRecording
from .arrays import ArrayFile, stamp_of
from .keys import Keys, parse_keys
from .layouts import layout_of
from .numpy_files import NumpyFile
from .recording import Recording
from .rlds import Rlds
from .zips import entries_of

_MOST_TRIED = 3  # HDF5 files beside videos, of which one must be a recording


def is_recording(path: Path) -> bool:
    try:
        found = _found_at(path, [])
    except FramegaugeError:  # whichever kind takes it will give the cause
        return path.name.lower().endswith(robot_files.ZARR_ZIP)
    if found is None or not found.is_doubtful:
        return found is not None
    return any(_has_known_layout(path / name) for name in found.names[:_MOST_TRIED])


def open_recording(path: Path, keys: str | None = None) -> Recording:
    named, places = parse_keys(keys), list[Path]()
    if (found := _found_at(path, places)) is None:
        raise FramegaugeError(f"{path} holds no robot recording: no HDF5, Zarr, RLDS or NumPy.")
    root, partial = path if path.is_dir() else path.parent, path / PARTIAL_NOTE
    recording: Recording
    if found.kind in (HDF5, RLDS):
        names = [root / name for name in found.names]
        files = names if found.kind == HDF5 else sorted((root / found.only(path)).iterdir())
        stamps = tuple(stamp_of(file) for file in files if file.exists())
        recording = copy(_surveyed(path, found._replace(names=tuple(found.names)), named, stamps))
    else:
        recording = ArrayRecording(path, _array_files(root, found, places), named)
    linked = [root / name for name in found.names if (root / name).is_symlink()]
    recording.places = [*places, *map(real_path, linked)]
    recording.left_out = [partial.read_text(encoding="utf-8")] if partial.exists() else []
    return recording


@lru_cache(maxsize=4)
def _surveyed(path: Path, found: Found, named: Keys, stamps: tuple[object, ...]) -> Recording:
    """These are looked at episode by episode, and a sweep opens one for each of its samples."""
    root = path if path.is_dir() else path.parent
    if found.kind == RLDS:
        return Rlds(path, root / found.only(path), named, (path / PARTIAL_NOTE).exists())
    return ArrayRecording(path, _array_files(root, found, []), named)


def is_zipped_zarr(path: Path) -> bool:
    """Which is read as it is, where a zip of another recording has to be unpacked."""
    return (
        is_recording(path) and (inside := _found_in_zip(path)) is not None and inside.kind == ZARR
    )


def _found_at(path: Path, places: list[Path]) -> Found | None:
    if path.is_dir():
        return robot_files.found_in(robot_files.names_under(path, places))
    for kind, suffixes in ((HDF5, robot_files.HDF5_SUFFIXES), (NUMPY, robot_files.NUMPY_SUFFIXES)):
        if with_suffix([path.name], suffixes):
            return Found(kind, [path.name])
    inside = _found_in_zip(path) if path.suffix.lower() == ".zip" else None
    return Found(ZIPPED_ZARR, [path.name]) if inside and not inside.is_doubtful else None


def _found_in_zip(archive: Path) -> Found | None:
    return robot_files.found_in(entries_of(archive).without_chunks)


def _array_files(root: Path, found: Found, places: list[Path]) -> list[ArrayFile]:
    if found.kind == NUMPY:
        return [NumpyFile(root / name) for name in found.names]
    if found.kind == HDF5:
        from .hdf5 import Hdf5File

        return [Hdf5File(root / name) for name in found.names]
    from .zarr_files import InFolder, InZip
    from .zarr_store import ZarrGroup

    path = root / (top := found.only(root))
    if found.kind == ZARR:
        return [ZarrGroup(path, InFolder(root, top), robot_files.zarr_nodes_under(path, places))]
    if (inside := _found_in_zip(path)) is None or inside.kind != ZARR:
        raise FramegaugeError(f"{path} holds no Zarr, which alone is read in a zip. Unpack it.")
    prefix = posixpath.join(top := inside.only(path), "")
    nodes = robot_files.zarr_nodes(entries_of(path).without_chunks)
    within = [node.removeprefix(prefix) for node in nodes if node.startswith(prefix)]
    return [ZarrGroup(path, InZip(path, top), within)]


def _has_known_layout(path: Path) -> bool:
    from .hdf5 import Hdf5File

    try:
        with closing(Hdf5File(path)) as file:
            layout_of(file, Keys())
    except FramegaugeError:
        return False
    return True

"""HDF5 files, through h5py. Nothing is followed into another file."""

import math
import posixpath
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o, h5z

from ...base import forks
from ...base.errors import FramegaugeError
from .arrays import Array, ArrayFile, reading, require_file
from .keys import ArrayFacts

_MOST_SOFT_LINKS = 16  # as in HDF5 itself
_MOST_OPEN_OBJECTS = 64
_COMPRESSIONS = {h5z.FILTER_DEFLATE: "gzip", h5z.FILTER_LZF: "LZF", h5z.FILTER_SZIP: "SZIP"}


class Hdf5File(ArrayFile):
    """On h5py's low-level calls, since opening a recording looks at thousands of arrays."""

    _root: Any = None
    _closing: Callable[[], object] | None = None

    def __init__(self, path: Path) -> None:
        self.path, self._objects, self._readers = path, dict[str, Any](), dict[str, Any]()
        self._after_fork()

    def arrays(self, group: str = "") -> list[ArrayFacts]:
        found, names = [], list[bytes]()
        with self.opened(group) as parent:
            if isinstance(parent, h5g.GroupID):
                parent.links.visit(names.append)
            for name in map(bytes.decode, names):
                if isinstance(one := self._object(posixpath.join(group, name)), h5d.DatasetID):
                    found.append(ArrayFacts(name, one.shape or (), _type_name(one.dtype)))
        return found

    def array(self, name: str) -> Array | None:
        with self.opened(name) as one:
            return _Dataset(self, name, one) if isinstance(one, h5d.DatasetID) else None

    def children(self, group: str) -> list[str]:
        names: list[bytes] = []
        with self.opened(group) as parent:
            if isinstance(parent, h5g.GroupID):
                parent.links.iterate(names.append)
            return list(map(bytes.decode, names))

    def attribute(self, group: str, name: str) -> str | None:
        with self.opened(group) as parent:
            if not (isinstance(parent, h5g.GroupID) and h5a.exists(parent, name.encode())):
                return None
            attributes = h5py.Group(parent).attrs
            value = None if attributes.get_id(name).shape else attributes[name]
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return str(value) if isinstance(value, str | np.number) else None

    @contextmanager
    def opened(self, name: str) -> Iterator[Any]:
        """That group or dataset, or None. No other thread closes the file meanwhile."""
        with self._lock, reading(self.path):
            yield self._object(name)

    def rows(self, name: str, shape: tuple[int, ...], wanted: slice) -> np.ndarray:
        with self._lock:
            if name not in self._readers:
                _require_unchanged(dataset := self._object(name), shape)
                if len(self._readers) == _MOST_OPEN_OBJECTS:
                    self._readers.clear()
                self._readers[name] = h5py.Dataset(dataset, readonly=True)
            return np.asarray(self._readers[name][wanted])

    def close(self) -> None:
        with self._lock:
            self._objects.clear()
            self._readers.clear()
            if self._closing:
                self._closing()
            self._root = self._closing = None

    def _object(self, name: str, soft_links: int = 0) -> Any:
        if not (name := name.strip("/")):
            return self._root or self._open()
        if name in self._objects:
            return self._objects[name]
        # One link at a time, since HDF5 would follow any on the way.
        group, _, last = name.rpartition("/")
        parent, link = self._object(group, soft_links), last.encode()
        if not (isinstance(parent, h5g.GroupID) and parent.links.exists(link)):
            return None
        if (kind := parent.links.get_info(link).type) == h5l.TYPE_HARD:
            found = h5o.open(parent, link)
        elif kind != h5l.TYPE_SOFT:
            raise _elsewhere(f"{name} of {self.path}", "an external link")
        elif soft_links == _MOST_SOFT_LINKS:
            raise FramegaugeError(f"{name} of {self.path} is a link that leads in a circle.")
        else:
            target = posixpath.join("/", group, parent.links.get_val(link).decode())
            found = self._object(posixpath.normpath(target), soft_links + 1)
        if len(self._objects) == _MOST_OPEN_OBJECTS:
            self._objects.clear()
        self._objects[name] = found
        return found

    def _open(self) -> Any:
        # Given a path, HDF5 would lock the file, or without locks clash with the user's own h5py.
        stream = require_file(self.path).open("rb", buffering=0)
        try:
            file = h5py.File(stream, "r", rdcc_nbytes=0)
        except Exception:
            stream.close()
            raise
        self._closing = weakref.finalize(self, _close, file, stream)
        self._root = h5g.open(file.id, b"/")
        return self._root

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        self.close()  # the parent's stream shares its file offset
        forks.watch(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hdf5File, (self.path,)


class _Dataset(Array):
    def __init__(self, file: Hdf5File, name: str, dataset: Any) -> None:
        self._file, self._name, self.label = file, name, f"{name} of {file.path}"
        self.shape, self.dtype, creation = (
            dataset.shape or (),
            dataset.dtype,
            dataset.get_create_plist(),
        )
        if (layout := creation.get_layout()) == h5d.VIRTUAL:
            raise _elsewhere(self.label, "a virtual dataset")
        if creation.get_external_count():
            raise _elsewhere(self.label, "external storage")
        self._chunks: tuple[int, ...] | None = None
        if layout != h5d.CHUNKED:
            return
        self._chunks = chunks = creation.get_chunk()
        self._require_sound_chunks(chunks)
        filters = [creation.get_filter(at)[0] for at in range(creation.get_nfilters())]
        if lacking := [code for code in filters if not h5z.filter_avail(code)]:
            raise FramegaugeError(
                f"{self.label} is compressed by HDF5's plugin {lacking[0]}, which h5py lacks. "
                "Write it with gzip or LZF, or set HDF5_PLUGIN_PATH."
            )
        self.compression = next(filter(None, map(_COMPRESSIONS.get, filters)), None)
        if filters or chunks[1:] != self.shape[1:]:
            self.rows_together = chunks[0]

    def read(self, start: int, stop: int) -> np.ndarray:
        _ = self._bytes
        with reading(self.label):
            return self._file.rows(self._name, self.shape, slice(start, stop))

    def stored_bytes(self, start: int, stop: int) -> int:
        if not self.dtype.hasobject:
            return self._bytes * stop // self.shape[0] - self._bytes * start // self.shape[0]
        # They lie in a heap, whose size HDF5 does not tell.
        pieces = (self.read(at, min(stop, at + 64)) for at in range(start, stop, 64))
        return sum(len(row) for piece in pieces for row in piece)

    @cached_property
    def _bytes(self) -> int:
        """Raises if parts were never written, which HDF5 would read as zeros."""
        with self._file.opened(self._name) as dataset:
            _require_unchanged(dataset, self.shape)
            size = int(dataset.get_storage_size())
            if self._chunks is None:
                is_whole = size > 0 or 0 in self.shape
            else:
                grid = (
                    -(-side // chunk) for side, chunk in zip(self.shape, self._chunks, strict=True)
                )
                is_whole = dataset.get_num_chunks() >= math.prod(grid)
        if not is_whole:
            raise FramegaugeError(
                f"{self.label} has the shape {'×'.join(map(str, self.shape))}, but not all of it "
                "was ever written: the recording may have been cut off."
            )
        return size


def _require_unchanged(dataset: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(dataset, h5d.DatasetID) or dataset.shape != shape:
        raise ValueError("it has changed since it was opened")


def _close(file: h5py.File, stream: IO[bytes]) -> None:
    file.close()
    stream.close()


def _type_name(dtype: np.dtype[Any]) -> str:
    return "bytes" if dtype.kind in "OSV" else dtype.name


def _elsewhere(label: str, how: str) -> FramegaugeError:
    return FramegaugeError(
        f"{label} is a link to other files ({how}), which is not followed. Write a copy that "
        "holds the data itself."
    )

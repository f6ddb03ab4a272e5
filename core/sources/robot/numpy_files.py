"""NumPy's .npy and .npz. No array of objects is read, since that would run pickle."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ...base.errors import FramegaugeError
from .arrays import Array, ArrayFile, reading, require_file
from .keys import ArrayFacts

FRAMES = "frames"  # what the one array of a .npy is called
_SUFFIX = ".npy"


class NumpyFile(ArrayFile):
    def __init__(self, path: Path) -> None:
        self.path, self._arrays = require_file(path), dict[str, _Array]()
        with reading(path), path.open("rb") as file:
            if path.suffix.lower() == _SUFFIX:
                self._arrays[FRAMES] = _Array(path, str(path), file, path.stat().st_size, None, 0)
                self._arrays[FRAMES].require_readable()
                return
            archive = zipfile.ZipFile(file)
            for entry in archive.infolist():
                if entry.filename.endswith(_SUFFIX):
                    with archive.open(entry) as member:
                        name, offset = entry.filename.removesuffix(_SUFFIX), _start_of(entry, path)
                        self._arrays[name] = _Array(
                            path, f"{name} of {path}", member, entry.file_size, entry, offset
                        )

    def arrays(self, group: str = "") -> list[ArrayFacts]:
        prefix = f"{group}/" if group else ""
        return [
            ArrayFacts(name.removeprefix(prefix), one.shape, one.dtype.name)
            for name, one in self._arrays.items()
            if name.startswith(prefix)
        ]

    def array(self, name: str) -> Array | None:
        if (found := self._arrays.get(name)) is not None:
            found.require_readable()
        return found

    def children(self, group: str) -> list[str]:
        return sorted({one.path.partition("/")[0] for one in self.arrays(group)})


class _Array(Array):
    def __init__(
        self,
        path: Path,
        label: str,
        stream: IO[bytes],
        size: int,
        entry: zipfile.ZipInfo | None,
        offset: int,
    ) -> None:
        self._path, self.label = path, label
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        self.shape, self._is_fortran, self.dtype = read_header(stream)
        self._offset, self._held = offset + stream.tell(), size - stream.tell()
        self._packed = entry if entry and entry.compress_type != zipfile.ZIP_STORED else None
        if self._packed and self.shape:
            self.compression, self.rows_together = "deflate", max(1, self.shape[0])

    def require_readable(self) -> None:
        if self.dtype.hasobject:
            raise FramegaugeError(f"{self.label} holds Python objects, and pickle is never run.")
        if (
            min(self.shape, default=0) < 0
            or math.prod(self.shape) * self.dtype.itemsize > self._held
        ):
            raise FramegaugeError(
                f"{self.label} is cut off: it has {self._held:,} bytes, too few for "
                f"{'×'.join(map(str, self.shape))} of {self.dtype}."
            )
        if self._packed and 0 not in self.shape:
            self._require_sound_chunks(self.shape)

    def read(self, start: int, stop: int) -> np.ndarray:
        with reading(self.label):
            if self._packed is None:
                # Mapped anew each time, or all that was ever read would count as our memory.
                whole = np.memmap(
                    self._path,
                    self.dtype,
                    "r",
                    self._offset,
                    self.shape,
                    "F" if self._is_fortran else "C",
                )
                return np.array(whole[start:stop], order="C")
            with zipfile.ZipFile(self._path) as archive, archive.open(self._packed) as member:
                if self._is_fortran:
                    return np.array(npy.read_array(member, allow_pickle=False)[start:stop])
                member.seek(self._packed.file_size - self._held + start * self.row_bytes)
                content = member.read((stop - start) * self.row_bytes)
                return (
                    np.frombuffer(content, self.dtype).reshape(stop - start, *self.shape[1:]).copy()
                )

    def stored_bytes(self, start: int, stop: int) -> int:
        total = self._packed.compress_size if self._packed else self.shape[0] * self.row_bytes
        return total * stop // self.shape[0] - total * start // self.shape[0]


def _start_of(entry: zipfile.ZipInfo, path: Path) -> int:
    """Behind its own header, which ends with the lengths of its name and its extra fields."""
    lengths = np.fromfile(path, "<u2", 2, offset=entry.header_offset + 26)
    return entry.header_offset + 30 + sum(lengths.tolist())

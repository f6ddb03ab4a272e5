"""The entries of a zip that may have a million: UMI stores each frame as one.

`zipfile` takes seconds and hundreds of megabytes to list as many, in each process again.
"""

import io
import struct
import zlib
from functools import cached_property, lru_cache
from pathlib import Path

from ...base.errors import FramegaugeError
from .arrays import MAX_BYTES, reading, require_file, stamp_of

_END, _END_64, _ENTRY = b"PK\5\6", b"PK\6\6", b"PK\1\2"
_FIELDS = struct.Struct("<8xHH4xIIIHH10xI")
_LENGTHS = struct.Struct("<4s24xHHH")
_ENTRY_BYTES, _LOCAL_BYTES, _IN_64_BITS = 46, 30, 0xFFFFFFFF
_STORED, _DEFLATED = 0, 8


class ZipEntries:
    """Of two entries with one name the later counts, which is how Zarr overwrites in a zip."""

    def __init__(self, path: Path) -> None:
        self._path, self.places = path, dict[str, int]()
        with reading(path), path.open("rb") as file:
            self._directory = directory = _directory_of(file)
            place, end, lengths = 0, len(directory), _LENGTHS.unpack_from
            while place < end:
                mark, name, extra, comment = lengths(directory, place)
                if mark != _ENTRY:
                    raise ValueError("its list of entries is garbled")
                start = place + _ENTRY_BYTES
                self.places[directory[start : start + name].decode(errors="replace")] = place
                place = start + name + extra + comment

    @cached_property
    def without_chunks(self) -> list[str]:
        """The files' names, but for those of only numbers, as Zarr's chunks have."""
        return [name for name in self.places if name.rstrip("0123456789.")[-1:] != "/"]

    def size(self, name: str) -> int | None:
        """As stored. None if there is no such entry."""
        if (place := self.places.get(name)) is None:
            return None
        size: int = _FIELDS.unpack_from(self._directory, place)[3]
        return self._fields(name)[3] if size == _IN_64_BITS else size

    def read(self, name: str) -> bytes:
        label = self._path / name
        with reading(label), self._path.open("rb") as file:
            flags, method, checksum, stored, size, offset = self._fields(name)
            if flags & 1 or method not in (_STORED, _DEFLATED):
                raise FramegaugeError(
                    f"{label} has a password or an unusual compression. Unpack the zip first."
                )
            if max(stored, size) > MAX_BYTES:
                raise FramegaugeError(f"{label} is over 1 GiB. Unpack the zip first.")
            file.seek(offset)
            file.seek(sum(struct.unpack("<26xHH", file.read(_LOCAL_BYTES))), io.SEEK_CUR)
            content = file.read(stored)
            if method == _DEFLATED:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, size + 1)
            if zlib.crc32(content) != checksum:
                raise ValueError("it fails its checksum")
        return content

    def _fields(self, name: str) -> tuple[int, int, int, int, int, int]:
        place = self.places[name]
        flags, method, checksum, stored, size, named, extra, offset = _FIELDS.unpack_from(
            self._directory, place
        )
        if _IN_64_BITS in (size, stored, offset):
            start = place + _ENTRY_BYTES + named
            with reading(self._path / name):
                size, stored, offset = _widened(
                    self._directory[start : start + extra], [size, stored, offset]
                )
        return flags, method, checksum, stored, size, offset


def entries_of(path: Path) -> ZipEntries:
    """Choosing a source's kind, listing its cameras and opening each of them share one listing."""
    return _entries(path, stamp_of(require_file(path)))


@lru_cache(maxsize=1)
def _entries(path: Path, stamp: tuple[int, ...]) -> ZipEntries:
    return ZipEntries(path)


def _directory_of(file: io.BufferedReader) -> bytes:
    total = file.seek(0, io.SEEK_END)
    file.seek(max(0, total - (1 << 17)))  # a comment of up to 64 KB may follow the end
    tail = file.read()
    if (end := tail.rfind(_END)) < 0:
        raise ValueError("it is not a zip, or lacks its end")
    size, offset = struct.unpack_from("<12xII", tail, end)
    if tail[end - 76 : end - 72] == _END_64:
        size, offset = struct.unpack_from("<40xQQ", tail, end - 76)
    if offset + size > total or size > MAX_BYTES:
        raise ValueError("its list of entries lies outside it")
    file.seek(offset)
    return file.read(size)


def _widened(extra: bytes, numbers: list[int]) -> list[int]:
    """Those that 32 bits cannot hold stand in the extra field 1, in this order."""
    place = 0
    while (field := struct.unpack_from("<HH", extra, place))[0] != 1:
        place += 4 + field[1]
    wide = list(struct.unpack_from(f"<{numbers.count(_IN_64_BITS)}Q", extra, place + 4))
    return [wide.pop(0) if number == _IN_64_BITS else number for number in numbers]

"""An index and a video's facts as bytes, which are used where they lie.

After a checksum and the length of the header come the header, in JSON, and columns of numbers,
each in the narrowest type that holds it.
"""

import json
import mmap
import struct
import zlib
from array import array
from dataclasses import asdict
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..picture import Geometry
from .facts import VideoFacts
from .index import DecodedIndex, HeaderIndex
from .packets import PacketTable
from .stamp import Stamp
from .table import TableIndex

Index = TableIndex | HeaderIndex | DecodedIndex
Content = bytes | mmap.mmap

# Raise it with any change to this layout, or to what an index or the facts say of a video.
VERSION = 2
_KINDS: dict[str, type[Index]] = {
    kind.__name__: kind for kind in (TableIndex, HeaderIndex, DecodedIndex)
}
_START = struct.Struct("<II")
_ALIGNMENT = 8


class Entry(NamedTuple):
    content: Content
    stamp: Stamp
    facts: VideoFacts
    of_frames: Index  # its columns are read-only views of `content`
    digest: int  # of the columns: the same for the same video, whatever its stamp


def packed(stamp: Stamp, facts: VideoFacts, index: Index) -> bytes:
    body = bytearray()
    fields = {name: _described(value, body) for name, value in vars(index).items()}
    if isinstance(index, DecodedIndex):
        fields["segments"] = [[one.start, one.stop] for one in index.segments]
    record = {
        "stamp": stamp,
        "facts": asdict(facts),
        "kind": type(index).__name__,
        "fields": fields,
        "digest": zlib.crc32(body),
    }
    header = json.dumps(record, default=str).encode()
    header += b" " * (-len(header) % _ALIGNMENT)
    return _START.pack(zlib.crc32(header, VERSION), len(header)) + header + body


def unpacked(content: Content) -> Entry | None:
    """None if it is damaged, cut off, or of another version."""
    if len(content) < _START.size:
        return None
    checksum, length = _START.unpack_from(content)
    header = content[_START.size : _START.size + length]
    if not header or zlib.crc32(header, VERSION) != checksum:
        return None
    record, body = json.loads(header), memoryview(content)[_START.size + length :]
    if zlib.crc32(body) != record["digest"]:
        return None

    segments = record["fields"].pop("segments", None)
    fields = {name: _restored(value, body) for name, value in record["fields"].items()}
    if segments is not None:
        fields["segments"] = [range(*one) for one in segments]
    index = _KINDS[record["kind"]](**fields)
    return Entry(content, Stamp(*record["stamp"]), _facts(record["facts"]), index, record["digest"])


def _described(value: Any, body: bytearray) -> Any:
    """For the header. A column goes into `body`, and is its type and its place there."""
    if isinstance(value, PacketTable):
        return {name: _described(part, body) for name, part in vars(value).items()}
    if not isinstance(value, array | bytearray):
        return value
    column = np.asarray(value)
    if column.dtype.kind != "f":
        if np.array_equal(column, np.arange(len(column))):
            return ["range", 0, len(column)]
        column = column.astype(_narrowest(column))
    start = len(body)
    body.extend(column.tobytes() + bytes(-column.nbytes % _ALIGNMENT))
    return [column.dtype.char, start, start + column.nbytes]


def _restored(value: Any, body: memoryview) -> Any:
    if isinstance(value, dict):
        return PacketTable(**{name: _restored(part, body) for name, part in value.items()})
    if not isinstance(value, list):
        return value
    code, start, stop = value
    return range(stop) if code == "range" else body[start:stop].cast(code)


def _narrowest(column: np.ndarray) -> str:
    low, high = column.min(), column.max()
    return next(code for code in "BHiIq" if np.iinfo(code).min <= low <= high <= np.iinfo(code).max)


def _facts(fields: dict[str, Any]) -> VideoFacts:
    for name in ("fps", "time_base"):
        fields[name] = fields[name] and Fraction(fields[name])
    coded_wh, cropped_wh, *turn = fields["geometry"].values()
    fields["geometry"] = Geometry(tuple(coded_wh), tuple(cropped_wh), *turn)
    return VideoFacts(**fields)

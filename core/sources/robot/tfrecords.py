"""TFRecord files of tf.train.Example, read by seeking: an episode's record may be gigabytes.

A record is its length and that length's checksum, an Example, and its checksum. An Example is a
protocol buffer of named lists, of bytes, float32 or int64. Parsers of those take a whole message.
"""

import io
import re
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np

from ...base.errors import FramegaugeError
from .arrays import MAX_BYTES, require_file

BYTES, FLOATS, INTEGERS = 1, 2, 3  # the kinds of list, by their field numbers
_VARINT, _DELIMITED, _FIXED_32 = 0, 2, 5
_HEADER, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_NAME_TAG = 0x0A
_LIST_HEADERS = re.compile(rb"\x12[\x80-\xff]*[\0-\x7f]([\x0a\x12\x1a])[\x80-\xff]*[\0-\x7f]")
_PEEK = 2048  # which holds several short lists
_PIECE = 1 << 20


class Span(NamedTuple):
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Values(NamedTuple):
    kind: int  # 0 for a list that says nothing
    span: Span


class Shard:
    """Its methods raise ValueError or IndexError on garbled content."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, require_file(path).open("rb", buffering=0)
        self._start, self._peeked = 0, b""

    def close(self) -> None:
        self._file.close()

    def records(self) -> Iterator[Span]:
        place, total = 0, self._file.seek(0, io.SEEK_END)
        while place < total:
            start, size = place + _HEADER.size, 0
            if start <= total:
                header = self.read(Span(place, start))
                size, checksum = _HEADER.unpack(header)
                if checksum != _masked(google_crc32c.value(header[:8])):
                    raise FramegaugeError(
                        f"{self.path} is damaged, or is no TFRecord file: the length at byte "
                        f"{place:,} fails its checksum."
                    )
            if (stop := start + size + _CHECKSUM.size) > total:
                raise FramegaugeError(
                    f"{self.path} is cut off: it has {total:,} bytes, and its record at byte "
                    f"{place:,} needs {stop:,}."
                )
            yield Span(start, start + size)
            place = stop

    def require_sound(self, record: Span) -> None:
        checksum = 0
        for start in range(record.start, record.stop, _PIECE):
            piece = self.read(Span(start, min(start + _PIECE, record.stop)))
            checksum = google_crc32c.extend(checksum, piece)
        stated = self.read(Span(record.stop, record.stop + _CHECKSUM.size))
        if _CHECKSUM.pack(_masked(checksum)) != stated:
            raise ValueError("it fails its checksum")

    def lists(self, record: Span) -> dict[str, Values]:
        """Where each named list lies; none is read."""
        found = {}
        for _, features in self._fields(*record):
            for _, entry in self._fields(*features):
                name, values = self._usual_entry(*entry) or self._entry(*entry)
                found[name.decode()] = values
        return found

    def items(self, values: Values, most: int | None = None) -> list[Span]:
        """Of a list of bytes."""
        if values.kind not in (0, BYTES):
            raise ValueError("it has numbers where features.json says bytes")
        return [Span(*span) for _, span in islice(self._fields(*values.span), most)]

    def numbers(self, values: Values) -> np.ndarray:
        """float32 or int64. Packed or not, their bytes are the same once the tags are gone."""
        if values.kind == BYTES:
            raise ValueError("it has bytes where features.json says numbers")
        content = b"".join(self.read(Span(*span)) for _, span in self._fields(*values.span))
        return np.frombuffer(content, "<f4") if values.kind == FLOATS else _varints(content)

    def read(self, span: Span) -> bytes:
        start, stop = span
        if self._start <= start and stop <= self._start + len(self._peeked):
            return self._peeked[start - self._start : stop - self._start]
        if stop - start > MAX_BYTES:
            raise ValueError("it has a value of over 1 GiB")
        self._file.seek(start)
        if len(content := self._file.read(stop - start)) != stop - start:
            raise ValueError("it ends early")
        return content

    def _usual_entry(self, start: int, stop: int) -> tuple[bytes, Values] | None:
        """In one step, from the bytes at hand: a short name and one list, as writers put it."""
        peeked, at = self._peeked, start - self._start
        if at + 2 > len(peeked) or peeked[at] != _NAME_TAG or (size := peeked[at + 1]) > 127:
            return None
        if not (headers := _LIST_HEADERS.match(peeked, at + 2 + size, stop - self._start)):
            return None
        values = Values(headers[1][0] >> 3, Span(self._start + headers.end(), stop))
        return peeked[at + 2 : at + 2 + size], values

    def _entry(self, start: int, stop: int) -> tuple[bytes, Values]:
        name, values = b"", Values(0, Span(0, 0))
        for number, part in self._fields(start, stop):
            if number == 1:
                name = self.read(Span(*part))
                continue
            for kind, span in self._fields(*part):
                values = Values(kind, Span(*span))
        return name, values

    def _fields(self, place: int, stop: int) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each field's number, and where its value lies."""
        while place < stop:
            if not 0 <= (at := place - self._start) <= len(self._peeked) - 11:
                self._file.seek(place)
                self._start, self._peeked, at = place, self._file.read(_PEEK), 0
            peeked = self._peeked
            tag, end, size, shift = peeked[at], at + 1, 0, 0
            if (wire := tag & 135) == _FIXED_32:  # with the bit of longer tags, which none has
                start, size = place + 1, 4
            elif wire in (_VARINT, _DELIMITED):
                while True:
                    size |= (peeked[end] & 127) << shift
                    end, shift = end + 1, shift + 7
                    if peeked[end - 1] < 128:
                        break
                start, size = (place + end - at, size) if wire else (place + 1, end - at - 1)
            else:
                raise ValueError("it is no tf.train.Example")
            if (place := start + size) > stop:
                raise ValueError("it has a value that runs past its end")
            yield tag >> 3, (start, place)


def _varints(content: bytes) -> np.ndarray:
    codes = np.frombuffer(content, np.uint8)
    if content.isascii():
        return codes.astype(np.int64)
    ends = np.flatnonzero(codes < 128) + 1
    starts = np.concatenate([[0], ends[:-1]])
    shifts = 7 * (np.arange(len(codes)) - np.repeat(starts, ends - starts))
    parts = (codes & 127).astype(np.uint64) << shifts.astype(np.uint64)
    return np.asarray(np.bitwise_or.reduceat(parts, starts)).view(np.int64)


def _masked(checksum: int) -> int:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF

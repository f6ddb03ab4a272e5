"""What an MP4's boxes say, where PyAV does not tell it, or not in every release."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_TO_DESCRIPTIONS = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
_UNIT_RATE = 1 << 16


class Samples(NamedTuple):
    """A track's packets."""

    positions: np.ndarray
    sizes: np.ndarray
    keys: np.ndarray
    seconds: np.ndarray


def end_of_media(path: Path) -> int:
    """Where the last box of frames says that it ends."""
    with path.open("rb") as file:
        return max((end for _, end in _boxes(file, 0, path.stat().st_size, b"mdat")), default=0)


def has_several_descriptions(path: Path) -> bool:
    """As when recordings with different parameter sets were joined in one track."""
    with path.open("rb") as file:
        spans = [(0, path.stat().st_size)]
        for kind in _TO_DESCRIPTIONS:
            spans = [inner for span in spans for inner in _boxes(file, *span, kind)]
        for start, _ in spans:
            file.seek(start + 4)  # past the version and flags
            if int.from_bytes(file.read(4)) > 1:
                return True
    return False


def plain_samples(path: Path, codec: bytes, least: int) -> Samples | None:
    """Those of the only video track, if there are so many, all shown and in the order stored."""
    with path.open("rb") as file:
        if file.read(8)[4:] != b"ftyp":
            return None
        try:
            return _plain_samples(file, codec, least)
        except (ValueError, LookupError, struct.error):  # a box is missing, repeated or too short
            return None


def _plain_samples(file: BinaryIO, codec: bytes, least: int) -> Samples | None:
    def inside(span: tuple[int, int], *kinds: bytes) -> list[tuple[int, int]]:
        spans = [span]
        for kind in kinds:
            spans = [inner for outer in spans for inner in _boxes(file, *outer, kind)]
        return spans

    def content(span: tuple[int, int], *kinds: bytes) -> bytes:
        ((start, end),) = inside(span, *kinds)
        file.seek(start)
        return file.read(min(end, file_bytes) - start)

    file_bytes = file.seek(0, 2)
    (movie,) = inside((0, file_bytes), b"moov")
    tracks = inside(movie, b"trak")
    (track,) = (one for one in tracks if content(one, b"mdia", b"hdlr")[8:12] == b"vide")
    (tables,) = inside(track, b"mdia", b"minf", b"stbl")
    if struct.unpack_from(">4xI4x4s", content(tables, b"stsd")) != (1, codec):
        return None
    sizes_box = content(tables, b"stsz")
    sizes, has_one_size = _rows(sizes_box[4:], 1)[:, 0], any(sizes_box[4:8])
    if len(sizes) < least or has_one_size or inside(movie, b"mvex") or inside(tables, b"ctts"):
        return None

    repeats, durations = _rows(content(tables, b"stts"), 2).T
    if repeats.sum() != len(sizes) or not 0 < durations.min() <= durations.max() < 1 << 31:
        return None
    ticks = np.append(0, np.repeat(durations, repeats)[:-1].cumsum())
    scale = _time_scale(content(track, b"mdia", b"mdhd"))
    if inside(track, b"edts"):
        edits = content(track, b"edts", b"elst")
        count, length, start, rate = struct.unpack_from(">4xIQqI" if edits[0] else ">4xIIiI", edits)
        end = length * scale // _time_scale(content(movie, b"mvhd"))
        if (count, start, rate) != (1, 0, _UNIT_RATE) or end <= ticks[-1]:
            return None

    is_wide = bool(inside(tables, b"co64"))
    chunks = _rows(content(tables, b"co64" if is_wide else b"stco"), 1, is_wide)[:, 0]
    firsts, counts, descriptions = _rows(content(tables, b"stsc"), 3).T
    runs = np.diff(firsts, append=len(chunks) + 1)
    if firsts[0] != 1 or runs.min() < 1 or runs @ counts != len(sizes) or (descriptions != 1).any():
        return None
    counts, before = np.repeat(counts, runs), sizes.cumsum() - sizes
    positions = before + np.repeat(chunks - before[counts.cumsum() - counts], counts)
    ends = positions + sizes
    is_apart = positions[0] > 0 and (ends <= np.append(positions[1:], file_bytes)).all()

    keys = np.arange(len(sizes))
    if inside(tables, b"stss"):
        keys = _rows(content(tables, b"stss"), 1)[:, 0] - 1
    are_keys_sound = keys[0] == 0 and np.diff(keys, append=len(sizes)).min() > 0
    if not (is_apart and are_keys_sound and sizes.min() > 0):
        return None
    return Samples(positions, sizes, keys, ticks * (1 / scale))


def _rows(table: bytes, columns: int, is_wide: bool = False) -> np.ndarray:
    """Of a box that holds a version, a count, and so many rows of numbers."""
    numbers = np.frombuffer(
        table, ">u8" if is_wide else ">u4", int.from_bytes(table[4:8]) * columns, 8
    )
    return numbers.astype(np.int64).reshape(-1, columns)


def _time_scale(header: bytes) -> int:
    scale: int = struct.unpack_from(">I", header, 20 if header[0] else 12)[0]
    if not 0 < scale < 1 << 31:
        raise ValueError("no time scale")
    return scale


def _boxes(file: BinaryIO, start: int, end: int, wanted: bytes) -> Iterator[tuple[int, int]]:
    """Where the content of each box of that kind starts and ends."""
    end = min(end, file.seek(0, 2))
    while start + 8 <= end:
        file.seek(start)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        header, size = (16, long_size) if size == 1 else (8, size or end - start)
        if size < header:
            return
        if kind == wanted:
            yield start + header, start + size
        start += size

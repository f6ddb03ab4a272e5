"""Two facts from an MP4's boxes, for the PyAV releases that do not tell them."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_TO_DESCRIPTIONS = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")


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

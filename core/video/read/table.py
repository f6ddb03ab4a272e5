"""Reads a long AV1 video in an MP4 by the container's own table, without a pass over its packets.

That is safe for AV1 alone. Each of its packets shows one frame, in the order stored, and each
keyframe carries all that its GOP needs, which is checked as it is read. In H.264 and HEVC, any
earlier packet may have changed the parameter sets, or have held no picture.
"""

import os
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...base.errors import FramegaugeError, reason
from .. import mp4
from ..container import VideoPacket, new_packet
from .bitstream.av1 import Av1Parser
from .bitstream.faults import is_zeroed
from .bitstream.units import UntrustedError
from .packets import PacketTable
from .planned_cursor import SurpriseError
from .stamp import Stamp

LEAST_FRAMES = 2000  # the pass over fewer takes a few hundredths of a second
# Once this share of the packets has been decoded, that has taken about as long as the pass does,
# and the pass makes all later reads quicker.
_SHARE = 1 / 50


@dataclass
class TableIndex:
    """Frame `i` is packet `i`. The packets have no checksums."""

    packets: PacketTable
    frame_packets: "array[int]"
    reads: bytearray  # 0 for a keyframe
    keyframes: "array[int]"
    frame_seconds: "array[float]"


def index_from_table(path: Path) -> TableIndex | None:
    """None for any other video, and for one whose table is at all unusual."""
    samples = mp4.plain_samples(path, b"av01", LEAST_FRAMES)
    if samples is None:
        return None
    positions, sizes, keys, frames = (
        array("q", column.astype(np.int64).tobytes())
        for column in (*samples[:3], np.arange(len(samples.sizes)))
    )
    with path.open("rb") as file:
        file.seek(positions[0])
        if not _is_sound(Av1Parser(b""), file.read(sizes[0]), is_key=True):
            return None
    is_key = np.bincount(samples.keys, minlength=len(sizes)).astype(bool)
    packets = PacketTable(positions, sizes, key_flags=bytearray(is_key.tobytes()))
    reads, seconds = bytearray((~is_key).tobytes()), array("d", samples.seconds.tobytes())
    return TableIndex(packets, frames, reads, keys, seconds)


class TablePackets:
    """Raises `SurpriseError` when the file is to get its pass."""

    def __init__(self, path: Path, table: PacketTable, stamp: Stamp) -> None:
        self._table, self._stamp, self._parser = table, stamp, Av1Parser(b"")
        self._left = _SHARE * len(table)
        try:
            self._file = path.open("rb", buffering=0)
        except OSError as error:
            raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error

    def many(self, numbers: list[int]) -> list[VideoPacket]:
        return [self._read(number) for number in numbers]

    def _read(self, number: int) -> VideoPacket:
        table, self._left = self._table, self._left - 1
        self._file.seek(table.positions[number])
        data = self._file.read(table.sizes[number])
        if (
            self._left < 0
            or not self._stamp.fits(os.fstat(self._file.fileno()))
            or not _is_sound(self._parser, data, bool(table.key_flags[number]))
        ):
            raise SurpriseError
        packet = new_packet(len(data))
        packet.update(data)
        packet.pts = number
        return packet

    def close(self) -> None:
        self._file.close()


def _is_sound(parser: Av1Parser, data: bytes, is_key: bool) -> bool:
    try:
        units, _ = parser.parse(data)
    except (UntrustedError, LookupError):
        return False
    # Only the pass can tell zeros at the end that are padding from those that are damage.
    is_whole = data[-1] and not is_zeroed("av1", b"", data, is_raw=False)
    return bool(is_whole) and not (is_key and units[0].reads)

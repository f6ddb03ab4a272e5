"""Fetches any packet of a file by its number, and proves that it is the right one."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from ...base.errors import FramegaugeError, reason
from ..container import VideoPacket, new_packet, open_video, packets_of
from ..pyav import SHOWS_SIDE_DATA

_BLOCK_HEADER_BYTES = 32  # containers point at a small header before a packet's data
_READ_ON_PACKETS = 64  # closer than this, demuxing on beats seeking
_SEEK_SLACK_PACKETS = 300  # how far before its target a demuxer may land


class ChangedError(FramegaugeError):
    """The file is no longer the one that was indexed."""


def changed(path: Path) -> ChangedError:
    return ChangedError(f"{path} has changed since it was opened.")


@dataclass
class PacketTable:
    """One stream's packets in decoding order."""

    positions: "array[int]" = field(default_factory=lambda: array("q"))
    sizes: "array[int]" = field(default_factory=lambda: array("q"))
    checksums: "array[int]" = field(default_factory=lambda: array("I"))
    # What the container calls keyframes, and the timestamps to seek to them by.
    keys: "array[int]" = field(default_factory=lambda: array("q"))
    key_times: "array[int]" = field(default_factory=lambda: array("q"))
    key_flags: bytearray = field(default_factory=bytearray)  # for each packet
    has_side_data: bool = False

    def __len__(self) -> int:
        return len(self.sizes)

    def add(self, packet: VideoPacket) -> None:
        if packet.is_keyframe:
            self.keys.append(len(self))
            self.key_times.append((packet.pts if packet.dts is None else packet.dts) or 0)
        self.positions.append(-1 if packet.pos is None else packet.pos)
        self.sizes.append(packet.size)
        self.key_flags.append(packet.is_keyframe)
        self.checksums.append(zlib.crc32(packet))
        # Asking for a kind by its name is slow, and most packets have none at all.
        if SHOWS_SIDE_DATA and next(packet.iter_sidedata(), None) is not None:
            self.has_side_data |= packet.has_sidedata("new_extradata")
            self.has_side_data |= packet.has_sidedata("palette")

    def holds(self, number: int, packet: VideoPacket) -> bool:
        return packet.size == self.sizes[number] and zlib.crc32(packet) == self.checksums[number]


class PacketReader:
    """Reads packets straight from their bytes in the file, or else through the demuxer."""

    def __init__(self, path: Path, table: PacketTable) -> None:
        self._path, self._table = path, table
        try:
            self._file = path.open("rb", buffering=0)
        except OSError as error:
            raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
        self._header_bytes = None if table.has_side_data else self._find_header_bytes()
        self._demuxer: tuple[InputContainer, VideoStream] | None = None
        self._stream: Iterator[VideoPacket] = iter(())
        self._next = len(table)

    def get(self, number: int) -> VideoPacket:
        return self.many([number])[0]

    def many(self, numbers: list[int]) -> list[VideoPacket]:
        """Each carries its number through the decoder, in place of its timestamps."""
        if self._header_bytes is not None:
            if (packets := self._read(numbers, self._header_bytes)) is not None:
                return packets
            self._header_bytes = None
        return [self._demux(number) for number in numbers]

    def close(self) -> None:
        self._file.close()
        self._close_demuxer()

    def _find_header_bytes(self) -> int | None:
        smallest = min(range(min(len(self._table), 16)), key=self._table.sizes.__getitem__)
        shifts = range(_BLOCK_HEADER_BYTES)
        return next((shift for shift in shifts if self._read([smallest], shift)), None)

    def _read(self, numbers: list[int], shift: int) -> list[VideoPacket] | None:
        table, file, packets = self._table, self._file, []
        for number in numbers:
            position, size = table.positions[number], table.sizes[number]
            if position < 0:
                return None
            packet = new_packet(size)
            file.seek(position + shift)
            if file.readinto(packet) != size or zlib.crc32(packet) != table.checksums[number]:
                return None
            # Some decoders, such as PNG's, take any other for a difference from the last picture.
            packet.is_keyframe = table.key_flags[number] == 1
            packet.pts = number
            packets.append(packet)
        return packets

    def _demux(self, number: int) -> VideoPacket:
        for packets, reach in self._routes(number):
            self._next = len(self._table)
            try:
                for packet in islice(packets, reach):
                    if self._table.holds(number, packet):
                        self._stream, self._next = packets, number + 1
                        packet.pts, packet.dts = number, None
                        return packet
            except av.FFmpegError:
                continue
        raise changed(self._path)

    def _routes(self, number: int) -> Iterator[tuple[Iterator[VideoPacket], int]]:
        """Ever slower ways to reach a packet, each with the number of packets to search."""
        if 0 <= number - self._next < _READ_ON_PACKETS:
            yield self._stream, number - self._next + 1
        key = bisect_right(self._table.keys, number) - 1
        for earlier in (key, key - 1, key - 4):
            if earlier > 0:
                reach = number - self._table.keys[earlier] + _SEEK_SLACK_PACKETS
                yield self._from_time(self._table.key_times[earlier]), reach
        self._close_demuxer()
        yield self._from_time(None), number + 1

    def _from_time(self, time: int | None) -> Iterator[VideoPacket]:
        container, stream = self._demuxer = self._demuxer or open_video(self._path)
        if time is not None:
            container.seek(time, stream=stream)
        yield from packets_of(container, stream)

    def _close_demuxer(self) -> None:
        if self._demuxer:
            self._demuxer[0].close()
        self._demuxer = None

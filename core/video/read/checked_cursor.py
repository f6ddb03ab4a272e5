"""Random access through a decoded index: seek hopefully, and accept only the known pixels."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import av

from ...base.errors import FramegaugeError
from ..container import open_decoder
from ..picture import RgbConverter
from .index import DecodedIndex, checksum
from .packets import PacketReader

_SLACK_PACKETS = 16  # after a seek, a decoder may hold a frame back longer than it first did


class CheckedCursor:
    def __init__(self, path: Path, index: DecodedIndex) -> None:
        self._path, self._index = path, index
        self._decoder = open_decoder(path, threads=1)
        self._packets = PacketReader(path, index.packets)
        self._convert = RgbConverter()
        self._stream = self._decode_from(0)
        self._position = -1  # the last packet fed
        self._last_delivered = -1

    def close(self) -> None:
        self._packets.close()

    def frames(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        for number in wanted:
            if number in self._index.damaged:
                raise damaged_frame(self._path, number)
            yield number, self._frame(number)
            self._last_delivered = number

    def _frame(self, number: int) -> av.VideoFrame:
        index = self._index
        for stream in self._routes(number):
            self._stream = stream
            for frame in stream:
                may_be_it = frame.pts in (index.frame_packets[number], None)
                if may_be_it and checksum(self._convert(frame)) == index.checksums[number]:
                    return frame
                if self._position > index.released_by[number] + _SLACK_PACKETS:
                    break
        raise damaged_frame(self._path, number)

    def _routes(self, number: int) -> Iterator[Iterator[av.VideoFrame]]:
        """Ever slower ways to a frame. The last repeats the decode that made the index."""
        keys = self._index.packets.keys
        key = bisect_right(keys, self._index.frame_packets[number]) - 1
        if number == self._last_delivered + 1 or (
            number > self._last_delivered and (key < 0 or keys[key] <= self._position + 1)
        ):
            yield self._stream
        for earlier in (key, key - 1, key - 3):
            if earlier >= 0:
                self._decoder.flush_buffers()
                yield self._decode_from(keys[earlier])
        self._decoder = open_decoder(self._path, threads=1)
        yield self._decode_from(0)

    def _decode_from(self, first: int) -> Iterator[av.VideoFrame]:
        count = len(self._index.packets)
        for number in range(first, count + 1):
            self._position = number
            packet = self._packets.get(number) if number < count else None
            if packet is not None:
                packet.pts = packet.dts = number
            try:
                yield from self._decoder.decode(packet)
            except av.FFmpegError:
                continue


def damaged_frame(path: Path, number: int) -> FramegaugeError:
    return FramegaugeError(f"{path} is damaged or cut off: frame {number} cannot be decoded whole.")

"""Random access through a decoded index: seek hopefully, and accept only the known pixels."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import av

from ...base.errors import FramegaugeError
from ..container import open_decoder
from ..picture import RgbConverter
from .index import LOST, DecodedIndex, checksum
from .packets import PacketReader

_SLACK_PACKETS = 16  # after a seek, a decoder may hold a frame back longer than it first did


class CheckedCursor:
    def __init__(self, path: Path, index: DecodedIndex) -> None:
        self._path, self._index = path, index
        self._decoder = open_decoder(path, threads=1)
        self._packets = PacketReader(path, index.packets)
        self._convert = RgbConverter()
        self._stream = self._decode(index.segments[0] if index.segments else range(0))
        self._position = -1  # the last packet fed
        self._last_delivered = -1

    def close(self) -> None:
        self._packets.close()

    def frames(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        for place, number in enumerate(wanted):
            if self._index.frame_packets[number] == LOST:
                raise damaged_frame(self._path, number, self._index.unplaced_from)
            yield place, self._frame(number)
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
        packet = self._index.frame_packets[number]
        segment = next(one for one in self._index.segments if packet in one)
        key = bisect_right(keys, packet) - 1
        if number == self._last_delivered + 1 or (
            number > self._last_delivered and (key < 0 or keys[key] <= self._position + 1)
        ):
            yield self._stream
        for earlier in (key, key - 1, key - 3):
            if earlier >= 0 and keys[earlier] in segment:
                self._decoder.flush_buffers()
                yield self._decode(range(keys[earlier], segment.stop))
        self._decoder = open_decoder(self._path, threads=1)
        yield self._decode(segment)

    def _decode(self, packets: range) -> Iterator[av.VideoFrame]:
        for number in range(packets.start, packets.stop + 1):
            self._position = number
            packet = self._packets.get(number) if number in packets else None
            try:
                yield from self._decoder.decode(packet)
            except av.FFmpegError:
                continue


def damaged_frame(path: Path, number: int, unplaced_from: int | None = None) -> FramegaugeError:
    if unplaced_from is not None and number > unplaced_from:
        return FramegaugeError(
            f"{path} is damaged at frame {unplaced_from}, and does not tell how many frames were "
            f"lost there, so frame {number} cannot be found."
        )
    return FramegaugeError(f"{path} is damaged or cut off: frame {number} cannot be decoded whole.")

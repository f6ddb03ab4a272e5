"""Random access where every frame needs the one before it, back to a keyframe.

There is nothing to skip and nothing to plan. That is so in a GOP of 1 or 2, where decoding is
short enough for the Python around it to count.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import av
from av.video.codeccontext import VideoCodecContext

from ..container import VideoPacket
from .planned_cursor import BURST_PACKETS, SurpriseError

_DRAIN = (None,)


class Packets(Protocol):
    def many(self, numbers: list[int]) -> list[VideoPacket]: ...

    def close(self) -> None: ...


class ChainCursor:
    """Frame `i` is packet `i`. A keyframe may follow any packet, so a jump needs no flush."""

    def __init__(self, decoder: VideoCodecContext, packets: Packets, reads: Sequence[int]) -> None:
        self._decoder, self._packets, self._reads = decoder, packets, reads
        # H.264's first packet may carry parameter sets, or the encoder version that FFmpeg needs
        # to work around old bugs.
        self._needs_first = self._decoder.codec.canonical_name != "av1"
        self._next = 0  # the packet that would carry on the chain
        self._in_flight: list[int] = []  # fed and not yet delivered
        self._released: list[av.VideoFrame] = []  # the first of those
        self._is_drained = False
        self._last_wanted = -1

    def close(self) -> None:
        self._packets.close()

    def frames(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Each of the distinct, ascending `wanted` with its place, as soon as it is decoded."""
        previous, self._last_wanted = self._last_wanted, wanted[-1]
        if wanted[0] <= previous or (self._is_drained and wanted[-1] >= self._next):
            self._restart()
        needed: list[int] = []
        for number in wanted:
            if number >= self._next:
                first = number
                while self._reads[first] and first > self._next:
                    first -= 1
                needed += range(first, number + 1)
                self._next = number + 1
        if self._needs_first:
            self._needs_first = False
            needed[:0] = [0] if needed[0] else []
        in_flight, released, place = self._in_flight, self._released, 0
        try:
            while place < len(wanted):
                while not released:
                    burst = needed[:BURST_PACKETS] or self._ahead(wanted[0], previous)
                    del needed[:BURST_PACKETS]
                    in_flight += burst
                    for packet in self._packets.many(burst) or _DRAIN:
                        released += self._decoder.decode(packet)
                frame = released.pop(0)
                if not in_flight or (number := in_flight.pop(0)) != frame.pts or frame.is_corrupt:
                    raise SurpriseError
                if number == wanted[place]:
                    yield place, frame
                    place += 1
        except av.FFmpegError as error:
            raise SurpriseError from error

    def _ahead(self, wanted: int, previous: int) -> list[int]:
        """What to feed a decoder that holds frames back; nothing means to drain it.

        Draining is quick, but it costs the references, so a reader that moves forward feeds on.
        """
        if self._is_drained:
            raise SurpriseError
        is_reading_on = previous < wanted and all(self._reads[previous + 2 : wanted + 1])
        if is_reading_on and self._next < len(self._reads):
            self._next += 1
            return [self._next - 1]
        self._is_drained = True
        return []

    def _restart(self) -> None:
        if self._is_drained or self._in_flight:
            self._decoder.flush_buffers()
            self._in_flight.clear()
            self._released.clear()
        self._next, self._is_drained = 0, False

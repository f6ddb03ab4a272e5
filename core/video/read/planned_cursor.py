"""Random access through a header index: decode only what the wanted frames depend on."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av

from ..container import VideoPacket, new_packet, open_decoder
from .index import HeaderIndex
from .packets import PacketReader

_NOWHERE = -2  # a position that no unit follows
# Decoding empties the processor's caches, after which Python runs several times slower. So
# packets are fetched, decoded and converted in bursts, of a size that bounds the frames held.
BURST_PACKETS = 8


class SurpriseError(Exception):
    """The decoder did not do what the headers promised."""


class Stretch(NamedTuple):
    """Units `first` to `last`, of which only `needed` have to be decoded."""

    first: int
    last: int
    needed: set[int]


def plan(index: HeaderIndex, targets: list[int], position: int, valid_slots: int) -> list[Stretch]:
    """Walk back from the ascending `targets` to a keyframe, or to where the decoder stands."""
    reads, writes = index.reads, index.writes
    pending, stretches = list(targets), []
    while pending:
        needed, slots = set(), 0
        last = pending[-1]
        for unit in range(last, -1, -1):
            is_target = bool(pending) and pending[-1] == unit
            if is_target:
                pending.pop()
            if is_target or writes[unit] & slots:
                needed.add(unit)
                slots = slots & ~writes[unit] | reads[unit]
            if not slots or (unit == position + 1 and not pending and not slots & ~valid_slots):
                break
        stretches.append(Stretch(unit, last, needed))
    return stretches[::-1]


def excerpt(
    index: HeaderIndex, packet: VideoPacket, units: range, chosen: list[int]
) -> VideoPacket:
    """A packet of just the `chosen` among its `units`."""
    if len(chosen) == len(units):
        return packet
    ends, view = index.unit_ends, memoryview(packet)
    data = b"".join(view[ends[unit - 1] if unit > units[0] else 0 : ends[unit]] for unit in chosen)
    part = new_packet(len(data))
    part.update(data)
    part.pts = packet.pts
    return part


class PlannedCursor:
    """An open decoder, and what it holds."""

    def __init__(self, path: Path, index: HeaderIndex, threads: int) -> None:
        self._index = index
        self._decoder = open_decoder(path, threads)
        self._packets = PacketReader(path, index.packets)
        self._primed = False
        self._position = _NOWHERE  # the last unit passed
        self._valid_slots = 0  # those that hold what a full decode would have put there
        self._in_flight: set[int] = set()  # frames fed and not yet released
        self._released: dict[int, av.VideoFrame] = {}  # and not yet delivered
        self._last_released = -1
        self._last_wanted = -1
        self._forward_steps = 0
        self._reading_on = False

    def close(self) -> None:
        self._packets.close()

    def frames(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Each of the distinct, ascending `wanted` with its place, as soon as it is decoded."""
        self._note_request(wanted)
        missing = set(wanted)
        try:
            for _ in self._steps(missing):
                for number in list(self._released):
                    if number in missing:
                        missing.remove(number)
                        yield bisect_left(wanted, number), self._released.pop(number)
                    elif number < self._last_wanted or not self._reading_on:
                        del self._released[number]
        except av.FFmpegError as error:
            raise SurpriseError from error
        if missing:
            raise SurpriseError

    def _note_request(self, wanted: list[int]) -> None:
        """Tell a reader that moves forward, and will want the decoder kept, from a random one."""
        previous, keyframes = self._last_wanted, self._index.keyframes
        same_gop = bisect_right(keyframes, previous) == bisect_right(keyframes, wanted[0])
        self._forward_steps = self._forward_steps + 1 if same_gop and wanted[0] > previous else 0
        self._reading_on = wanted[0] == previous + 1 or self._forward_steps > 1
        self._last_wanted = wanted[-1]

    def _steps(self, missing: set[int]) -> Iterator[None]:
        """Decode, pausing whenever frames may have been released; `missing` shrinks meanwhile."""
        index = self._index
        yield
        targets = sorted(
            index.packet_units[index.frame_packets[number]] for number in missing - self._in_flight
        )
        for first, last, needed in plan(index, targets, self._position, self._valid_slots):
            if first != self._position + 1:
                if missing & self._in_flight:
                    self._drain()
                    yield
                self._restart(first)
            while self._position < last:
                self._decode(self._take_packets(last, needed))
                yield
        # Decoders hold frames back to reorder them. Draining is the quick way to get those,
        # but it costs the references, so a reader that moves forward feeds on instead.
        while missing and self._reading_on and 0 <= self._position < len(index.reads) - 1:
            self._decode(self._take_packets(self._position + 1, set()))
            yield
        if missing:
            self._drain()
            yield

    def _restart(self, unit: int) -> None:
        if not self._primed and unit:
            # The first packet may carry parameter sets, or the encoder version that FFmpeg
            # needs to work around old bugs.
            self._decoder.decode(self._packets.get(0))
        self._primed = True
        self._decoder.flush_buffers()
        self._position, self._valid_slots, self._last_released = unit - 1, 0, -1
        self._in_flight.clear()

    def _take_packets(self, last: int, needed: set[int]) -> list[VideoPacket]:
        packets: list[VideoPacket] = []
        while self._position < last and len(packets) < BURST_PACKETS:
            packet = self._take_packet(needed)
            if packet is not None:
                packets.append(packet)
        return packets

    def _take_packet(self, needed: set[int]) -> VideoPacket | None:
        """Move past the next packet, and return those of its pictures that are of use."""
        index = self._index
        number = index.unit_packets[self._position + 1]
        frame, shown = index.packet_frames[number], index.packet_units[number]
        units = range(self._position + 1, shown + 1)
        chosen = []
        for unit in units:
            writes = index.writes[unit]
            serves_later = self._reading_on and (writes or frame > self._last_wanted)
            if unit in needed or (serves_later and not index.reads[unit] & ~self._valid_slots):
                chosen.append(unit)
                self._valid_slots |= writes
            else:
                self._valid_slots &= ~writes
        self._position = shown
        if not chosen:
            return None
        packet = excerpt(index, self._packets.get(number), units, chosen)
        if chosen[-1] == shown and frame >= 0:
            self._in_flight.add(frame)
        return packet

    def _decode(self, packets: list[VideoPacket]) -> None:
        self._receive([frame for packet in packets for frame in self._decoder.decode(packet)])

    def _drain(self) -> None:
        self._position, self._valid_slots = _NOWHERE, 0
        self._receive(self._decoder.decode(None))
        self._in_flight.clear()

    def _receive(self, frames: list[av.VideoFrame]) -> None:
        for frame in frames:
            if frame.pts is None or frame.is_corrupt:
                raise SurpriseError
            number = self._index.packet_frames[frame.pts]
            if number < 0:
                continue
            if number not in self._in_flight or number <= self._last_released:
                raise SurpriseError
            self._in_flight.remove(number)
            self._released[number], self._last_released = frame, number

"""AV1 headers (AV1 Bitstream & Decoding Process Specification, section 5).

Each frame lists the reference slots that it reads and refreshes, so its dependencies are exact.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .units import Bits, Unit, UntrustedError

_SEQUENCE_HEADER, _FRAME_HEADER, _TILE_GROUP, _FRAME = 1, 3, 4, 6
_KEY, _INTER, _INTRA_ONLY, _SWITCH = range(4)
_ALL_SLOTS = 0xFF
_PER_FRAME = 2  # a sequence-level tool that each frame switches for itself
_HEADER_BYTES = 7  # all that is read of a frame's header, and so the same for many frames


class _Sequence(NamedTuple):
    screen_content: int
    integer_motion: int
    order_hint_bits: int


class Av1Parser:
    def __init__(self, _extradata: bytes) -> None:
        self._sequence: _Sequence | None = None
        self._count = 0

    def parse(self, packet: bytes) -> tuple[list[Unit], int]:
        units: list[Unit] = []
        shown = []
        has_sequence_header = False
        for kind, start, end in _split(packet):
            if kind == _SEQUENCE_HEADER:
                self._sequence = _parse_sequence(packet[start:end])
                has_sequence_header = True
            elif kind in (_FRAME, _FRAME_HEADER) and self._sequence:
                header = packet[start : min(end, start + _HEADER_BYTES)]
                reads, writes, is_shown = _parse_frame(header, self._sequence)
                if not reads and (units or not has_sequence_header):
                    raise UntrustedError("a keyframe lacks its sequence header")
                units.append(Unit(reads, writes, end))
                shown.append(is_shown)
            elif kind == _TILE_GROUP and units:
                units[-1] = units[-1]._replace(end=end)
        if shown.count(True) != 1 or not shown[-1]:
            raise UntrustedError("a packet does not show exactly one frame")
        self._count += 1
        return units, self._count


def tiles_in(packet: bytes) -> list[bytes]:
    """The parts that hold coded pixels."""
    parts = _split(packet)
    return [packet[start:end] for kind, start, end in parts if kind in (_FRAME, _TILE_GROUP)]


def _split(packet: bytes) -> Iterator[tuple[int, int, int]]:
    """Each OBU's type, and where its payload starts and ends."""
    position = 0
    while position < len(packet):
        header = packet[position]
        position += 2 if header & 4 else 1
        size = len(packet) - position
        if header & 2:
            size = 0
            for shift in range(0, 56, 7):
                size |= (packet[position] & 127) << shift
                position += 1
                if packet[position - 1] < 128:
                    break
        if position + size > len(packet):
            raise UntrustedError("an OBU does not fit its packet")
        yield header >> 3 & 15, position, position + size
        position += size


@lru_cache(maxsize=8)
def _parse_sequence(header: bytes) -> _Sequence:
    bits = Bits(header)
    if bits.take(5) & 1:
        raise UntrustedError("it is a still picture")
    if bits.take(1):  # timing info
        bits.take(64)
        if bits.take(1):
            bits.golomb()
        if bits.take(1):
            raise UntrustedError("it carries a decoder model")
    has_display_delay = bits.take(1)
    if bits.take(17):  # operating points beyond the first, and its layers
        raise UntrustedError("it has several layers")
    if bits.take(5) > 7:  # level
        bits.take(1)
    if has_display_delay and bits.take(1):
        bits.take(4)
    bits.take(bits.take(4) + bits.take(4) + 2)  # largest width and height
    if bits.take(1):
        raise UntrustedError("it numbers its frames")
    has_order_hint = bits.take(8) & 1
    bits.take(2 * has_order_hint)
    screen_content = _PER_FRAME if bits.take(1) else bits.take(1)
    integer_motion = _PER_FRAME if not screen_content or bits.take(1) else bits.take(1)
    return _Sequence(screen_content, integer_motion, bits.take(3) + 1 if has_order_hint else 0)


@lru_cache(maxsize=1024)
def _parse_frame(header: bytes, sequence: _Sequence) -> tuple[int, int, bool]:
    """The slots that a frame reads and writes, and whether it is shown."""
    bits = Bits(header)
    if bits.take(1):  # show_existing_frame
        return 1 << bits.take(3), 0, True
    kind, is_shown = bits.take(2), bool(bits.take(1))
    if kind == _KEY and is_shown:
        return 0, _ALL_SLOTS, True
    if kind == _KEY:
        raise UntrustedError("it has delayed keyframes")
    if kind == _SWITCH:
        return _ALL_SLOTS, _ALL_SLOTS, is_shown
    bits.take(not is_shown)  # showable_frame
    resilient = bits.take(2) >> 1
    screen_content = sequence.screen_content
    if screen_content == _PER_FRAME:
        screen_content = bits.take(1)
    if screen_content and sequence.integer_motion == _PER_FRAME:
        bits.take(1)
    bits.take(1 + sequence.order_hint_bits + (3 if kind == _INTER and not resilient else 0))
    writes = bits.take(8)
    # In these cases the references are derived from the state of every slot.
    if kind == _INTRA_ONLY or resilient or (sequence.order_hint_bits and bits.take(1)):
        return _ALL_SLOTS, writes, is_shown
    return sum({1 << bits.take(3) for _ in range(7)}), writes, is_shown

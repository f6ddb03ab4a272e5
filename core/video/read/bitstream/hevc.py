"""HEVC headers (ITU-T H.265, clause 7.3)."""

from typing import NamedTuple

from . import nal
from .units import Bits, Unit, UntrustedError

_TRAILING, _LEADING, _SKIPPED_LEADING = range(6), range(6, 10), (8, 9)
_IDR, _CRA = (19, 20), 21
_SPS, _PPS, _END_OF_SEQUENCE = 33, 34, (36, 37)
# GOPs alternate between slots 1 and 2, since an open GOP's leading pictures also need the GOP
# before. Nothing but other leading pictures may refer to those, so they have a slot apart.
_BOTH_GOPS, _LEADING_SLOT = 3, 4


class _Sequence(NamedTuple):
    top_layer: int
    colour_plane_bits: int
    order_bits: int


class HevcParser:
    def __init__(self, extradata: bytes) -> None:
        self._sets = nal.ParameterSets()
        self._order = nal.OrderCounter()
        self._sequences: dict[int, _Sequence] = {}
        self._pictures: dict[int, tuple[int, int]] = {}
        self._gop_slot = 1
        self._open_gop = False
        self._ended = False
        self._length_bytes = 0
        headers: list[memoryview] = []
        if extradata[:3] in (b"", b"\0\0\0", b"\0\0\1"):
            headers += nal.split(extradata, 0)
        else:
            self._length_bytes = (extradata[21] & 3) + 1
            position = 23
            for _ in range(extradata[22]):
                count = int.from_bytes(extradata[position + 1 : position + 3])
                found, position = nal.counted(extradata, position + 3, count)
                headers += found
        for header in filter(_in_base_layer, headers):
            self._note(header)

    def parse(self, packet: bytes) -> tuple[list[Unit], int]:
        starts = []
        for unit in filter(_in_base_layer, nal.split(packet, self._length_bytes)):
            if unit[0] >> 1 >= 32:
                self._note(unit)
            elif unit[2] & 0x80:  # first_slice_segment_in_pic_flag
                if self._ended:
                    raise UntrustedError("it joins several sequences")
                starts.append(unit)
        if len(starts) != 1:
            raise UntrustedError("a packet is not exactly one picture")
        kind, layer = starts[0][0] >> 1, (starts[0][1] & 7) - 1
        sequence, order = self._display_order(nal.slice_header(starts[0][2:]), kind, layer)
        # A lower layer's "non-reference" picture may still serve the layers above it.
        is_reference = kind % 2 == 1 or layer < sequence.top_layer
        reads, writes = self._slots(kind, is_reference)
        self._sets.settled = True
        return [Unit(reads, writes, len(packet))], order

    def _slots(self, kind: int, is_reference: bool) -> tuple[int, int]:
        if kind in _IDR or kind == _CRA:
            self._gop_slot ^= _BOTH_GOPS
            self._open_gop = kind == _CRA and self._sets.settled
            return 0, self._gop_slot | _LEADING_SLOT
        if kind in _TRAILING:
            return self._gop_slot, self._gop_slot * is_reference
        if kind in _LEADING and (self._open_gop or kind not in _SKIPPED_LEADING):
            gops = _BOTH_GOPS if self._open_gop else self._gop_slot
            return gops | _LEADING_SLOT, _LEADING_SLOT * is_reference
        raise UntrustedError("it was cut or spliced inside a GOP")

    def _display_order(self, bits: Bits, kind: int, layer: int) -> tuple[_Sequence, int]:
        bits.take(1)
        if kind >= 16 and bits.take(1) and self._sets.settled:
            raise UntrustedError("a keyframe discards the pictures before it")
        sequence_id, extra_bits = self._pictures[bits.golomb()]
        sequence = self._sequences[sequence_id]
        low = 0
        if kind in _IDR:
            self._order.restart()
        else:
            bits.take(extra_bits)
            bits.golomb()  # slice_type
            bits.take(sequence.colour_plane_bits)
            low = bits.take(sequence.order_bits)
        is_anchor = layer == 0 and (kind >= 16 or (kind in _TRAILING and kind % 2 == 1))
        return sequence, self._order.key(low, sequence.order_bits, is_anchor)

    def _note(self, unit: memoryview) -> None:
        kind = unit[0] >> 1
        if kind == _SPS:
            identifier, sequence = _parse_sequence(nal.payload(unit[2:]))
            self._sequences[identifier] = sequence
            self._sets.add(kind, identifier, unit)
        elif kind == _PPS:
            bits = nal.payload(unit[2:])
            identifier, sequence_id = bits.golomb(), bits.golomb()
            if bits.take(2) & 1:
                raise UntrustedError("it may hide pictures")
            self._pictures[identifier] = sequence_id, bits.take(3)
            self._sets.add(kind, identifier, unit)
        elif kind in _END_OF_SEQUENCE:
            self._ended = True


def _in_base_layer(unit: memoryview) -> bool:
    return not (unit[0] & 1 or unit[1] >> 3)


def _parse_sequence(bits: Bits) -> tuple[int, _Sequence]:
    top_layer = bits.take(8) >> 1 & 7
    bits.take(96)  # general profile, tier and level
    if top_layer:
        present = [bits.take(2) for _ in range(8)][:top_layer]
        bits.take(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in present))
    identifier = bits.golomb()
    colour_plane_bits = 2 * bits.take(1) if bits.golomb() == 3 else 0
    bits.golomb()  # width
    bits.golomb()  # height
    for _ in range(4 * bits.take(1) + 2):  # conformance window, then luma and chroma depth
        bits.golomb()
    return identifier, _Sequence(top_layer, colour_plane_bits, bits.golomb() + 4)

"""H.264 headers (ITU-T H.264, clause 7.3)."""

from typing import NamedTuple

from . import nal
from .units import Bits, Unit, UntrustedError

_SLICE, _IDR, _SPS, _PPS = 1, 5, 7, 8
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _Sequence(NamedTuple):
    colour_plane_bits: int
    frame_number_bits: int
    order_bits: int  # 0 where pictures are shown as they are decoded
    frames_only: bool


class H264Parser:
    def __init__(self, extradata: bytes) -> None:
        self._sets = nal.ParameterSets()
        self._order = nal.OrderCounter()
        self._sequences: dict[int, _Sequence] = {}
        self._sequence_of: dict[int, int] = {}
        self._count = 0
        self._length_bytes = 0
        if extradata[:1] == b"\1":
            self._length_bytes = (extradata[4] & 3) + 1
            sequences, end = nal.counted(extradata, 6, extradata[5] & 31)
            headers = sequences + nal.counted(extradata, end + 1, extradata[end])[0]
        else:
            headers = list(nal.split(extradata, 0))
        for header in headers:
            self._note(header)

    def parse(self, packet: bytes) -> tuple[list[Unit], int]:
        starts = []
        for unit in nal.split(packet, self._length_bytes):
            if unit[0] & 31 not in (_SLICE, _IDR):
                self._note(unit)
            elif unit[1] & 0x80:  # first_mb_in_slice is 0
                starts.append(unit)
        if len(starts) != 1:
            raise UntrustedError("a packet is not exactly one picture")
        self._sets.settled = True
        self._count += 1
        is_idr, is_reference = starts[0][0] & 31 == _IDR, bool(starts[0][0] & 0x60)
        order = self._display_order(nal.slice_header(starts[0][1:]), is_idr, is_reference)
        return [Unit(int(not is_idr), int(is_reference), len(packet))], order

    def _display_order(self, bits: Bits, is_idr: bool, is_reference: bool) -> int:
        bits.golomb()  # first_mb_in_slice
        bits.golomb()  # slice_type
        sequence = self._sequences[self._sequence_of[bits.golomb()]]
        bits.take(sequence.colour_plane_bits + sequence.frame_number_bits)
        if not sequence.frames_only and bits.take(1):
            raise UntrustedError("its fields are coded apart")
        if not sequence.order_bits:
            return self._count
        if is_idr:
            bits.golomb()  # idr_pic_id
            self._order.restart()
        return self._order.key(bits.take(sequence.order_bits), sequence.order_bits, is_reference)

    def _note(self, unit: memoryview) -> None:
        kind = unit[0] & 31
        if kind == _SPS:
            bits = nal.payload(unit[1:])
            profile = bits.take(24) >> 16
            identifier = bits.golomb()
            self._sequences[identifier] = _parse_sequence(bits, profile)
            self._sets.add(kind, identifier, unit)
        elif kind == _PPS:
            bits = nal.payload(unit[1:])
            identifier = bits.golomb()
            self._sequence_of[identifier] = bits.golomb()
            self._sets.add(kind, identifier, unit)
        elif _SLICE < kind < _IDR:
            raise UntrustedError("it uses data partitioning")


def _parse_sequence(bits: Bits, profile: int) -> _Sequence:
    colour_plane_bits = 0
    if profile in _HIGH_PROFILES:
        is_444 = bits.golomb() == 3
        if is_444:
            colour_plane_bits = 2 * bits.take(1)
        bits.golomb()  # luma depth
        bits.golomb()  # chroma depth
        if bits.take(2) & 1:
            for number in range(12 if is_444 else 8):
                if bits.take(1):
                    _skip_scaling_list(bits, 16 if number < 6 else 64)
    frame_number_bits = bits.golomb() + 4
    order_type = bits.golomb()
    if order_type == 1:
        raise UntrustedError("it uses picture order type 1")
    order_bits = bits.golomb() + 4 if order_type == 0 else 0
    bits.golomb()  # max_num_ref_frames
    bits.take(1)  # gaps allowed
    bits.golomb()  # width
    bits.golomb()  # height
    return _Sequence(colour_plane_bits, frame_number_bits, order_bits, bool(bits.take(1)))


def _skip_scaling_list(bits: Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        scale = (scale + bits.signed_golomb()) % 256
        if scale == 0:
            return

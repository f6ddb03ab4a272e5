"""Codecs that show frames in the order stored, each needing all since the last keyframe."""

from .units import Bits, Unit, UntrustedError


class IntraParser:
    """Every packet is a keyframe, unless a subclass knows better."""

    def __init__(self, _extradata: bytes = b"") -> None:
        self._count = 0

    def parse(self, packet: bytes) -> tuple[list[Unit], int]:
        self._count += 1
        return [Unit(int(not self._is_keyframe(packet)), 1, len(packet))], self._count

    def _is_keyframe(self, packet: bytes) -> bool:
        return True


class Ffv1Parser(IntraParser):
    def _is_keyframe(self, packet: bytes) -> bool:
        # The flag is the range coder's first decision: which half of 0xFF00 the code lies in.
        return int.from_bytes(packet[:2]) >= 0x7F80


class Vp9Parser(IntraParser):
    def _is_keyframe(self, packet: bytes) -> bool:
        headers = [_vp9_header(packet[start : start + 2]) for start in _vp9_starts(packet)]
        if [is_shown for _, is_shown in headers].count(True) != 1:
            raise UntrustedError("a packet does not show exactly one frame")
        return headers[0][0]


def _vp9_starts(packet: bytes) -> list[int]:
    """Where each frame of a superframe starts."""
    marker = packet[-1]
    width, count = (marker >> 3 & 3) + 1, (marker & 7) + 1
    table = len(packet) - 1 - width * count
    starts = [0]
    if marker >> 5 == 6 and table > 0 and packet[table - 1] == marker:
        for entry in range(table, table + width * (count - 1), width):
            starts.append(starts[-1] + int.from_bytes(packet[entry : entry + width], "little"))
    return starts


def _vp9_header(data: bytes) -> tuple[bool, bool]:
    """Whether a frame is a keyframe, and whether it is shown."""
    bits = Bits(data)
    if bits.take(2) != 2:
        raise UntrustedError("a frame lacks its marker")
    if bits.take(2) == 3:  # profile 3 has a reserved bit
        bits.take(1)
    if bits.take(1):  # show_existing_frame
        return False, True
    return not bits.take(1), bool(bits.take(1))

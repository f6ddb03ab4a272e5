"""What every parser reports, and the bit reader that they use."""

from typing import NamedTuple, Protocol


class UntrustedError(Exception):
    """The headers alone do not tell which frame is which; the file has to be decoded."""


class Unit(NamedTuple):
    """One coded picture.

    A decoder's memory is modelled as up to eight slots, one bit each. A picture needs the last
    writer of each slot that it reads; a keyframe reads none.
    """

    reads: int
    writes: int
    end: int  # its bytes run from the previous unit's end, or the packet's start, to here


class Parser(Protocol):
    def parse(self, packet: bytes) -> tuple[list[Unit], int]:
        """The packet's pictures, of which the last is shown, and a key for its display order."""


class Bits:
    def __init__(self, data: bytes) -> None:
        self._value = int.from_bytes(data)
        self._left = 8 * len(data)

    def take(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise UntrustedError("a header ends early")
        return self._value >> self._left & (1 << count) - 1

    def golomb(self) -> int:
        zeros = self._left - (self._value & (1 << self._left) - 1).bit_length()
        return self.take(2 * zeros + 1) - 1

    def signed_golomb(self) -> int:
        code = self.golomb()
        return (code + 1) // 2 if code % 2 else -code // 2

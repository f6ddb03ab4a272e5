"""What H.264 and HEVC share: NAL framing, parameter sets and picture order counts."""

from collections.abc import Iterator

from .units import Bits, UntrustedError

START_CODE = b"\0\0\1"
_SLICE_HEADER_BYTES = 32


def split(packet: bytes, length_bytes: int) -> Iterator[memoryview]:
    """The NAL units of a packet; `length_bytes` is 0 where start codes separate them."""
    view = memoryview(packet)
    if length_bytes:
        position = 0
        while position + length_bytes < len(packet):
            start = position + length_bytes
            position = start + int.from_bytes(packet[position:start])
            if not start < position <= len(packet):
                raise UntrustedError("a NAL unit does not fit its packet")
            yield view[start:position]
        return
    position = packet.find(START_CODE)
    while position >= 0:
        start = position + len(START_CODE)
        position = packet.find(START_CODE, start)
        if nal := view[start : position if position >= 0 else None]:
            yield nal


def counted(record: bytes, position: int, count: int) -> tuple[list[memoryview], int]:
    """`count` length-prefixed NAL units of a configuration record, and where they end."""
    found = []
    for _ in range(count):
        start = position + 2
        position = start + int.from_bytes(record[position:start])
        found.append(memoryview(record)[start:position])
    return found, position


def payload(nal: memoryview) -> Bits:
    return Bits(bytes(nal).replace(b"\0\0\3", b"\0\0"))


def slice_header(nal: memoryview) -> Bits:
    return payload(nal[:_SLICE_HEADER_BYTES])


class ParameterSets:
    """Insists that they never change: after a seek the decoder would hold the wrong ones."""

    def __init__(self) -> None:
        self._by_id: dict[tuple[int, int], bytes] = {}
        self.settled = False

    def add(self, kind: int, identifier: int, nal: memoryview) -> None:
        content = bytes(nal).rstrip(b"\0")
        if not self.settled:
            self._by_id[kind, identifier] = content
        elif self._by_id.get((kind, identifier)) != content:
            raise UntrustedError("its parameter sets change mid-stream")


class OrderCounter:
    """Unwraps the low bits of picture order counts into keys that rise over the whole file."""

    def __init__(self) -> None:
        self._sequence = 0
        self._anchor = 0

    def restart(self) -> None:
        self._sequence += 1
        self._anchor = 0

    def key(self, low: int, bits: int, is_anchor: bool) -> int:
        period = 1 << bits
        step = (low - self._anchor) % period
        count = self._anchor + (step - period if step > period // 2 else step)
        if is_anchor:
            self._anchor = count
        return (self._sequence << 36) + count

"""Finds where a container's own structure is broken.

FFmpeg's demuxers skip such places without a word, and the packets that were there are just gone.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av.video.stream import VideoStream

from ...base import progress

WALKED = ("matroska", "mpegts", "avi", "mov", "asf")  # by FFmpeg's names
_UNPADDED, _ZEROS = ("flv", "nut", "ivf", "ogg"), bytes(128)
_BLOCK_BYTES = 1 << 20

# Matroska's element IDs (RFC 9559). All others lie inside those that are skipped.
_SEGMENT, _CLUSTER, _SIMPLE_BLOCK = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa3"
_ELEMENTS = {
    _SEGMENT,
    _CLUSTER,
    _SIMPLE_BLOCK,
    *map(bytes.fromhex, ("1a45dfa3", "114d9b74", "1549a966", "1654ae6b", "1c53bb6b", "1941a469")),
    *map(bytes.fromhex, ("1043a770", "1254c367", "e7", "5854", "a7", "ab", "a0", "af", "ec", "bf")),
}

_ASF_PROPERTIES, _ASF_PACKET = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"), b"\x82"

_TS_BYTES, _TS_SYNC, _TS_FILLER = 188, 0x47, 0x1FFF
_TS_STRIDES = (188, 192, 204)  # bare, with Blu-ray's clock, and with error correction
_TS_ERROR, _TS_DISCONTINUITY, _TS_SERVICE_TABLES = 0x80, 0x80, range(1, 32)


def breaks_in(
    path: Path, stream: VideoStream, positions: Sequence[int], pauses: list[range]
) -> list[int]:
    """Byte offsets, ascending. For an AVI only the first, and for some containers none.

    `positions` are those of the packets that FFmpeg found. `pauses` are the places where their
    times leave room for lost ones, and the file's two ends. What is merely appended to a whole
    file is no break.
    """
    container = stream.container.format.name.partition(",")[0]
    size = path.stat().st_size
    with path.open("rb") as file:
        if container == "matroska":
            return list(_in_matroska(file, size, positions))
        if container == "mpegts":
            return sorted(_in_transport_stream(file, size, stream.id, pauses[1:-1]))
        if container == "avi":
            return list(_in_avi(file, size))
        if container == "asf":
            return list(_in_asf(file, size))
        if container == "mov":
            return list(_in_fragments(file, size, is_fragmented=not stream.frames))
        # Elsewhere only zeros give it away, unless they may be silence.
        sounds = (one.codec_context for one in stream.container.streams.audio)
        if container in _UNPADDED and not any(one and "pcm" in one.name for one in sounds):
            return list(_in_pauses(file, size, pauses[container != "flv" :]))  # others' headers pad
    return []


def _in_pauses(file: BinaryIO, end: int, pauses: list[range]) -> Iterator[int]:
    for pause in pauses:
        zeros = _find(file, _ZEROS, pause.start, pause.stop)
        blocks = (_read(file, start, _BLOCK_BYTES) for start in range(zeros, end, _BLOCK_BYTES))
        if zeros < pause.stop and (zeros == pause.start or any(one.strip(b"\0") for one in blocks)):
            yield pause.start


def _in_matroska(file: BinaryIO, end: int, positions: Sequence[int]) -> Iterator[int]:
    position, states_length, found = 0, False, set(positions)
    track = _read(file, max(positions[0], 0), 1) if positions else b""
    while position < end and len(head := _read(file, position, 13)) == 13:
        name = head[: 9 - head[0].bit_length()]
        width = min(9 - head[len(name)].bit_length(), 8)
        start, unknown = len(name) + width, (1 << 7 * width) - 1
        size = int.from_bytes(head[len(name) : start]) & unknown
        if name == _SEGMENT and size not in (0, unknown):
            end, states_length = position + start + size, True
        after = position + start + (0 if name in (_SEGMENT, _CLUSTER) else size)
        is_known = name in _ELEMENTS and head[len(name)] and (name != _SIMPLE_BLOCK or head[start])
        if not is_known or after > end:
            after = _find(file, _CLUSTER, position + 1, end)
            if states_length or after < end or _follows_zeros(file, position):
                yield position
        elif name == _SIMPLE_BLOCK and head[start : start + 1] == track and size > 4:
            yield from [] if position + start in found else [position]
        position = after


def _in_avi(file: BinaryIO, end: int) -> Iterator[int]:
    position = riff_end = 0
    while len(head := _read(file, position, 8)) == 8:
        name, size = head[:4], int.from_bytes(head[4:], "little")
        if name == b"RIFF":
            riff_end = position + 8 + (size or end)
        elif position >= riff_end:
            return
        elif not _is_name(name):
            has_more = _find(file, b"00dc", position, end) < end
            if riff_end <= end or has_more or _follows_zeros(file, position):
                yield position
            return
        is_entered = name == b"RIFF" or (name == b"LIST" and file.read(4) in (b"movi", b"rec "))
        position += 12 if is_entered else 8 + size + size % 2


def _in_fragments(file: BinaryIO, end: int, is_fragmented: bool) -> Iterator[int]:
    """Any other MP4 lists all its packets in one place."""
    position = 0
    while position < end and len(head := _read(file, position, 16)) == 16:
        size, name = int.from_bytes(head[:4]), head[4:8]
        size = int.from_bytes(head[8:]) if size == 1 else size or end - position
        is_fragmented |= name == b"moof"
        if _is_name(name) and size >= 8:
            position += size
        elif is_fragmented:
            if _find(file, b"mdat", position, end) < end or _follows_zeros(file, position):
                yield position
            position = _find(file, b"moof", position + 5, end) - 4
        else:
            return


def _in_asf(file: BinaryIO, end: int) -> Iterator[int]:
    """Its frames are cut into packets of one size, which all start alike."""
    header = _read(file, 0, min(int.from_bytes(_read(file, 16, 8), "little"), _BLOCK_BYTES))
    properties = header.find(_ASF_PROPERTIES)
    data_bytes = int.from_bytes(_read(file, len(header) + 16, 8), "little")
    stride = int.from_bytes(header[properties + 92 : properties + 96], "little")
    if properties < 0 or not stride or _read(file, len(header) + 50, 1) != _ASF_PACKET:
        return
    for position in range(len(header) + 50, min(len(header) + data_bytes, end), stride):
        if _read(file, position, 1) != _ASF_PACKET:
            yield from (max(position - stride - 1, 0), position)


def _in_transport_stream(
    file: BinaryIO, end: int, video_pid: int, pauses: list[range]
) -> Iterator[int]:
    position, stride = _next_sync(file, 0, end)
    if position >= stride:  # less is a capture that starts inside a packet
        yield 0
    joins: list[int] = []
    last: dict[int, tuple[int, np.ndarray]] = {}  # each stream's latest packet, and its place
    while (data := _read(file, position, stride * (_BLOCK_BYTES // stride)))[_TS_BYTES - 1 :]:
        rows = np.frombuffer(data + bytes(stride - _TS_BYTES), np.uint8)
        rows = rows[: len(rows) // stride * stride].reshape(-1, stride)[:, :_TS_BYTES]
        synced = int(np.append(rows[:, 0] == _TS_SYNC, False).argmin())
        pids = (rows[:synced, 1] & 31).astype(int) << 8 | rows[:synced, 2]
        pids[rows[:synced, 3] & 0x10 == 0] = _TS_FILLER  # without a payload, it is not counted
        # Where two recordings were joined, every count starts again, first that of the programs.
        joins += (
            position + stride * np.flatnonzero((pids == 0) & (rows[:synced, 3] & 15 == 0))
        ).tolist()
        for pid in set(np.unique(pids).tolist()) - {*_TS_SERVICE_TABLES, _TS_FILLER}:
            own = np.flatnonzero(pids == pid)
            place, row = last.get(pid, (position, rows[own[0]]))
            places, packets = np.append(place, position + own * stride), np.vstack([row, rows[own]])
            last[pid] = int(places[-1]), packets[-1].copy()
            for skip in _skips(packets):
                before, after = places[skip - 1 : skip + 1].tolist()
                is_first = packets[skip, 1] & 0xC0 == 0x40 and not packets[skip, 3] & 15
                if is_first and bisect_right(joins, before) < bisect_right(joins, after):
                    continue
                if pid == video_pid:
                    yield after - 1
                else:  # the count has four bits, so the video's may have come full circle
                    yield from (
                        one.start for one in pauses if one.start < after and one.stop > before
                    )
        position += synced * stride
        if synced < len(rows):
            after, stride = _next_sync(file, position + 1, end)
            if after < end or _follows_zeros(file, position - stride + _TS_BYTES):
                yield position
            position, last = after, {}


def _skips(packets: np.ndarray) -> Iterator[int]:
    """Those of one stream's packets that are marked as wrong, or whose count shows a loss."""
    steps = np.diff(packets[:, 3].astype(int)) % 16
    is_counting = (steps == 1).any()  # some muxers never do
    for place in np.flatnonzero((steps != 1) & is_counting | (packets[1:, 1] >= _TS_ERROR)) + 1:
        packet = packets[place]
        is_repeat = np.array_equal(packet, packets[place - 1])
        is_announced = packet[3] & 0x20 and packet[4] and packet[5] & _TS_DISCONTINUITY
        if packet[1] >= _TS_ERROR or not (is_repeat or is_announced):
            yield int(place)


def _next_sync(file: BinaryIO, position: int, end: int) -> tuple[int, int]:
    """The first place from which sync bytes recur, and their distance."""
    while (position := _find(file, bytes([_TS_SYNC]), position, end, 4096)) < end:
        data = _read(file, position, 5 * max(_TS_STRIDES))
        for stride in _TS_STRIDES:
            if set(data[::stride]) == {_TS_SYNC}:
                return position, stride
        position += 1
    return end, _TS_BYTES


def _follows_zeros(file: BinaryIO, position: int) -> bool:
    """Then what stands here is no appendix, but has overwritten the end of the video."""
    return _read(file, max(position - 4, 0), 4) == bytes(4)


def _is_name(name: bytes) -> bool:
    return name.isascii() and name.decode().isprintable()


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    progress.advance()
    file.seek(position)
    return file.read(count)


def _find(file: BinaryIO, mark: bytes, position: int, end: int, step: int = _BLOCK_BYTES) -> int:
    for start in range(position, end, step):
        if (found := _read(file, start, min(step + len(mark), end - start)).find(mark)) >= 0:
            return start + found
    return end

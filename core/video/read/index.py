"""Maps frame numbers to packets: from the headers where they can be trusted, else by decoding."""

import zlib
from array import array
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

import av
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ..container import opened_video, packets_of, refuse_if_cut_off
from ..picture import RgbConverter
from ..pyav import hides_side_data
from .bitstream import parser_for
from .bitstream.units import UntrustedError
from .packets import PacketTable


def _numbers() -> "array[int]":
    return array("q")


@dataclass
class HeaderIndex:
    """Built without decoding, where the bitstream and the timestamps agree on the order."""

    packets: PacketTable = field(default_factory=PacketTable)
    frame_packets: "array[int]" = field(default_factory=_numbers)
    # Per packet: its frame (-1 if an edit list hides it) and its last unit.
    packet_frames: "array[int]" = field(default_factory=_numbers)
    packet_units: "array[int]" = field(default_factory=_numbers)
    # Per unit: see `bitstream.Unit`.
    unit_packets: "array[int]" = field(default_factory=_numbers)
    unit_ends: "array[int]" = field(default_factory=_numbers)
    reads: bytearray = field(default_factory=bytearray)
    writes: bytearray = field(default_factory=bytearray)
    keyframes: list[int] = field(default_factory=list)
    frame_seconds: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class DecodedIndex:
    """Built by decoding the whole file once; the checksums then prove every later read."""

    packets: PacketTable = field(default_factory=PacketTable)
    frame_packets: "array[int]" = field(default_factory=_numbers)
    # Per frame: the packet after which the decoder released it, and its pixels' checksum.
    released_by: "array[int]" = field(default_factory=_numbers)
    checksums: "array[int]" = field(default_factory=_numbers)
    keyframes: list[int] = field(default_factory=list)
    damaged: set[int] = field(default_factory=set)


def build_index(path: Path) -> HeaderIndex | DecodedIndex:
    try:
        return index_from_headers(path)
    except UntrustedError:
        state = path.stat()
        return _decoded_once(path, state.st_size, state.st_mtime_ns)


@lru_cache(maxsize=16)
def _decoded_once(path: Path, size: int, changed_ns: int) -> DecodedIndex:
    return index_by_decoding(path)


def index_from_headers(path: Path) -> HeaderIndex:
    index = HeaderIndex()
    shown, times, orders = _numbers(), _numbers(), _numbers()
    with opened_video(path) as (container, stream):
        refuse_if_cut_off(path, stream)
        index.packets.has_side_data = hides_side_data(path, stream)
        codec, extradata = stream.codec_context.codec, stream.codec_context.extradata
        tick = float(stream.time_base or 0)
        try:
            parser = parser_for(codec.canonical_name, extradata or b"", codec.intra_only)
            for number, packet in enumerate(packets_of(container, stream)):
                units, order = parser.parse(bytes(packet))
                if packet.pts is None or packet.is_corrupt:
                    raise UntrustedError("a packet is damaged or has no timestamp")
                # IDR pictures alone would leave an open-GOP H.264 file almost without seek points.
                if packet.is_keyframe and units[0].reads:
                    raise UntrustedError("its keyframes are not clean starts")
                index.packets.add(packet)
                for unit in units:
                    index.unit_packets.append(number)
                    index.unit_ends.append(unit.end)
                    index.reads.append(unit.reads)
                    index.writes.append(unit.writes)
                index.packet_units.append(len(index.reads) - 1)
                if not packet.is_discard:
                    shown.append(number)
                    times.append(packet.pts)
                    orders.append(order)
        except (LookupError, OverflowError) as error:
            raise UntrustedError("a header is malformed") from error
        refuse_if_cut_off(path, stream)  # a fragmented MP4 reveals its length only now
    if not shown or index.reads[0] or index.packets.has_side_data:
        raise UntrustedError("it does not start on a keyframe, or changes its set-up mid-stream")
    by_order = np.argsort(orders)
    if (np.diff(np.asarray(times)[by_order]) <= 0).any() or len(set(orders)) < len(orders):
        raise UntrustedError("its timestamps and its bitstream disagree on the order of frames")
    _number_frames(index, np.asarray(shown)[by_order].tolist())
    index.frame_seconds.extend((np.asarray(times)[by_order] * tick).tolist())
    return index


def _number_frames(index: HeaderIndex, frame_packets: list[int]) -> None:
    index.frame_packets.extend(frame_packets)
    index.packet_frames.extend([-1] * len(index.packets))
    for frame, packet in enumerate(frame_packets):
        index.packet_frames[packet] = frame
        if not index.reads[index.packet_units[packet]]:
            index.keyframes.append(frame)


def index_by_decoding(path: Path) -> DecodedIndex:
    index, convert = DecodedIndex(), RgbConverter()
    broken: list[int] = []
    size_wh = None
    with opened_video(path) as (container, stream):
        index.packets.has_side_data = hides_side_data(path, stream)
        decoder = stream.codec_context
        decoder.thread_count = 1  # FFmpeg's repairs of damage are repeatable only so
        for number, packet in enumerate(chain(packets_of(container, stream), [None])):
            if packet is not None:
                index.packets.add(packet)
                packet.pts = packet.dts = number
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                # Before the first frame this is just a recording that starts mid-GOP.
                broken += [number] if index.checksums else []
                continue
            for frame in frames:
                size_wh = size_wh or (frame.width, frame.height)
                refuse_other_size(path, frame, len(index.checksums), size_wh)
                origin = min(number if frame.pts is None else frame.pts, len(index.packets) - 1)
                broken += [origin] if frame.is_corrupt else []
                index.keyframes += [len(index.checksums)] if frame.key_frame else []
                index.frame_packets.append(origin)
                index.released_by.append(number)
                index.checksums.append(checksum(convert(frame)))
        refuse_if_cut_off(path, stream)
    if not index.checksums:
        raise FramegaugeError(f"{path} has no frame that can be decoded; it is damaged or cut off.")
    index.damaged = _spread_damage(index, broken)
    return index


def checksum(pixels: Pixels) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels).data)


def refuse_other_size(
    path: Path, frame: av.VideoFrame, number: int, size_wh: tuple[int, int]
) -> None:
    if (frame.width, frame.height) != size_wh:
        raise FramegaugeError(
            f"{path} changes size: frame {number} is {frame.width}×{frame.height}, "
            f"the first is {size_wh[0]}×{size_wh[1]}. Cut it into parts of one size."
        )


def _spread_damage(index: DecodedIndex, broken: list[int]) -> set[int]:
    """The frames from each broken packet up to the next keyframe."""
    keys = [*index.packets.keys, len(index.packets) + 1]
    tainted = {
        packet for first in broken for packet in range(first, keys[bisect_right(keys, first)])
    }
    return {frame for frame, packet in enumerate(index.frame_packets) if packet in tainted}

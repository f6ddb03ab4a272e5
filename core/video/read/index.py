"""Maps frame numbers to packets: from the headers where they can be trusted, else by decoding."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import av
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ..container import VideoPacket, open_decoder
from ..picture import RgbConverter
from .bitstream import Parser, parser_for
from .bitstream.units import UntrustedError
from .numbering import number_segments
from .packets import PacketReader, PacketTable
from .sequential import Segment, decoded, lost_start, no_frames
from .survey import Survey, survey_of

LOST = -1  # in place of the packet of a frame that cannot be read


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
    keyframes: "array[int]" = field(default_factory=_numbers)
    frame_seconds: "array[float]" = field(default_factory=lambda: array("d"))
    is_chain: bool = False  # see `ChainCursor`


@dataclass
class DecodedIndex:
    """Built by decoding the whole file once; the checksums then prove every later read."""

    packets: PacketTable = field(default_factory=PacketTable)
    frame_packets: "array[int]" = field(default_factory=_numbers)  # or LOST
    # Per frame: the packet after which the decoder released it, and its pixels' checksum.
    released_by: "array[int]" = field(default_factory=_numbers)
    checksums: "array[int]" = field(default_factory=_numbers)
    keyframes: "array[int]" = field(default_factory=_numbers)
    frame_seconds: "array[float]" = field(default_factory=lambda: array("d"))
    segments: list[range] = field(default_factory=list)  # the packets that are fit to decode
    unplaced_from: int | None = None  # see `Numbering`


def build_index(path: Path) -> HeaderIndex | DecodedIndex:
    try:
        return index_from_headers(path)
    except UntrustedError:
        return index_by_decoding(path)


def index_from_headers(path: Path) -> HeaderIndex:
    index, parsers = HeaderIndex(), list[Parser]()
    shown, times, orders = _numbers(), _numbers(), _numbers()

    def visit(packet: VideoPacket, data: bytes) -> None:
        if not parsers:
            context = packet.stream.codec_context
            codec, extradata = context.codec, context.extradata or b""
            parsers.append(parser_for(codec.canonical_name, extradata, codec.intra_only))
        units, order = parsers[0].parse(data)
        if packet.pts is None or packet.is_corrupt:
            raise UntrustedError("a packet is damaged or has no timestamp")
        # IDR pictures alone would leave an open-GOP H.264 file almost without seek points.
        if packet.is_keyframe and units[0].reads:
            raise UntrustedError("its keyframes are not clean starts")
        number = len(index.packet_units)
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

    try:
        survey = survey_of(path, visit)
    except (LookupError, OverflowError) as error:
        raise UntrustedError("a header is malformed") from error
    if survey.damaged or not survey.has_its_start:
        raise UntrustedError("it is damaged")
    index.packets = survey.packets
    if not shown or index.reads[0] or index.packets.has_side_data:
        raise UntrustedError("it does not start on a keyframe, or changes its set-up mid-stream")
    by_order = np.argsort(orders)
    if (np.diff(np.asarray(times)[by_order]) <= 0).any() or len(set(orders)) < len(orders):
        raise UntrustedError("its timestamps and its bitstream disagree on the order of frames")
    _number_frames(index, np.asarray(shown)[by_order].tolist())
    # HEVC's open GOPs count their pictures on from the GOP before, so a jump there needs a flush.
    index.is_chain = survey.decoder.codec.canonical_name != "hevc" and _is_chain(index)
    if survey.container == "avi":  # where FFmpeg only guesses when a frame is shown
        index.frame_seconds.extend(_frame_seconds(survey, index.frame_packets))
    else:
        index.frame_seconds.extend((np.asarray(times)[by_order] * survey.tick_seconds).tolist())
    return index


def _number_frames(index: HeaderIndex, frame_packets: list[int]) -> None:
    index.frame_packets.extend(frame_packets)
    index.packet_frames.extend([-1] * len(index.packets))
    for frame, packet in enumerate(frame_packets):
        index.packet_frames[packet] = frame
        if not index.reads[index.packet_units[packet]]:
            index.keyframes.append(frame)


def _is_chain(index: HeaderIndex) -> bool:
    """Whether each packet is one picture, shown in turn, that is a keyframe or needs the last."""
    reads, writes = np.asarray(index.reads)[1:], np.asarray(index.writes)[:-1]
    is_in_turn = np.array_equal(index.frame_packets, np.arange(len(index.reads)))
    return is_in_turn and bool(((reads == 0) | (reads & writes != 0)).all())


def index_by_decoding(path: Path) -> DecodedIndex:
    survey = survey_of(path)
    if not survey.has_its_start:
        raise lost_start(path)
    parts = list(_decoded_segments(survey)) if len(survey.packets) else []
    if not any(segment.origins for segment, _ in parts):
        raise no_frames(path)
    firsts, count, unplaced_from = number_segments(survey, [segment for segment, _ in parts])
    index = DecodedIndex(survey.packets, unplaced_from=unplaced_from)
    for column in (index.frame_packets, index.released_by, index.checksums):
        column.extend([LOST] * count)
    for segment, pictures in parts:
        if segment.first not in firsts:
            continue
        index.segments.append(range(segment.first, segment.stop))
        for place, origin in enumerate(segment.origins):
            frame = firsts[segment.first] + place
            index.frame_packets[frame] = origin
            index.released_by[frame] = segment.released_by[place]
            index.checksums[frame], is_key = pictures[place]
            index.keyframes.extend([frame] if is_key else [])
    index.frame_seconds.extend(_frame_seconds(survey, index.frame_packets))
    return index


def _decoded_segments(survey: Survey) -> Iterator[tuple[Segment, list[tuple[int, bool]]]]:
    """Each with its frames' checksums, and whether they are keyframes."""
    path, keys, convert = survey.path, survey.packets.keys, RgbConverter()
    first, decoder, size_wh = 0, survey.decoder, None
    decoder.thread_count = 1  # with more, FFmpeg does not report all damage
    with closing(PacketReader(path, survey.packets)) as packets:
        while True:
            segment, pictures = Segment(first, len(survey.packets)), list[tuple[int, bool]]()
            for frame in decoded(survey, segment, decoder, packets):
                size_wh = size_wh or (frame.width, frame.height)
                refuse_other_size(path, frame, first + len(pictures), size_wh)
                pictures.append((checksum(convert(frame)), bool(frame.key_frame)))
            if first and first in segment.silent:  # Xvid's placeholders pass for keyframes
                segment = Segment(first, first)
            yield segment, pictures
            later = keys[bisect_right(keys, segment.stop) :]
            first = next((key for key in later if key not in survey.damaged), 0)
            if not first:
                return
            decoder = open_decoder(path, threads=1)  # which has seen nothing of the damage


def _frame_seconds(survey: Survey, frame_packets: "array[int]") -> list[float]:
    """Empty if the file has no times, or they run backwards, as where recordings were joined."""
    listed = [time for one, time in enumerate(survey.seconds) if one not in survey.hidden]
    if LOST in frame_packets and len(listed) == len(frame_packets) and None not in listed:
        return sorted(cast(list[float], listed))
    frames = [
        frame
        for frame, packet in enumerate(frame_packets)
        if packet != LOST and survey.seconds[packet] is not None
    ]
    packets = [frame_packets[frame] for frame in frames]
    for order in (packets, sorted(packets)):  # some files have only the times of decoding
        times = np.array([survey.seconds[packet] for packet in order], float)
        if len(times) > 1 and (np.diff(times) >= 0).all() and times[-1] > times[0]:
            # Frames that are lost or have no time are spaced evenly among the others.
            period, every = (times[-1] - times[0]) / (frames[-1] - frames[0]), len(frame_packets)
            late = np.interp(range(every), frames, times - period * np.array(frames))
            return cast(list[float], (late + period * np.arange(every)).tolist())
    return []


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

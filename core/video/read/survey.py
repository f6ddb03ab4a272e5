"""One pass over a file's packets: where they are, their times, and which are plainly damaged."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ...base import progress
from ...base.errors import FramegaugeError
from ..container import VideoPacket, has_own_times, opened_video, refuse_if_cut_off
from ..pyav import hides_side_data
from .bitstream.faults import ZERO_RUN, ZEROED_CODECS, is_malformed, is_only_headers, is_zeroed
from .breaks import WALKED, breaks_in
from .packets import PacketTable

# In these, a packet is a frame as the muxer wrote it, and none goes missing unless at a break.
_COUNTING = ("mov", "matroska", "avi")
_ZEROS = bytes(16)


@dataclass
class Survey:
    """Packets are numbered in decoding order."""

    path: Path
    container: str
    decoder: VideoCodecContext  # unused so far, and it outlives the file
    tags: dict[str, str]
    packets: PacketTable = field(default_factory=PacketTable)
    seconds: list[float | None] = field(default_factory=list)  # in an AVI, of decoding
    decoding_ticks: list[int | None] = field(default_factory=list)
    no_picture: set[int] = field(default_factory=set)
    hidden: set[int] = field(default_factory=set)  # by an edit list, or they hold no picture
    damaged: set[int] = field(default_factory=set)
    counted: int = 0  # no packet is missing among the first so many
    is_complete: bool = False  # nor after the last
    has_its_start: bool = True
    starts_on_lost_key: bool = False
    tick_seconds: float = 0
    end_seconds: float | None = None  # as a Matroska header says

    def shown_seconds(self, packet: int) -> float | None:
        return None if self.container == "avi" else self.seconds[packet]


def survey_of(path: Path, visit: Callable[[VideoPacket, bytes], None] | None = None) -> Survey:
    with opened_video(path) as (container, stream):
        refuse_if_cut_off(path, stream)
        survey = _listed(path, container, stream, visit)
        refuse_if_cut_off(path, stream)  # a fragmented MP4 reveals its length only now
        breaks = breaks_in(path, stream, survey.packets.positions, _pauses(survey))
        promised = (stream.duration or 0) if survey.container == "mxf" else stream.frames
    if survey.container == "mxf" and len(survey.packets) < promised:  # its times show no gap
        raise FramegaugeError(
            f"{path} is damaged or cut off: it has {len(survey.packets):,} of its {promised:,} "
            "frames, and nothing tells which."
        )
    if breaks and survey.container == "avi" and (indexed := _by_avi_index(survey, promised)):
        survey = indexed
        _blame(survey, breaks)
    elif breaks and len(survey.packets):
        survey.counted = min(survey.counted, _blame(survey, breaks) + 1)
        survey.is_complete = False
        survey.has_its_start = breaks[0] >= survey.packets.positions[0] or (
            survey.container == "matroska" and survey.seconds[0] == 0
        )
    _check_start(survey)
    return survey


def _check_start(survey: Survey) -> None:
    """Damage can take a keyframe's flag, and the file would seem to begin inside a GOP."""
    first_key = survey.packets.keys[0] if survey.packets.keys else len(survey.packets)
    if min(survey.damaged, default=first_key) < first_key:
        if 0 in survey.damaged and survey.container in _COUNTING:
            survey.starts_on_lost_key = True
        else:
            survey.has_its_start = False


def _listed(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    visit: Callable[[VideoPacket, bytes], None] | None = None,
) -> Survey:
    name, decoder = container.format.name.partition(",")[0], stream.codec_context
    survey = Survey(path, name, decoder, dict(container.metadata))
    survey.packets.has_side_data = hides_side_data(path, stream)
    survey.tick_seconds = tick = float(stream.time_base or 0)
    survey.end_seconds = _stated_end(container, stream) if name == "matroska" else None
    codec, extradata = decoder.codec.canonical_name, decoder.extradata or b""
    is_timed, first_empty, zero_ends = has_own_times(stream), None, {}
    for packet in container.demux(stream):
        progress.advance()
        number = len(survey.packets)
        if not packet.size:
            # An MP4's table lists a frame that was skipped so, but also one whose entry is wiped.
            is_listed = name == "mov" and packet.dts is not None
            first_empty = number if is_listed and first_empty is None else first_empty
            continue
        data, time = bytes(packet), packet.dts if name == "avi" else packet.pts
        if visit:
            visit(packet, data)
        survey.packets.add(packet)
        survey.seconds.append(time * tick if is_timed and time is not None else None)
        survey.decoding_ticks.append(packet.dts)
        if not visit and is_only_headers(codec, extradata, data):  # a parser would have objected
            survey.no_picture.add(number)
        if packet.is_discard or number in survey.no_picture:
            survey.hidden.add(number)
        if (
            (packet.is_corrupt and name != "mpegts")  # which flags a join of two recordings too
            or is_zeroed(codec, extradata, data, is_raw=not is_timed)
            or (not number and not packet.is_keyframe and is_malformed(codec, extradata, data))
        ):
            survey.damaged.add(number)
        elif not data[-1] and codec in (*ZEROED_CODECS, "mjpeg"):
            zero_ends[number] = len(data) - len(data.rstrip(b"\0"))
    padded = sum(count >= len(_ZEROS) for count in zero_ends.values())
    if 2 * padded < len(survey.packets):  # or else it is the encoder's padding
        survey.damaged.update(_zeroed_at_their_end(survey, zero_ends))
    if name in _COUNTING:
        survey.counted = len(survey.packets) if first_empty is None else first_empty
        survey.is_complete = first_empty is None
    return survey


def _zeroed_at_their_end(survey: Survey, zero_ends: dict[int, int]) -> Iterator[int]:
    """Of the packets that end with so many zeros.

    Padding stops where the packet does. Damage goes on into what comes next, which in the other
    containers that are walked is a break.
    """
    if survey.container not in WALKED:
        if survey.decoder.codec.canonical_name in ("h264", "mpeg4"):
            zero_ends.pop(len(survey.packets) - 1, None)  # appended, unless the decoder objects
        yield from (number for number, count in zero_ends.items() if count >= len(ZERO_RUN))
    elif survey.container == "mov":
        with survey.path.open("rb", buffering=0) as file:
            for number, count in zero_ends.items():
                if count >= len(_ZEROS) or number + 1 in survey.damaged:
                    file.seek(survey.packets.positions[number] + survey.packets.sizes[number])
                    yield from [number] if file.read(len(_ZEROS)) == _ZEROS else []


def _pauses(survey: Survey) -> list[range]:
    """The bytes before the first packet, between two that are far apart in time, and after all."""
    table = survey.packets
    packets = zip(table.positions, table.sizes, survey.decoding_ticks, strict=True)
    timed = [packet for packet in packets if packet[0] >= 0 and packet[2] is not None]
    if survey.container in _COUNTING or len(timed) < 2:
        return []
    starts, sizes, ticks = np.array(timed).T
    steps = np.diff(ticks.astype(float))
    is_long = np.append(np.abs(steps) > 1.5 * np.median(steps), True)
    stops = np.append(starts[1:], survey.path.stat().st_size)
    return [range(starts[0]), *map(range, (starts + sizes - 1)[is_long], stops[is_long])]


def _blame(survey: Survey, breaks: list[int]) -> int:
    """Marks the last packet that starts before each break, and returns the first of them."""
    placed = sorted((at, number) for number, at in enumerate(survey.packets.positions) if at >= 0)
    placed.append((1 << 62, len(survey.packets)))
    blamed = [0] if len(placed) == 1 else []
    for offset in breaks:
        if after := bisect_right(placed, (offset, len(survey.packets))):
            blamed += range(placed[after - 1][1], placed[after][1])
    survey.damaged.update(blamed)
    return min(blamed, default=len(survey.packets))


def _by_avi_index(read: Survey, promised: int) -> Survey | None:
    """The index at an AVI's end also lists the packets whose own headers are gone."""
    with opened_video(read.path, by_index=True) as (container, stream):
        survey = _listed(read.path, container, stream)
    found, listed = set(read.packets.positions), survey.packets.positions
    is_all = found == set(listed) and survey.decoding_ticks[-1:] == [promised - 1]
    if not (is_all or found < set(listed)):
        return None
    missed = [number for number, position in enumerate(listed) if position not in found]
    survey.damaged.update(missed, (number - 1 for number in missed if number))
    return survey


def _stated_end(container: InputContainer, stream: VideoStream) -> float | None:
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds
    is_alone = len(container.streams) == 1
    return container.duration / av.time_base if container.duration and is_alone else None

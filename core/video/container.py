"""Opens a video file, and says plainly why when it cannot be read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import av
from av.codec.context import ThreadType
from av.container import InputContainer
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ..base.errors import FramegaugeError, reason
from ..base.frames import MAX_PIXELS
from .pyav import ANY_TAGS, promised_mp4_bytes

if TYPE_CHECKING:
    VideoPacket = av.Packet[VideoStream]
else:
    VideoPacket = av.Packet  # generic only in its stub

# Of so many bytes. FFmpeg allocates it, with the padding that its decoders read past the end.
new_packet = cast(Callable[[int], VideoPacket], av.Packet)

# Self-contained formats only: playlists and scripts would make FFmpeg open other files.
_VIDEO_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,ogg,asf,mxf,nut,ivf,obu,av1,h264,hevc,vvc,m4v,"
    "h263,yuv4mpegpipe,gif,apng,dv,mjpeg,jpeg_pipe,rm,wtv,dhav"
)
_AUDIO_FORMATS = "wav,mp3,flac,aac,aiff,ac3,amr,caf"
_OPTIONS = {"format_whitelist": f"{_VIDEO_FORMATS},{_AUDIO_FORMATS}", "protocol_whitelist": "file"}
_PLAYLIST_MARKS = (b"#extm3u", b"ffconcat", b"<mpd", b"[playlist]")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MATROSKA, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def open_video(path: Path, by_index: bool = False) -> tuple[InputContainer, VideoStream]:
    """`by_index` has an AVI read by its index, and not from one chunk to the next."""
    _head(path)  # refuses what is no file, which FFmpeg might wait on
    options = _OPTIONS | ({"fflags": "+sortdts"} if by_index else {})
    try:
        container = av.open(str(path), container_options=options, **ANY_TAGS)
    except (av.FFmpegError, ValueError) as error:
        raise FramegaugeError(f"{path} {_why_unreadable(_head(path))}") from error
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic and stream.codec_context:
            width, height = stream.codec_context.width, stream.codec_context.height
            if width * height <= MAX_PIXELS:
                return container, stream
            container.close()
            raise FramegaugeError(
                f"{path} is {width}×{height}; the limit is {MAX_PIXELS:,} pixels."
            )
    has_unknown_codec = any(not stream.codec_context for stream in container.streams.video)
    has_audio = bool(container.streams.audio)
    container.close()
    if has_unknown_codec:
        raise FramegaugeError(f"{path} uses a video codec that FFmpeg cannot decode.")
    raise FramegaugeError(f"{path} has no video{', only audio' if has_audio else ''}.")


@contextmanager
def opened_video(
    path: Path, by_index: bool = False
) -> Iterator[tuple[InputContainer, VideoStream]]:
    container, stream = open_video(path, by_index)
    try:
        with container:
            yield container, stream
    except av.FFmpegError as error:
        raise FramegaugeError(f"{path} is damaged or cut off: {reason(error)}.") from error
    except OSError as error:
        if error.filename != str(path):  # such as a full disk, where the frames are written
            raise
        raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error


def open_decoder(path: Path, threads: int) -> VideoCodecContext:
    """The stream's own decoder, which knows the container's colour tags and outlives the file."""
    with opened_video(path) as (_, stream):
        decoder = stream.codec_context
    decoder.thread_count = threads
    decoder.thread_type = ThreadType.AUTO
    return decoder


def packets_of(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    """The stream's packets, without the empty ones that would end decoding."""
    return (packet for packet in container.demux(stream) if packet.size)


def has_own_times(stream: VideoStream) -> bool:
    """A raw stream has none, though FFmpeg makes some up."""
    return av.format.Flags.no_timestamps not in av.format.Flags(stream.container.format.flags)


def refuse_if_cut_off(path: Path, stream: VideoStream) -> None:
    """Compare the file's length with what its own headers promise."""
    is_mp4 = "mov" in stream.container.format.name
    promised = promised_mp4_bytes(path, stream) if is_mp4 else _promised_bytes(_head(path))
    if (size := path.stat().st_size) < promised:
        raise FramegaugeError(
            f"{path} is cut off: it has {size:,} bytes where its header promises {promised:,}. "
            "Copy it again, or keep what is left by remuxing it (ffmpeg -i IN -c copy OUT)."
        )


def refuse_unless_file(path: Path) -> None:
    """Opening a pipe would wait for ever."""
    if not path.is_file() and path.exists():
        raise FramegaugeError(f"{path} is not a file.")


def _head(path: Path) -> bytes:
    try:
        refuse_unless_file(path)
        with path.open("rb") as file:
            return file.read(512)
    except OSError as error:
        raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error


def _why_unreadable(head: bytes) -> str:
    if not head:
        return "is empty."
    if not any(head):
        return "is damaged at its start, which is all zeros."
    if head[: 3 * 188 : 188] == b"GGG":  # the sync bytes of MPEG-TS
        return "is damaged at its start: its first packets are unreadable."
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the video itself. Fetch it with git lfs pull."
    if any(mark in head.lower() for mark in _PLAYLIST_MARKS):
        return "is a playlist, which points to other files. Give the video itself."
    if head[4:8] in _MP4_BOXES:
        return "is cut off or damaged: the MP4 index (its moov box) is missing or unreadable."
    if head.startswith(_MATROSKA) or head[8:12] == b"AVI ":
        return "is cut off or damaged: its header is unreadable."
    return "is not a video or an image in any known format."


def _promised_bytes(head: bytes) -> int:
    """The length stated by an AVI or Matroska header; 0 where it was written as a stream."""
    if head[8:12] == b"AVI ":
        size = int.from_bytes(head[4:8], "little")
        return 0 if size == 0xFFFFFFFF else size
    start = head.find(_MATROSKA_SEGMENT) + len(_MATROSKA_SEGMENT)
    if not head.startswith(_MATROSKA) or not len(_MATROSKA_SEGMENT) < start < len(head):
        return 0
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[start : start + width]) & unknown
    return 0 if size == unknown else start + width + size

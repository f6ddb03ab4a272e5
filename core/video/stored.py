"""Writes and reopens an encoding, whether it is a video file or a folder of stills."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from ..base.atomic import publishing
from ..base.frames import Pixels
from .encoder import encode_video
from .encoding import Encoding
from .reader import VideoReader
from .stills import StillsReader, write_stills


def stored_name(encoding: Encoding) -> str:
    return encoding.slug + ("" if encoding.traits.is_still else encoding.traits.suffix)


def write_encoding(
    frames: Iterable[Pixels],
    size_wh: tuple[int, int],
    fps: Fraction,
    encoding: Encoding,
    path: Path,
) -> None:
    with publishing(path) as draft:
        if encoding.traits.is_still:
            write_stills(enumerate(frames), encoding, draft)
        else:
            encode_video(frames, size_wh, fps, encoding, draft)


def open_encoding(path: Path) -> VideoReader | StillsReader:
    return StillsReader(path) if path.is_dir() else VideoReader(path)

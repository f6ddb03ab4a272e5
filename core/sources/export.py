"""Writes frames of a source as PNG files. A folder never holds frames of two sequences."""

import hashlib
import re
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..base.downloads import announce
from ..base.errors import FramegaugeError, reason
from ..base.frames import Pixels
from ..base.images import IMAGE_SUFFIXES
from ..base.ledger import LEDGER
from ..base.paths import is_litter_name
from ..base.replacing import REPLACED, Confirm
from ..base.text import counted, frame_span, human_bytes, printable, some
from ..base.tree import real_path, refuse_overlap
from ..base.workspace import disk_bytes
from ..video.stills import PNG, still_name, write_stills
from .episodes import short_camera
from .source import FAN, Source

_FRAME = re.compile(r"([0-9]{6}|[1-9][0-9]{6,})\.png")
# Each file says in its own text chunks what it is a frame of, so the folder holds nothing else.
_ORIGIN, _SEQUENCE = "Source", "framegauge sequence"


class SavedFrames(NamedTuple):
    files: list[Path]
    bytes: int
    notes: list[str]  # on what else the folder held


def export_frames(
    source: Source,
    out: Path,
    numbers: Sequence[int] | None = None,
    confirm: Confirm | None = None,
) -> SavedFrames:
    """`numbers`, like the files' names, count from the start of the whole source.

    Frames of anything else are deleted once that is confirmed. With nobody to ask they are moved.
    """
    wanted = list(dict.fromkeys(source.window if numbers is None else numbers))
    if outside := [number for number in wanted if number not in source.window]:
        raise FramegaugeError(
            f"{source.name} has no frame {outside[0]}: "
            f"the choice is {frame_span(source.window[0], source.window[-1])}."
        )
    files = [out / still_name(number) for number in wanted]
    refuse_overlap(out, source.real_paths(), [file.name for file in files])

    def frames() -> Iterator[tuple[int, Pixels]]:
        for done, number in enumerate(sorted(wanted)):
            announce(done / len(wanted), f"Frame {done + 1:,} of {len(wanted):,}")
            yield number, source[number - source.start]

    try:
        notes = _make_room(source, out, set(wanted), confirm) if out.is_dir() else []
        write_stills(frames(), PNG, out, _texts(source))
    except OSError as error:
        raise FramegaugeError(f"{out} cannot be written to: {reason(error)}.") from error
    return SavedFrames(files, sum(map(disk_bytes, files)), notes)


def frame_numbers(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",") if word.strip()]
    if not words or not all(word.isdecimal() for word in words):
        raise FramegaugeError(f"The frame list is {text!r}; give numbers from 0, such as 0,12,40.")
    return [int(word) for word in words]


def _texts(source: Source) -> dict[str, str]:
    spec = source.spec
    episode = None if spec.episode is None else f"episode {spec.episode}"
    words = source.name, short_camera(spec.camera or ""), episode, spec.view and f"{spec.view} view"
    reading = spec.camera, spec.episode, spec.view or FAN, spec.background, spec.labels, spec.beams
    sequence = " ".join(map(str, (real_path(source.path), source.total_frames, *reading)))
    return {
        _ORIGIN: printable(" · ".join(filter(None, words))),
        _SEQUENCE: hashlib.sha256(ascii(sequence).encode()).hexdigest()[:16],
    }


def _make_room(source: Source, out: Path, wanted: set[int], confirm: Confirm | None) -> list[str]:
    held = sorted(one for one in out.iterdir() if one.is_file() and not is_litter_name(one.name))
    frames = [one for one in held if _FRAME.fullmatch(one.name)]
    others = sorted(
        one.name for one in set(held) - set(frames) if one.suffix.lower() in IMAGE_SUFFIXES
    )
    notes = [f"{out} also holds other images: {some(others)}."] if others else []
    if _are_own(frames, source, wanted):
        return notes
    refuse_overlap(out, source.real_paths(), [file.name for file in frames])
    origins = Counter(_texts_in(file).get(_ORIGIN, "an unknown source") for file in frames)
    size = human_bytes(sum(map(disk_bytes, frames)))
    earlier = f"{counted(len(frames), 'frame')} ({size}) of {some(list(origins))}"
    if confirm:
        confirm(f"{out} holds {earlier}. All of them would be deleted.")
        for file in frames:
            file.unlink()
        return [*notes, f"They replace {earlier}."]
    (kept := out / LEDGER / REPLACED / uuid.uuid4().hex[:8]).mkdir(parents=True)
    for file in frames:
        file.replace(kept / file.name)
    return [*notes, f"{out} held {earlier}. So that the two do not mix, those are now in {kept}."]


def _are_own(frames: list[Path], source: Source, wanted: set[int]) -> bool:
    """Those that stay must be of this sequence, and those written over must lose nothing."""
    sequence = _texts(source)[_SEQUENCE]
    for done, file in enumerate(frames):
        announce(done / len(frames), "Checking the frames that are there")
        if (number := int(file.stem)) in wanted:
            is_own = _shows(file, source[number - source.start])
        else:
            is_own = _texts_in(file).get(_SEQUENCE) == sequence
        if not is_own:
            return False
    return True


def _shows(file: Path, pixels: Pixels) -> bool:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        return image.size == pixels.shape[1::-1] and np.array_equal(np.asarray(image), pixels)
    return False


def _texts_in(file: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        return {key: str(image.info[key]) for key in (_ORIGIN, _SEQUENCE) if key in image.info}
    return {}

"""Writes frames of a source as PNG files, and never mixes two of its own sequences."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..base.downloads import announce
from ..base.errors import FramegaugeError, reason
from ..base.frames import Pixels
from ..base.images import IMAGE_SUFFIXES
from ..base.ledger import LEDGER
from ..base.paths import is_litter_name
from ..base.replacing import REPLACED, Confirm, FolderTakenError
from ..base.text import counted, frame_span, human_bytes, printable, some
from ..base.tree import real_path, refuse_overlap
from ..base.workspace import disk_bytes
from ..video.stills import PNG, still_name, write_stills
from .corrections import corrections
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

    Frames that we saved of anything else are deleted once that is confirmed, and with nobody to ask
    they are moved. Files that we did not write are never deleted.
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
        out.mkdir(parents=True, exist_ok=True)
        leaving, notes = _in_the_way(source, out, files, confirm)
        # All or nothing, since a frame may fail and a page may be left.
        with TemporaryDirectory(prefix=".partial-", dir=out) as draft:
            write_stills(frames(), PNG, Path(draft), _texts(source))
            notes += [_cleared(leaving, out, for_good=bool(confirm))] if leaving else []
            for file in files:
                Path(draft, file.name).replace(file)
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
    corrected = corrections(source.colours, source.turn)
    view = spec.view and f"{spec.view} view"
    words = source.name, short_camera(spec.camera or ""), episode, view, *corrected
    reading: tuple[object, ...] = (
        spec.camera,
        spec.episode,
        spec.view or FAN,
        spec.background,
        spec.labels,
        spec.beams,
    )
    reading += tuple(filter(None, [spec.keys, *corrected]))
    sequence = " ".join(map(str, (real_path(source.path), source.total_frames, *reading)))
    return {
        _ORIGIN: printable(" · ".join(filter(None, words))),
        _SEQUENCE: hashlib.sha256(ascii(sequence).encode()).hexdigest()[:16],
    }


def _in_the_way(
    source: Source, out: Path, files: list[Path], confirm: Confirm | None
) -> tuple[list[Path], list[str]]:
    """The files that have to leave, and notes on those that stay."""
    held = sorted(one for one in out.iterdir() if one.is_file() and not is_litter_name(one.name))
    frames, wanted = [one for one in held if _FRAME.fullmatch(one.name)], set(files)
    foreign = _foreign(frames, source, wanted)
    unknown = {one for one in foreign if not _texts_in(one)}
    if unknown and confirm:
        raise FolderTakenError(
            f"{out} holds {_described(sorted(unknown))}, perhaps your own. Choose a new folder."
        )
    leaving = [one for one in foreign if one in wanted or one not in unknown]
    refuse_overlap(out, source.real_paths(), [file.name for file in leaving])
    if leaving and confirm:
        confirm(f"{out} holds {_described(leaving)}, which would be deleted.")
    images = {one for one in held if one.suffix.lower() in IMAGE_SUFFIXES}
    others = sorted(one.name for one in (images - set(frames)) | (unknown - wanted))
    return leaving, [f"{out} also holds other images: {some(others)}."] if others else []


def _foreign(frames: list[Path], source: Source, wanted: set[Path]) -> list[Path]:
    """Those that are no frames of this source as it is now."""

    def shows(file: Path) -> bool:
        number = int(file.stem)
        return number in source.window and _shows(file, source[number - source.start])

    sequence = _texts(source)[_SEQUENCE]
    tags = {file: _texts_in(file).get(_SEQUENCE) for file in frames}
    # The pixels decide for a file that would be written over, and for one without our text.
    doubtful = [file for file in frames if tags[file] is None or file in wanted]
    differing = set()
    for done, file in enumerate(doubtful):
        announce(done / len(doubtful), "Checking the frames that are there")
        if tags[file] in (None, sequence) and not shows(file):
            differing.add(file)
    if any(tags[file] == sequence for file in differing):  # the source may have changed
        differing |= {file for file in frames if file not in wanted and not shows(file)}
    return [file for file in frames if file in differing or tags[file] not in (None, sequence)]


def _described(files: list[Path]) -> str:
    origins = dict.fromkeys(_texts_in(file).get(_ORIGIN, "an unknown source") for file in files)
    size = human_bytes(sum(map(disk_bytes, files)))
    return f"{counted(len(files), 'frame')} ({size}) of {some(list(origins))}"


def _cleared(files: list[Path], out: Path, for_good: bool) -> str:
    earlier = _described(files)
    if for_good:
        for file in files:
            file.unlink()
        return f"They replace {earlier}."
    (kept := out / LEDGER / REPLACED / uuid.uuid4().hex[:8]).mkdir(parents=True)
    for file in files:
        file.replace(kept / file.name)
    return f"{out} held {earlier}. So that the two do not mix, those are now in {kept}."


def _shows(file: Path, pixels: Pixels) -> bool:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        return image.size == pixels.shape[1::-1] and np.array_equal(np.asarray(image), pixels)
    return False


def _texts_in(file: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        return {key: str(image.info[key]) for key in (_ORIGIN, _SEQUENCE) if key in image.info}
    return {}

"""Fish boxes from Fisheye's JSON and from the Caltech Fish Counting dataset's MOT files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..base.errors import FramegaugeError, reason
from ..base.tables import number, read_json, read_rows
from ..base.text import counted
from ..base.tree import leads_in_a_circle, walk

Boxes = np.ndarray  # float [N, 4]: left, top, right, bottom
NO_BOXES: Boxes = np.empty((0, 4))
_OVERHANG = 0.25  # of the picture's side; Fisheye's boxes reach 1.1
_TINY, _TINY_FRAMES = "gt_tiny", 50  # it stops after the first box of so many frames with fish
_GT = r"gt([\W_].*)?"


class NoLabelsError(FramegaugeError):
    """None of the labels is for that recording."""


@dataclass(frozen=True)
class LabelledClip:
    file: Path
    recording: str  # its name without the suffix; empty if the labels do not say
    start: int
    end: int | None  # exclusive; None if the labels do not say
    boxes: dict[int, Boxes]  # by frame of the recording
    size_wh: tuple[float, float] | None  # of the boxes' picture; None if it is the fan's pixels
    is_complete: bool  # whether a frame without an entry is known to have no fish
    notes: tuple[str, ...] = ()
    cut_at: int | None = None  # the first frame that an excerpt of the labels no longer covers

    @property
    def name(self) -> str:
        """As Caltech names a clip."""
        return f"{self.recording}_{self.start}_{self.end}"

    @property
    def is_tiny(self) -> bool:
        """Whether it is of Caltech's tiny set, which has some frames of each clip."""
        return self.file.stem.casefold() == _TINY

    def within(self, recording: Path, frames: int) -> "LabelledClip":
        """Counted from 0, for a recording that is named after the clip and holds only that."""
        is_snippet = same_name(recording.stem, self.name) and frames < (self.end or 0)
        if not (is_snippet and self.is_complete and self.end):
            return self
        boxes = {frame - self.start: found for frame, found in self.boxes.items()}
        cut_at = self.cut_at and self.cut_at - self.start
        return replace(self, start=0, end=self.end - self.start, boxes=boxes, cut_at=cut_at)

    def frames(self, available: int) -> range:
        """From the first labelled frame to the last, as far as the recording goes."""
        start, end = self.start, available if self.end is None else self.end
        if not self.is_complete:
            start, end = min(self.boxes, default=0), max(self.boxes, default=-1) + 1
        return range(start, min(end, available, self.cut_at or end))

    def shares(self, frame: int, size_wh: tuple[int, int]) -> Boxes | None:
        """That frame's boxes from 0 to 1, cut to the picture. None if it is not labelled."""
        if frame not in self.boxes:
            return NO_BOXES if self.is_complete else None
        boxes = self.boxes[frame] / np.tile(self.size_wh or size_wh, 2)
        if len(boxes) and (boxes[:, :2].max() > 1 + _OVERHANG or boxes.max() > 2):
            raise FramegaugeError(
                f"{self.file} has a box far outside the picture, in frame {frame}. It was made "
                f"for another size than {size_wh[0]}×{size_wh[1]}, or in other units."
            )
        boxes = boxes.clip(0, 1)
        return np.asarray(boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)])


class Labels:
    """One file of labels, or a folder with any number of them, for the `recordings`."""

    def __init__(self, path: Path, recordings: Iterable[Path] = ()) -> None:
        self.path, self.clips = path, list[LabelledClip]()
        sizes: dict[str, tuple[float, float]] = {}
        tracks: list[Path] = []
        files, notes = _label_files(path)
        for file in files:
            if file.suffix.lower() != ".json":
                tracks.append(file)
                continue
            content = read_json(file)
            for entry in content if isinstance(content, list) else [content]:
                if _has(entry, "frames", "start_frame") or _has(entry, "frames", "aris_filename"):
                    self.clips.append(_fisheye_clip(file, entry))
                elif _has(entry, "clip_name", "width", "height"):
                    sizes[str(entry["clip_name"])] = _stated_size(file, entry)
        stems = {_folded(recording.stem) for recording in recordings}
        self.clips += [_mot_clip(file, _clip_name(file, stems), sizes) for file in tracks]
        self.clips = [replace(clip, notes=clip.notes + notes) for clip in self.clips]
        if not self.clips:
            raise FramegaugeError(f"{path} holds no labels: no Fisheye JSON, and no gt.txt.")

    def of(self, recording: Path, is_alone: bool = True) -> list[LabelledClip]:
        """In order. A lone recording takes a lone clip under any name, since files get renamed."""
        stem = _folded(recording.stem if recording.is_file() else recording.name)
        names = [(clip, _folded(clip.recording)) for clip in self.clips]
        found = [clip for clip, name in names if stem in (name, _folded(clip.name))]
        if not found:  # Caltech's names may begin with those of the recording's folders
            longer = [(clip, name) for clip, name in names if name.endswith(f"_{stem}")]
            own = f"_{_folded(recording.parent.name)}_{stem}"
            longer = [pair for pair in longer if f"_{pair[1]}".endswith(own)] or longer
            if len(rivals := sorted({clip.recording for clip, _ in longer})) > 1:
                raise FramegaugeError(
                    f"{self.path} has {rivals[0]} and {rivals[1]}, and either could be "
                    f"{recording.name}. Give the file of the right one."
                )
            found = [clip for clip, _ in longer]
        if not found and is_alone and len(self.clips) == 1:
            (clip,) = self.clips
            note = f"{clip.file.name} names {clip.recording}; it is used for {recording.name}."
            found = [replace(clip, notes=clip.notes + (note,) * bool(clip.recording))]
        if not found:
            raise NoLabelsError(f"{self.path} has no labels for {recording.name}.")
        found.sort(key=lambda clip: (clip.start, clip.end or 0))
        for one, other in pairwise(found):
            if (one.start, one.end) == (other.start, other.end):
                raise FramegaugeError(
                    f"{one.file} and {other.file} label the same frames of {recording.name}. "
                    "Give only one of them."
                )
        return found


def _label_files(path: Path) -> tuple[list[Path], tuple[str, ...]]:
    """With a note on each link that is left out."""
    if not path.is_dir():
        return [path], ()
    found, notes = list[Path](), list[str]()
    for _, files in walk(path, []):
        names = {file.name.casefold() for file in files}
        # Caltech's tools write excerpts, such as gt_tiny.txt, beside the whole.
        gt = "gt" if names & {"gt.txt", "gt.csv"} else _GT
        for file in files:
            if leads_in_a_circle(file):
                notes.append(f"{file.path} is a link that leads in a circle, and is left out.")
            elif re.fullmatch(rf".*\.json|({gt}|.*_\d+_\d+)\.(txt|csv)", file.name, re.IGNORECASE):
                found.append(Path(file))
    return sorted(found), tuple(notes)


def range_in(name: str) -> tuple[str, int, int] | None:
    """The recording, first frame and end that a clip's name gives, as in river_490_941."""
    ranged = re.fullmatch(r"(.+)_(\d+)_(\d+)", name)
    if not ranged or int(ranged[2]) >= int(ranged[3]):  # such as a date and a time of day
        return None
    return ranged[1], int(ranged[2]), int(ranged[3])


def same_name(one: str, other: str) -> bool:
    return _folded(one) == _folded(other)


def _clip_name(file: Path, recordings: set[str]) -> str:
    """The file's own, or its folder's, where the file is a gt.txt or only that has a range."""
    names = (file.stem, file.parent.name, file.parent.parent.name, "")
    own, *outer = (
        name for name in names if range_in(name) or not re.fullmatch(_GT, name, re.IGNORECASE)
    )
    if range_in(own) or own != file.stem or not (ranged := range_in(outer[0])):
        return own
    # river.txt in season_2018_2019 is about the river.
    is_another = _folded(own) in recordings and not _folded(ranged[0]).endswith(_folded(own))
    return own if is_another else outer[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _has(entry: Any, *keys: str) -> bool:
    return isinstance(entry, dict) and all(key in entry for key in keys)


def _whole(value: Any) -> int:
    if (exact := number(str(value))) < 0 or exact != int(exact):
        raise ValueError(f"{value!r} is no frame number")
    return int(exact)


def _stated_size(file: Path, entry: dict[str, Any]) -> tuple[float, float]:
    try:
        return float(_whole(entry["width"]) or ""), float(_whole(entry["height"]) or "")
    except ValueError as error:
        raise FramegaugeError(f"{file} gives {entry['clip_name']} no usable size.") from error


def _fisheye_clip(file: Path, entry: dict[str, Any]) -> LabelledClip:
    boxes: dict[int, list[list[float]]] = defaultdict(list)
    empty = outside = 0
    try:
        start = _whole(entry.get("start_frame") or 0)
        end = None if entry.get("end_frame") is None else _whole(entry["end_frame"])
        for frame in entry["frames"]:
            if (at := _whole(frame["frame_num"])) < start or (end is not None and at >= end):
                outside += 1
                continue
            found = boxes[at]
            for fish in frame["fish"] or []:
                box = fish["bbox"] if "bbox" in fish else fish["box"]
                if box is None or None in box:
                    empty += 1
                    continue
                left, top, right, bottom = (number(str(edge)) for edge in box)
                if right < left or bottom < top:
                    raise ValueError(f"the box {box} is not left, top, right, bottom")
                found.append([left, top, right, bottom])
    except KeyError as error:
        raise FramegaugeError(f"{file} is not Fisheye's JSON: an entry lacks {error}.") from error
    except (TypeError, ValueError) as error:
        raise FramegaugeError(f"{file} is not Fisheye's JSON: {reason(error)}.") from error
    notes = [f"{file.name} has {empty:,} fish without a box, left out."] if empty else []
    if outside:
        notes.append(
            f"{file.name} lists {counted(outside, 'frame')} outside its own range, left out."
        )
    name = PureWindowsPath(str(entry.get("aris_filename") or "").strip()).name
    return LabelledClip(
        file,
        re.sub(r"\.(aris|ddf)$", "", name, flags=re.IGNORECASE),
        start,
        end,
        {at: np.reshape(found, (-1, 4)) for at, found in boxes.items()},
        size_wh=(1, 1),
        is_complete=False,
        notes=tuple(notes),
    )


def _mot_clip(file: Path, name: str, sizes: dict[str, tuple[float, float]]) -> LabelledClip:
    recording, start, end = (ranged := range_in(name)) or (name, 0, None)
    boxes: dict[int, list[list[float]]] = defaultdict(list)
    for place, (line, cells) in enumerate(read_rows(file)):
        if not place and cells[0].casefold().startswith("frame"):
            continue
        try:
            at, (left, top, width, height) = _whole(cells[0]), map(number, cells[2:6])
            if at < 1 or min(width, height) < 0:
                raise ValueError
        except ValueError as error:
            raise FramegaugeError(
                f"{file}, line {line}: expected frame (from 1), track, left, top, width, height."
            ) from error
        if end is not None and start + at > end + 1:  # some names give the last frame itself
            raise FramegaugeError(
                f"{file}, line {line}: frame {at} is beyond the {end - start:,} of {name}."
            )
        boxes[start + at - 1].append([left - 1, top - 1, left - 1 + width, top - 1 + height])
    whole = f"{file} has no _START_END in its clip's name, so it is taken to cover all frames."
    is_cut = file.stem.casefold() == _TINY and len(boxes) == _TINY_FRAMES
    return LabelledClip(
        file,
        recording,
        start,
        end,
        {at: np.array(found) for at, found in boxes.items()},
        sizes.get(name),
        is_complete=True,
        notes=() if ranged else (whole,),
        cut_at=max(boxes) if is_cut else None,
    )

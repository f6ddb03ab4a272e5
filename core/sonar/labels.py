"""Fish boxes from Fisheye's JSON and from the Caltech Fish Counting dataset's MOT files."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..base.errors import FramegaugeError, reason
from ..base.paths import is_litter
from ..base.tables import number, read_json, read_rows
from ..base.text import counted

Boxes = np.ndarray  # float [N, 4]: left, top, right, bottom
NO_BOXES: Boxes = np.empty((0, 4))
_OVERHANG = 0.25  # of the picture's side; Fisheye's boxes reach 1.1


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

    def frames(self, available: int) -> range:
        """From the first labelled frame to the last, as far as the recording goes."""
        start, end = self.start, available if self.end is None else self.end
        if not self.is_complete:
            start, end = min(self.boxes, default=0), max(self.boxes, default=-1) + 1
        return range(start, min(end, available))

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
    """One file of labels, or a folder with any number of them."""

    def __init__(self, path: Path) -> None:
        self.path, self.clips = path, list[LabelledClip]()
        sizes: dict[str, tuple[float, float]] = {}
        tracks: list[Path] = []
        for file in _label_files(path):
            if file.suffix.lower() != ".json":
                tracks.append(file)
                continue
            content = read_json(file)
            for entry in content if isinstance(content, list) else [content]:
                if _has(entry, "frames", "start_frame") or _has(entry, "frames", "aris_filename"):
                    self.clips.append(_fisheye_clip(file, entry))
                elif _has(entry, "clip_name", "width", "height"):
                    sizes[str(entry["clip_name"])] = _stated_size(file, entry)
        self.clips += [_mot_clip(file, sizes) for file in tracks]
        if not self.clips:
            raise FramegaugeError(f"{path} holds no labels: no Fisheye JSON, and no gt.txt.")

    def of(self, recording: Path, is_alone: bool = True) -> list[LabelledClip]:
        """In order. A lone recording takes a lone clip under any name, since files get renamed."""
        stem = _folded(recording.stem if recording.is_file() else recording.name)
        names = [(clip, _folded(clip.recording)) for clip in self.clips]
        found = [clip for clip, name in names if stem in (name, f"{name}_{clip.start}_{clip.end}")]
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
            raise FramegaugeError(f"{self.path} has no labels for {recording.name}.")
        found.sort(key=lambda clip: (clip.start, clip.end or 0))
        for one, other in pairwise(found):
            if (one.start, one.end) == (other.start, other.end):
                raise FramegaugeError(
                    f"{one.file} and {other.file} label the same frames of {recording.name}. "
                    "Give only one of them."
                )
        return found


def _label_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if not is_litter(file.relative_to(path).as_posix())
        and (
            file.suffix.lower() == ".json"
            or re.fullmatch(r"(gt|.*_\d+_\d+)\.(txt|csv)", file.name, re.IGNORECASE)
        )
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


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
    name = PureWindowsPath(str(entry.get("aris_filename") or "")).name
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


def _mot_clip(file: Path, sizes: dict[str, tuple[float, float]]) -> LabelledClip:
    names = (file.stem, file.parent.name, file.parent.parent.name)
    name = next(one for one in (*names, "") if one.lower() != "gt")
    ranged = re.fullmatch(r"(.+)_(\d+)_(\d+)", name)
    if ranged and int(ranged[2]) >= int(ranged[3]):  # such as a date and a time of day
        ranged = None
    start, end = (int(ranged[2]), int(ranged[3])) if ranged else (0, None)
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
    return LabelledClip(
        file,
        ranged[1] if ranged else name,
        start,
        end,
        {at: np.array(found) for at, found in boxes.items()},
        sizes.get(name),
        is_complete=True,
        notes=() if ranged else (whole,),
    )

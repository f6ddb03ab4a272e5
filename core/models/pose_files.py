"""People as COCO results and as CSV, and the folder that `pose --out` fills."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path

from ..base.atomic import publishing
from ..base.errors import FramegaugeError, reason
from ..base.text import printable, spreadsheet_text
from .labels import Labels
from .people import JOINTS
from .posing import Found


def coco_json(found: Sequence[Found], labels: Labels | None = None) -> str:
    results = [
        {
            "image_id": image_id,
            "file_name": one.name,
            "category_id": 1,
            "score": person["score"],
            "bbox": _xywh(*person["box"]),
            "keypoints": [value for joint in person["keypoints"] for value in joint],
        }
        for image_id, one in zip(_image_ids(found, labels), found, strict=True)
        for person in one.people.records()
    ]
    return json.dumps(results, allow_nan=False)


def people_csv(found: Sequence[Found]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    joints = [f"{joint}_{part}" for joint in JOINTS for part in ("x", "y", "confidence")]
    writer.writerow(["image", "person", "x1", "y1", "x2", "y2", "score", *joints])
    for name, people in found:
        for number, row in enumerate(people.rows.astype(float).round(4).tolist(), 1):
            writer.writerow([spreadsheet_text(printable(name)), number, *row])
    return text.getvalue()


def overlay_names(names: Sequence[str]) -> list[str]:
    """A file name for each image's overlay; namesakes are numbered."""
    chosen: list[str] = []
    taken: set[str] = set()
    for name in names:
        frame = re.fullmatch(r"(.*)#(\d+)", name)
        stem = re.sub(r'[\\/:*?"<>|]', "_", printable(Path(frame[1] if frame else name).stem))[:60]
        stem += f"-{int(frame[2]):06d}" if frame else ""
        numbered = (f"{stem}-{n}" if n > 1 else stem for n in range(1, len(taken) + 2))
        free = next(one for one in numbered if one.casefold() not in taken)
        taken.add(free.casefold())
        chosen.append(f"{free}-pose.png")
    return chosen


class ResultFolder:
    def __init__(self, folder: Path, names: Sequence[str], sources: Sequence[Path]) -> None:
        """Refuses now if any of the files `names` would touch a source."""
        self.folder = folder
        self.files: list[Path] = []
        real = folder.resolve()
        if clash := {real, *real.parents, *(real / name for name in names)}.intersection(sources):
            raise FramegaugeError(
                f"{folder} overlaps the source {clash.pop()}. Choose another folder."
            )

    def write(self, name: str, content: bytes) -> None:
        try:
            with publishing(self.folder / name) as draft:
                if (self.folder / name).is_dir():
                    raise IsADirectoryError(f"{name} is a folder")
                draft.write_bytes(content)
        except OSError as error:
            raise FramegaugeError(
                f"{self.folder} cannot be written to: {reason(error)}."
            ) from error
        self.files.append(self.folder / name)


def _xywh(left: float, top: float, right: float, bottom: float) -> list[float]:
    return [left, top, round(right - left, 5), round(bottom - top, 5)]


def _image_ids(found: Sequence[Found], labels: Labels | None) -> list[int | str | None]:
    """The labels' own; else the file names where those are distinct numbers, as COCO's are."""
    if labels:
        return [entry["id"] if (entry := labels.image(one.name)) else None for one in found]
    stems = [Path(one.name).stem for one in found]
    numbers = [int(stem) for stem in stems if stem.isascii() and stem.isdecimal()]
    return [*(numbers if len(set(numbers)) == len(found) else range(1, len(found) + 1))]


def distinct_names(names: Sequence[str]) -> list[str]:
    """For a list to choose from."""
    return [f"{number}. {name}" for number, name in enumerate(names, 1)]

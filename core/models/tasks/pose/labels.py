"""A COCO keypoint file, checked, with its images found by file name."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....base.errors import FramegaugeError, reason
from ....base.frames import Pixels
from ....base.steps import Record
from ....base.tables import read_json
from ....metrics.keypoints import AREA_OF_BOX
from ..task import Boxes, Labels
from .people import JOINTS, ROW, People


class KeypointLabels(Labels[People]):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._images: dict[str, list[Record]] = defaultdict(list)
        self._people: dict[Any, list[Record]] = defaultdict(list)
        stored = read_json(path)
        try:
            self._index(stored)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
            raise FramegaugeError(f"{path} is not a COCO keypoint file: {cause}.") from error

    def _index(self, stored: Any) -> None:
        if not isinstance(stored, dict):
            raise ValueError("it has no images and annotations, and may be a list of results")
        for image in stored["images"]:
            parts = _parts(image["file_name"])
            self._images[parts[-1]].append(image | {"id": image["id"], "parts": parts})
        labelled = {one.get("category_id") for one in stored["annotations"] if one.get("keypoints")}
        if not labelled:
            raise ValueError("no annotation has keypoints")
        for annotation in stored["annotations"]:
            if annotation.get("category_id") in labelled:
                self._people[str(annotation["image_id"])].append(_person(annotation))

    def image(self, name: str) -> Record | None:
        """The entry whose file name, with whatever folders it gives, best matches the path."""
        parts = _parts(name)

        def shared(entry: Record) -> int:
            pairs = zip(entry["parts"][::-1], parts[::-1], strict=False)
            return next((n for n, (a, b) in enumerate(pairs) if a != b), len(entry["parts"]))

        entries = sorted(self._images.get(parts[-1], []), key=shared, reverse=True)
        if len(entries) > 1 and shared(entries[0]) == shared(entries[1]):
            raise FramegaugeError(f"{self.path} has several images that could be {name}.")
        return entries[0] if entries else None

    def covers(self, name: str) -> bool:
        return self.image(name) is not None

    def check(self, name: str, pixels: Pixels) -> None:
        image, (height, width) = self._image(name), pixels.shape[:2]
        stated = image.get("width") or width, image.get("height") or height
        if stated != (width, height):
            raise FramegaugeError(
                f"{name} is {width}×{height} when upright, but {self.path} has it as "
                f"{stated[0]}×{stated[1]}, so its labels would not line up."
            )

    def annotations(self, name: str) -> list[Record]:
        return self._people[str(self._image(name)["id"])]

    def _image(self, name: str) -> Record:
        if (image := self.image(name)) is None:
            raise FramegaugeError(f"{name} is not among the images of {self.path}.")
        return image

    def accuracy(self, answers: Sequence[People], names: Sequence[str]) -> Record:
        from ....metrics.average_precision import Scene, ap_interval, average_precision  # slow

        def found(people: People) -> list[Record]:
            return [
                {"keypoints": np.ravel(one["keypoints"]).tolist(), "score": one["score"]}
                for one in people.records()
            ]

        scenes = list(map(Scene, map(self.annotations, names), map(found, answers)))
        if (ap := average_precision(scenes)) is None:
            return {}
        low, high = ap_interval(scenes)
        return {"ap": ap, "ap_low": min(low, ap), "ap_high": max(high, ap)}

    def boxes(self, name: str, pixels: Pixels) -> Boxes:
        """Of those whose joints are labelled: any other would count as invented."""
        self.check(name, pixels)
        xywh = [one["bbox"] for one in self.annotations(name) if one["num_keypoints"]]
        corners = np.reshape(xywh, (-1, 4)).astype(float)
        corners[:, 2:] += corners[:, :2]
        return Boxes(corners.astype(np.float32), np.ones(len(corners), np.float32))


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).replace("\\", "/").split("/")


def _person(annotation: Record) -> Record:
    """With the fields that labelling tools leave out."""
    values = np.array(annotation.get("keypoints") or [0] * (ROW - 5), float).ravel()
    if len(values) != ROW - 5:
        raise ValueError(f"a person has {len(values) / 3:g} joints, not COCO's {len(JOINTS)}")
    box = np.array(annotation["bbox"], float).ravel()
    area = float(annotation.get("area") or AREA_OF_BOX * box[2:].prod())
    if box.shape != (4,) or not np.isfinite([*box, *values, area]).all():
        raise ValueError("a box or a joint is not made of plain numbers")
    return {
        "keypoints": values.tolist(),
        "num_keypoints": int((values[2::3] > 0).sum()),
        "bbox": box.tolist(),
        "area": area,
        "iscrowd": int(annotation.get("iscrowd") or 0),
    }

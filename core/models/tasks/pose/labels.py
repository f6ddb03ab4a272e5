"""A COCO keypoint file, checked, with its images found by file name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ....base.errors import FramegaugeError, reason
from ....base.frames import Pixels
from ....base.steps import Record
from ....base.tables import number, read_json
from ....metrics.keypoints import AREA_OF_BOX
from ..task import Boxes, Labels
from .people import JOINTS, ROW, People

_LARGEST = 1e15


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
        files: dict[Decimal | str, list[str]] = {}
        for image in stored["images"]:
            parts = _parts(name := image["file_name"])
            if (first := files.setdefault(_key(image["id"]), parts)) != parts:
                raise ValueError(f"{'/'.join(first)} and {name} have the same id, {image['id']}")
            size = {side: _optional(image, side, name) for side in ("width", "height")}
            self._images[parts[-1]].append({"id": image["id"], "parts": parts, **size})
        annotations = stored["annotations"]
        labelled = {
            _key(one.get("category_id"))
            for one in annotations
            if one.get("keypoints") not in (None, [], "", "[]")
        }
        if not labelled:
            raise ValueError("no annotation has keypoints")
        orders = {_key(one.get("id")): _joint_order(one) for one in stored.get("categories") or []}
        for one in annotations:
            if (category := _key(one.get("category_id"))) in labelled:
                self._people[_key(one["image_id"])].append(_person(one, orders.get(category)))
        if files and files.keys().isdisjoint(self._people):
            raise ValueError("no annotation has the id of any of its images")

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
        stated = image["width"] or width, image["height"] or height
        if stated != (width, height):
            raise FramegaugeError(
                f"{name} is {width}×{height} when upright, but {self.path} has it as "
                f"{stated[0]:g}×{stated[1]:g}, so its labels would not line up."
            )

    def annotations(self, name: str) -> list[Record]:
        return self._people[_key(self._image(name)["id"])]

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


def _key(identifier: Any) -> Decimal | str:
    """7, 7.0, "7" and "007" are one id."""
    text = str(identifier).strip()
    return Decimal(text) if re.fullmatch(r"[-+]?\d+(\.\d*)?", text) else text


def _number(value: Any, what: str) -> float:
    try:
        return number(str(value))
    except ValueError:
        raise ValueError(f"{what} has {value!r:.40}, which is not a plain number") from None


def _optional(entry: Record, field: str, owner: str) -> float:
    """0 where it is absent or blank. Flags may be true or false."""
    text = str(entry.get(field)).strip().lower()
    if text in ("none", "", "false", "true"):
        return float(text == "true")
    return _number(entry[field], f"the {field} of {owner}")


def _numbers(values: Any, what: str) -> np.ndarray:
    """A list, or one text that holds it, as after a pass through a table."""
    if isinstance(values, str):
        values = re.findall(r"[^\s,;()\[\]]+", values)
    with suppress(TypeError, ValueError):  # at once, since COCO's own file has 13 million
        if (np.abs(plain := np.array(values or [], float).ravel()) < _LARGEST).all():
            return plain
    return np.array([_number(one, what) for one in np.array(values, object).flat])


def _joint_order(category: Record) -> list[int] | None:
    """Where each of COCO's joints is, if the category names them all."""
    names = [re.sub(r"\W", "_", str(one).lower()) for one in category.get("keypoints") or []]
    return list(map(names.index, JOINTS)) if sorted(names) == sorted(JOINTS) else None


def _person(annotation: Record, order: list[int] | None) -> Record:
    """With the fields that labelling tools leave out."""
    owner = f"a person in image {annotation['image_id']}"
    values = _numbers(annotation.get("keypoints"), f"a joint of {owner}")
    if len(values) not in (0, ROW - 5):
        raise ValueError(f"a person has {len(values) / 3:g} joints, not COCO's {len(JOINTS)}")
    joints = values.reshape(-1, 3) if len(values) else np.zeros((len(JOINTS), 3))
    if len(box := _numbers(annotation["bbox"], f"the box of {owner}")) != 4:
        raise ValueError(f"the box of {owner} has {len(box)} numbers, not 4")
    return {
        "keypoints": joints[order or slice(None)].ravel().tolist(),
        "num_keypoints": int((joints[:, 2] > 0).sum()),
        "bbox": box.tolist(),
        "area": _optional(annotation, "area", owner) or float(AREA_OF_BOX * box[2:].prod()),
        "iscrowd": int(bool(_optional(annotation, "iscrowd", owner))),
    }

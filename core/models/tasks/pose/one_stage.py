"""Families that see the whole image once. Each says only where its numbers lie: its `Layout`."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from ....base.errors import FramegaugeError
from ....base.frames import Pixels
from ....metrics.timing import Laps
from ...network import Network, Outputs
from ..model import shaped
from ..pixels import Colours, Fit
from ..task import Boxes
from .model import PoseModel
from .people import JOINTS, People, Proposals

FIT_KEY = "framegauge.fit"
_N, _VALUES = len(JOINTS), 3 * len(JOINTS)
_YX = [3 * joint + axis for joint in range(_N) for axis in (1, 0, 2)]


class Layout(NamedTuple):
    """The outputs, set side by side, make a table with one row for each candidate."""

    parts: dict[str, int]  # each output's number of columns
    # The columns of the box and the score; None where both follow from the joints.
    head: list[int] | None
    joints: list[int]  # the columns of x, y and confidence, joint by joint
    batched: bool = True  # whether the outputs' first axis is the image
    transposed: bool = False  # candidates run along the last axis
    counter: str | None = None  # the output that says how many rows are real
    centred_box: bool = False  # centre and size, else corners
    normalised: bool = False  # 0…1 across the input, else pixels
    logits: bool = False  # of the joints' confidences

    def people(self, outputs: Outputs, size_wh: tuple[int, int]) -> People:
        values = (outputs[name][0] if self.batched else outputs[name] for name in self.parts)
        table = np.hstack(
            [
                (value.T if self.transposed else value).reshape(-1, columns)
                for value, columns in zip(values, self.parts.values(), strict=True)
            ],
            dtype=np.float32,
        )
        if self.counter:
            table = table[: max(0, int(outputs[self.counter].flat[0]))]
        joints = table[:, self.joints].reshape(-1, _N, 3)
        if self.logits:
            joints[..., 2] = expit(joints[..., 2])
        if self.head is None:
            boxes = np.hstack([joints[..., :2].min(axis=1), joints[..., :2].max(axis=1)])
            scores = joints[..., 2].mean(axis=1)
        else:
            boxes, scores = table[:, self.head[:4]], table[:, self.head[4]]
        if self.centred_box:
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        if self.normalised:
            boxes *= size_wh * 2
            joints[..., :2] *= size_wh
        return People(boxes, scores, joints)


class OneStage(PoseModel):
    usual_size_wh = (640, 640)
    usual_fit: ClassVar[Fit]

    def __init__(self, networks: Mapping[str, Network], colours: Colours | None = None) -> None:
        super().__init__(networks, colours)
        self.fit = self.usual_fit
        if stated := self.main.metadata.get(FIT_KEY):  # by `models export`
            try:
                pad, *flags = json.loads(stated)
                self.fit = Fit(min(max(int(pad), 0), 255), *map(bool, flags))
            except (ValueError, TypeError) as error:
                raise FramegaugeError(f"{self.name} has a damaged {FIT_KEY} entry.") from error

    @classmethod
    @abstractmethod
    def layout(cls, outputs: Outputs) -> Layout | None: ...

    @classmethod
    def recognises(cls, network: Network, outputs: Outputs) -> bool:
        return cls.layout(outputs) is not None

    def input_size_for(self, image: Pixels) -> tuple[int, int]:
        return self.size_wh

    def propose(self, image: Pixels, laps: Laps, boxes: Boxes | None = None) -> Proposals:
        size_wh = self.input_size_for(image)
        canvas, scale, left, top = self.fit.apply(image, size_wh)
        outputs = self._run(canvas, laps)
        people = self.layout_of(outputs).people(outputs, size_wh)
        people = people.mapped(1 / scale, (-left / scale, -top / scale))
        proposals = Proposals(
            _clipped(people, image) if self.fit.clips else people, people.boxes_xyxy
        )
        laps.mark("decoding")
        return proposals

    def layout_of(self, outputs: Outputs) -> Layout:
        if (layout := self.layout(outputs)) is None:
            shapes = ", ".join(f"{name} {list(value.shape)}" for name, value in outputs.items())
            raise FramegaugeError(f"{self.name} gave outputs unlike {self.family}'s: {shapes}.")
        return layout

    def watched(self, role: str, heads: list[str]) -> list[str]:
        """After NMS, rows no longer line up."""
        return heads

    def input_text(self, role: str) -> str:
        return f"The input is {self.colours}, {self.fit}."


def _run_of(start: int, length: int) -> list[int]:
    return list(range(start, start + length))


def _one_each(*found: list[str]) -> list[str]:
    return [names[0] for names in found] if all(len(names) == 1 for names in found) else []


class YoloNas(OneStage):
    family = "yolo-nas"
    usual_colours, usual_fit = Colours("RGB", "0…255"), Fit(127)
    outputs_mean = (
        "A flat output has a row for each person: the image's number, the box (x1, y1, x2, y2), "
        "the score, and 17 joints (x, y, confidence). Batch outputs are the number of people, "
        "then boxes, scores and joints, with leftovers past that number. All in input pixels."
    )

    @classmethod
    def layout(cls, outputs: Outputs) -> Layout | None:
        if flat := shaped(outputs, None, 57):
            return Layout({flat[0]: 57}, _run_of(1, 5), _run_of(6, _VALUES), batched=False)
        counts = shaped(outputs, None, 1, whole=True) + shaped(outputs, None, whole=True)
        shapes = (None, None, 4), (None, None), (None, None, _N, 3)
        if names := _one_each(counts, *(shaped(outputs, *shape) for shape in shapes)):
            parts = dict(zip(names[1:], (4, 1, _VALUES), strict=True))
            return Layout(parts, _run_of(0, 5), _run_of(5, _VALUES), counter=names[0])
        return None


class Yolo(OneStage):
    family = "yolo"
    usual_colours, usual_fit = Colours("RGB", "0…1"), Fit(114, centred=True, clips=True)
    outputs_mean = (
        "With 56 values a candidate: the box (centre, size), the score, and 17 joints (x, y, "
        "confidence), before NMS. With 57: the box (x1, y1, x2, y2), the score, the class, and "
        "the joints. All in input pixels."
    )

    @classmethod
    def layout(cls, outputs: Outputs) -> Layout | None:
        if names := shaped(outputs, None, None, 57):
            return Layout({names[0]: 57}, _run_of(0, 5), _run_of(6, _VALUES))
        if names := shaped(outputs, None, 56, None):
            head, joints = _run_of(0, 5), _run_of(5, _VALUES)
            return Layout({names[0]: 56}, head, joints, transposed=True, centred_box=True)
        return None


class Rtmo(OneStage):
    family = "rtmo"
    usual_colours, usual_fit = Colours("BGR", "0…255"), Fit(114, rounds_down=True)
    outputs_mean = (
        "For each person, the box (x1, y1, x2, y2) with its score, and 17 joints (x, y, "
        "confidence), in input pixels."
    )

    @classmethod
    def layout(cls, outputs: Outputs) -> Layout | None:
        if names := _one_each(shaped(outputs, None, None, 5), shaped(outputs, None, None, _N, 3)):
            return Layout({names[0]: 5, names[1]: _VALUES}, _run_of(0, 5), _run_of(5, _VALUES))
        return None


class MoveNet(OneStage):
    family = "movenet"
    usual_colours, usual_fit = Colours("RGB", "0…255"), Fit(0, centred=True)
    usual_size_wh = (256, 256)
    outputs_mean = (
        "For each person 17 joints (y, x, confidence), from 0 to 1 across the input. With 56 "
        "values a person, the box (y1, x1, y2, x2) and the score follow."
    )

    @classmethod
    def layout(cls, outputs: Outputs) -> Layout | None:
        if len(outputs) == 1 and (names := shaped(outputs, None, 1, _N, 3)):
            return Layout({names[0]: _VALUES}, None, _YX, normalised=True)
        if names := shaped(outputs, None, 6, 56):
            return Layout({names[0]: 56}, [52, 51, 54, 53, 55], _YX, normalised=True)
        return None


class KeypointRcnn(OneStage):
    family = "keypoint-rcnn"
    usual_colours, usual_fit = Colours("RGB", "0…1"), Fit(0)
    usual_size_wh = (800, 800)
    outputs_mean = (
        "For each person the box (x1, y1, x2, y2), the class, the score, 17 joints (x, y, 1) in "
        "input pixels, and the logits of the joints' confidences."
    )
    _LONGEST = 1333  # the network scales any image down to this itself

    @classmethod
    def layout(cls, outputs: Outputs) -> Layout | None:
        shapes = (None, 4), (None,), (None, _N, 3), (None, _N)
        if not (names := _one_each(*(shaped(outputs, *shape) for shape in shapes))):
            return None
        joints = [at for n in range(_N) for at in (5 + 3 * n, 6 + 3 * n, 5 + _VALUES + n)]
        parts = dict(zip(names, (4, 1, _VALUES, _N), strict=True))
        return Layout(parts, _run_of(0, 5), joints, batched=False, logits=True)

    def input_size_for(self, image: Pixels) -> tuple[int, int]:
        scale = min(1, self._LONGEST / max(image.shape))
        height, width = (max(32, round(side * scale)) for side in image.shape[:2])
        return self.input.size_wh((width, height))


def _clipped(people: People, image: Pixels) -> People:
    height, width = image.shape[:2]
    keypoints = people.keypoints.copy()
    keypoints[..., :2] = keypoints[..., :2].clip(0, (width, height))
    return People(people.boxes_xyxy.clip(0, (width, height) * 2), people.scores, keypoints)

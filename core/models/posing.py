"""Poses a photo, and says what was found."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.errors import FramegaugeError
from ..base.events import Record
from ..base.frames import Pixels
from ..base.text import counted
from .families.model import Laps, Model, PoseModel
from .graphs.baked import overruled
from .labels import Labels
from .people import People, Proposals, Thresholds


class Posed(NamedTuple):
    name: str
    size_wh: tuple[int, int]
    proposals: Proposals
    latency_ms: dict[str, float]  # by stage

    def record(self) -> Record:
        width, height = self.size_wh
        return {"image": self.name, "width": width, "height": height, "latency_ms": self.latency_ms}


class Found(NamedTuple):
    """What the files of results are made from."""

    name: str
    people: People

    def records(self) -> list[Record]:
        return [{"image": self.name} | person for person in self.people.records()]


def as_pose_model(model: Model) -> PoseModel:
    if not isinstance(model, PoseModel):
        raise FramegaugeError(f"{model.name} gives features, not poses. Choose a pose model.")
    return model


def pose(model: PoseModel, name: str, pixels: Pixels, box_labels: Labels | None = None) -> Posed:
    boxes = box_labels.boxes(name, pixels) if box_labels else None
    laps = Laps()
    proposals = model.propose(pixels, laps, boxes)
    return Posed(name, (pixels.shape[1], pixels.shape[0]), proposals, laps.ms)


def baked_notes(model: PoseModel, thresholds: Thresholds) -> list[str]:
    return [
        f"{model.name} has {name} baked in at {value:g}; {getattr(thresholds, name):g} cannot "
        "loosen that."
        for name, value in overruled(model.baked, thresholds).items()
    ]


def head_count(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def finding(found: Sequence[Found]) -> str:
    """The answer in a sentence."""
    where = Path(found[0].name).name if len(found) == 1 else counted(len(found), "image")
    total = sum(len(one.people) for one in found)
    return f"Found {head_count(total)} in {where}." if total else f"No person was found in {where}."

"""The pose task, and its self-check on a photo whose answer is known."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ....base.frames import Pixels
from ....base.steps import Record
from ....sources.source import Source
from ...conventions import GRID, Convention
from ...network import Network
from ...options import FEATURE_MODEL
from ...terms import POSE
from ..known_photo import boxes_for, known_photo
from ..model import Model
from ..pixels import Colours, every_colours
from ..task import Check, Comparison, Points, Task
from .blazepose import BlazePose
from .comparison import compare_people, drift_columns
from .finding_grid import find_grid
from .finding_layouts import find_layouts, misread
from .known_person import PASS_MARK, likeness
from .labels import KeypointLabels
from .one_stage import KeypointRcnn, MoveNet, OneStage, Rtmo, Yolo, YoloNas
from .overlay import LIMBS, MIDDLE, draw_people, limb_colour
from .people import People
from .top_down import Heatmap, SimCC

_NEAR_TIE = 0.12


def _css(limb: tuple[int, int]) -> str:
    """White is the reference's, so the limbs across the body take another colour."""
    return "#f472b6" if (rgb := limb_colour(*limb)) == MIDDLE else f"rgb{rgb}"


class PoseTask(Task[People]):
    name = POSE
    families = (BlazePose, YoloNas, Yolo, Rtmo, MoveNet, KeypointRcnn, SimCC, Heatmap)
    finds_boxes = True
    keeps_heads_in_float = True  # pixels and probabilities share a tensor; no 8-bit range fits both
    lines = tuple((*limb, _css(limb)) for limb in LIMBS)

    def compare(self, reference: People, found: People) -> Comparison:
        return compare_people(reference, found)

    def resized(self, answer: People, old_wh: tuple[int, int], new_wh: tuple[int, int]) -> People:
        x, y = np.divide(new_wh, old_wh).tolist()
        boxes = answer.boxes_xyxy * np.array([x, y, x, y], np.float32)
        return People(boxes, answer.scores, answer.keypoints * np.array([x, y, 1], np.float32))

    def is_blank(self, answers: Sequence[People]) -> bool:
        return not any(map(len, answers))

    def blank_note(self, model: str, frames: str, consequence: str) -> str:
        return (
            f"{model} finds nobody in {frames}, so {consequence}. For footage without people, use "
            f"the feature model {FEATURE_MODEL}."
        )

    def drift(self, comparisons: Sequence[Comparison]) -> Record:
        return drift_columns(comparisons)

    def score_drift(self, comparisons: Sequence[Comparison]) -> float:
        columns = drift_columns(comparisons)
        return float(max(columns.get("score_drift", 0), columns.get("confidence_drift", 0)))

    def labels(self, model: Model, source: Source, path: Path | None) -> KeypointLabels | None:
        return KeypointLabels(path) if path else None

    def points(self, answer: People) -> Points:
        return list(answer.keypoints.astype(float).round(2).tolist())

    def draw(
        self, pixels: Pixels, reference: People, found: People, longest_side: int
    ) -> list[Pixels]:
        return [draw_people(pixels, one, longest_side=longest_side) for one in (reference, found)]

    def self_check(
        self, family: type[Model], networks: Mapping[str, Network], stated: Colours | None
    ) -> tuple[Colours, Check]:
        return _checked_colours(family, networks, stated)

    def conventions(self, model: Model) -> dict[str, Convention]:
        if isinstance(model, Heatmap):
            return {GRID: find_grid(model)}
        return find_layouts(model) if isinstance(model, OneStage) else {}

    def misreading(self, model: Model) -> str | None:
        return misread(model) if isinstance(model, OneStage) else None


def _checked_colours(
    family: type[Model], networks: Mapping[str, Network], stated: Colours | None
) -> tuple[Colours, Check]:
    """The usual colours stay, unless only others pass."""
    usual = family(networks, stated)
    first = _similarity(usual)
    if first >= PASS_MARK:
        message = (
            f"Passed: keypoint similarity {first:.2f} on the built-in photo, as {usual.colours}."
        )
        return usual.colours, Check(passed=True, similarity=first, message=message)
    others = [colours for colours in every_colours(usual.input) if colours != usual.colours]
    scores = {colours: _similarity(family(networks, colours)) for colours in others}
    # One photo cannot tell near ties apart: the usual order, then the commoner scaling, wins them.
    least = max(PASS_MARK, max(scores.values()) - _NEAR_TIE)
    if passing := [one for one in others if scores[one] >= least]:
        best = min(passing, key=lambda one: one.order != usual.colours.order)
        message = (
            f"Passed as {best}, which is used from now on: keypoint similarity "
            f"{scores[best]:.2f} on the built-in photo, against {first:.2f} as {usual.colours}."
        )
        return best, Check(passed=True, similarity=scores[best], message=message)
    message = (
        f"Failed: keypoint similarity {first:.2f} on the built-in photo as {usual.colours}, and at "
        f"most {max(scores.values()):.2f} in any other channel order or scaling; {PASS_MARK} "
        "passes. It may be untrained, made for other pictures, or fed wrongly."
    )
    return usual.colours, Check(passed=False, similarity=first, message=message)


def _similarity(model: Model) -> float:
    return float(likeness(model.infer(known_photo(), boxes=boxes_for(model))).max(initial=0))

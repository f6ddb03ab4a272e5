"""The detection task: which boxes stay, and how far they and their scores move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ....base.frames import Pixels
from ....base.steps import Record
from ....sources.source import Source
from ...network import Network
from ...terms import DETECTION
from ..model import Model
from ..pixels import Colours
from ..task import Check, Comparison, Labels, Marks, Task
from .comparison import Pairing, compare_boxes, drift_columns
from .detections import Detections
from .detr import Detr
from .drawing import draw_sides
from .labels import box_labels
from .model import Detector
from .self_check import check_detector
from .yolo import YoloDetect


class DetectionTask(Task[Detections]):
    name, families = DETECTION, (Detr, YoloDetect)
    finds_boxes = True
    keeps_heads_in_float = True  # 256 steps across a frame are too few for a small box

    def compare(self, reference: Detections, found: Detections) -> Comparison:
        return compare_boxes(reference, found)

    def resized(
        self, answer: Detections, old_wh: tuple[int, int], new_wh: tuple[int, int]
    ) -> Detections:
        boxes = answer.boxes_xyxy * np.tile(np.divide(new_wh, old_wh, dtype=np.float32), 2)
        for_ap = None if answer.for_ap is None else self.resized(answer.for_ap, old_wh, new_wh)
        return replace(answer, boxes_xyxy=boxes, size_wh=new_wh, for_ap=for_ap)

    def drift(self, comparisons: Sequence[Comparison]) -> Record:
        return drift_columns(comparisons)

    def score_drift(self, comparisons: Sequence[Comparison]) -> float:
        changes = [change for one in comparisons for change in one.details.score_changes]
        return float(np.mean(changes)) if changes else 0.0

    def cost(self, comparison: Comparison) -> float:
        """Boxes that changed come first; then those that moved the most."""
        pairing: Pairing = comparison.details
        return comparison.at_stake - comparison.earned + float(pairing.movements.max(initial=0))

    def change_in_words(self, comparison: Comparison) -> str:
        counts = {name: getattr(comparison, name) for name in ("lost", "invented", "relabelled")}
        changes = "".join(f", {count} {what}" for what, count in counts.items() if count)
        if not (total := int(comparison.at_stake)):
            return "no boxes on either side"
        noun = "box" if total == 1 else "boxes"
        return f"{comparison.earned:.0f} of {total} {noun} matched{changes}"

    def changes(self, comparison: Comparison) -> dict[str, list[int]]:
        pairing: Pairing = comparison.details
        return {
            "lost": pairing.lost.tolist(),
            "invented": pairing.invented.tolist(),
            "relabelled": sorted(pairing.relabelled[:, 1].tolist()),
        }

    def marks(self, answer: Detections) -> Marks:
        corners = answer.boxes_xyxy.astype(float).round(2).tolist()
        boxes = zip(corners, answer.scores.tolist(), answer.class_names, strict=True)
        return {
            "boxes": [(a, b, c, d, round(score, 4), name) for (a, b, c, d), score, name in boxes]
        }

    def draw(
        self, pixels: Pixels, reference: Detections, found: Detections, longest_side: int
    ) -> list[Pixels]:
        return draw_sides(pixels, reference, found, longest_side)

    def labels(self, model: Model, source: Source, path: Path | None) -> Labels[Detections] | None:
        return box_labels(cast(Detector, model), source, path)

    def is_blank(self, answers: Sequence[Detections]) -> bool:
        return not any(map(len, answers))

    def blank_note(self, model: str, frames: str, consequence: str) -> str:
        return (
            f"{model} finds nothing in {frames}, so {consequence}. Use frames that show what it "
            "was trained to find."
        )

    def self_check(
        self, family: type[Model], networks: Mapping[str, Network], stated: Colours | None
    ) -> tuple[Colours, Check]:
        model = cast(Detector, family(networks, stated))
        return model.colours, check_detector(model, networks)

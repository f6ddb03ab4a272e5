"""Shows encodings to a model, and scores its answers against FP32's on the originals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np

from ....base.errors import FramegaugeError, reason
from ....base.frames import FrameSequence, Pixels
from ....base.steps import Record, Steps, part, stretch
from ....metrics.sampling import first_to_last
from ....models.options import FP32, Quantizing
from ....models.runtime import Runtime
from ....models.tasks.model import Model
from ....models.tasks.task import Boxes, Comparison, Frames, answers_of
from ....models.variant import Measured, Variant
from ....runs.rows import ok_rows
from ....video.resize import resized
from ....video.resized_frames import ResizedFrames
from ....video.stored import open_encoding
from ...variants import Variants
from ..rows import EncodingRow
from ..spec import ScoredFacts, Scoring, Subject
from .answers import FrameAnswer, save_answers
from .labels import WindowLabels, window_labels
from .reference import ORIGINAL, Reference

_CALIBRATION_FRAMES = 32


class Scorer:
    def __init__(
        self, scoring: Scoring, subject: Subject, reference: Reference, run_folder: Path
    ) -> None:
        self.subject = subject
        self.precisions, self.reference, self.run_folder = scoring.precisions, reference, run_folder
        runtime = Runtime(scoring.provider, scoring.threads)
        self.variants = Variants(scoring.model, run_folder / "model", runtime)
        self.name, self.task = self.variants.card.name, self.variants.task
        self.indices = first_to_last(range(len(reference)), scoring.frames)
        self.borrowed = scoring.variants
        self.answers: list[Any] = []
        self.models: dict[str, Model] = {}
        self.failures: dict[str, str] = {}  # by precision
        self._exact_answers: dict[str, Any] = {}  # by the frame's name

    @cached_property
    def exact(self) -> Model:
        return self.variants.open(FP32)

    @cached_property
    def labels(self) -> WindowLabels | None:
        return window_labels(self.exact, self.subject, self.reference.facts, self.indices)

    @property
    def is_blank(self) -> bool:
        return self.task.is_blank(self.answers)

    def prepare(self) -> Steps[ScoredFacts]:
        """Runs the reference once, and each precision on the originals."""
        name, exact, originals = self.name, self.exact, self.reference.seen
        steps = answers_of(exact, self._readers(originals, self.indices))
        self.answers = yield from part(steps, 0, 0.2, f"{name} on the originals: ")
        found: ScoredFacts = {
            "model": name,
            "frames": [self.reference.facts["start"] + index for index in self.indices],
            "found_nobody": self.is_blank,
            **cast(ScoredFacts, exact.placement()),
            "notes": list(exact.fallbacks),
            "looks_like": self.variants.spec.looks_like,
        }
        if self.labels:
            found["labels"] = self.labels.facts
            found["against_labels"] = self._against_labels(self.answers)
        if self.is_blank:
            return found
        following = (
            exact.infer(originals[at + 1]) for at in self.indices if at + 1 < len(originals)
        )
        found.update(cast(ScoredFacts, self.task.scale(self.answers, following)))
        for number, precision in enumerate(self.precisions):
            span = stretch(number, len(self.precisions), 0.2, 0.9)
            try:
                yield from part(self._make(precision), *span, f"{name} {precision}: ")
                model = exact if precision == FP32 else self.variants.open(precision)
            except FramegaugeError as error:
                self.failures[precision] = reason(error)
                continue
            self.models[precision] = model
            found["notes"] += [note for note in model.fallbacks if note not in found["notes"]]
        self.variants.forget_calibration()
        scores = yield from part(self._scores(originals, self.reference.folder / ORIGINAL), 0.9, 1)
        used = list(self._variants_used(scores))
        found["variants"] = {one.precision: one.provenance() for one in used}
        found["notes"] += [text for one in used for text in (one.description, one.warning) if text]
        found["on_originals"] = {key: one.get("agreement", 0.0) for key, one in scores.items()}
        return found

    def _make(self, precision: str) -> Steps[None]:
        """An INT8 variant that the plan names is used as it is; else one is calibrated here."""
        if precision in self.borrowed:
            self.variants.borrow(precision, self.borrowed[precision])
        origin = self.reference.facts["name"]
        yield from self.variants.make(precision, self._calibration_frames, Quantizing(), origin)

    def _variants_used(self, scores: dict[str, Record]) -> Iterator[Variant]:
        """One that was calibrated here learns how it does on the first source's originals."""
        where = {"source": self.reference.facts["name"], "frames": len(self.indices)}
        for variant in filter(None, (model.variant for model in self.models.values())):
            measured = Measured.model_validate(where | scores[variant.precision])
            yield variant if variant.measured else self.variants.note_measured(variant, measured)

    def _calibration_frames(self) -> Frames:
        others = sorted(set(range(len(self.reference))) - set(self.indices))
        if not others:
            raise FramegaugeError(
                f"All frames of {self.reference.facts['name']} are scored, so none is left to "
                "calibrate INT8 on. Score fewer, or make the variant first: framegauge quantize."
            )
        return self._readers(self.reference.seen, first_to_last(others, _CALIBRATION_FRAMES))

    def scored(self, rows: list[EncodingRow]) -> Steps[list[EncodingRow]]:
        """An encoding's rows, each once for every precision."""
        scores: dict[str, Record] = {}
        if ok_rows(rows) and not self.is_blank:
            path = self.run_folder / rows[0].path
            with ResizedFrames(open_encoding(path), self.reference.seen_wh) as decoded:
                scores = yield from self._scores(decoded, path)
        scored = []
        for precision, row in product(self.precisions, rows):
            row = replace(row, model=self.name, model_frames=len(self.indices), precision=precision)
            row = replace(row, task=self.task.name, **scores.get(precision, {}))
            failure = self.failures.get(precision)
            scored.append(replace(row, status="failed", error=failure) if failure else row)
        return scored

    def compare(self, name: str, original: Pixels, decoded: Pixels) -> Comparison:
        """On any frame, for a run of one precision. Each check looks at much the same frames."""
        model, boxes = self.models[self.precisions[0]], self._boxes(name, original)
        seen_wh = self.reference.seen_wh_of(original.shape[1::-1])
        original, decoded = resized(original, seen_wh), resized(decoded, seen_wh)
        if name not in self._exact_answers:
            self._exact_answers[name] = self.exact.infer(original, boxes=boxes)
        return self.task.compare(self._exact_answers[name], model.infer(decoded, boxes=boxes))

    def columns(self, comparisons: Sequence[Comparison]) -> Record:
        """Those that a sweep's row has."""
        found = self.task.columns(comparisons).items()
        known = {name: value for name, value in found if name in EncodingRow.columns()}
        compared = sum(one.at_stake > 0 for one in comparisons)
        return known | {"model_frames": len(comparisons), "frames_compared": compared}

    def _scores(self, frames: FrameSequence, path: Path) -> Steps[dict[str, Record]]:
        scores, by_frame = {}, {}
        for number, (precision, model) in enumerate(self.models.items()):
            answers = self.answers
            if frames is not self.reference.seen or precision != FP32:
                span = stretch(number, len(self.models))
                steps = answers_of(model, self._readers(frames, self.indices))
                answers = yield from part(steps, *span)
            comparisons = list(map(self.task.compare, self.answers, answers))
            scores[precision] = self.columns(comparisons)
            scores[precision]["variant"] = model.variant and model.variant.id
            scores[precision] |= self._against_labels(answers)
            by_frame[precision] = list(
                map(self._frame_answer, self.indices, comparisons, self.answers, answers)
            )
        save_answers(by_frame, path)
        return scores

    def _against_labels(self, answers: list[Any]) -> Record:
        if not self.labels:
            return {}
        exact = self._labelled_answers
        return self.labels.columns(
            exact, exact if answers is self.answers else self._as_labelled(answers)
        )

    @cached_property
    def _labelled_answers(self) -> list[Any]:
        return self._as_labelled(self.answers)

    def _as_labelled(self, answers: list[Any]) -> list[Any]:
        """Labels are in pixels of the source."""
        seen_wh, size_wh = self.reference.seen_wh, self.reference.size_wh
        if seen_wh == size_wh:
            return answers
        return [self.task.resized(one, seen_wh, size_wh) for one in answers]

    def _frame_answer(self, index: int, one: Comparison, before: Any, after: Any) -> FrameAnswer:
        task = self.task
        return FrameAnswer(
            index,
            one.agreement,
            one.lost,
            one.invented,
            task.points(before),
            task.points(after),
            one.relabelled,
            float(task.cost(one)),
            task.change_in_words(one) if one.at_stake else "",
            (task.marks(before), task.marks(after)),
            task.changes(one),
        )

    def _boxes(self, name: str, pixels: Pixels) -> Boxes | None:
        """From the source's own `pixels`, for the frame as the model sees it."""
        labels = self.labels if self.variants.spec.boxes_from_labels else None
        if (boxes := labels.labels.boxes(name, pixels) if labels else None) is None:
            return None
        size_wh = pixels.shape[1::-1]
        scale = np.divide(self.reference.seen_wh_of(size_wh), size_wh, dtype=np.float32)
        return boxes._replace(boxes_xyxy=boxes.boxes_xyxy * np.tile(scale, 2))

    def _readers(self, frames: FrameSequence, indices: Sequence[int]) -> Frames:
        def read(index: int) -> tuple[Pixels, Boxes | None]:
            if not (self.labels and self.variants.spec.boxes_from_labels):
                return frames[index], None
            return frames[index], self._boxes(self.labels.names[index], self.reference.pngs[index])

        return [partial(read, index) for index in indices]

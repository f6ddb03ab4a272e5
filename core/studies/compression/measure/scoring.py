"""Shows encodings to a model, and scores its answers against FP32's on the originals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, cast

from ....base.errors import FramegaugeError, reason
from ....base.frames import FrameSequence, Pixels
from ....base.steps import Record, Steps, part, stretch
from ....metrics.sampling import first_to_last
from ....models.options import FP32, Quantizing, VariantRecipe, calibration_of
from ....models.runtime import Runtime
from ....models.store.inventory import variant_folder
from ....models.tasks.model import Model
from ....models.tasks.task import Comparison, Frames, answers_of, overall
from ....runs.rows import ok_rows
from ....video.stored import open_encoding
from ...variants import Variants, linked_copy
from ..rows import EncodingRow
from ..spec import ScoredFacts, Scoring
from .answers import FrameAnswer, save_answers
from .reference import ORIGINAL, Reference

_CALIBRATION_FRAMES = 32


class Scorer:
    def __init__(self, scoring: Scoring, reference: Reference, run_folder: Path) -> None:
        self.precisions, self.reference, self.run_folder = scoring.precisions, reference, run_folder
        runtime = Runtime(scoring.provider, scoring.threads)
        self.variants = Variants(scoring.model, run_folder / "model", runtime)
        self.name, self.task = self.variants.card.name, self.variants.task
        self.indices = first_to_last(range(len(reference)), scoring.frames)
        self.answers: list[Any] = []
        self.models: dict[str, Model] = {}
        self.failures: dict[str, str] = {}  # by precision

    @cached_property
    def exact(self) -> Model:
        return self.variants.open(FP32)

    @property
    def is_blank(self) -> bool:
        return self.task.is_blank(self.answers)

    def prepare(self) -> Steps[ScoredFacts]:
        """Runs the reference once, and each precision on the originals."""
        name, exact, originals = self.name, self.exact, self.reference.pngs
        steps = answers_of(exact, _readers(originals, self.indices))
        self.answers = yield from part(steps, 0, 0.2, f"{name} on the originals: ")
        found: ScoredFacts = {
            "model": name,
            "frames": [self.reference.facts["start"] + index for index in self.indices],
            "found_nobody": self.is_blank,
            **cast(ScoredFacts, exact.placement()),
            "notes": list(exact.fallbacks),
        }
        if self.is_blank:
            return found
        following = (
            exact.infer(originals[at + 1]) for at in self.indices if at + 1 < len(originals)
        )
        found.update(cast(ScoredFacts, self.task.scale(self.answers, following)))
        for number, precision in enumerate(self.precisions):
            span = stretch(number, len(self.precisions), 0.2, 0.9)
            try:
                recipe = yield from part(self._make(precision), *span, f"{name} {precision}: ")
                model = exact if precision == FP32 else self.variants.open(precision)
            except FramegaugeError as error:
                self.failures[precision] = reason(error)
                continue
            self.models[precision] = model
            found["notes"] += [note for note in model.fallbacks if note not in found["notes"]]
            if origin := calibration_of(recipe):
                found["notes"].append(f"{name} {precision} was {origin}.")
        self.variants.forget_calibration()
        scores = yield from part(self._scores(originals, self.reference.folder / ORIGINAL), 0.9, 1)
        found["on_originals"] = {key: one["agreement"] or 0.0 for key, one in scores.items()}
        return found

    def _make(self, precision: str) -> Steps[VariantRecipe]:
        """An INT8 variant from the Models page is used as it is; else one is calibrated here."""
        kept, own = variant_folder(self.variants.card, precision), self.variants.folder / precision
        if precision.startswith("int8") and kept.exists() and not own.exists():
            linked_copy(kept, own)
        origin = self.reference.facts["name"]
        return self.variants.make(precision, self._calibration_frames, Quantizing(), origin)

    def _calibration_frames(self) -> Frames:
        others = sorted(set(range(len(self.reference))) - set(self.indices))
        if not others:
            raise FramegaugeError(
                f"All frames of {self.reference.facts['name']} are scored, so none is left to "
                "calibrate INT8 on. Score fewer, or make the variant first: framegauge quantize."
            )
        return _readers(self.reference.pngs, first_to_last(others, _CALIBRATION_FRAMES))

    def scored(self, rows: list[EncodingRow]) -> Steps[list[EncodingRow]]:
        """An encoding's rows, each once for every precision."""
        scores: dict[str, Record] = {}
        if ok_rows(rows) and not self.is_blank:
            path = self.run_folder / rows[0].path
            with open_encoding(path) as decoded:
                scores = yield from self._scores(decoded, path)
        scored = []
        for precision, row in product(self.precisions, rows):
            row = replace(row, model=self.name, model_frames=len(self.indices), precision=precision)
            row = replace(row, **scores.get(precision, {}))
            failure = self.failures.get(precision)
            scored.append(replace(row, status="failed", error=failure) if failure else row)
        return scored

    def compare(self, original: Pixels, decoded: Pixels) -> Comparison:
        """On any frame, for a run of one precision."""
        model = self.models[self.precisions[0]]
        return self.task.compare(self.exact.infer(original), model.infer(decoded))

    def columns(self, comparisons: Sequence[Comparison]) -> Record:
        drift = self.task.drift(comparisons) if comparisons else {}
        people = {name: drift.get(name) for name in ("people_lost", "people_invented")}
        return {"agreement": overall(comparisons), "model_frames": len(comparisons), **people}

    def _scores(self, frames: FrameSequence, path: Path) -> Steps[dict[str, Record]]:
        scores, by_frame, points = {}, {}, self.task.points
        for number, (precision, model) in enumerate(self.models.items()):
            answers = self.answers
            if frames is not self.reference.pngs or precision != FP32:
                span = stretch(number, len(self.models))
                answers = yield from part(answers_of(model, _readers(frames, self.indices)), *span)
            comparisons = list(map(self.task.compare, self.answers, answers))
            scores[precision] = self.columns(comparisons)
            by_frame[precision] = [
                FrameAnswer(
                    index, one.agreement, one.lost, one.invented, points(before), points(after)
                )
                for index, one, before, after in zip(
                    self.indices, comparisons, self.answers, answers, strict=True
                )
            ]
        save_answers(by_frame, path)
        return scores


def _readers(frames: FrameSequence, indices: Sequence[int]) -> Frames:
    def read(index: int) -> tuple[Pixels, None]:
        return frames[index], None

    return [partial(read, index) for index in indices]

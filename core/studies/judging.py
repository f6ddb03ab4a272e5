"""Shows a sweep's encodings to a model, and scores its answers against FP32's on the originals."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..base.errors import FramegaugeError, reason
from ..base.events import ItemDone, Record, Steps, part, stretch
from ..base.frames import FrameSequence, Pixels
from ..models.agreement import Answer, compare, has_people
from ..models.families.model import Model
from ..models.library import variant_folder
from ..models.people import People
from ..models.precision.int8 import Frames
from ..models.runtime import Runtime
from ..video.stored import open_encoding
from .contestants import FP32, Contestant, linked_copy
from .framesets import spread
from .judgements import Judgement, save_judgements
from .model_accuracy import agreement_columns, answers_of, cosine_context
from .reference import ORIGINAL, Reference
from .specs import Judging, Quantizing

_CALIBRATION_FRAMES = 32
_COLUMNS = ("agreement", "people_lost", "people_invented")


class Judge:
    def __init__(self, judging: Judging, reference: Reference, run_folder: Path) -> None:
        self.judging, self.reference, self.run_folder = judging, reference, run_folder
        runtime = Runtime(judging.provider, judging.threads)
        self.contestant = Contestant(judging.model, run_folder / "model", runtime)
        self.indices = spread(range(len(reference)), judging.frames)
        self.answers: list[Answer] = []
        self.models: dict[str, Model] = {}
        self.failures: dict[str, str] = {}  # by precision

    @property
    def found_nobody(self) -> bool:
        return not has_people(self.answers)

    def prepare(self) -> Steps[Record]:
        """Runs the reference once, and each precision on the originals. Returns what it found."""
        name, exact, originals = (
            self.contestant.card.name,
            self.contestant.open(FP32),
            self.reference.pngs,
        )
        steps = answers_of(exact, _readers(originals, self.indices))
        self.answers = yield from part(steps, 0, 0.2, f"{name} on the originals: ")
        start = self.reference.facts["start"]
        found: Record = {
            "model": name,
            "frames": [start + index for index in self.indices],
            "found_nobody": self.found_nobody,
            **exact.placement(),
            "notes": list(exact.fallbacks),
        }
        if self.found_nobody:
            return found
        if not self.judging.model.is_pose:
            following = [
                exact.infer(originals[at + 1]) for at in self.indices if at + 1 < len(originals)
            ]
            found |= cosine_context(self.answers, following)
        precisions = self.judging.precisions
        for number, precision in enumerate(precisions):
            span = stretch(number, len(precisions), 0.2, 0.9)
            try:
                recipe = yield from part(self._make(precision), *span, f"{name} {precision}: ")
                self.models[precision] = (
                    exact if precision == FP32 else self.contestant.open(precision)
                )
            except FramegaugeError as error:
                self.failures[precision] = reason(error)
                continue
            found["notes"] += [
                note for note in self.models[precision].fallbacks if note not in found["notes"]
            ]
            if origin := recipe.get("calibrated_on"):
                found["notes"].append(f"{name} {precision} was calibrated on {origin}.")
        self.contestant.forget_calibration()
        scores = yield from part(self._scores(originals, self.reference.folder / ORIGINAL), 0.9, 1)
        return found | {"on_originals": {key: one["agreement"] for key, one in scores.items()}}

    def _make(self, precision: str) -> Steps[Record]:
        """An INT8 variant from the Models page is used as it is; else one is calibrated here."""
        kept, own = (
            variant_folder(self.contestant.card, precision),
            self.contestant.folder / precision,
        )
        if precision.startswith("int8") and kept.exists() and not own.exists():
            linked_copy(kept, own)
        origin = f"frames of {self.reference.facts['name']} that were not scored"
        return self.contestant.make(precision, self._calibration_frames, Quantizing(), origin)

    def _calibration_frames(self) -> Frames:
        others = sorted(set(range(len(self.reference))) - set(self.indices))
        if not others:
            raise FramegaugeError(
                f"All frames of {self.reference.facts['name']} are scored, so none is left to "
                "calibrate INT8 on. Score fewer, or make the variant first: framegauge quantize."
            )
        return _readers(self.reference.pngs, spread(others, _CALIBRATION_FRAMES))

    def judged(self, item: ItemDone) -> Steps[ItemDone]:
        """The item with each of its rows once for every precision."""
        scores: dict[str, Record] = {}
        if any(row["status"] == "ok" for row in item.rows) and not self.found_nobody:
            path = self.run_folder / item.rows[0]["path"]
            with open_encoding(path) as decoded:
                scores = yield from self._scores(decoded, path)
        shared = {"model": self.contestant.card.name, "model_frames": len(self.indices)}
        rows, samples = [], []
        for precision in self.judging.precisions:
            own = shared | {"precision": precision} | scores.get(precision, {})
            if precision in self.failures:
                own |= {"status": "failed", "error": self.failures[precision]}
            rows += [row | own for row in item.rows]
            samples += item.samples
        return ItemDone(item.item, rows, samples)

    def _scores(self, frames: FrameSequence, path: Path) -> Steps[dict[str, Record]]:
        scores, judgements = {}, {}
        for number, (precision, model) in enumerate(self.models.items()):
            answers = self.answers
            if frames is not self.reference.pngs or precision != FP32:
                span = stretch(number, len(self.models))
                answers = yield from part(answers_of(model, _readers(frames, self.indices)), *span)
            comparisons = list(map(compare, self.answers, answers))
            columns = agreement_columns(self.answers, comparisons)
            scores[precision] = {name: columns.get(name) for name in _COLUMNS}
            judgements[precision] = [
                Judgement(
                    index, one.agreement, one.lost, one.invented, _joints(before), _joints(after)
                )
                for index, one, before, after in zip(
                    self.indices, comparisons, self.answers, answers, strict=True
                )
            ]
        save_judgements(judgements, path)
        return scores


def _readers(frames: FrameSequence, indices: Sequence[int]) -> Frames:
    def read(index: int) -> tuple[Pixels, None]:
        return frames[index], None

    return [partial(read, index) for index in indices]


def _joints(answer: Answer) -> list[list[list[float]]]:
    people = answer.keypoints.astype(float).round(2).tolist() if isinstance(answer, People) else []
    return list(people)

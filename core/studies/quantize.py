"""The comparison of precisions: make each variant, score it, then time all of them together."""

import errno
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..base.errors import FramegaugeError, reason
from ..base.events import Event, Finding, ItemDone, ItemStarted, Progress, Record, Steps, part
from ..base.workspace import disk_bytes
from ..models.agreement import Answer, compare, has_people
from ..models.labels import Labels
from ..models.loading import finder_for, open_model
from ..models.people import People
from ..models.precision.int8 import Frames
from ..models.precision.layers import convolution_work
from ..models.precision.variants import load_graph
from ..models.runtime import Runtime
from . import model_accuracy as accuracy
from .contestants import FP32, Contestant
from .framesets import OpenFrames
from .precision_columns import CALIBRATION_SHEET, COLUMNS
from .quantize_spec import QuantizeSpec
from .stages import Bench, reported
from .variant_timing import Variant, real_batches, time_variants

_TIMING = "timing"
# Roughly how long each piece takes, for the progress bar.
_WORK = {"reading": 0.3, "fp32": 1, "fp16": 1, "int8": 14, "int8-plain": 2, _TIMING: 1.5}


def run_quantize(spec: QuantizeSpec, bench: Bench) -> Iterator[Event]:
    return _Study(spec, bench).events()


class _Study:
    def __init__(self, spec: QuantizeSpec, bench: Bench) -> None:
        self.spec, self.bench, self.items = spec, bench, dict(bench.finished)
        self.runtime = Runtime(spec.provider, spec.threads)
        self.labels = Labels(Path(spec.labels)) if spec.labels else None
        self.contestants = [
            Contestant(entrant, bench.folder / f"model-{number}", self.runtime)
            for number, entrant in enumerate(spec.models)
        ]
        each = sum(_WORK[one] + _WORK[_TIMING] for one in spec.precisions)
        self.done, self.total = 0.0, _WORK["reading"] + each * len(spec.models)

    def _reporter(self, work: float, label: str) -> Callable[[float, str], Progress]:
        before, self.done = self.done, self.done + work
        return lambda share, text: Progress(before + share * work, self.total, label + text)

    def events(self) -> Iterator[Event]:
        yield Finding(
            (yield from reported(self._read_frames(), self._reporter(_WORK["reading"], "")))
        )
        for contestant in self.contestants:
            reference: list[Answer] = []  # filled by the first variant that needs it
            for precision in self.spec.precisions:
                key = f"{contestant.folder.name}/{precision}"
                report = self._reporter(_WORK[precision], f"{contestant.card.name} {precision}: ")
                if key not in self.items:
                    yield ItemStarted(key)
                    self.items[key] = yield from reported(
                        self._item(key, contestant, reference), report
                    )
                    yield self.items[key]
            contestant.forget_calibration()
        if any(
            row["status"] == "ok" and row["latency_ms"] is None for row in self._rows().values()
        ):
            yield ItemStarted(_TIMING)
            report = self._reporter(self.total - self.done, "All variants: ")
            yield from (yield from reported(self._timed(), report))

    def _rows(self) -> dict[str, Record]:
        return {key: item.rows[0] for key, item in self.items.items()}

    def _read_frames(self) -> Steps[Record]:
        data = OpenFrames(self.spec.data)
        scored = yield from part(data.digests(), 0, 0.5)
        self.labelled = [
            self.labels.annotations(name, data.read(number)[0])
            for number, name in enumerate(data.names)
            if self.labels
        ]
        found: Record = {"sources": {self.spec.data.name: data.facts(scored)}}
        if self.spec.calibration:
            calibration = OpenFrames(self.spec.calibration)
            used = yield from part(calibration.digests(), 0.5, 1)
            accuracy.save_contact_sheet(calibration, self.bench.folder / CALIBRATION_SHEET)
            found["sources"][f"{self.spec.calibration.name} (calibration)"] = calibration.facts(
                used
            )
            found["frames_in_both"] = sum(digest in used for digest in scored)
        known = self.bench.summary.get("sources", {})
        for name, facts in found["sources"].items():
            if self.items and known.get(name, facts)["fingerprint"] != facts["fingerprint"]:
                raise FramegaugeError(f"{facts['path']} has changed since this run began.")
        return found

    def _data(self, contestant: Contestant) -> OpenFrames:
        return OpenFrames(
            self.spec.data, self.labels if contestant.entrant.boxes_from_labels else None
        )

    def _calibration_frames(self, contestant: Contestant) -> Frames:
        """Where boxes come from labels that lack these frames, the usual model finds them."""
        assert self.spec.calibration
        frames = OpenFrames(self.spec.calibration)
        if not (self.labels and contestant.entrant.boxes_from_labels):
            return frames.readers
        if all(map(self.labels.image, frames.names)):
            return OpenFrames(self.spec.calibration, self.labels).readers
        finder = finder_for(contestant.card, None, runtime=self.runtime)
        assert finder
        model = open_model(finder, runtime=self.runtime)
        boxes = [model.infer(read()[0]) for read in frames.readers]
        return [partial(_with_boxes, frames, number, found) for number, found in enumerate(boxes)]

    def _item(self, key: str, contestant: Contestant, reference: list[Answer]) -> Steps[ItemDone]:
        precision = key.partition("/")[2]
        row = dict.fromkeys(COLUMNS) | {"model": contestant.card.name, "precision": precision}
        try:
            if key == self.bench.crashed_on:
                raise RuntimeError("The model crashed the worker; see the run's worker.log.")
            columns, samples = yield from self._scored(contestant, precision, reference)
        except Exception as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise  # not this variant's fault: the run stops, and can be resumed
            return ItemDone(key, [row | {"status": "failed", "error": reason(error)}], [{}])
        return ItemDone(key, [row | {"status": "ok"} | columns], [samples])

    def _scored(
        self, contestant: Contestant, precision: str, reference: list[Answer]
    ) -> Steps[tuple[Record, Record]]:
        data, making = self._data(contestant), 1 - 1 / _WORK[precision]
        if not reference:
            steps = accuracy.answers_of(contestant.open(FP32), data.readers)
            reference += yield from part(steps, 0, precision == FP32)
        origin = self.spec.calibration.name if self.spec.calibration else ""
        frames = partial(self._calibration_frames, contestant)
        recipe = yield from part(
            contestant.make(precision, frames, self.spec.quantizing, origin), 0, making
        )
        model, answers = contestant.open(precision), reference
        if precision != FP32:
            answers = yield from part(accuracy.answers_of(model, data.readers), making, 1)
        comparisons = list(map(compare, reference, answers))
        files = contestant.files(precision)
        columns = {
            "path": f"{contestant.folder.name}/{precision}/main.onnx",
            "bytes": sum(map(disk_bytes, files.values())),
            **model.placement(),
            "frames": len(data),
            **accuracy.agreement_columns(reference, comparisons),
            **accuracy.cosine_context(reference, reference[1:]),
            **(accuracy.ap_columns(answers, self.labelled) if self.labels else {}),
        }
        if precision.startswith("int8"):
            batches = real_batches(contestant.open(FP32), data)
            work = [convolution_work(load_graph(files[role]), batches[role]) for role in files]
            in_8_bits, total = np.sum(work, axis=0).tolist()
            columns["int8_share"] = in_8_bits / total if total else None
        if "layers" in recipe:
            columns["float_layers"] = sum(not layer["int8"] for layer in recipe["layers"])
        samples = {
            "recipe": recipe,
            "fp32_bytes": sum(map(disk_bytes, contestant.card.files.values())),
            "found_nobody": not has_people(reference),
            "fallbacks": model.fallbacks,
        }
        if precision != FP32:
            folder = contestant.folder / f"{precision}-worst"
            samples["worst"] = accuracy.save_worst(data, (reference, answers), comparisons, folder)
        return columns, samples

    def _timed(self) -> Steps[list[ItemDone]]:
        wanted = [key for key, row in self._rows().items() if row["status"] == "ok"]
        if self.bench.crashed_on == _TIMING:
            failure = {
                "status": "failed",
                "error": "A model crashed the worker while it was timed.",
            }
            results = dict.fromkeys(wanted, (failure, dict[str, object]()))
        else:
            variants = {
                key: Variant(contestant, key.partition("/")[2], self._data(contestant))
                for contestant in self.contestants
                for key in wanted
                if key.partition("/")[0] == contestant.folder.name
            }
            results = yield from time_variants(variants, self.spec.budget, self.spec.batch_size)
        return [
            ItemDone(
                key, [self.items[key].rows[0] | columns], [self.items[key].samples[0] | samples]
            )
            for key, (columns, samples) in results.items()
        ]


def _with_boxes(frames: OpenFrames, number: int, boxes: People) -> tuple[np.ndarray, People]:
    return frames.read(number)[0], boxes

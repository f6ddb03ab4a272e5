"""Measures the encodings of one source: encode once, score once, time every way of reading."""

import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from ....base.steps import Steps, part
from ....base.workspace import disk_bytes
from ....runs.events import Attempt, Event, Finding, ItemDone, ItemStarted, Report, reported
from ....video.encoding import Encoding
from ....video.stored import open_encoding, stored_name, write_encoding
from ..rows import EncodingRow
from ..spec import CompressionSpec, Protocol, ReferenceFacts, Summary
from .load_times import Case, Timing, time_cases, with_timing
from .quality import compare_depth, compare_frames, save_errors, with_quality
from .reference import Reference, prepare_reference

if TYPE_CHECKING:
    from .scoring import Scorer


@dataclass
class Trials:
    """The trial encodings of one source of a run."""

    reference: Reference
    protocol: Protocol
    attempt: Attempt[EncodingRow]
    scorer: "Scorer | None" = None

    def rows(self, encoding: Encoding, report: Report) -> Generator[Event, None, list[EncodingRow]]:
        """Measures it as one item of the run, unless an earlier attempt has."""
        key, label = self.item_key(encoding), f"{encoding.label}: "
        if rows := self.attempt.finished.get(key):
            return rows
        yield ItemStarted(key)
        steps = part(self.measure(encoding), 0, 0.5 if self.scorer else 1, label)
        rows = yield from reported(steps, report)
        if self.scorer:
            rows = yield from reported(part(self.scorer.scored(rows), 0.5, 1, label), report)
        yield ItemDone(key, rows)
        return rows

    def item_key(self, encoding: Encoding) -> str:
        return f"{self.reference.folder.name}/{encoding.slug}"

    def path_of(self, encoding: Encoding) -> Path:
        return self.reference.folder / stored_name(encoding)

    def measure(self, encoding: Encoding) -> Steps[list[EncodingRow]]:
        """A failure becomes rows that say why."""
        reference, protocol, path = self.reference, self.protocol, self.path_of(encoding)
        cases = [Case(path, *pair) for pair in product(protocol.patterns, protocol.decoders)]
        row = _unmeasured(reference.facts, encoding)
        timings: Iterable[Timing | Exception]
        try:
            if self.item_key(encoding) == self.attempt.crashed_on:
                raise RuntimeError("A library crashed on this setting; see the run's worker.log.")
            yield 0.0, "encoding"
            row = _encoded(row, reference, path)
            yield 0.45, "scoring"
            row = _compared(row, reference, path, protocol.vmaf)
            yield 0.65, "timing"
            timings = time_cases(reference, cases, protocol.seed).values()
        except Exception as error:
            timings = [error for _ in cases]
        return [
            with_timing(replace(row, pattern=case.pattern, decoder=case.decoder), timing)
            for case, timing in zip(cases, timings, strict=True)
        ]


def set_up(
    spec: CompressionSpec,
    number: int,
    attempt: Attempt[EncodingRow],
    reports: tuple[Report, Report],
) -> Generator[Event, None, Trials]:
    """Saves the original frames of that source, and then shows them to any model."""
    subject, folder = spec.subjects[number], attempt.folder / f"source-{number}"
    for share in prepare_reference(subject, folder):
        yield reports[0](share, f"Reading {subject.name} and saving the PNG baseline")
    trials = Trials(Reference(folder), spec.protocol, attempt)
    yield Finding(Summary(sources={subject.name: trials.reference.facts}))
    if spec.scoring:
        from .scoring import Scorer  # ONNX Runtime is slow to import

        trials.scorer = Scorer(spec.scoring, trials.reference, attempt.folder)
        found = yield from reported(trials.scorer.prepare(), reports[1])
        yield Finding(Summary(judged={subject.name: found}))
    return trials


def _unmeasured(facts: ReferenceFacts, encoding: Encoding) -> EncodingRow:
    return EncodingRow(
        source=facts["name"],
        camera=facts["camera"],
        episode=facts["episode"],
        frames=facts["frames"],
        width=facts["width"],
        height=facts["height"],
        png_bytes=facts["png_bytes"],
        **encoding.model_dump(),
    )


def _encoded(row: EncodingRow, reference: Reference, path: Path) -> EncodingRow:
    reference.keep_raw_copy()
    encoding, start = row.encoding, time.perf_counter()
    write_encoding(reference, reference.size_wh, reference.fps, encoding, path, reference.depth)
    seconds, size = time.perf_counter() - start, disk_bytes(path)
    return replace(
        row,
        path=f"{reference.folder.name}/{path.name}",
        bytes=size,
        compression_factor=row.png_bytes / size,
        bits_per_pixel=8 * size / (row.frames * row.width * row.height),
        encode_fps=row.frames / seconds,
        size_vs_source=size / reference.facts["bytes"],
    )


def _compared(row: EncodingRow, reference: Reference, path: Path, with_vmaf: bool) -> EncodingRow:
    with open_encoding(path) as decoded:
        if reference.depth:
            farthest, blank = reference.facts["depth_range"][1], reference.facts["depth_blank"]
            errors, row = compare_depth(row, reference, decoded, farthest, blank)
        else:
            regions = reference.regions()
            errors = compare_frames(reference, decoded, with_vmaf, regions)
            row = replace(with_quality(row, errors), **(regions.columns() if regions else {}))
    save_errors(errors, path)
    return row

"""Measures the encodings of one source: encode once, score once, time every way of reading."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....base.errors import FramegaugeError
from ....base.machine import usable_cores
from ....base.steps import Record, Steps, part
from ....base.workspace import disk_bytes
from ....metrics.contention import wait_until_quiet
from ....runs.events import Attempt, Event, Finding, ItemDone, ItemStarted, Report, reported
from ....runs.rows import OK, ok_rows
from ....sources.opening import open_spec
from ....sources.source import Source
from ....video.decoders import OURS
from ....video.encoding import Encoding
from ....video.resized_frames import ResizedFrames
from ....video.stored import open_encoding, stored_name, write_encoding
from ..rows import EncodingRow, shape_columns
from ..spec import (
    TODAY,
    CompressionSpec,
    Final,
    Protocol,
    ReferenceFacts,
    ScoredFacts,
    Subject,
    Summary,
)
from .load_times import Case, Timing, time_cases, time_source, with_timing
from .quality import compare_depth, compare_frames, save_errors, with_quality
from .reference import Reference, prepare_reference

if TYPE_CHECKING:
    from ..probe.probe import Probe
    from .scoring import Scorer

_RETIMINGS = 2
_FINAL_REQUESTS, _FINAL_SECONDS = 200, 6
_TIMED = ("pattern", "decoder", "load_ms", "is_noisy")


@dataclass
class Trials:
    """The trial encodings of one source of a run."""

    subject: Subject
    reference: Reference
    protocol: Protocol
    attempt: Attempt[EncodingRow]
    scorer: "Scorer | None" = None
    scored: ScoredFacts | None = None  # what it found on the originals
    probe: "Probe | None" = None
    measured: dict[Encoding, list[EncodingRow]] = field(default_factory=dict)
    present: list[Record] = field(default_factory=list)  # the timings of the source itself

    def rows(self, encoding: Encoding, report: Report) -> Generator[Event, None, list[EncodingRow]]:
        """Measures it as one item of the run, unless an earlier attempt has."""
        key, label = self.item_key(encoding), f"{encoding.label}: "
        if rows := self.attempt.finished.get(key):
            self.measured[encoding] = rows
            return rows
        yield ItemStarted(key)
        steps = part(self.with_probe(encoding), 0, 0.5 if self.scorer else 1, label)
        rows = yield from reported(steps, report)
        if self.scorer:
            rows = yield from reported(part(self.scorer.scored(rows), 0.5, 1, label), report)
        yield self.done(encoding, rows)
        return rows

    def with_probe(self, encoding: Encoding) -> Steps[list[EncodingRow]]:
        if not self.probe:
            return (yield from self.measure(encoding))
        rows = yield from part(self.measure(encoding), 0, 0.2)
        return (yield from part(self.probe.probed(rows), 0.2, 1))

    def done(self, encoding: Encoding, rows: list[EncodingRow]) -> ItemDone:
        self.measured[encoding] = rows
        return ItemDone(self.item_key(encoding), rows)

    @property
    def is_noisy(self) -> bool:
        return any(one["is_noisy"] for one in self.present) or any(
            row.is_noisy for rows in self.measured.values() for row in ok_rows(rows)
        )

    def timed_again(self, rows: Sequence[EncodingRow], seed: int) -> list[EncodingRow]:
        """All in one loop."""
        cases = [self.case_of(row.encoding, row.pattern, row.decoder) for row in rows]
        timed = dict.fromkeys(
            case for case, row in zip(cases, rows, strict=True) if row.status == OK
        )
        timings = time_cases(self.reference, list(timed), seed, self.subject.as_lerobot)
        return [
            with_timing(row, timings[case]) if row.status == OK else row
            for case, row in zip(cases, rows, strict=True)
        ]

    def final(self, encodings: Sequence[Encoding]) -> Generator[Event, None, Final]:
        """Times them and the source in one loop, also with our reader, and keeps those times."""
        (pattern,), (decoder,) = self.protocol.patterns, self.protocol.decoders
        slugs = {
            self.case_of(encoding, pattern, one): encoding.slug
            for encoding, one in product(encodings, (decoder, OURS))
        }
        with ExitStack() as stack:
            source, today = None, self.case_of(None, pattern, decoder)
            if self.present:  # else it is gone, or has changed, or the decoder cannot read it
                with suppress(FramegaugeError, OSError):
                    source = stack.enter_context(open_spec(self.subject.source))
                    slugs[today] = TODAY
            timed = self._timed_at_length(list(slugs), source)
        for encoding in encodings:
            if timing := timed.get(self.case_of(encoding, pattern, decoder)):
                row = with_timing(self.measured[encoding][0], timing)
                yield self.done(encoding, [replace(row, is_timed_again=True)])
        if today in timed:
            yield self._found_present({today: timed[today]})
        load_ms: dict[str, dict[str, list[float]]] = {}
        for case, timing in timed.items():
            load_ms.setdefault(case.decoder, {})[slugs[case]] = np.round(timing.load_ms, 4).tolist()
        is_noisy = any(one.was_busy for one in timed.values())
        tried = [encoding.slug for encoding in encodings]
        final = Final(slugs=tried, load_ms=load_ms, is_noisy=is_noisy, cores=usable_cores())
        yield Finding(Summary(final=final))
        return final

    def _timed_at_length(self, cases: list[Case], source: Source | None) -> dict[Case, Timing]:
        # On other requests, so that the luck which made them finalists counts only once.
        how = self.protocol.seed + 1, self.subject.as_lerobot, source
        timings = time_cases(self.reference, cases, *how, _FINAL_REQUESTS, _FINAL_SECONDS)
        return {case: one for case, one in timings.items() if isinstance(one, Timing)}

    def without_noise(self, report: Callable[[str], Event]) -> Iterator[Event]:
        """Takes the timings again that a busy machine spoilt, for as long as it is quiet."""
        for _ in range(_RETIMINGS):
            noisy = [key for key, rows in self.measured.items() if any(r.is_noisy for r in rows)]
            for encoding in noisy:
                yield report("The machine was busy: timing again")
                if not wait_until_quiet():
                    return
                yield self.done(
                    encoding, self.timed_again(self.measured[encoding], self.protocol.seed)
                )
            if any(one["is_noisy"] for one in self.present) and wait_until_quiet():
                yield from self.time_present()

    def time_present(self) -> Iterator[Event]:
        """A source that is gone, or that a decoder cannot read, has no timing."""
        subject, key = self.subject, f"{self.reference.folder.name}/source"
        cases, timings = self._cases(None), {}
        if key != self.attempt.crashed_on and not self.reference.facts.get("has_changed"):
            yield ItemStarted(key)
            with suppress(FramegaugeError, OSError), open_spec(subject.source) as source:
                seed = self.protocol.seed
                timings = time_source(self.reference, source, cases, seed, subject.as_lerobot)
        yield self._found_present(timings)

    def _found_present(self, timings: Mapping[Case, Timing | Exception]) -> Finding:
        rows = [
            with_timing(EncodingRow(pattern=case.pattern, decoder=case.decoder), timing)
            for case, timing in timings.items()
        ]
        self.present = [
            {name: row[name] for name in _TIMED} | {"speed": row.load_speed}
            for row in ok_rows(rows)
        ]
        return Finding(Summary(present={self.subject.name: self.present}))

    def case_of(self, encoding: Encoding | None, pattern: str, decoder: str) -> Case:
        """Without an encoding, that of the source."""
        size_wh = self.reference.size_wh
        if encoding is None:
            return Case(None, size_wh, pattern, decoder)
        return Case(self.path_of(encoding), encoding.stored_wh(size_wh), pattern, decoder)

    def _cases(self, encoding: Encoding | None) -> list[Case]:
        pairs = product(self.protocol.patterns, self.protocol.decoders)
        return [self.case_of(encoding, *pair) for pair in pairs]

    def item_key(self, encoding: Encoding) -> str:
        return f"{self.reference.folder.name}/{encoding.slug}"

    def path_of(self, encoding: Encoding) -> Path:
        return self.reference.folder / stored_name(encoding)

    def measure(self, encoding: Encoding) -> Steps[list[EncodingRow]]:
        """A failure becomes rows that say why."""
        reference, protocol, path = self.reference, self.protocol, self.path_of(encoding)
        cases, row = self._cases(encoding), _unmeasured(reference.facts, encoding)
        timings: Iterable[Timing | Exception]
        try:
            if self.item_key(encoding) == self.attempt.crashed_on:
                raise RuntimeError("A library crashed on this setting; see the run's worker.log.")
            yield 0.0, "encoding"
            row = _encoded(row, reference, path)
            yield 0.45, "scoring"
            row = _compared(row, reference, path, protocol.vmaf)
            yield 0.65, "timing"
            timings = time_cases(reference, cases, protocol.seed, self.subject.as_lerobot).values()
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
    encodings: Sequence[Encoding],
    earlier: Trials | None = None,
) -> Generator[Event, None, Trials]:
    """Saves the original frames of that source, times it, and shows the frames to any model.

    Episodes of one camera share the probe of the `earlier` one.
    """
    subject, folder = spec.subjects[number], attempt.folder / f"source-{number}"
    for share in prepare_reference(subject, folder, encodings, spec.protocol.train_wh):
        yield reports[0](share, f"Reading {subject.name} and saving the PNG baseline")
    trials = Trials(subject, Reference(folder), spec.protocol, attempt)
    yield Finding(Summary(sources={subject.name: trials.reference.facts}))
    trials.present = attempt.summary.get("present", {}).get(subject.name, [])
    if not trials.present:
        yield from trials.time_present()
    if spec.scoring:
        from .scoring import Scorer  # ONNX Runtime is slow to import

        trials.scorer = Scorer(spec.scoring, subject, trials.reference, attempt.folder)
        trials.scored = yield from reported(trials.scorer.prepare(), reports[1])
        yield Finding(Summary(judged={subject.name: trials.scored}))
    if subject.is_probed:
        from ..probe.probe import Probe

        trials.probe = Probe(subject.source, spec.protocol, folder)
        if earlier and earlier.probe and earlier.probe.source == trials.probe.source:
            trials.probe = earlier.probe
        facts = yield from reported(trials.probe.prepare(), reports[1])
        yield Finding(Summary(probes={subject.name: facts}))
    return trials


def _unmeasured(facts: ReferenceFacts, encoding: Encoding) -> EncodingRow:
    return EncodingRow(
        source=facts["name"],
        camera=facts["camera"],
        episode=facts["episode"],
        frames=facts["frames"],
        png_bytes=facts["png_bytes"],
        **shape_columns(encoding, (facts["width"], facts["height"]), facts.get("train_wh")),
    )


def _encoded(row: EncodingRow, reference: Reference, path: Path) -> EncodingRow:
    size_wh, fps, depth = (row.stored_width, row.stored_height), reference.fps, reference.depth
    frames, samples = reference.frames_at(size_wh), reference.samples
    start = time.perf_counter()
    write_encoding(frames, size_wh, fps, row.encoding, path, depth, samples=samples)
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
    originals = reference.frames_at(reference.seen_wh)
    with ResizedFrames(open_encoding(path), reference.seen_wh) as decoded:
        if reference.depth:
            farthest, blank = reference.facts["depth_range"][1], reference.facts["depth_blank"]
            errors, row = compare_depth(row, originals, decoded, farthest, blank)
        else:
            regions = reference.regions()
            errors = compare_frames(originals, decoded, with_vmaf, regions)
            row = replace(with_quality(row, errors), **(regions.columns() if regions else {}))
    save_errors(errors, path)
    return row

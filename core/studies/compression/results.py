"""What the results of a sweep and of a recommendation share."""

import shlex
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from ...base.errors import FramegaugeError
from ...base.steps import Record
from ...base.text import counted
from ...models.options import runs_on
from ...models.terms import POSE
from ...reports import drawing
from ...reports.charts import Plot
from ...reports.headline import Headline
from ...reports.html import charts, each
from ...reports.results import Results, Table, table_of
from ...runs.rows import OK, grouped, ok_rows
from ...sources.lerobot.recording import is_lerobot, recording_options
from ...video.depth import DepthScale
from ...video.encoding import Encoding
from . import details
from .applying import Promise, transcode_command
from .charts import tradeoff
from .effects import NOTHING_FOUND, effect_sentence
from .headline import Finding
from .limits import LOAD, PROBE, Limits
from .measure.quality import load_errors
from .pick import Present
from .probe.belief import doubt_of, probe_notes
from .report import changed_frames, worst_frame
from .rows import CONDITIONS, MEASURES, EncodingRow, by_condition
from .spec import CompressionSpec, ReferenceFacts, Summary
from .standings import Standing, short_table
from .tradeoffs import front_of
from .verdict import outcome, row_warnings, scoring_notes

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_MOST_BOXES = 30
_REPORT_LINES = (
    ("tradeoff", "load_speed"),
    ("action_error",),
    ("load_times",),
    ("regions",),
    ("agreement", "agreement_by_size"),
)

AnyStudy = TypeVar("AnyStudy", bound=CompressionSpec)


class Answer(NamedTuple):
    """What a run comes to, for some of its rows and under some limits."""

    headline: Headline
    sentences: list[str]
    details: list[str]
    featured: list[EncodingRow]  # for each source, the row that is named
    promises: dict[str, dict[str | None, Promise]]  # what to write: by location, and by camera
    limits: dict[str, Limits]  # by source
    verdicts: dict[str, str]  # by a row's key: that it is advised, or why not
    failing: set[str]  # the keys of the rows that miss a limit
    longest_gops: dict[str, int] = {}  # noqa: RUF012 - by source, where today's GOP is a limit

    def first_among(self, rows: list[EncodingRow]) -> EncodingRow:
        """The row to show first."""
        keys = {row.key for row in rows}
        return next((row for row in self.featured if row.key in keys), ok_rows(rows)[0])


class CompressionResults(Results[AnyStudy, EncodingRow]):
    row_type = EncodingRow

    @property
    def summary(self) -> Summary:
        return cast(Summary, self.run.summary)

    @abstractmethod
    def answer_for(self, shown: list[EncodingRow], limits: Limits) -> Answer: ...

    @abstractmethod
    def _standings(self) -> list[Standing]: ...

    @cached_property
    def answer(self) -> Answer:
        return self.answer_for(self.rows, self.spec.limits)

    @property
    def verdict(self) -> list[str]:
        return [*self.answer.sentences, *self.answer.details]

    @property
    def headline(self) -> Headline:
        return self.answer.headline

    def _doubts(self, findings: list[Finding]) -> list[str]:
        """What keeps an answer from being plainly good, beyond what its findings say."""
        failed = len({row.path or row.key for row in self.rows if row.status != OK})
        judged = self.summary.get("judged", {}).values()
        nothing = (
            "nobody" if self.spec.scoring and self.spec.scoring.model.task == POSE else "nothing"
        )
        found_nothing = any(one["found_nobody"] for one in judged)
        is_said = any(one.doubt == NOTHING_FOUND for one in findings)
        doubts = {
            "The machine was busy, so load times decided nothing.": not self.timing_trusted,
            f"{counted(failed, 'encoding')} could not be measured.": failed,
            f"The model found {nothing} to judge by.": found_nothing and not is_said,
            "The model looks like a classifier, whose flips a cosine does not see.": any(
                one.get("looks_like") == "classifier" for one in judged
            ),
        }
        return [*(doubt for doubt, holds in doubts.items() if holds), *self._unprobed(findings)]

    def _unprobed(self, findings: list[Finding]) -> list[str]:
        doubts = filter(None, map(doubt_of, self.summary.get("probes", {}).values()))
        if (doubt := next(doubts, None)) and not any(one.doubt == doubt for one in findings):
            return [f"No verdict on the action error: {doubt.because}."]
        return []

    @cached_property
    def timing_trusted(self) -> bool:
        present = [one for timed in self.summary.get("present", {}).values() for one in timed]
        is_noisy = any(one["is_noisy"] for one in present)
        return not (is_noisy or any(row.is_noisy for row in ok_rows(self.rows)))

    @property
    def command(self) -> str | None:
        return self.transcode_command

    @cached_property
    def transcode_command(self) -> str | None:
        return self.transcode_command_for(self.answer)

    def transcode_command_for(self, answer: Answer) -> str | None:
        """`transcode`, in a line for each dataset."""
        facts = {one["location"]: one for one in self.summary.get("sources", {}).values()}
        lines = (transcode_command(facts[key], one) for key, one in answer.promises.items())
        return "\n".join(filter(None, lines)) or None

    def measured(self, location: str) -> dict[str | None, dict[Encoding, Promise]]:
        """By camera, what each encoding that was measured is expected to come to."""
        return {camera: dict(one) for camera, one in self._projected.get(location, {}).items()}

    @cached_property
    def _projected(self) -> dict[str, dict[str | None, dict[Encoding, Promise]]]:
        parts = defaultdict(list)
        for row, *_ in grouped(ok_rows(self.rows), ("source", "encoding")).values():
            parts[self.source_facts(row)["location"], row.camera, row.encoding].append(row)
        found: dict[str, dict[str | None, dict[Encoding, Promise]]] = {}
        for (location, camera, encoding), rows in parts.items():
            promise = Promise.projected(rows, self.source_facts(rows[0]), self.spec.limits)
            found.setdefault(location, {}).setdefault(camera, {})[encoding] = promise
        return found

    def present(self, like: EncodingRow) -> Present:
        return Present.of([like], self.summary, self.timing_trusted)

    def describe(self, row: EncodingRow) -> str:
        return f"{row.label} takes {outcome(row, self.present(row), self._as_lerobot(row))}"

    def _as_lerobot(self, row: EncodingRow) -> bool:
        return any(one.as_lerobot for one in self.spec.subjects if one.name == row.source)

    @property
    def warnings(self) -> list[str]:
        scoring = self.spec.scoring
        notes = scoring_notes(scoring.model, self.summary) if scoring else []
        for name, facts in self.summary.get("probes", {}).items():
            notes += probe_notes(facts, name.partition(" · episode ")[0])
        return [*self.spec.warnings, *dict.fromkeys(notes), *row_warnings(self.rows)]

    def summary_table(self, brief: bool = False) -> Table:
        if brief and (standings := self._standings()):
            return short_table(standings)
        keys = [*CONDITIONS, *(["precision"] if any(row.precision for row in self.rows) else [])]
        words = {key: itemgetter(key) for key in keys} | {"encoding": itemgetter("label")}
        numbers = [name for name, measure in MEASURES.items() if measure.brief]
        return table_of(
            self.rows, words, numbers, ("load speed × PNG (95%)", lambda row: row.load_speed)
        )

    def _other_readings(self, row: EncodingRow) -> list[EncodingRow]:
        return [one for one in details.siblings(row, self.rows) if one.key != row.key]

    def conditions(self) -> list[str]:
        placed = dict.fromkeys(map(runs_on, self.summary.get("judged", {}).values()))
        run = f"Run {self.run.id}, seed {self.spec.protocol.seed}, one decoding thread"
        if "pyav" in self.spec.protocol.decoders and any(map(self._as_lerobot, self.rows)):
            run += ", but FFmpeg's default in LeRobot's pyav decoding"
        return [*placed, run]

    @property
    def tip(self) -> str | None:
        if (recording := self._recording) is None:
            return None
        return f"{recording[1]} {shlex.join(recording[0])}".strip()

    def findings(self) -> Record:
        recording = {"lerobot_options": self._recording[0]} if self._recording else {}
        command = self.transcode_command
        found = {"timing_trusted": self.timing_trusted, "transcode_command": command, **recording}
        probes = {
            name: {**facts, "doubt": doubt._asdict() if doubt else None}
            for name, facts in self.summary.get("probes", {}).items()
            for doubt in [doubt_of(facts, self.spec.limits.get(PROBE))]
        }
        return found | ({"probes": probes} if probes else {})

    @property
    def _recording(self) -> tuple[list[str], str] | None:
        rows = [row for row in self.answer.featured if is_lerobot(self.source_facts(row))]
        return self.recording_of(rows[0]) if rows else None

    def recording_of(self, row: EncodingRow) -> tuple[list[str], str]:
        """The options with which LeRobot records so, and a sentence on them."""
        scale = self.source_facts(row).get("depth_scale")
        return recording_options(row.encoding, DepthScale(*scale) if scale else None)

    def lerobot_default(self, like: EncodingRow) -> EncodingRow | None:
        """Its row for that source and those conditions."""
        stored = self.summary.get("lerobot_default", {}).get(like.source, [])
        rows = ok_rows(map(EncodingRow.from_records, stored))
        return next((row for row in rows if all(row[key] == like[key] for key in CONDITIONS)), None)

    def featured(self, among: list[EncodingRow]) -> EncodingRow:
        return self.answer_for(among, self.spec.limits).first_among(among)

    def source_facts(self, row: EncodingRow) -> ReferenceFacts:
        return self.summary["sources"][row.source]

    def on_originals(self, row: EncodingRow) -> dict[str, float]:
        """By precision, the model's agreement where nothing is compressed."""
        return self.summary["judged"][row.source].get("on_originals", {})

    def against_labels(self, row: EncodingRow) -> Record:
        """FP32's accuracy or AP where nothing is compressed; empty without labels."""
        return self.summary["judged"][row.source].get("against_labels", {})

    def effect_of(self, row: EncodingRow) -> str | None:
        """A sentence on the answers that changed, and on what that costs against labels."""
        return (
            None
            if row.agreement is None
            else effect_sentence(row, self.against_labels(row), f"as {row.label}")
        )

    def tradeoff_plot(
        self,
        rows: list[EncodingRow],
        answer: Answer,
        x: str = "compression_factor",
        y: str = "psnr",
        logs_xy: tuple[bool | None, bool | None] = (None, None),
        overlaid: Mapping[str, str] = {},
    ) -> Plot:
        """With the answer marked; of one source, also with its limits and what there is today."""
        plot = tradeoff(rows, x, y, *logs_xy, overlaid)
        own = [row for row in rows if row.run == self.run.id]
        if len(grouped(own, CONDITIONS)) == 1:
            today, default = self.present(own[0]), self.lerobot_default(own[0])
            plot = details.with_landmarks(plot, x, y, today, default)
        limits = [answer.limits.get(source, {}) for (source,) in grouped(own, ("source",))]
        if limits and all(one == limits[0] for one in limits):
            plot = details.with_limits(plot, x, y, limits[0])
        plot = details.with_verdicts(plot, answer.verdicts, answer.failing)
        return details.with_lossless_near(plot) if MEASURES[y].unit == "dB" else plot

    def figures(self, row: EncodingRow | None = None) -> dict[str, "Figure"]:
        """Of that row's source and conditions, with the row marked."""
        if not ok_rows(self.rows):
            return {}
        row = row or self.featured(self.rows)
        peers = by_condition(self.rows)[(*(row[key] for key in CONDITIONS), row.precision)]
        facts, figures = self.source_facts(row), {}
        probed = {} if row.probe_error is None else {"action_error": PROBE}
        for name, y in {"tradeoff": "psnr", "load_speed": LOAD, **probed}.items():
            plot = self.tradeoff_plot(peers, self.answer, y=y)
            figures[name] = drawing.draw_plot(plot, row.key, 380)
        front = sorted(front_of(peers), key=lambda one: one.bytes)
        boxes = peers if len(peers) <= _MOST_BOXES else front[:_MOST_BOXES]
        figures["load_times"] = drawing.draw_distributions(details.latencies(boxes))
        with suppress(FramegaugeError):  # its files are gone; the rows still give the others
            timeline = details.error_timeline(
                load_errors(Path(row.path)), row.codec, facts["start"]
            )
            figures["frame_errors"] = drawing.draw_timeline(timeline, 220)
        if by_region := details.region_heatmap(peers):
            figures["regions"] = drawing.draw_heatmap(by_region)
        if scored := details.scored_rows(self.rows, row):
            grid = details.agreement_heatmap(scored, self.on_originals(row))
            figures["agreement"] = drawing.draw_heatmap(grid)
            figures["agreement_by_size"] = drawing.draw_plot(
                details.agreement_against_size(scored, self.answer.limits.get(row.source, {}))
            )
        return figures

    def sections(self) -> Iterator[str]:
        for rows in grouped(ok_rows(self.rows), ("source",)).values():
            yield from self._section(rows)

    def _section(self, rows: list[EncodingRow]) -> Iterator[str]:
        named = (row for row in self.answer.featured if row.source == rows[0].source)
        featured = next(named, rows[0])
        yield each("h2", [featured.source])
        yield each("p", [f"Load times: {featured.pattern}, {featured.decoder} decoder."])
        figures = self.figures(featured)
        for names in _REPORT_LINES:
            if names[0] in figures:
                yield charts(figures[name] for name in names)
        if featured.agreement is not None:
            yield each("h3", [f"Where {featured.model} changed its mind in {featured.label}"])
            yield changed_frames(featured, self.source_facts(featured)["start"])
        front = sorted(front_of(next(iter(by_condition(rows).values()))), key=lambda row: row.bytes)
        for row in {row.path: row for row in (featured, front[0], front[-1])}.values():
            yield each("h3", [f"Worst frame of {row.label}"])
            try:
                yield worst_frame(row, self.source_facts(row))
            except FramegaugeError as error:
                yield each("p", [str(error)])

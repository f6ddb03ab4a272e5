"""What a sweep or a recommendation comes to."""

import shlex
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import TypeVar, cast

from ...base.errors import FramegaugeError
from ...base.steps import Record
from ...models.options import runs_on
from ...reports import drawing
from ...reports.html import charts, each
from ...reports.results import Results, Table, table_of
from ...runs.rows import grouped, ok_rows, varying
from ...sources.lerobot.recording import is_lerobot, recording_options
from ...video.depth import DepthScale
from . import details
from .advice import Advice, advice_of
from .charts import tradeoff
from .presets import factor_tables
from .report import worst_frame
from .rows import CONDITIONS, MEASURES, EncodingRow, by_condition
from .spec import CompressionSpec, RecommendSpec, ReferenceFacts, Summary, SweepSpec
from .verdict import (
    Spread,
    balanced,
    best_spread,
    front_of,
    row_warnings,
    scoring_notes,
    spread_verdict,
    sweep_verdict,
)

_MOST_BOXES = 30

AnyStudy = TypeVar("AnyStudy", bound=CompressionSpec)


class CompressionResults(Results[AnyStudy, EncodingRow]):
    row_type = EncodingRow

    @property
    def summary(self) -> Summary:
        return cast(Summary, self.run.summary)

    @property
    def verdict(self) -> list[str]:
        return spread_verdict(self.rows) or sweep_verdict(self.rows)

    def answer_for(self, shown: list[EncodingRow]) -> tuple[list[str], list[str]]:
        """The verdict where only some rows are shown, and its details."""
        return spread_verdict(self.rows) + sweep_verdict(shown), []

    @property
    def warnings(self) -> list[str]:
        scoring, scored = self.spec.scoring, self.summary.get("judged", {})
        notes = scoring_notes(scoring.model, scored) if scoring else []
        return [*self.spec.warnings, *notes, *row_warnings(self.rows)]

    def summary_table(self, brief: bool = False) -> Table:
        rows = ok_rows(self.rows) if brief else self.rows
        keys = varying(rows, CONDITIONS) if brief else list(CONDITIONS)
        keys += ["precision"] if any(row.precision for row in rows) else []
        words = {key: itemgetter(key) for key in keys} | {"encoding": itemgetter("label")}
        numbers = [name for name, measure in MEASURES.items() if measure.brief]
        return table_of(
            rows, words, numbers, ("load speed × PNG (95%)", lambda row: row.load_speed)
        )

    def conditions(self) -> list[str]:
        placed = dict.fromkeys(map(runs_on, self.summary.get("judged", {}).values()))
        return [*placed, f"Run {self.run.id}, seed {self.spec.protocol.seed}, one decoding thread"]

    @property
    def tip(self) -> str | None:
        if (recording := self._recording) is None:
            return None
        return f"{recording[1]} {shlex.join(recording[0])}".strip()

    def findings(self) -> Record:
        return {"lerobot_options": self._recording[0]} if self._recording else {}

    @property
    def _recording(self) -> tuple[list[str], str] | None:
        if not (rows := [row for row in ok_rows(self.rows) if is_lerobot(self.source_facts(row))]):
            return None
        return self.recording_of((best_spread(rows) or Spread([self.featured(rows)])).rows[0])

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
        """The row to show first."""
        return balanced(next(iter(by_condition(among).values())))

    def source_facts(self, row: EncodingRow) -> ReferenceFacts:
        return self.summary["sources"][row.source]

    def on_originals(self, row: EncodingRow) -> dict[str, float]:
        """By precision, the model's agreement where nothing is compressed."""
        return self.summary["judged"][row.source].get("on_originals", {})

    def sections(self) -> Iterator[str]:
        for rows in grouped(ok_rows(self.rows), ("source",)).values():
            yield from self._section(rows)

    def _section(self, rows: list[EncodingRow]) -> Iterator[str]:
        featured, first = self.featured(rows), next(iter(by_condition(rows).values()))
        yield each("h2", [featured.source])
        yield each("p", [f"Load times: {first[0].pattern}, {first[0].decoder} decoder."])
        yield charts(
            drawing.draw_plot(tradeoff(first, "compression_factor", y), featured.key, 380)
            for y in ("psnr", "load_time_factor")
        )
        front = sorted(front_of(first), key=lambda row: row.bytes)
        boxes = first if len(first) <= _MOST_BOXES else front[:_MOST_BOXES]
        yield charts([drawing.draw_distributions(details.latencies(boxes))])
        if by_region := details.region_heatmap(first):
            yield charts([drawing.draw_heatmap(by_region)])
        if scored := details.scored_rows(rows, featured):
            grid = details.agreement_heatmap(scored, self.on_originals(featured))
            plot = details.agreement_against_size(scored)
            yield charts([drawing.draw_heatmap(grid), drawing.draw_plot(plot)])
        for row in {row.path: row for row in (featured, front[0], front[-1])}.values():
            yield each("h3", [f"Worst frame of {row.label}"])
            try:
                yield worst_frame(row, self.source_facts(row))
            except FramegaugeError as error:
                yield each("p", [str(error)])


class SweepResults(CompressionResults[SweepSpec]):
    spec_type = SweepSpec

    @property
    def tables(self) -> str:
        return factor_tables(self.spec.preset, self.rows)


class RecommendResults(CompressionResults[RecommendSpec]):
    spec_type = RecommendSpec

    @cached_property
    def advice(self) -> Advice | None:
        """Once the search has ended."""
        return advice_of(self.spec, self.summary, self.rows) if "best" in self.summary else None

    @property
    def verdict(self) -> list[str]:
        return self.advice.sentences if self.advice else []

    def answer_for(self, shown: list[EncodingRow]) -> tuple[list[str], list[str]]:
        return self.verdict[:1], self.verdict[1:]

    @property
    def command(self) -> str | None:
        return self.advice.command if self.advice else None

    @property
    def _recording(self) -> tuple[list[str], str] | None:
        return super()._recording if self.advice and self.advice.best else None

    def featured(self, among: list[EncodingRow]) -> EncodingRow:
        answer = self.advice and (self.advice.best or self.advice.nearest)
        shown = [row for row in among if answer and row.key == answer.key]
        return shown[0] if shown else super().featured(among)

    def findings(self) -> Record:
        if (advice := self.advice) is None:
            return {"best": None, "nearest": None, "encodes": len(self.rows)}
        return super().findings() | {
            "best": advice.best and advice.best.record(),
            "nearest": advice.nearest and advice.nearest.record(),
            "binding": advice.binding,
            "encodes": advice.encodes,
            "projected_bytes": advice.projected_bytes,
            "command": advice.command,
        }

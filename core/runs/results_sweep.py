"""What a sweep or a recommendation comes to."""

from functools import cached_property

from ..base.events import Record
from ..base.text import human_bytes
from ..sources.lerobot.recording import recording_options
from ..studies.advice import Advice, advice_of
from ..studies.columns import COLUMNS, MEASURES, encoding_of, ok_rows
from ..studies.factor_tables import factor_tables
from ..studies.spread import Spread, best_spread, spread_verdict
from ..studies.verdict import (
    CONDITIONS,
    balanced,
    by_condition,
    judging_notes,
    row_warnings,
    sweep_verdict,
)
from ..video.depth import DepthScale
from .results import Results
from .summary import Table, sweep_table


class SweepResults(Results):
    columns, measures = COLUMNS, MEASURES

    @property
    def verdict(self) -> list[str]:
        if self.run.kind == "recommend":
            return self.advice.sentences if self.advice else []
        return spread_verdict(self.rows) or sweep_verdict(self.rows)

    @property
    def warnings(self) -> list[str]:
        judged = judging_notes(self.run.summary.get("judged", {}))
        return [*self.run.spec["warnings"], *judged, *row_warnings(self.rows)]

    def summary_table(self, brief: bool = False) -> Table:
        if not brief:
            return sweep_table(self.rows, CONDITIONS)
        rows = ok_rows(self.rows)
        return sweep_table(rows, [key for key in CONDITIONS if len({row[key] for row in rows}) > 1])

    @staticmethod
    def label(row: Record) -> str:
        return encoding_of(row).label

    @staticmethod
    def gist(row: Record) -> str:
        if row["psnr"] is None:
            return str(row["status"])
        return f"{human_bytes(row['bytes'])}, {row['psnr']:.1f} dB"

    @property
    def command(self) -> str | None:
        return self.advice.command if self.advice else None

    @property
    def tables(self) -> str:
        return factor_tables(self.run.spec.get("preset"), self.rows)

    @property
    def recording(self) -> tuple[list[str], str] | None:
        rows = [row for row in ok_rows(self.rows) if row["camera"]]
        if not rows or (self.run.kind == "recommend" and not (self.advice and self.advice.best)):
            return None
        chosen = (best_spread(rows) or Spread([self.featured(rows)])).rows[0]
        return self.recording_of(chosen)

    def recording_of(self, row: Record) -> tuple[list[str], str]:
        scale = self.source_facts(row).get("depth_scale")
        return recording_options(encoding_of(row), scale and DepthScale(*scale))

    def lerobot_default(self, like: Record) -> Record | None:
        """Its row for that source and those conditions."""
        rows = ok_rows(self.run.summary.get("lerobot_default", {}).get(like["source"], []))
        same = (row for row in rows if all(row[key] == like[key] for key in CONDITIONS))
        return next(same, None)

    @cached_property
    def advice(self) -> Advice | None:
        """A recommendation's answer, once it has one."""
        run = self.run
        return advice_of(run.spec, run.summary, self.rows) if "best" in run.summary else None

    def featured(self, among: list[Record]) -> Record:
        """The row to show first: a recommendation's answer, else the most balanced."""
        answer = self.advice and (self.advice.best or self.advice.nearest)
        shown = [row for row in among if answer and row["key"] == answer["key"]]
        return shown[0] if shown else balanced(next(iter(by_condition(among).values())))

    def source_facts(self, row: Record) -> Record:
        facts: Record = self.run.summary["sources"][row["source"]]
        return facts

    def on_originals(self, row: Record) -> dict[str, float]:
        """By precision, the model's agreement where nothing is compressed."""
        return dict(self.run.summary["judged"][row["source"]].get("on_originals", {}))

    def _own_record(self) -> Record:
        if self.advice is None:
            unanswered = {"best": None, "nearest": None, "encodes": len(self.rows)}
            return unanswered if self.run.kind == "recommend" else {}
        advice = self.advice
        return {
            "best": advice.best and self._plain(advice.best),
            "nearest": advice.nearest and self._plain(advice.nearest),
            "binding": advice.binding,
            "encodes": advice.encodes,
            "projected_bytes": advice.projected_bytes,
            "command": advice.command,
        }

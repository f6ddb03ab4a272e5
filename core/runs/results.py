"""A run with its rows, and what they come to."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from ..base.events import Record
from ..studies.advice import Advice, advice_of
from ..studies.columns import COLUMNS
from ..studies.factor_tables import factor_tables
from ..studies.verdict import balanced, by_condition, row_warnings, sweep_verdict
from .store import LOG, Run, get_run, rows_of

if TYPE_CHECKING:
    import pandas as pd

_WHOLE_NUMBERS = (
    *("gop", "crf", "quality", "frames", "width", "height", "bytes", "png_bytes"),
    *("max_error", "decoder_max_error", "ssim_frames"),
)


@dataclass(frozen=True)
class Results:
    run: Run
    rows: list[Record]  # each also has its "run", a "key" unique among runs, and timing "samples"

    @classmethod
    def of(cls, run_id: str) -> "Results":
        return cls(get_run(run_id), rows_of(run_id))

    @property
    def plain_rows(self) -> list[Record]:
        return [_plain(row) for row in self.rows]

    @property
    def verdict(self) -> list[str]:
        if self.run.kind == "recommend":
            return self.advice.sentences if self.advice else []
        return sweep_verdict(self.rows)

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

    @property
    def warnings(self) -> list[str]:
        return [*self.run.spec["warnings"], *row_warnings(self.rows)]

    @property
    def tables(self) -> str:
        return factor_tables(self.run.spec.get("preset"), self.rows)

    @property
    def problem(self) -> str | None:
        """Why a run that has ended is not done."""
        run = self.run
        return {
            "failed": run.error,
            "cancelled": f"Run {run.id} was cancelled.",
            "interrupted": f"Run {run.id} was interrupted; its log is {run.folder / LOG}",
        }.get(run.status)

    def record(self) -> Record:
        """Everything, as plain JSON values."""
        return {
            **run_record(self.run),
            "error": self.problem,
            "spec": self.run.spec,
            **self.run.summary,
            **self._advice_record(),
            "verdict": self.verdict,
            "warnings": self.warnings,
            "tables": self.tables,
            "rows": self.plain_rows,
        }

    def _advice_record(self) -> Record:
        if self.advice is None:
            unanswered = {"best": None, "nearest": None, "encodes": len(self.rows)}
            return unanswered if self.run.kind == "recommend" else {}
        advice = self.advice
        return {
            "best": advice.best and _plain(advice.best),
            "nearest": advice.nearest and _plain(advice.nearest),
            "binding": advice.binding,
            "encodes": advice.encodes,
            "projected_bytes": advice.projected_bytes,
            "command": advice.command,
        }

    def table(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and a sweep from the shell does not need it

        table = pd.DataFrame(self.plain_rows, columns=list(COLUMNS))
        return table.astype(dict.fromkeys(_WHOLE_NUMBERS, "Int64"))


def _plain(row: Record) -> Record:
    return {column: row.get(column) for column in COLUMNS}


def run_record(run: Run) -> Record:
    return {
        "run": run.id,
        "status": run.status,
        "kind": run.kind,
        "title": run.title,
        "created": datetime.fromtimestamp(run.created).astimezone().isoformat(timespec="seconds"),
        "progress": run.share_done,
        "worker_pid": run.worker_pid if run.is_active else None,
    }

"""A run with its rows, and what they come to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from ..base.events import Record
from ..base.text import human_bytes
from ..studies import precision_columns
from ..studies.advice import Advice, advice_of
from ..studies.columns import COLUMNS, MEASURES, Measure, encoding_of, ok_rows
from ..studies.factor_tables import factor_tables
from ..studies.precision_verdict import precision_notes, precision_verdict
from ..studies.verdict import (
    CONDITIONS,
    balanced,
    by_condition,
    judging_notes,
    row_warnings,
    sweep_verdict,
)
from .store import LOG, Run, get_run, rows_of
from .summary import Table, precision_table, sweep_table

if TYPE_CHECKING:
    import pandas as pd

_WHOLE_NUMBERS = (
    *("gop", "crf", "quality", "frames", "width", "height", "bytes", "png_bytes"),
    *("max_error", "decoder_max_error", "ssim_frames", "model_frames"),
    *("people_lost", "people_invented", "threads", "batch_size", "peak_memory_bytes"),
    *("warm_up_runs", "timed_runs", "float_layers"),
)


@dataclass(frozen=True)
class Results(ABC):
    run: Run
    rows: list[Record]  # each also has its "run", a "key" unique among runs, and raw "samples"

    columns: ClassVar[tuple[str, ...]]
    measures: ClassVar[dict[str, Measure]]

    @staticmethod
    def of(run_id: str) -> "Results":
        run = get_run(run_id)
        kind = PrecisionResults if run.kind == "quantize" else SweepResults
        return kind(run, [dict.fromkeys(kind.columns) | row for row in rows_of(run_id)])

    @property
    @abstractmethod
    def verdict(self) -> list[str]: ...

    @property
    @abstractmethod
    def warnings(self) -> list[str]: ...

    @abstractmethod
    def summary_table(self, brief: bool = False) -> Table:
        """`brief` leaves out the rows that are not ok, and the columns that do not vary."""

    @staticmethod
    @abstractmethod
    def label(row: Record) -> str: ...

    @staticmethod
    @abstractmethod
    def gist(row: Record) -> str:
        """A row's outcome in a few words."""

    @property
    def command(self) -> str | None:
        """What applies the answer."""
        return None

    @property
    def tables(self) -> str:
        """Further tables, in Markdown."""
        return ""

    @property
    def plain_rows(self) -> list[Record]:
        return list(map(self._plain, self.rows))

    def _plain(self, row: Record) -> Record:
        return {column: row[column] for column in self.columns}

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
            **self._own_record(),
            "verdict": self.verdict,
            "warnings": self.warnings,
            "tables": self.tables,
            "rows": self.plain_rows,
        }

    @abstractmethod
    def _own_record(self) -> Record: ...

    def table(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and a sweep from the shell does not need it

        table = pd.DataFrame(self.plain_rows, columns=list(self.columns))
        return table.astype({name: "Int64" for name in _WHOLE_NUMBERS if name in self.columns})


class SweepResults(Results):
    """Of a sweep or a recommendation."""

    columns, measures = COLUMNS, MEASURES

    @property
    def verdict(self) -> list[str]:
        if self.run.kind == "recommend":
            return self.advice.sentences if self.advice else []
        return sweep_verdict(self.rows)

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


class PrecisionResults(Results):
    columns, measures = precision_columns.COLUMNS, precision_columns.MEASURES

    @property
    def verdict(self) -> list[str]:
        return precision_verdict(self.rows, self.run.spec["quantizing"]["target"])

    @property
    def warnings(self) -> list[str]:
        spec = self.run.spec
        return [
            *spec["warnings"],
            *precision_notes(self.rows, spec["data"]["name"], self.run.summary),
        ]

    def summary_table(self, brief: bool = False) -> Table:
        return precision_table(ok_rows(self.rows) if brief else self.rows)

    @staticmethod
    def label(row: Record) -> str:
        return f"{row['model']} {row['precision']}"

    @staticmethod
    def gist(row: Record) -> str:
        if row["status"] != "ok":
            return str(row["status"])
        agreement = "none" if row["agreement"] is None else f"{row['agreement']:.3f}"
        return f"{human_bytes(row['bytes'])}, agreement {agreement}"

    def _own_record(self) -> Record:
        recipes = {
            row["model"]: row["samples"]["recipe"]
            for row in ok_rows(self.rows)
            if row["precision"] == "int8"
        }
        return {"int8": recipes}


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

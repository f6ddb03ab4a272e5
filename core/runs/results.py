"""A run with its rows, and what they come to."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from ..base.events import Record
from ..studies.columns import COLUMNS
from ..studies.factor_tables import factor_tables
from ..studies.verdict import row_warnings, sweep_verdict
from .control import LOG
from .store import Run, get_run, rows_of

if TYPE_CHECKING:
    import pandas as pd

_WHOLE_NUMBERS = (
    *("gop", "crf", "quality", "frames", "width", "height", "bytes", "png_bytes"),
    *("max_error", "decoder_max_error", "ssim_frames"),
)


@dataclass(frozen=True)
class Results:
    run: Run
    rows: list[Record]  # each with its raw timings under "samples"

    @classmethod
    def of(cls, run_id: str) -> "Results":
        return cls(get_run(run_id), rows_of(run_id, with_samples=True))

    @property
    def plain_rows(self) -> list[Record]:
        return [{column: row.get(column) for column in COLUMNS} for row in self.rows]

    @property
    def verdict(self) -> list[str]:
        return sweep_verdict(self.rows)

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
            "interrupted": f"Run {run.id} was interrupted: its worker died (see {run.folder / LOG}).",
        }.get(run.status)

    def record(self) -> Record:
        """Everything, as plain JSON values."""
        return {
            **run_record(self.run),
            "error": self.problem,
            "spec": self.run.spec,
            **self.run.summary,
            "verdict": self.verdict,
            "warnings": self.warnings,
            "tables": self.tables,
            "rows": self.plain_rows,
        }

    def table(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and a sweep from the shell does not need it

        table = pd.DataFrame(self.plain_rows, columns=list(COLUMNS))
        return table.astype(dict.fromkeys(_WHOLE_NUMBERS, "Int64"))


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

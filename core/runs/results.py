"""A run with its rows, and what they come to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar

from ..base.events import Record
from ..studies.columns import Measure
from .store import LOG, Run, get_run, rows_of
from .summary import Table

if TYPE_CHECKING:
    import pandas as pd

_WHOLE_NUMBERS = (
    *("gop", "crf", "quality", "frames", "width", "height", "bytes", "png_bytes"),
    *("max_error", "decoder_max_error", "ssim_frames", "model_frames"),
    *("people_lost", "people_invented", "threads", "batch_size", "peak_memory_bytes"),
    *("warm_up_runs", "timed_runs", "float_layers"),
    *("flow_frames", "boxes", "workers", "bytes_per_batch"),
    *("episode", "source_bytes", "depth_p99", "depth_max_error", "zeros_lost", "zeros_invented"),
)


@dataclass(frozen=True)
class Results(ABC):
    run: Run
    rows: list[Record]  # each also has its "run", a "key" unique among runs, and raw "samples"

    columns: ClassVar[tuple[str, ...]]
    measures: ClassVar[dict[str, Measure]]

    @staticmethod
    def of(run_id: str) -> "Results":
        # Each of these extends this class.
        from .results_job import JobResults
        from .results_loaders import LoaderResults
        from .results_precision import PrecisionResults
        from .results_sweep import SweepResults

        run = get_run(run_id)
        studies: dict[str, type[Results]] = {"quantize": PrecisionResults, "loaders": LoaderResults}
        kind = JobResults if run.is_job else studies.get(run.kind, SweepResults)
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
    def recording(self) -> tuple[list[str], str] | None:
        """For a LeRobot dataset, the answer as its recorder's options, and a sentence on them."""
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
            **({"lerobot_options": self.recording[0]} if self.recording else {}),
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

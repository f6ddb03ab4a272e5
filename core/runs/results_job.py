"""What a job that writes a dataset comes to."""

from collections import Counter
from typing import ClassVar

from ..base.events import Record
from ..base.text import counted, human_bytes
from ..studies.columns import MEASURES, ok_rows
from .results import Results
from .summary import Table, job_table

_MOST_NOTES = 10


class JobResults(Results):
    """Of a job that writes a dataset: a row for each clip, and for any other file that failed."""

    columns = (
        *("item", "status", "error", "skipped", "path", "frames", "source_bytes", "bytes"),
        *("flow_frames", "boxes", "psnr", "depth_rmse", "notes", "seconds"),
    )
    measures: ClassVar = {name: MEASURES[name] for name in ("bytes", "psnr")}

    @property
    def verdict(self) -> list[str]:
        counts, made = self._own_record(), ok_rows(self.rows)
        before, after = (
            human_bytes(sum(row[key] for row in made)) for key in ("source_bytes", "bytes")
        )
        text = f"Wrote {counted(counts['done'], 'clip')} to {self.run.spec['out']}"
        text += f"; {counts['skipped']:,} were there already" * bool(counts["skipped"])
        text += f"; {counts['failed']:,} failed, so it is not complete" * bool(counts["failed"])
        return [f"{text}." + f" {before} became {after}." * bool(made)]

    @property
    def warnings(self) -> list[str]:
        notes = Counter(note for row in self.rows for note in row["notes"] or [])
        shown = [
            note + f" ({count:,} clips)" * (count > 1)
            for note, count in notes.most_common(_MOST_NOTES)
        ]
        more = ["Further notes are in the rows."] * (len(notes) > _MOST_NOTES)
        return [*self.run.spec["warnings"], *shown, *more, *self.run.summary.get("notes", [])]

    def summary_table(self, brief: bool = False) -> Table:
        return job_table([] if brief else self.rows)  # a terminal has seen each clip go by

    @staticmethod
    def label(row: Record) -> str:
        return str(row["item"])

    @staticmethod
    def gist(row: Record) -> str:
        return (
            "skipped"
            if row["skipped"]
            else human_bytes(row["bytes"])
            if row["status"] == "ok"
            else "failed"
        )

    def _own_record(self) -> Record:
        made = [row for row in ok_rows(self.rows) if row["frames"]]
        skipped = sum(row["skipped"] for row in made)
        failed = len(self.rows) - len(ok_rows(self.rows))
        return {"done": len(made) - skipped, "skipped": skipped, "failed": failed}

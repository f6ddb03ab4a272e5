"""What a job that writes a dataset comes to."""

from collections import Counter
from pathlib import Path
from typing import TypeVar

from ...base.steps import Record
from ...base.text import counted, human_bytes
from ...reports.results import Results, Table, table_of
from ...runs.rows import ok_rows
from .rows import ClipRow
from .spec import JobSpec

_MOST_NOTES = 10

AnyJob = TypeVar("AnyJob", bound=JobSpec)


class JobResults(Results[AnyJob, ClipRow]):
    row_type = ClipRow

    @property
    def verdict(self) -> list[str]:
        counts, made = self.findings(), ok_rows(self.rows)
        clauses = [f"Wrote {counted(counts['done'], 'clip')} to {self.spec.out}"]
        if counts["skipped"]:
            verb = "was" if counts["skipped"] == 1 else "were"
            clauses.append(f"{counts['skipped']:,} {verb} there already")
        if counts["failed"]:
            clauses.append(f"{counts['failed']:,} failed, so it is not complete")
        before, after = sum(row.source_bytes for row in made), sum(row.bytes for row in made)
        sizes = f" {human_bytes(before)} became {human_bytes(after)}." if made else ""
        return [f"{'; '.join(clauses)}.{sizes}"]

    @property
    def warnings(self) -> list[str]:
        notes = Counter(note for row in self.rows for note in row.notes or [])
        shown = [
            f"{note} ({count:,} clips)" if count > 1 else note
            for note, count in notes.most_common(_MOST_NOTES)
        ]
        more = ["Further notes are in the rows."] if len(notes) > _MOST_NOTES else []
        found = [*self.run.summary.get("notes", []), self.run.summary.get("leftovers")]
        return [*self.spec.warnings, *shown, *more, *filter(None, found)]

    def summary_table(self, brief: bool = False) -> Table:
        return table_of(
            [] if brief else self.rows,  # a terminal has seen each clip go by
            {"file": lambda row: row.item},
            ClipRow.measures(),
            ("outcome", lambda row: "skipped" if row.skipped else "written"),
        )

    def findings(self) -> Record:
        made = [row for row in ok_rows(self.rows) if row.frames]
        skipped = sum(row.skipped for row in made)
        failed = len(self.rows) - len(ok_rows(self.rows))
        return {"done": len(made) - skipped, "skipped": skipped, "failed": failed}

    def conditions(self) -> list[str]:
        pool, commit = self.spec.pool, self.spec.commit
        where = f" of the cluster {pool.scheduler}" if pool.scheduler else ""
        run = f"Run {self.run.id}, {counted(pool.workers, 'worker')}{where}"
        return [f"{self.spec.name}: hub commit {commit}", run] if commit else [run]

    @property
    def source_paths(self) -> list[Path]:
        return self.spec.source_paths

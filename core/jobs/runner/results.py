"""What a job that writes a dataset comes to."""

from abc import abstractmethod
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from ...base.errors import FramegaugeError
from ...base.steps import Record
from ...base.text import counted, human_bytes
from ...reports.headline import Headline, KeyFigure
from ...reports.results import Results, Table, table_of
from ...runs.rows import ok_rows
from .output import made_in
from .rows import ClipRow
from .spec import JobSpec

_MOST_NOTES = 10

AnyJob = TypeVar("AnyJob", bound=JobSpec)


class JobResults(Results[AnyJob, ClipRow]):
    row_type = ClipRow

    @property
    @abstractmethod
    def noun(self) -> str:
        """What one row is to the user."""

    @abstractmethod
    def amount(self, rows: list[ClipRow]) -> str:
        """What those rows hold, in the user's terms."""

    @abstractmethod
    def counts(self) -> tuple[KeyFigure, ...]:
        """Of all that is there; the size follows them."""

    @abstractmethod
    def outcome(self) -> Headline:
        """Of a job that is whole, without its figures."""

    @cached_property
    def made(self) -> list[ClipRow]:
        return [row for row in ok_rows(self.rows) if row.frames]

    @cached_property
    def is_whole(self) -> bool:
        return self.run.status == "done" and len(ok_rows(self.rows)) == len(self.rows)

    @property
    def sizes(self) -> tuple[int, int]:
        """Before and after: of the whole dataset, as its estimate has it, or of what is made."""
        whole = self.spec.source_bytes, self.run.summary.get("written_bytes")
        if self.is_whole and whole[0] and whole[1]:
            return whole[0], whole[1]
        return sum(row.source_bytes for row in self.made), sum(row.bytes for row in self.made)

    @property
    def headline(self) -> Headline:
        before, after = self.sizes
        size = KeyFigure(
            "Size", human_bytes(after), f"Of this job's output, made from {human_bytes(before)}."
        )
        figures = (*self.counts(), size) if self.made else ()
        if self.is_whole:
            return self.outcome()._replace(figures=figures)
        failed = len(self.rows) - len(ok_rows(self.rows))
        if self.run.is_active:
            return Headline("Still writing", f"To {self.spec.out}", figures, "neutral")
        if not self.made:
            tone: Literal["neutral", "bad"] = "neutral" if self.run.status == "cancelled" else "bad"
            return Headline("Nothing was written", self._why_not(failed), tone=tone)
        if self.run.status != "done":
            return Headline("Stopped before the end", self._why_not(failed), figures, "caution")
        advice = f"Not complete: {failed:,} of {counted(len(self.made) + failed, self.noun)} failed"
        return Headline(advice, f"The rest is in {self.spec.out}", figures, "caution")

    def _why_not(self, failed: int) -> str:
        if self.run.status == "done":
            return f"All {failed:,} failed." if failed > 1 else "It failed."
        cause = self.run.error if self.run.status == "failed" else f"It was {self.run.status}."
        return f"{cause} Resuming finishes it in {self.spec.out}"

    @property
    def verdict(self) -> list[str]:
        counts, written = self.findings(), [row for row in self.made if not row.skipped]
        clauses = [f"Wrote {self.amount(written) if written else 'nothing'} to {self.spec.out}"]
        if counts["skipped"]:
            verb = "was" if counts["skipped"] == 1 else "were"
            clauses.append(f"{counted(counts['skipped'], self.noun)} {verb} there already")
        if counts["failed"]:
            clauses.append(f"{counts['failed']:,} failed, so it is not complete")
        before, after = map(human_bytes, self.sizes)
        sizes = f" {before} became {after}." if self.made else ""
        return [f"{'; '.join(clauses)}.{sizes}", *self.remarks]

    @property
    def remarks(self) -> list[str]:
        """The rest of the verdict, which the headline does not say."""
        return []

    @property
    def resuming_replaces(self) -> str | None:
        """What resuming would replace, if its folder has other settings by now."""
        with suppress(FramegaugeError):  # a damaged ledger stops the job before it writes
            if (output := self.spec.output).changed_settings():
                made = ((name, "") for name in made_in(self.spec.out, self.run.kind, [])[1])
                return output.replaced(made, self.amount)
        return None

    @property
    def warnings(self) -> list[str]:
        noted = (note for row in self.rows for note in row.notes or [])
        notes = Counter(note for note in noted if note not in self.spec.warnings)
        shown = [
            f"{note} ({count:,} times)" if count > 1 else note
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
        skipped = sum(row.skipped for row in self.made)
        failed = len(self.rows) - len(ok_rows(self.rows))
        return {"done": len(self.made) - skipped, "skipped": skipped, "failed": failed}

    def conditions(self) -> list[str]:
        pool, commit = self.spec.pool, self.spec.commit
        where = f" of the cluster {pool.scheduler}" if pool.scheduler else ""
        run = f"Run {self.run.id}, {counted(pool.workers, 'worker')}{where}"
        return [f"{self.spec.name}: hub commit {commit}", run] if commit else [run]

    @property
    def source_paths(self) -> list[Path]:
        return self.spec.source_paths

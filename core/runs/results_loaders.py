"""What a comparison of loaders comes to."""

from itertools import chain

from ..base.events import Record
from ..studies.columns import ok_rows
from ..studies.loaders import columns
from ..studies.loaders.verdict import loader_code, loaders_verdict, setting_label, winner
from .results import Results
from .summary import Table, loaders_table


class LoaderResults(Results):
    measures = columns.MEASURES
    columns = columns.COLUMNS

    @property
    def verdict(self) -> list[str]:
        return loaders_verdict(self.rows)

    @property
    def warnings(self) -> list[str]:
        found = (self.run.summary.get(part, {}).get("notes", []) for part in ("material", "model"))
        return [*self.run.spec["warnings"], *chain.from_iterable(found)]

    @property
    def command(self) -> str | None:
        best = winner(self.rows)
        return self.code_of(best) if best else None

    def code_of(self, row: Record) -> str:
        return loader_code(row, self.run.spec, self.run.summary["material"]["are_own_files"])

    def summary_table(self, brief: bool = False) -> Table:
        rows = ok_rows(self.rows) if brief else self.rows
        return loaders_table([row | {"bytes": row["bytes_per_batch"]} for row in rows])

    @staticmethod
    def label(row: Record) -> str:
        return f"{row['variant']}, {setting_label(row)}"

    @staticmethod
    def gist(row: Record) -> str:
        if row["status"] != "ok":
            return str(row["status"])
        return f"{row['images_per_second']:,.0f} images a second"

    def _own_record(self) -> Record:
        best = winner(self.rows)
        return {"best": best and self._plain(best), "code": self.command}

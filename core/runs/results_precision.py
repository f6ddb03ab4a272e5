"""What a comparison of precisions comes to."""

from ..base.events import Record
from ..base.text import human_bytes
from ..studies import precision_columns
from ..studies.columns import ok_rows
from ..studies.precision_verdict import precision_notes, precision_verdict
from .results import Results
from .summary import Table, precision_table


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

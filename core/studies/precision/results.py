"""What a comparison of precisions comes to."""

from collections.abc import Iterator

from ...base.steps import Record
from ...base.text import counted
from ...reports import drawing
from ...reports.html import charts, each, picture, side_by_side
from ...reports.results import Results, Table, table_of
from ...runs.rows import ok_rows
from .charts import accuracy_against_latency, latencies, sensitivity, sizes
from .rows import VariantRow, timed_rows
from .spec import QuantizeSpec
from .verdict import case_caption, case_pictures, precision_notes, precision_verdict

_REPORTED_CASES = 2


class PrecisionResults(Results[QuantizeSpec, VariantRow]):
    spec_type, row_type = QuantizeSpec, VariantRow

    @property
    def verdict(self) -> list[str]:
        return precision_verdict(self.rows, self.spec.quantizing.target)

    @property
    def warnings(self) -> list[str]:
        shared = self.run.summary.get("frames_in_both", 0)
        return [*self.spec.warnings, *precision_notes(self.rows, self.spec, shared)]

    def summary_table(self, brief: bool = False) -> Table:
        return table_of(
            ok_rows(self.rows) if brief else self.rows,
            {"model": lambda row: row.model, "precision": lambda row: row.precision},
            (
                "bytes",
                "agreement",
                "ap",
                "int8_share",
                "latency_ms",
                "latency_ms_p95",
                "end_to_end_ms",
            ),
            ("speed × FP32 (95%)", lambda row: row.interval("speedup") if row.speedup else "–"),
        )

    def findings(self) -> Record:
        rows = ok_rows(self.rows)
        return {"int8": {row.model: row.recipe for row in rows if row.precision == "int8"}}

    def conditions(self) -> list[str]:
        threads = counted(self.spec.threads, "thread")
        return [f"Run {self.run.id}, {threads}, batches of {self.spec.batch_size}"]

    def sections(self) -> Iterator[str]:
        rows = ok_rows(self.rows)
        if timed := timed_rows(rows):
            accuracy = drawing.draw_plot(accuracy_against_latency(timed, "agreement"))
            yield charts([accuracy, drawing.draw_bars(sizes(rows), 340)])
            yield charts([drawing.draw_distributions(latencies(timed))])
        for row in (row for row in rows if row.precision.startswith("int8")):
            yield each("h2", [row.label])
            if layers := row.recipe.get("layers"):
                yield charts([drawing.draw_bars(sensitivity(layers))])
            for case in row.worst[:_REPORTED_CASES]:
                yield each("p", [case_caption(case)])
                yield side_by_side(
                    picture(path.read_bytes(), "jpeg", side)
                    for side, path in case_pictures(row, case).items()
                )

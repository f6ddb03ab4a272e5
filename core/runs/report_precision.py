"""The charts and worst cases of a comparison of precisions, for the HTML report."""

from collections.abc import Iterator

from ..charts import drawing, precisions
from ..studies.columns import ok_rows
from ..studies.precision_verdict import case_caption, case_pictures
from .report_parts import charts, each, picture, side_by_side
from .results_precision import PrecisionResults

_CASES = 2


def precision_sections(results: PrecisionResults) -> Iterator[str]:
    rows = ok_rows(results.rows)
    if timed := [row for row in rows if row["latency_ms"] is not None]:
        accuracy = precisions.accuracy_against_latency(timed, "agreement")
        yield charts([drawing.draw_plot(accuracy), drawing.draw_bars(precisions.sizes(rows), 340)])
        yield charts([drawing.draw_distributions(precisions.latencies(timed))])
    for row in (row for row in rows if row["precision"].startswith("int8")):
        yield each("h2", [results.label(row)])
        if layers := row["samples"]["recipe"].get("layers"):
            yield charts([drawing.draw_bars(precisions.sensitivity(layers))])
        for case in row["samples"]["worst"][:_CASES]:
            yield each("p", [case_caption(case)])
            yield side_by_side(
                picture(path.read_bytes(), "jpeg", side)
                for side, path in case_pictures(row, case).items()
            )

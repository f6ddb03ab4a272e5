"""The tabs under the Bench page's panels: the table, and the charts of many rows."""

from collections.abc import Callable, Mapping

import pandas as pd
import streamlit as st

from framegauge.core.metrics.tradeoffs import BD_RATE_POINTS
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import (
    OK,
    Measure,
    grouped,
    measure_of,
    measures_in,
    ok_rows,
    varying,
)
from framegauge.core.studies.compression import charts, details
from framegauge.core.studies.compression.details import spread_chart
from framegauge.core.studies.compression.rows import CONDITIONS, EncodingRow
from framegauge.core.studies.compression.tradeoffs import front_of, spreads
from framegauge.core.video.encoding import SETTINGS, Encoding

from ..common.plots import fitting, measures_table, show, text_column
from ..common.widgets import code_block
from . import view
from .filters import short_name
from .panels import Shown, pick_point

# In the order in which they get room.
_LEADING = (
    *("bytes", "depth_rmse", "probe_error", "psnr", "agreement", "accuracy", "ap"),
    *("load_time_factor", "compression_factor"),
    *("zeros_lost", "ssim", "vmaf", "load_ms", "size_vs_source"),
)
_FEWEST_MEASURES, _MOST_BOXES = 3, 60


@st.fragment
def analyses(shown: Shown) -> None:
    """Only the open tab is computed."""
    measured, all_rows, tables = ok_rows(shown.rows), shown.all_rows, shown.results.tables
    contents: dict[str, Callable[[], object]] = {
        "Table": lambda: results_table(shown),
        "One factor": lambda: _one_factor(measured),
        "Rate-distortion": lambda: _rate_distortion(measured),
        "GOP × CRF": lambda: _heatmap(measured),
        "Latency": lambda: _latencies(measured, all_rows),
    }
    if across := spreads(all_rows, measured[0]):
        contents["Spread"] = lambda: _spread(across, measured)
    if tables:
        contents["Study tables"] = lambda: code_block(tables, "markdown")
    tabs = st.tabs(list(contents), key="analysis", on_change="rerun")
    for tab, content in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                content()


def results_table(shown: Shown) -> None:
    rows, present = shown.rows, measures_in(shown.rows)
    names = [name for name in dict.fromkeys([*_LEADING, *present]) if name in present]
    conditions = varying(shown.all_rows, (*CONDITIONS, "precision"))  # also those filtered by
    words: dict[str, list[str | None]] = {"Encoding": [row.label for row in rows]}
    if other := shown.overlaid:
        words["Run"] = [short_name(other.run) if r.run == other.run.id else "this" for r in rows]
    words["Verdict"] = [
        shown.answer.verdicts.get(row.key) if row.status == OK else f"{row.status}: {row.error}"
        for row in rows
    ]
    table, columns = measures_table(rows, [*conditions, *names, "codec", *SETTINGS])
    table = words | table
    columns |= {
        name: text_column(name, cells, pinned=name == "Encoding") for name, cells in words.items()
    }
    grid = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        hint = "Click a row to show it above, or a heading to sort. Headings explain themselves."
        st.caption(hint, width="stretch")
        is_whole = st.toggle("All columns", key="all-columns")
    if is_whole:
        front = {row.key for group in grouped(rows, ("run",)).values() for row in front_of(group)}
        table["front"] = [row.key in front for row in rows]
        about = "No other row is as good in size, PSNR and load speed at once."
        columns["front"] = st.column_config.CheckboxColumn("Pareto front", help=about)
    else:
        table = fitting(table, columns, len(words) + len(conditions) + _FEWEST_MEASURES)

    def clicked() -> None:
        for number, _ in st.session_state["table"]["selection"]["cells"]:
            if rows[number].status == OK:
                view.pick(rows[number].key)

    grid.dataframe(
        table,
        column_config=columns,
        hide_index=True,
        placeholder="–",
        key="table",
        on_select=clicked,
        selection_mode="single-cell",
        height="content" if len(rows) <= 15 else 520,
    )


def _one_factor(rows: list[EncodingRow]) -> None:
    with st.container(horizontal=True):
        measure = measure_picker("Measure", measures_in(rows), "compression_factor", "by")
        factor = st.segmented_control(
            "By",
            charts.FACTORS,
            format_func=charts.FACTORS.__getitem__,
            default="gop",
            required=True,
        )
    plot = charts.one_factor(rows, factor, measure)
    if not plot.series:
        st.info(f"No two rows differ in {charts.FACTORS[factor]} alone. Sweep several values.")
        return
    show(drawing.draw_plot(plot, height=400), "factor", pick_point)
    st.caption(f"Along each line only one setting changes. {measure_of(rows, measure).help}")


def _rate_distortion(rows: list[EncodingRow]) -> None:
    qualities = {
        name: one for name, one in measures_in(rows).items() if name in ("psnr", "ssim", "vmaf")
    }
    left, right = st.columns([5, 2])
    with left:
        curves = charts.rate_distortion(rows, measure_picker("Quality", qualities, "psnr", "rd"))
        if not curves.series:
            st.info("Run a sweep with several CRFs, such as the codecs preset, to get curves.")
            return
        show(drawing.draw_plot(curves, height=400), "curves", pick_point)
    with right:
        anchor = st.selectbox("BD-rate against", [series.name for series in curves.series])
        rates = charts.bd_rates(curves, anchor)
        st.dataframe(
            pd.DataFrame(
                {"Curve": list(rates), "BD-rate": [rate and 100 * rate for rate in rates.values()]}
            ),
            column_config={"BD-rate": st.column_config.NumberColumn(format="%+.1f%%")},
            hide_index=True,
            placeholder="–",
        )
        st.caption(
            "The mean change in size at equal quality: below 0 is smaller. It needs "
            f"{BD_RATE_POINTS} points on both curves, as the codecs preset has, and a range of "
            "quality that they share."
        )


def _heatmap(rows: list[EncodingRow]) -> None:
    if not (grids := charts.gop_crf_grids(rows)):
        st.info("Run a sweep with several GOPs and several CRFs to fill this grid.")
        return
    with st.container(horizontal=True):
        measure = measure_picker("Measure", measures_in(rows), "compression_factor", "z")
        name = st.selectbox("Of", list(grids), width=360)
    show(drawing.draw_heatmap(charts.heatmap(grids[name], measure)), "heatmap")
    st.caption(f"Yellow is best. {measure_of(rows, measure).help}")


def _latencies(rows: list[EncodingRow], all_rows: list[EncodingRow]) -> None:
    paths = {row.path: row.precision for row in rows}  # precisions share their load times
    timed = [row for row in ok_rows(all_rows) if (row.path, row.precision) in paths.items()]
    show(drawing.draw_distributions(details.latencies(timed[:_MOST_BOXES])), "latencies")
    more = f" The first {_MOST_BOXES} of {len(timed):,} are drawn; filter to see others."
    st.caption(
        "Every pattern and decoder of the encodings shown. The dashed line is PNG's median."
        + (more if len(timed) > _MOST_BOXES else "")
    )


def _spread(across: dict[Encoding, list[EncodingRow]], rows: list[EncodingRow]) -> None:
    measure = measure_picker("Measure", measures_in(rows), "compression_factor", "spread")
    show(drawing.draw_distributions(spread_chart(across, measure)), "spreads")
    st.caption("How each encoding varies between the run's datasets, cameras and episodes.")


def measure_picker(label: str, measures: Mapping[str, Measure], first: str, key: str) -> str:
    return st.selectbox(
        label,
        list(measures),
        list(measures).index(first),
        format_func=lambda name: measures[name].title,
        key=key,
        width=260,
    )

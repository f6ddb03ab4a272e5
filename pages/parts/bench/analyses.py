"""The tabs under the Bench page's panels: the table, and the charts of many rows."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from framegauge.core.metrics.tradeoffs import BD_RATE_POINTS
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import OK, grouped, measures_in, ok_rows, varying
from framegauge.core.studies.compression import charts, details
from framegauge.core.studies.compression.details import spread_chart
from framegauge.core.studies.compression.rows import CONDITIONS, MEASURES, EncodingRow
from framegauge.core.studies.compression.tradeoffs import front_of, spreads
from framegauge.core.video.encoding import SETTINGS, Encoding

from ..common.plots import measures_table, show
from .panels import measure_picker, pick

_LEADING = (
    "bytes",
    "size_vs_source",
    "compression_factor",
    "psnr",
    "ssim",
    "vmaf",
    "agreement",
    "depth_rmse",
    "zeros_lost",
    "load_ms",
    "load_time_factor",
)
_MOST_BOXES = 60


def analyses(rows: list[EncodingRow], all_rows: list[EncodingRow], tables: str) -> None:
    """`rows` are those that the filters let through. Only the open tab is computed."""
    measured = ok_rows(rows)
    contents: dict[str, Callable[[], object]] = {
        "Table": lambda: results_table(rows),
        "One factor": lambda: _one_factor(measured),
        "Rate-distortion": lambda: _rate_distortion(measured),
        "GOP × CRF": lambda: _heatmap(measured),
        "Latency": lambda: _latencies(measured, all_rows),
    }
    if across := spreads(all_rows, measured[0]):
        contents["Spread"] = lambda: _spread(across, measured)
    if tables:
        contents["Study tables"] = lambda: st.code(tables, language=None, height=500)
    tabs = st.tabs(list(contents), key="analysis", on_change="rerun")
    for tab, content in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                content()


def results_table(rows: list[EncodingRow]) -> None:
    front = {row.key for group in grouped(rows, ("run",)).values() for row in front_of(group)}
    present = measures_in(rows)
    measures = [name for name in dict.fromkeys([*_LEADING, *present]) if name in present]
    troubles = ["status", "error"] if len(ok_rows(rows)) < len(rows) else []
    conditions = varying(rows, ("run", *CONDITIONS, "precision"))
    table, columns = measures_table(rows, [*conditions, *troubles, *measures, "codec", *SETTINGS])
    is_front = [row.key in front for row in rows]
    table = {"encoding": [row.label for row in rows], "front": is_front, **table}
    columns["encoding"] = st.column_config.TextColumn("Encoding", pinned=True, width=245)
    columns["front"] = st.column_config.CheckboxColumn("Front", help="On the Pareto front.")

    def clicked() -> None:
        for number, _ in st.session_state["table"]["selection"]["cells"]:
            if rows[number].status == OK:
                pick(rows[number].key)

    st.dataframe(
        table,
        column_config=columns,
        hide_index=True,
        placeholder="–",
        key="table",
        on_select=clicked,
        selection_mode="single-cell",
        height="content" if len(rows) <= 15 else 520,
    )
    st.caption("Click a row to show it above, or a heading to sort. Headings explain themselves.")


def _one_factor(rows: list[EncodingRow]) -> None:
    with st.container(horizontal=True):
        measure = measure_picker("Measure", list(measures_in(rows)), "compression_factor", "by")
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
    show(drawing.draw_plot(plot, height=400), "factor", _pick_point)
    st.caption(f"Along each line only one setting changes. {MEASURES[measure].help}")


def _rate_distortion(rows: list[EncodingRow]) -> None:
    qualities = [name for name in list(measures_in(rows)) if name in ("psnr", "ssim", "vmaf")]
    left, right = st.columns([5, 2])
    with left:
        curves = charts.rate_distortion(rows, measure_picker("Quality", qualities, "psnr", "rd"))
        if not curves.series:
            st.info("Run a sweep with several CRFs, such as the codecs preset, to get curves.")
            return
        show(drawing.draw_plot(curves, height=400), "curves", _pick_point)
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
        measure = measure_picker("Measure", list(measures_in(rows)), "compression_factor", "z")
        name = st.selectbox("Of", list(grids), width=360)
    show(drawing.draw_heatmap(charts.heatmap(grids[name], measure)), "heatmap")
    st.caption(f"Yellow is best. {MEASURES[measure].help}")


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
    measure = measure_picker("Measure", list(measures_in(rows)), "compression_factor", "spread")
    show(drawing.draw_distributions(spread_chart(across, measure)), "spreads")
    st.caption("How each encoding varies between the run's datasets, cameras and episodes.")


def _pick_point(point: dict[str, Any]) -> None:
    pick(point["customdata"][0])

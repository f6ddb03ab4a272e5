"""One run on the Loaders page: its verdict, charts and code, and a mixed batch."""

from typing import Any

import pandas as pd
import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.charts import drawing, loaders
from framegauge.core.runs.results_loaders import LoaderResults
from framegauge.core.runs.store import Run
from framegauge.core.runs.summary import provenance
from framegauge.core.studies.columns import ok_rows
from framegauge.core.studies.loaders.columns import MEASURES, SETTING
from framegauge.core.studies.loaders.verdict import winner

from . import messages
from .plots import panel_heading, show
from .run_state import results_of, run_heading, run_progress
from .tables import measure_columns, with_interval

_GRID_COLUMNS = 6


def loaders_explorer(run: Run) -> None:
    results = results_of(run)
    assert isinstance(results, LoaderResults)
    run_heading(run := results.run)
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        for number, sentence in enumerate(map(markdown_text, results.verdict)):
            st.markdown(sentence if number else f"**{sentence}**")
        troubles = (row for row in results.rows if row["status"] != "ok")
        causes = (f"{row['variant']} is left out. {row['error']}" for row in troubles)
        messages.notes([*results.warnings, *dict.fromkeys(causes)])
    if best := winner(results.rows):
        rows = ok_rows(results.rows)
        _charts(rows, best)
        table, code, preview = st.tabs(
            ["Table", "Code", "Mixed batches"], key="loaders-tab", on_change="rerun"
        )
        with table:
            _table(rows)
        with code:
            labels = {results.label(row): row for row in (best, *rows)}
            chosen = st.selectbox("The code that builds", list(labels), width=420)
            st.code(results.code_of(labels[chosen]), wrap_lines=True)
        if preview.open:
            with preview, messages.errors_shown():
                _preview(run)
    with st.expander("Measured on", type="compact"):
        st.text("\n".join(provenance(run)))


def _charts(rows: list[Record], best: Record) -> None:
    speeds, stages = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with speeds:
        panel_heading("Speed")
        show(drawing.draw_bars(loaders.speeds(rows), 320), "speeds")
        st.caption("The median of whole passes, timed in turns, with its interval.")
    with stages:
        panel_heading("Where the time goes")
        show(drawing.draw_bars(loaders.stages(rows, best), 320), "stages")
        st.caption("Files come from the system's cache, so a slow disk does not show here.")


def _table(rows: list[Record]) -> None:
    present = [name for name in MEASURES if any(row[name] is not None for row in rows)]
    varying = [key for key in SETTING if len({row[key] for row in rows}) > 1]
    table = pd.DataFrame(rows, columns=["variant", *varying, *present])
    columns: dict[str, Any] = measure_columns({name: MEASURES[name] for name in present})
    for name in {"images_per_second", "speedup"}.intersection(present):
        with_interval(table, columns, rows, name, MEASURES[name])
    columns |= {key: key.replace("_", " ").capitalize() for key in SETTING}
    columns["variant"] = st.column_config.TextColumn("Variant", pinned=True)
    st.dataframe(table, column_config=columns, hide_index=True, placeholder="–", height="content")


@st.fragment
def _preview(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        alpha = st.slider("Mixup α", 0.0, 2.0, 0.4, 0.1, help="0 is off.", width=200)
        kept = st.slider("CutMix: the share kept", 0.0, 1.0, (0.6, 0.9), 0.05, width=200)
        off = st.slider("Chance that CutMix is off", 0.0, 1.0, 0.0, 0.05, width=200)
        seed = st.number_input("Seed", 0, width=130)
    with st.spinner("Loading PyTorch…"):
        from framegauge.core.pipeline import Mix
        from framegauge.core.studies.loaders.preview import mixed_batch

    material = run.summary["material"]
    files = [run.folder / name for name in material["preview"]]
    shown = mixed_batch(files, material["preview_labels"], Mix(alpha, kept, off), seed)
    for first in range(0, len(shown), _GRID_COLUMNS):
        for column, (pixels, weights) in zip(
            st.columns(_GRID_COLUMNS), shown[first:], strict=False
        ):
            column.image(pixels, output_format="PNG", width="stretch")
            lines = (f"{weight:.2f} {markdown_text(name)}" for name, weight in weights)
            column.caption("  \n".join(lines))
    st.code(f"images, labels, weights = Mix({alpha:g}, {kept}, {off:g})(images, labels)")

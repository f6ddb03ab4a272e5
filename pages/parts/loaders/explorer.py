"""One run on the Loaders page: its verdict, charts and code, and a mixed batch."""

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.metrics.contention import TOO_NOISY
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import measures_in, ok_rows, varying
from framegauge.core.runs.store import Run
from framegauge.core.studies.loaders.results import LoaderResults, speed_chart, stage_chart
from framegauge.core.studies.loaders.rows import SETTING, LoaderRow
from framegauge.core.studies.loaders.verdict import winner

from ..common import messages
from ..common.plots import measures_table, panel_heading, show
from ..common.runs import cached_results, measured_on, run_heading
from ..common.status import run_progress

_GRID_COLUMNS = 6


def loaders_explorer(run: Run, title_row: st.delta_generator.DeltaGenerator) -> None:
    results = cached_results(run, LoaderResults)
    run_heading(results.run, title_row)
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        for number, sentence in enumerate(results.verdict):
            if sentence == TOO_NOISY:
                messages.warning(sentence)
            else:
                st.markdown(markdown_text(sentence) if number else f"**{markdown_text(sentence)}**")
        troubles = (row for row in results.rows if row.status != "ok")
        causes = (f"{row.variant} is left out. {row.error}" for row in troubles)
        messages.notes([*results.warnings, *dict.fromkeys(causes)])
    if rows := ok_rows(results.rows):
        best = winner(rows) or rows[0]
        _charts(rows, best)
        table, code, preview = st.tabs(
            ["Table", "Code", "Mixed batches"], key="loaders-tab", on_change="rerun"
        )
        with table:
            _table(rows)
        with code:
            labels = {row.label: row for row in (best, *rows)}
            chosen = st.selectbox("The code that builds", list(labels), width=420)
            st.code(results.code_of(labels[chosen]), wrap_lines=True)
        if preview.open:
            with preview, messages.errors_shown():
                _preview(results)
    measured_on(results)


def _charts(rows: list[LoaderRow], best: LoaderRow) -> None:
    speeds, stages = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with speeds:
        panel_heading("Speed")
        show(drawing.draw_bars(speed_chart(rows), 320), "speeds")
        st.caption("The median of whole passes, timed in turns, with its interval.")
    with stages:
        panel_heading("Where the time goes")
        show(drawing.draw_bars(stage_chart(rows, best), 320), "stages")
        st.caption("Files come from the system's cache, so a slow disk does not show here.")


def _table(rows: list[LoaderRow]) -> None:
    table, columns = measures_table(rows, ["variant", *varying(rows, SETTING), *measures_in(rows)])
    columns |= {key: key.replace("_", " ").capitalize() for key in SETTING}
    columns["variant"] = st.column_config.TextColumn("Variant", pinned=True)
    st.dataframe(table, column_config=columns, hide_index=True, placeholder="–", height="content")


@st.fragment
def _preview(results: LoaderResults) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        alpha = st.slider("Mixup α", 0.0, 2.0, 0.4, 0.1, help="0 is off.", width=200)
        kept = st.slider("CutMix: the share kept", 0.0, 1.0, (0.6, 0.9), 0.05, width=200)
        off = st.slider("Chance that CutMix is off", 0.0, 1.0, 0.0, 0.05, width=200)
        seed = st.number_input("Seed", 0, width=130)
    with st.spinner("Loading PyTorch…"):
        from framegauge.core.pipeline import Mix
        from framegauge.core.studies.loaders.preview import mixed_batch

    material = results.summary["material"]
    files = [results.run.folder / name for name in material["preview"]]
    shown = mixed_batch(files, material["preview_labels"], Mix(alpha, kept, off), seed)
    for first in range(0, len(shown), _GRID_COLUMNS):
        for column, (pixels, weights) in zip(
            st.columns(_GRID_COLUMNS), shown[first:], strict=False
        ):
            column.image(pixels, output_format="PNG", width="stretch")
            lines = (f"{weight:.2f} {markdown_text(name)}" for name, weight in weights)
            column.caption("  \n".join(lines))
    st.code(f"images, labels, weights = Mix({alpha:g}, {kept}, {off:g})(images, labels)")

"""One run on the Loaders page: its verdict, charts and code, and a mixed batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import OK, measures_in, ok_rows, varying
from framegauge.core.runs.store import Run
from framegauge.core.studies.loaders.results import LoaderResults, speed_chart, stage_chart
from framegauge.core.studies.loaders.rows import SETTING, STAGES, LoaderRow
from framegauge.core.studies.loaders.verdict import is_timing_trusted, why_not, winner

from ..common import messages, place
from ..common.answers import answer_card
from ..common.memory import kept
from ..common.plots import measures_table, panel_heading, show, text_column
from ..common.runs import cached_results, measured_on, run_heading
from ..common.status import run_progress
from ..common.widgets import code_block

_GRID_COLUMNS = 6
_BRIEF = ("images_per_second", "speedup", "mean_error", "agreement")


def loaders_explorer(run: Run, title_row: st.delta_generator.DeltaGenerator) -> None:
    results = cached_results(run, LoaderResults)
    run_heading(results.run, title_row)
    with st.container(gap="xsmall"):  # one slot however much it holds: the charts keep their state
        run_progress(results)
        if headline := results.headline:
            answer_card(headline)
        troubles = (row for row in results.rows if row.status != OK)
        causes = dict.fromkeys(f"{row.variant} is left out. {row.error}" for row in troubles)
        if notes := [*results.verdict, *causes, *results.warnings]:
            with st.expander(counted(len(notes), "note"), type="compact"):
                messages.notes(notes)
    if (rows := ok_rows(results.rows)) and results.spec.train_wh:
        _samples(results, rows)
    elif rows:
        best = winner(rows) or rows[0]
        _charts(rows, best)
        code, table, costs, preview = st.tabs(
            ["Code", "Table", "Stages", "Mixed batches"], key="loaders-tab", on_change="rerun"
        )
        with code:
            _code(results, rows)
        with table:
            _table(rows, _BRIEF, with_verdict=True)
        with costs:
            on_one_core = list({(row.variant, row.batch_size): row for row in rows}.values())
            _table(on_one_core, [*STAGES, "bytes_per_batch", "max_error"], with_verdict=False)
        if preview.open:
            with preview, messages.errors_shown():
                _preview(results)
    measured_on(results)


def _samples(results: LoaderResults, rows: list[LoaderRow]) -> None:
    speeds, code = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with speeds:
        _speeds(rows)
    with code:
        _code(results, rows)
    if advice := results.storage_advice:
        st.markdown(advice[0])
        code_block(advice[1], "sh")
    _table(rows, ("samples_per_second", "speedup", "max_error"), with_verdict=True)


def _code(results: LoaderResults, rows: list[LoaderRow]) -> None:
    labels = {row.label: row for row in (winner(rows) or rows[0], *rows)}
    chosen = place.select("Loader", "loader", list(labels), next(iter(labels)), width=420)
    code_block(results.code_of(labels[chosen]))


def _speeds(rows: list[LoaderRow]) -> None:
    panel_heading("Speed")
    show(drawing.draw_bars(speed_chart(rows), 320), "speeds")
    st.caption("The median of whole passes, timed in turns, with its interval.")


def _charts(rows: list[LoaderRow], best: LoaderRow) -> None:
    speeds, stages = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with speeds:
        _speeds(rows)
    with stages:
        panel_heading("Where the time goes")
        show(drawing.draw_bars(stage_chart(rows, best), 320), "stages")
        st.caption("Files come from the system's cache, so a slow disk does not show here.")


def _table(rows: list[LoaderRow], measures: Sequence[str], *, with_verdict: bool) -> None:
    shown = [name for name in measures if name in measures_in(rows)]
    table, columns = measures_table(rows, ["variant", *varying(rows, SETTING), *shown])
    table.pop(f"{rows[0].speed} interval", None)  # the chart has it, and the gain's decides
    if with_verdict:
        best, is_trusted = winner(rows), is_timing_trusted(rows)
        table["verdict"] = [why_not(row, best, is_trusted) or "✓ the choice" for row in rows]
        about = "Or else the first limit that the row fails."
        columns["verdict"] = text_column("Verdict", table["verdict"], help=about)
    style: Record = {"placeholder": "–", "height": "content", "row_height": 28}
    st.dataframe(table, column_config=columns, hide_index=True, **style)


@st.fragment
def _preview(results: LoaderResults) -> None:
    slider: Any = partial(st.slider, width=200)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        alpha = slider("Mixup α", 0.0, 2.0, 0.4, 0.1, help="0 is off.", **kept("mixup"))
        low, high = slider("CutMix: the share kept", 0.0, 1.0, (0.6, 0.9), 0.05, **kept("cutmix"))
        off = slider("Chance that CutMix is off", 0.0, 1.0, 0.0, 0.05, **kept("cutmix_off"))
        seed = st.number_input("Seed", 0, width=130, **kept("mix_seed"))
    with st.spinner("Loading PyTorch…"):
        from framegauge.core.pipeline import Mix
        from framegauge.core.studies.loaders.preview import mixed_batch

    material = results.summary["material"]
    files = [results.run.folder / name for name in material["preview"]]
    shown = mixed_batch(files, material["preview_labels"], Mix(alpha, (low, high), off), seed)
    for first in range(0, len(shown), _GRID_COLUMNS):
        for column, (pixels, weights) in zip(
            st.columns(_GRID_COLUMNS), shown[first:], strict=False
        ):
            column.image(pixels, output_format="PNG", width="stretch")
            lines = (f"{weight:.2f} {markdown_text(name)}" for name, weight in weights)
            column.caption("  \n".join(lines))
    code_block(results.mix_code(alpha, (low, high), off))

"""One run on the Bench page: its answer, its filters, and the charts of what they let through."""

from operator import attrgetter
from pathlib import Path
from typing import Any

import streamlit as st

from framegauge.core.base.text import counted, markdown_text
from framegauge.core.reports.results import differences
from framegauge.core.runs.rows import OK, ok_rows
from framegauge.core.runs.store import Run
from framegauge.core.studies.compression.limits import wanted
from framegauge.core.studies.compression.recommend_results import RecommendResults
from framegauge.core.studies.compression.results import Answer, CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.sweep_results import SweepResults

from ..common import messages
from ..common.answers import answer_card
from ..common.plots import panel_heading
from ..common.runs import cached_results, measured_on, run_heading, run_label
from ..common.status import run_progress
from ..common.widgets import code_block
from . import view
from .analyses import analyses, results_table
from .filters import filtered, overlaid_run
from .limits import chosen_limits, limit_sliders
from .panels import Shown, panels


def explorer(run: Run, title_row: st.delta_generator.DeltaGenerator) -> None:
    results = cached_results(run, CompressionResults)
    run = results.run  # it may have moved on, and the heading must agree with the progress bar
    view.begin(run)
    st.html(Path(__file__).with_name("bench.css"))
    run_heading(run, title_row)
    with st.container(gap="xsmall"):  # one slot however much it holds, so the charts stay put
        run_progress(results)
        outcome = st.container(key="outcome")
        shown = _chosen_rows(results)
        with outcome:
            card = answer_card(shown.answer.headline)
    if ok_rows(shown.rows):
        panels(
            shown, card.container(width="content", key="advised" if shown.answer.promises else None)
        )
    elif results.rows and not shown.rows:
        st.info("No row passes these filters.")
    if ok_rows(shown.rows):
        analyses(shown)
    elif shown.rows:
        results_table(shown)
    _in_detail(results, shown.answer)
    measured_on(results)


def _chosen_rows(results: CompressionResults[Any]) -> Shown:
    """Draws the line of limits, filters and overlay, which says what each of them does."""
    if not results.rows:
        return Shown(results, None, [], results.answer)
    with st.container(horizontal=True, vertical_alignment="center", key="tools"):
        summary = st.container(gap=None)
        sliders = _menu("Limits", "rule") if isinstance(results, SweepResults) else None
        filters = _menu("Filter", "filter_list")
        with _menu("Overlay", "layers"):
            other = overlaid_run(results.run)
    with filters:
        rows, hidden = filtered(results.rows + (other.rows if other else []))
    own = ok_rows(row for row in rows if row.run == results.run.id)
    judged = _in_all_sources(own, results.rows) or results.rows
    answer = results.answer_for(judged, chosen_limits(results))
    limits = answer.limits.get(own[0].source, {}) if own else {}
    if sliders and own:
        with sliders:
            limit_sliders(results, own, limits)
    gop = own and answer.longest_gops.get(own[0].source)
    as_today = [f"GOP at most {gop} as today, until you set a load speed"] if gop else []
    lines = {
        "rule": ", ".join([*wanted(limits, results.rows[0].terms), *as_today]),
        "filter_list": hidden,
        "layers": f"Squares: {run_label(other.run)}" if other else "",
    }
    summary.caption(
        " &emsp; ".join(
            f":material/{icon}: {markdown_text(line)}" for icon, line in lines.items() if line
        )
    )
    for difference in differences(results, other) if other else []:
        messages.warning(difference)
    return Shown(results, other, rows, answer)


def _menu(label: str, icon: str) -> st.delta_generator.DeltaGenerator:
    return st.popover(label, icon=f":material/{icon}:", type="tertiary")


def _in_all_sources(shown: list[EncodingRow], rows: list[EncodingRow]) -> list[EncodingRow]:
    """A pick is for all of a camera's episodes, though the charts show one at a time."""
    setting = attrgetter("encoding", "pattern", "decoder", "precision")
    settings = set(map(setting, shown))
    return [row for row in rows if setting(row) in settings]


def _in_detail(results: CompressionResults[Any], answer: Answer) -> None:
    if not (results.rows or results.warnings):
        return
    with st.container(border=True, gap="xsmall"):
        panel_heading("The answer in full")
        for sentence in answer.sentences:
            st.markdown(messages.page_text(sentence))
        if answer.details:
            st.caption(messages.page_text(" ".join(answer.details)))
        messages.notes(results.warnings)
        if troubles := [row for row in results.rows if row.status != OK]:
            causes = list(dict.fromkeys(row.error or "" for row in troubles))
            more = " The table has the rest." if len(causes) > 2 else ""
            count = counted(len(troubles), "row")
            messages.warning(f"{count} could not be measured. {' '.join(causes[:2])}{more}")
        commands = [results.transcode_command_for(answer)]
        commands += [results.ffmpeg_command] if isinstance(results, RecommendResults) else []
        if any(commands):
            with st.expander("Apply it from a terminal", type="compact"):
                for command in filter(None, commands):
                    code_block(command, "bash")
        if isinstance(results, RecommendResults) and (code := results.training_code):
            with st.expander("Train from the copy that this command writes", type="compact"):
                code_block(code)

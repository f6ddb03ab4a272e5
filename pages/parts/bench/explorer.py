"""One run on the Bench page: its answer, its filters, and the charts of what they let through."""

from operator import attrgetter
from typing import Any

import streamlit as st

from framegauge.core.base.text import counted, markdown_text
from framegauge.core.reports.results import differences
from framegauge.core.runs.rows import OK, ok_rows
from framegauge.core.runs.store import Run
from framegauge.core.studies.compression.recommend_results import RecommendResults
from framegauge.core.studies.compression.results import Answer, CompressionResults
from framegauge.core.studies.compression.rows import CONDITIONS, EncodingRow
from framegauge.core.studies.compression.sweep_results import SweepResults
from framegauge.core.video.codecs import CODECS

from ..common import messages
from ..common.runs import (
    cached_results,
    measured_on,
    run_heading,
    run_label,
    runs_on_page,
)
from ..common.status import run_progress
from .analyses import analyses, results_table
from .apply import apply_menu
from .limits import chosen_limits, limit_sliders
from .panels import PICKED, model_effects, panels, region_panel

_FILTERS = {
    "source": "Dataset",
    "pattern": "Access pattern",
    "decoder": "Decoder",
    "precision": "Precision",
    "codec": "Codec",
    "pix_fmt": "Pixel format",
    "gop": "GOP",
}


def explorer(run: Run, title_row: st.delta_generator.DeltaGenerator) -> None:
    results = cached_results(run, CompressionResults)
    run = results.run  # it may have moved on, and the heading must agree with the progress bar
    run_heading(run, title_row)
    with title_row:
        filters = st.popover("Filter", icon=":material/filter_list:")
        overlay = st.popover("Overlay", icon=":material/layers:")
        applying = st.container(width="content")
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        with overlay:
            other = _other_run(run)
        everything = results.rows + (other.rows if other else [])
        with filters:
            rows = _filtered(everything)
        own = [row for row in rows if row.run == run.id]
        answer = results.answer_for(_in_all_sources(own, results.rows), chosen_limits(results))
        _answer(results, answer, own)
        for difference in differences(results, other) if other else []:
            messages.warning(difference)
    if measured := ok_rows(rows):
        picked = next((row for row in measured if row.key == st.session_state.get(PICKED)), None)
        picked = picked or answer.first_among(measured)
        owner = other if other and picked.run == other.run.id else results
        with applying:
            apply_menu(owner, answer if owner is results else owner.answer, picked)
        panels(measured, picked, everything, owner, answer)
        region_panel(measured, picked)
        model_effects(owner, picked)
        analyses(rows, everything, results.tables)
    elif rows:
        results_table(rows)
    elif everything:
        st.info("No row passes these filters.")
    measured_on(results)


def _in_all_sources(shown: list[EncodingRow], rows: list[EncodingRow]) -> list[EncodingRow]:
    """A pick is for all of a camera's episodes, though the charts show one at a time."""
    setting = attrgetter("encoding", "pattern", "decoder", "precision")
    settings = set(map(setting, shown))
    return [row for row in rows if setting(row) in settings]


def _answer(results: CompressionResults[Any], answer: Answer, shown: list[EncodingRow]) -> None:
    for sentence in answer.sentences:
        advice, colon, outcome = sentence.partition(": ")
        st.markdown(f"**{markdown_text(advice)}**{colon}{markdown_text(outcome)}")
    if isinstance(results, SweepResults) and ok_rows(shown):
        rule, sliders = st.columns(2, gap="medium")
        rule.markdown(markdown_text(" ".join(answer.details)))
        with sliders:
            limit_sliders(results, ok_rows(shown), answer.limits.get(ok_rows(shown)[0].source, {}))
    elif answer.details:
        st.markdown(markdown_text(" ".join(answer.details)))
        if results.command:
            st.code(results.command, language="bash", wrap_lines=True)
    if isinstance(results, RecommendResults) and results.ffmpeg_command not in (
        None,
        results.command,
    ):
        with st.expander("Or with ffmpeg", type="compact"):
            st.code(results.ffmpeg_command, language="bash", wrap_lines=True)
    messages.notes(results.warnings)
    if troubles := [row for row in results.rows if row.status != OK]:
        causes = list(dict.fromkeys(row.error or "" for row in troubles))
        more = " The table has the rest." if len(causes) > 2 else ""
        messages.warning(
            f"{counted(len(troubles), 'row')} could not be measured. {' '.join(causes[:2])}{more}"
        )


def _other_run(run: Run) -> CompressionResults[Any] | None:
    others = {other.id: other for other in runs_on_page("bench") if other.id != run.id}
    chosen = st.selectbox(
        "Lay another run over this one",
        list(others),
        index=None,
        format_func=lambda run_id: run_label(others[run_id]),
        placeholder="Choose a run" if others else "There is no other run yet",
        key=f"overlay-{run.id}",
        width=420,
    )
    return cached_results(others[chosen], CompressionResults) if chosen else None


def _value(row: EncodingRow, key: str) -> str:
    """Empty where the codec has no such setting."""
    if row[key] is None:
        return "default" if key in CODECS[row.codec].settings else ""
    return str(row[key])


def _filtered(rows: list[EncodingRow]) -> list[EncodingRow]:
    """Load times compare only within one condition, so at first one of each run's is shown."""
    firsts: dict[str, EncodingRow] = {}
    for row in [*ok_rows(rows), *rows]:
        firsts.setdefault(row.run, row)
    shown = rows
    for key, label in _FILTERS.items():
        values = [value for value in dict.fromkeys(_value(row, key) for row in rows) if value]
        if len(values) < 2:
            continue
        usual = (
            list(dict.fromkeys(row[key] for row in firsts.values() if row[key]))
            if key in (*CONDITIONS, "precision")
            else []
        )
        chosen = st.multiselect(
            label,
            sorted(values, key=lambda gop: (len(gop), gop)) if key == "gop" else values,
            usual,
            format_func=(lambda name: CODECS[name].label) if key == "codec" else str,
            placeholder="All",
            key=f"filter-{key}-{'-'.join(sorted(firsts))}",
            width=360,
        )
        shown = [
            row
            for row in shown
            if not chosen or _value(row, key) in chosen or (key == "precision" and not row[key])
        ]
    st.caption(f"{len(shown):,} of {counted(len(rows), 'row')} shown.")
    return shown

"""One run on the Bench page: its answer, its filters, and the charts of what they let through."""

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.runs.overlay import differences
from framegauge.core.runs.results_sweep import SweepResults
from framegauge.core.runs.store import Run
from framegauge.core.runs.summary import provenance
from framegauge.core.studies.columns import encoding_of, ok_rows
from framegauge.core.studies.spread import spread_verdict
from framegauge.core.studies.verdict import CONDITIONS, sweep_verdict
from framegauge.core.video.codecs import CODECS

from . import messages
from .analyses import analyses, results_table
from .apply import apply_menu
from .model_effects import model_effects
from .panels import PICKED, panels, region_panel
from .run_state import (
    export_menu,
    resume_button,
    run_label,
    run_progress,
    runs_of_kind,
    status_badge,
    sweep_results,
)

_FILTERS = {
    "source": "Dataset",
    "pattern": "Access pattern",
    "decoder": "Decoder",
    "precision": "Precision",
    "codec": "Codec",
    "pix_fmt": "Pixel format",
    "gop": "GOP",
}


def explorer(run: Run) -> None:
    results = sweep_results(run)
    run = results.run  # it may have moved on, and the heading must agree with the progress bar
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{status_badge(run)} {markdown_text(run.title)}", width="stretch")
        resume_button(run)
        filters, overlay = (
            st.popover("Filter", icon=":material/filter_list:"),
            st.popover("Overlay", icon=":material/layers:"),
        )
        export_menu(run)
        applying = st.container(width="content")
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        with overlay:
            other = _other_run(run)
        everything = results.rows + (other.rows if other else [])
        with filters:
            rows = _filtered(everything)
        _answer(results, [row for row in rows if row["run"] == run.id])
        for difference in differences(run, other.run) if other else []:
            messages.warning(difference)
    if measured := ok_rows(rows):
        picked = next((row for row in measured if row["key"] == st.session_state.get(PICKED)), None)
        picked = picked or results.featured(measured)
        owner = other if other and picked["run"] == other.run.id else results
        with applying:
            apply_menu(owner.source_facts(picked), encoding_of(picked))
        panels(measured, picked, everything, owner)
        region_panel(measured, picked)
        model_effects(owner, picked)
        analyses(rows, everything, results.tables)
    elif rows:
        results_table(rows)
    elif everything:
        st.info("No row passes these filters.")
    with st.expander("Measured on", type="compact"):
        st.text("\n".join(provenance(run)))


def _answer(results: SweepResults, shown: list[Record]) -> None:
    """A sweep's sentence follows the filters; a recommendation's is its own."""
    sentences = (
        results.verdict
        if results.run.kind == "recommend"
        else spread_verdict(results.rows) + sweep_verdict(shown)
    )
    for number, sentence in enumerate(sentences):
        is_detail = number and results.run.kind == "recommend"
        st.markdown(markdown_text(sentence) if is_detail else f"**{markdown_text(sentence)}**")
    if results.command:
        st.code(results.command, language="bash", wrap_lines=True)
    messages.notes(results.warnings)
    if troubles := [row for row in results.rows if row["status"] != "ok"]:
        causes = list(dict.fromkeys(row["error"] for row in troubles))
        more = " The table has the rest." if len(causes) > 2 else ""
        messages.warning(
            f"{counted(len(troubles), 'row')} could not be measured. {' '.join(causes[:2])}{more}"
        )


def _other_run(run: Run) -> SweepResults | None:
    others = {other.id: other for other in runs_of_kind() if other.id != run.id}
    chosen = st.selectbox(
        "Lay another run over this one",
        list(others),
        index=None,
        format_func=lambda run_id: run_label(others[run_id]),
        placeholder="Choose a run" if others else "There is no other run yet",
        key=f"overlay-{run.id}",
        width=420,
    )
    return sweep_results(others[chosen]) if chosen else None


def _value(row: Record, key: str) -> str:
    """Empty where the codec has no such setting."""
    if row[key] is None:
        return "default" if key in CODECS[row["codec"]].settings else ""
    return str(row[key])


def _filtered(rows: list[Record]) -> list[Record]:
    """Load times compare only within one condition, so at first one of each run's is shown."""
    firsts: dict[str, Record] = {}
    for row in [*ok_rows(rows), *rows]:
        firsts.setdefault(row["run"], row)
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

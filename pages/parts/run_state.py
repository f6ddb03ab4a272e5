"""A run as pages see it: its rows, its progress, and what can be done to it."""

from datetime import datetime
from functools import partial

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.runs import control
from framegauge.core.runs.exports import FORMATS, exported
from framegauge.core.runs.results import Results
from framegauge.core.runs.results_precision import PrecisionResults
from framegauge.core.runs.results_sweep import SweepResults
from framegauge.core.runs.store import Run, is_resumable, list_runs

from . import messages

BENCH, MODELS, RUNS = "pages/bench.py", "pages/models.py", "pages/runs.py"
LOADERS = "pages/loaders.py"
_STATUS_COLOURS = {"done": "green", "running": "blue", "failed": "red", "interrupted": "orange"}


def results_of(run: Run) -> Results:
    return _results(str(run.folder), run.id, run.revision, run.status)


def sweep_results(run: Run) -> SweepResults:
    results = results_of(run)
    assert isinstance(results, SweepResults)
    return results


def precision_results(run: Run) -> PrecisionResults:
    results = results_of(run)
    assert isinstance(results, PrecisionResults)
    return results


@st.cache_resource(max_entries=8, show_spinner=False)
def _results(folder: str, run_id: str, revision: int, status: str) -> Results:
    return Results.of(run_id)


def page_of(run: Run) -> str:
    return RUNS if run.is_job else {"quantize": MODELS, "loaders": LOADERS}.get(run.kind, BENCH)


def runs_of_kind(page: str = BENCH) -> list[Run]:
    """Those that are shown on that page."""
    return [run for run in list_runs() if page_of(run) == page]


def chosen_run(page: str = BENCH) -> Run | None:
    """The run that the address names, else the one last looked at, else the newest."""
    named = st.query_params.get("run")
    run = next((run for run in list_runs() if run.id == named), None)
    if named and run is None:
        messages.warning(f"There is no run {named} in this workspace; it may have been deleted.")
        del st.query_params["run"]
    if run:
        if page_of(run) != page:
            st.switch_page(page_of(run), query_params={"run": run.id})
    else:
        runs = runs_of_kind(page)
        last = [run for run in runs if run.id == st.session_state.get(f"last {page_of(run)}")]
        if not runs:
            return None
        run = (last or runs)[0]
        st.query_params["run"] = run.id
    st.session_state[f"last {page_of(run)}"] = run.id
    return run


def run_label(run: Run) -> str:
    return f"{run.title} · {datetime.fromtimestamp(run.created):%d %b %H:%M} · {run.id}"


def status_badge(run: Run) -> str:
    return f":{_STATUS_COLOURS.get(run.status, 'gray')}-badge[{run.status}]"


def run_heading(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{status_badge(run)} {markdown_text(run.title)}", width="stretch")
        resume_button(run)
        export_menu(run)


@st.fragment(run_every=1)
def live_progress(shown: Run, *, redraw_on_rows: bool) -> None:
    """Redraws the whole page when the run has moved on from what is `shown`."""
    run = next((run for run in list_runs() if run.id == shown.id), None)
    if (
        run is None
        or run.status != shown.status
        or (redraw_on_rows and run.revision != shown.revision)
    ):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(run.share_done, 1.0), markdown_text(run.activity))
        if st.button("Cancel", key=f"cancel-{run.id}", icon=":material/stop:"):
            control.cancel(run.id)
            st.rerun()


def run_progress(results: Results) -> None:
    """Or, once the run has ended, why it is not done."""
    if results.run.is_active:
        live_progress(results.run, redraw_on_rows=True)
    elif results.problem:
        (messages.error if results.run.status == "failed" else messages.warning)(results.problem)


def resume_button(run: Run) -> None:
    if is_resumable(run):
        st.button(
            "Try the failed again" if run.status == "done" else "Resume",
            key=f"resume-{run.id}",
            icon=":material/resume:",
            help="Finished rows are kept.",
            on_click=control.resume,
            args=(run.id,),
        )


def export_menu(run: Run) -> None:
    with st.popover("Export", icon=":material/download:", key=f"export-{run.id}"):
        for suffix, form in FORMATS.items():
            st.download_button(
                form.label,
                partial(_export, run.id, suffix),
                file_name=f"framegauge-{run.id}{suffix}",
                mime=form.mime,
                key=f"export-{run.id}{suffix}",
                on_click="ignore",
                width="stretch",
            )


def _export(run_id: str, suffix: str) -> bytes:
    return exported(Results.of(run_id), suffix)

"""A run as pages see it: its rows, its progress, and what can be done to it."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from framegauge.core.base.options import Request
from framegauge.core.base.text import markdown_text
from framegauge.core.kinds import page_of, plan, results_of
from framegauge.core.reports.exports import FORMATS, exported
from framegauge.core.reports.results import Results
from framegauge.core.runs import control
from framegauge.core.runs.store import DamagedRunError, Run, is_resumable, list_runs

from . import messages

AnyResults = TypeVar("AnyResults", bound=Results[Any, Any])
_STATUS_COLOURS = {"done": "green", "running": "blue", "failed": "red", "interrupted": "orange"}


def cached_results(run: Run, kind: type[AnyResults]) -> AnyResults:
    results = _results(str(run.folder), run.id, run.revision, run.status)
    assert isinstance(results, kind)
    return results


@st.cache_resource(max_entries=8, show_spinner=False)
def _results(folder: str, run_id: str, revision: int, status: str) -> Results[Any, Any]:
    return results_of(run_id)


def go_to(page: str, **address: str) -> None:
    st.switch_page(f"pages/{page}.py", query_params=address or None)


def runs_on_page(page: str) -> list[Run]:
    return [run for run in list_runs() if page_of(run) == page and not run.damage]


def damage_of(run: Run) -> str | None:
    """This reads all its rows."""
    try:
        _results(str(run.folder), run.id, run.revision, run.status)
    except DamagedRunError as error:
        return str(error)
    return None


def chosen_run(page: str) -> Run | None:
    """The run that the address names, else the one last looked at, else the newest that opens."""
    named = st.query_params.get("run")
    run = next((run for run in list_runs() if run.id == named), None)
    if named and run is None:
        messages.warning(f"There is no run {named} in this workspace; it may have been deleted.")
        del st.query_params["run"]
    elif run and (damage := damage_of(run)):
        messages.error(damage)
        return None
    if run:
        if page_of(run) != page:
            go_to(page_of(run), run=run.id)
    else:
        runs = runs_on_page(page)
        last = [run for run in runs if run.id == st.session_state.get(f"last {page_of(run)}")]
        if (run := next((run for run in last + runs if not damage_of(run)), None)) is None:
            return None
        st.query_params["run"] = run.id
    st.session_state[f"last {page_of(run)}"] = run.id
    return run


def run_label(run: Run) -> str:
    return f"{run.title} · {datetime.fromtimestamp(run.created):%d %b %H:%M} · {run.id}"


def status_badge(run: Run) -> str:
    return f":{_STATUS_COLOURS.get(run.status, 'gray')}-badge[{run.status}]"


def run_heading(run: Run) -> st.delta_generator.DeltaGenerator:
    """Returns its row, for more buttons."""
    with (row := st.container(horizontal=True, vertical_alignment="center")):
        st.markdown(f"{status_badge(run)} {markdown_text(run.title)}", width="stretch")
        resume_button(run)
    return row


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


def run_progress(results: Results[Any, Any]) -> None:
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
    return exported(results_of(run_id), suffix)


def measured_on(results: Results[Any, Any]) -> None:
    with st.expander("Measured on", type="compact"):
        st.text("\n".join(results.provenance))


def launch_button(request: Callable[[], Request], doing: str) -> None:
    """Run, which stays in sight at the foot of a long sidebar. The page then shows the new run."""
    st.html("<style>.st-key-run { position: sticky; bottom: 1rem; z-index: 9; }</style>")
    with messages.errors_shown():
        if st.button(
            "Run", key="run", type="primary", icon=":material/play_arrow:", width="stretch"
        ):
            with st.spinner(doing), messages.progress_shown():
                spec = plan(request())
            st.query_params["run"] = control.launch(spec)

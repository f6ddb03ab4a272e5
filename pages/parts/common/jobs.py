"""What the pages show of a job that writes a dataset: its form, and what it came to."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from framegauge.core.base import workspace
from framegauge.core.base.confinement import allowed_folders
from framegauge.core.base.text import markdown_text
from framegauge.core.jobs.runner import JobRequest, PoolOptions
from framegauge.core.jobs.runner.spec import Estimate
from framegauge.core.kinds import RUNS_PAGE, page_of, plan_job
from framegauge.core.reports.results import Results
from framegauge.core.runs.control import launch
from framegauge.core.runs.store import Run, failures_of
from framegauge.core.sources.source import SourceFacts

from .messages import errors_shown, notes, progress_shown
from .runs import cached_results
from .status import live_progress
from .widgets import described

_MOST_FAILURES = 200


def job_form(key: str, action: str, usual: str, request: Callable[..., JobRequest]) -> bool:
    """Shows the estimate, or launches the job and returns True.

    `request` gets `workers`, `scheduler`, and `out`: the `usual` folder unless another is named.
    """
    with st.form(f"{key}-form", border=False):
        out = st.text_input("New folder", placeholder=usual, width=420, key=f"{key}-out")
        with st.expander("Workers", type="compact"), st.container(horizontal=True):
            workers = st.number_input(
                "At once", 1, 512, None, placeholder="all cores", key=f"{key}-workers", width=150
            )
            scheduler = st.text_input(
                "Dask scheduler",
                placeholder="none: this machine",
                **described(PoolOptions, "scheduler", f"{key}-scheduler"),
                width=250,
            )
        with st.container(horizontal=True):
            only_estimate = st.form_submit_button("Estimate")
            start = st.form_submit_button(action, type="primary")
    if not (only_estimate or start):
        return False
    with errors_shown():
        with st.spinner("Trying a sample…"), progress_shown():
            pool = {"workers": workers, "scheduler": scheduler.strip() or None}
            spec = plan_job(request(out=out.strip() or usual, **pool), with_costs=True)
        if start:
            launch(spec)
            return True
        for sentence in spec.costs:
            st.markdown(markdown_text(sentence))
        notes(spec.warnings)
    return False


def beside(facts: SourceFacts, ending: str) -> str:
    """A folder next to the source, unless that lies among framegauge's own files."""
    path = Path(facts["path"])
    is_ours = path.is_relative_to(workspace.home()) or path.is_relative_to(workspace.cache())
    home = (allowed_folders() or [Path.home()])[0]
    return str((home if is_ours else path.parent) / f"{path.stem}-{ending}")


def run_state(run: Run) -> None:
    """Its progress or its error; and for a kind without a page of its own, what it came to."""
    if run.is_active:
        live_progress(run, redraw_on_rows=False)
    elif run.error:
        st.caption(markdown_text(run.error))
    if page_of(run) != RUNS_PAGE or run.damage:
        return
    if run.is_active:
        if estimate := run.spec.get("estimate"):
            st.caption(markdown_text(str(Estimate(**estimate))))
        st.fragment(_failures, run_every=2)(run.id)
        return
    with errors_shown():
        results = cached_results(run, Results)
        st.markdown("  \n".join(map(markdown_text, results.verdict)))
        notes(results.warnings)
        _failures(run.id)


def _failures(run_id: str) -> None:
    if not (rows := failures_of(run_id, _MOST_FAILURES)):
        return
    table = [{"Failed": item, "Why": why} for item, why in rows.items()]
    for line in table[:3]:
        st.markdown(f":red[:material/error:] {markdown_text(': '.join(line.values()))}")
    if len(table) > 3:
        st.dataframe(table, hide_index=True, height=210)
        st.caption(f"Up to {_MOST_FAILURES} are listed; Export on the Runs page has all.")

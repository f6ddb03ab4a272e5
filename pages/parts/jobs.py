"""What the forms that write a dataset share: where to, who does it, and the two buttons."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from framegauge.core.base import workspace
from framegauge.core.base.confinement import allowed_folders
from framegauge.core.base.events import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.prepare.crews import Crew, crew_of
from framegauge.core.prepare.job import JobSpec
from framegauge.core.runs.control import launch

from .messages import errors_shown, notes, progress_shown


def job_form(
    key: str, action: str, usual: str, make_spec: Callable[[str, Crew], JobSpec]
) -> JobSpec | None:
    """Shows the estimate, or launches the job and returns it. `make_spec` gets the folder,
    which is the `usual` one unless the user names another.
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
                help="An address such as tcp://head:8786. All workers must see both folders.",
                key=f"{key}-scheduler",
                width=250,
            )
        with st.container(horizontal=True):
            only_estimate = st.form_submit_button("Estimate")
            start = st.form_submit_button(action, type="primary")
    if not (only_estimate or start):
        return None
    with errors_shown():
        with st.spinner("Trying a sample…"), progress_shown():
            spec = make_spec(out.strip() or usual, crew_of(workers, scheduler.strip() or None))
        if start:
            launch(spec)
            return spec
        for sentence in spec.costs:
            st.markdown(markdown_text(sentence))
        notes(spec.warnings)
    return None


def beside(facts: Record, ending: str) -> str:
    """A folder next to the source, unless that lies among framegauge's own files."""
    path = Path(facts["path"])
    is_ours = path.is_relative_to(workspace.home()) or path.is_relative_to(workspace.cache())
    home = (allowed_folders() or [Path.home()])[0]
    return str((home if is_ours else path.parent) / f"{path.stem}-{ending}")

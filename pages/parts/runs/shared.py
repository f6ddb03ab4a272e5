"""What the list, a single run and a comparison all show."""

from datetime import datetime
from pathlib import Path

import streamlit as st

from framegauge.core import history
from framegauge.core.base import workspace
from framegauge.core.reports.headline import Headline
from framegauge.core.runs.store import Run

from ..common import place
from ..common.presses import action
from ..common.runs import open_run


def headline_of(run: Run) -> Headline | None:
    return _headline(str(run.folder), run.revision, run.status, run)


@st.cache_data(max_entries=10_000, show_spinner=False)
def _headline(folder: str, revision: int, status: str, _run: Run) -> Headline | None:
    return history.headline_of(_run)


def disk_use(run: Run) -> int:
    """Of its own files, in the workspace. What a job wrote lies elsewhere."""
    return _disk_use(str(run.folder), run.revision, run.status)


@st.cache_data(max_entries=10_000, show_spinner=False)
def _disk_use(folder: str, revision: int, status: str) -> int:
    return workspace.disk_bytes(Path(folder))


def started(run: Run) -> str:
    when = datetime.fromtimestamp(run.created)
    year = "" if when.year == datetime.now().year else f" {when.year}"
    return f"{when.day} {when:%b}{year}, {when:%H:%M}"


def open_button(run: Run, label: str = "Open", *, is_main: bool = False) -> None:
    if action(label, f"open-{run.id}", lambda: True, type="primary" if is_main else "secondary"):
        open_run(run)


def back_button() -> None:
    st.button(
        "All runs",
        icon=":material/arrow_back:",
        type="tertiary",
        on_click=place.move,
        kwargs={"run": None, "compare": None},
    )

"""Doing a run again: its settings back in their form, or as a command or Python."""

from typing import Any

import streamlit as st

from framegauge.core.base.options import Request
from framegauge.core.kinds import page_of, results_of
from framegauge.core.runs.store import Run

from . import place

_SETTINGS = "settings"


def repeat_menu(run: Run) -> None:
    with st.popover("Repeat", icon=":material/replay:", key=f"repeat-{run.id}"):
        if st.button("Load these settings into the form", key=f"load-{run.id}"):
            shown: dict[str, Any] = {} if run.is_job else {"run": run.id}
            place.go_to("datasets" if run.is_job else page_of(run), settings=run.id, **shown)


def settings_to_load() -> Request | None:
    """Once, if the address asks for a run's settings. The form then fills itself from them."""
    if (run_id := place.one_of(_SETTINGS)) is None:
        return None
    place.move(settings=None)
    return results_of(run_id).request

"""Runs: all of them, one of them, or several side by side."""

import streamlit as st

from framegauge.core.runs.store import list_runs
from framegauge.pages.parts.common import messages, place
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.runs import STYLE, comparing, dialogs, listing, single

row = begin_page("Runs")
st.html(STYLE)
runs = {run.id: run for run in list_runs()}
named = place.all_of(comparing.COMPARE) or place.all_of("run")[:1]
if gone := [run_id for run_id in named if run_id not in runs]:
    messages.warning(f"There is no run {gone[0]} in this workspace; it may have been deleted.")
shown = [runs[run_id] for run_id in dict.fromkeys(named) if run_id in runs]
dialogs.open_dialog(runs)
if len(shown) > 1:
    comparing.show(shown, row)
elif shown:
    single.show(shown[0], row)
else:
    listing.show(list(runs.values()), row)

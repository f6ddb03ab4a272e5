"""Bench: pick data and codec settings, run, and see what each saving costs."""

import streamlit as st

from framegauge.pages.parts.bench.form import bench_form
from framegauge.pages.parts.bench.start import first_screen
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.runs import chosen_run, launch_button

CHECKING = "Checking the data…"

title_row = begin_page("Bench", keeps=("point", "frame", "of"))
run = chosen_run("bench")
with st.sidebar:
    request = bench_form()
    launch_button(request, CHECKING)

if run:
    from framegauge.pages.parts.bench.explorer import explorer  # slow to import

    explorer(run, title_row)
else:
    first_screen(request, CHECKING)

"""Models: which model and precision should I ship on this machine?"""

import streamlit as st

from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.invitation import invitation
from framegauge.pages.parts.common.runs import chosen_run, launch_button
from framegauge.pages.parts.precision.form import plan_in_words, precision_form

CHECKING = "Checking the models and the data…"
MEASURES = (
    ("speed", "Speed", "How much faster than FP32 each precision runs on this machine"),
    ("compress", "Size", "How much smaller its files are, to store and to ship"),
    ("target", "Agreement", "Whether it gives the same answers on your frames"),
)

title_row = begin_page("Models")
run = chosen_run("models")
with st.sidebar:
    request = precision_form()
    launch_button(request, CHECKING)

if run:
    from framegauge.pages.parts.precision.explorer import precision_explorer  # slow to import

    precision_explorer(run, title_row)
else:
    question, plan = "Which precision should you ship?", plan_in_words(request)
    invitation(question, plan, MEASURES, "Measure the precisions", request, CHECKING)

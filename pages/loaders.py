"""Loaders: how fast can I feed training, and with which pipeline?"""

import streamlit as st

from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.invitation import invitation
from framegauge.pages.parts.common.runs import chosen_run, launch_button
from framegauge.pages.parts.loaders.form import loaders_form, plan_in_words

CHECKING = "Checking the data and the model…"
MEASURES = (
    ("speed", "Speed", "Images a second, and where the time goes"),
    ("target", "Agreement", "Whether a model sees the same as with torchvision's loader"),
    ("code", "Code", "A script that builds the winner, to copy and run"),
)
OF_SAMPLES = (
    ("speed", "Speed", "Samples a second, by workers and batch size"),
    ("target", "Pixels", "Whether a policy sees the same as with LeRobot's loader"),
    MEASURES[-1],
)

title_row = begin_page("Loaders")
run = chosen_run("loaders")
with st.sidebar:
    request = loaders_form()
    launch_button(request, CHECKING)

if run:
    from framegauge.pages.parts.loaders.explorer import loaders_explorer  # slow to import

    loaders_explorer(run, title_row)
else:
    question, plan = "How fast can you feed training?", plan_in_words(request)
    measures = OF_SAMPLES if "train_size" in request.keywords else MEASURES
    invitation(question, plan, measures, "Measure the loaders", request, CHECKING)

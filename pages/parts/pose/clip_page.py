"""The Pose page when it looks at a clip."""

from functools import partial

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.sources.facts import summary_line
from framegauge.core.sources.options import Selection

from ..common import messages
from ..common.datasets import facts_of
from ..common.runs import chosen_run, launch_button, start_button
from .clip_explorer import clip_explorer
from .clip_form import chosen_clip, clip_request, load_settings
from .clip_player import play_source
from .clip_start import BEGIN
from .form import chosen_models, threshold_controls

_CHECKING = "Checking the clip and the model…"


def clip_page(title_row: st.delta_generator.DeltaGenerator) -> None:
    with st.container(gap="xsmall"):  # one slot however much it holds: the viewer keeps its state
        load_settings()
        run = chosen_run("pose")
        with st.sidebar:
            choices = chosen_models()
            thresholds = threshold_controls([])
        form = clip_request(chosen_clip(), choices, *thresholds)
    with st.sidebar:
        launch_button(form, _CHECKING)
    if run:
        clip_explorer(run, title_row, form)
    else:
        with messages.errors_shown():
            _invitation(form)


def _invitation(form: partial[PoseRequest]) -> None:
    request = form()
    facts = facts_of(str(request.images), fps=request.fps, **request.values(Selection))
    about, button = st.columns([3, 2], vertical_alignment="center")
    with about.container(gap=None):
        st.header("Who moves in this clip, and how?", anchor=False)
        st.markdown(markdown_text(f"{facts['name']}: {summary_line(facts)}."))
    with button:
        start_button("Follow the people", BEGIN, form, _CHECKING)
    play_source(facts)

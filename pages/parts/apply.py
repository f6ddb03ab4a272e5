"""Apply: write a whole dataset in a chosen encoding."""

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.prepare.transcode import transcode_spec
from framegauge.core.runs.control import launch
from framegauge.core.video.encoding import Encoding

from .messages import errors_shown, notes, progress_shown


def apply_menu(location: str, encoding: Encoding, fps: str | None = None) -> None:
    with st.popover("Apply", icon=":material/drive_file_move:", key="apply"), errors_shown():
        st.markdown(markdown_text(f"Writes a new copy of all of {location} as {encoding.label}."))
        with st.form("apply-form", border=False):
            out = st.text_input("New folder", placeholder="~/datasets/smaller", width=420)
            with st.container(horizontal=True):
                only_estimate = st.form_submit_button("Estimate")
                write = st.form_submit_button("Write the dataset", type="primary")
        if not (only_estimate or write):
            return
        with st.spinner("Encoding a sample…"), progress_shown():
            spec = transcode_spec(location, out, encoding, fps=fps)
        if write:
            launch(spec)
            st.switch_page("pages/runs.py")
        st.markdown(markdown_text(str(spec.estimate)))
        notes(spec.warnings)

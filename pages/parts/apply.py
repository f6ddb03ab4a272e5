"""Apply: write a whole dataset in a chosen encoding."""

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.prepare.crews import Crew
from framegauge.core.prepare.transcode import TranscodeSpec, transcode_spec
from framegauge.core.video.encoding import Encoding

from .jobs import beside, job_form
from .run_state import RUNS


def apply_menu(facts: Record, encoding: Encoding) -> None:
    """`facts` are those of the source that was measured."""
    location = facts["location"]
    reading: Record = {key: facts.get(key) for key in ("view", "beams", "background")}

    def spec(out: str, crew: Crew) -> TranscodeSpec:
        fps = facts["fps_fraction"]
        return transcode_spec(
            location, out, encoding, crew=crew, with_costs=True, fps=fps, **reading
        )

    with st.popover(
        "Apply",
        icon=":material/drive_file_move:",
        key="apply",
        help="Writes the dataset in the selected encoding.",
    ):
        st.markdown(markdown_text(f"Writes a new copy of all of {location} as {encoding.label}."))
        if job_form("apply", "Write the dataset", beside(facts, encoding.slug), spec):
            st.switch_page(RUNS)

"""The first screen: the chosen dataset in motion, a place to drop one's own, and one button."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import Request
from framegauge.core.base.text import markdown_text
from framegauge.core.sources import library
from framegauge.core.sources.samples import SAMPLES
from framegauge.core.studies.compression import SweepRequest

from ..common import place
from ..common.adding import drop_zone
from ..common.datasets import dataset_label, shown_part
from ..common.runs import start_button
from ..viewer.previews import preview

_ELSEWHERE = (
    ("pose", "accessibility_new", "Get skeletons on photos or video"),
    ("models", "deployed_code", "Choose FP16 or INT8"),
    ("loaders", "conveyor_belt", "Find the fastest loader"),
    ("datasets", "video_library", "Open robot or sonar data"),
)


def first_screen(request: Callable[[], Request], doing: str) -> None:
    st.html(Path(__file__).with_suffix(".css"))
    location = place.one_of(place.DATASET) or next(iter(SAMPLES))
    name, sample = dataset_label(location), SAMPLES.get(location)
    picture, words = st.container(key="hero").columns([6, 5], gap="large")
    with picture:
        dataset = None if sample else library.find_dataset(name)
        preview(location, dataset, is_moving=True, **shown_part(location))
        st.caption(markdown_text(f"{name}. {sample.description}" if sample else name))
    with words:
        st.header("What does compression cost on your data?", anchor=False)
        error = "**action error**" if _is_probed(request) else "**error**"
        st.markdown(
            f"framegauge stores these frames in many ways, measures each one's **size**, {error} "
            "and **loading speed**, and tells you which to use."
        )
        start_button(markdown_text(f"Measure {name}"), "begin", request, doing)
        drop_zone("Or drop a video, photos or a robot recording. Your data stays here.")
    with st.container(horizontal=True, key="elsewhere"):
        for page, icon, label in _ELSEWHERE:
            st.page_link(
                f"pages/{page}.py", label=label, icon=f":material/{icon}:", width="stretch"
            )


def _is_probed(request: Callable[[], Request]) -> bool:
    with suppress(FramegaugeError):  # which the button reports
        return isinstance(asked := request(), SweepRequest) and asked.probe
    return False

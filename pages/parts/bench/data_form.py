"""The Bench sidebar's choice of data: datasets, their episodes, and the window."""

from contextlib import suppress
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.text import markdown_text
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.samples import FRAMES as SAMPLE_FRAMES
from framegauge.core.sources.samples import SAMPLES
from framegauge.core.sources.source import SourceFacts, summary_line
from framegauge.core.studies.compression import SweepRequest

from ..common.datasets import dataset_choices, dataset_label, facts_of, is_sonar
from ..common.memory import kept
from ..common.messages import errors_shown, notes
from ..common.widgets import option_input, window_inputs

SOURCES, SONAR_VIEW = "sources", "sonar-view"


def chosen_sources() -> list[str]:
    choices = dataset_choices()
    wanted = st.session_state.pop("use_source", None)
    known = st.session_state.get(SOURCES, choices[:1])
    if wanted or SOURCES not in st.session_state or not set(known) <= set(choices):
        st.session_state[SOURCES] = [
            one for one in ([wanted] if wanted else known) if one in choices
        ]
    return st.multiselect("Datasets", choices, format_func=dataset_label, **kept(SOURCES))


def describe_sources(sources: list[str], window: dict[str, Any]) -> None:
    for location in sources:
        if location in SAMPLES:  # described without making it, so that the first page is quick
            st.caption(f"{SAMPLES[location].description} {SAMPLE_FRAMES} lossless frames.")
            continue
        with errors_shown():
            view = window["view"] if is_sonar(location) else None
            facts = facts_of(location, window["start"], window["frames"], view=view)
            name = f"{facts['name']}: " if len(sources) > 1 else ""
            st.caption(markdown_text(name + summary_line(facts)))
            if facts["lossy"]:
                notes([f"Already lossy ({facts['lossy']}), which flatters that codec."])


def chosen_episodes(sources: list[str], several: bool) -> dict[str, Any]:
    """Which part of a dataset that has cameras and episodes."""
    cameras, usual = [], []
    for location in (one for one in sources if one not in SAMPLES and not is_sonar(one)):
        with suppress(FramegaugeError):  # shown above
            facts = facts_of(location, 0, 1)
            cameras += facts.get("cameras", [])
            usual += [facts["camera"]] if facts["camera"] else []
    if not (cameras := list(dict.fromkeys(cameras))):
        return {}
    key = f"cameras-{cameras}"
    if not several:
        every = "every colour one"
        return {
            "camera": st.selectbox(
                "Camera", cameras, None, short_camera, placeholder=every, **kept(f"one-{key}")
            )
        }
    return {
        "camera": st.multiselect(
            "Cameras", cameras, usual[:1], format_func=short_camera, **kept(key)
        )
        or None,
        "sample_episodes": option_input(
            SweepRequest, "sample_episodes", "Episodes", "episodes", value=3
        ),
    }


def depth_facts(sources: list[str], camera: str | None) -> SourceFacts | None:
    """Of the one source chosen, if that is depth."""
    if len(sources) == 1 and sources[0] not in SAMPLES and not is_sonar(sources[0]):
        with suppress(FramegaugeError):  # shown above
            facts = facts_of(sources[0], 0, 1, camera=camera)
            return facts if facts["depth"] else None
    return None


def chosen_window() -> dict[str, Any]:
    with st.expander("Window", key="window"):
        window = window_inputs()
        whole = st.checkbox("All frames", **kept("all_frames"))
        fps = st.text_input(
            "Frame rate", placeholder="30", help="For images, which have none.", **kept("fps")
        )
    return window | ({"frames": None} if whole else {}) | {"fps": fps.strip() or None}

"""How a dataset is read: its colour order, orientation, rate and arrays, which it remembers."""

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.steps import Record
from framegauge.core.sources.corrections import COLOURS, TURNS
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.library import Dataset
from framegauge.core.sources.opening import is_robot, state
from framegauge.core.sources.robot.keys import EXAMPLE

from ..common import messages

_REFUSAL = "refused reading"
_EVERYWHERE = " Every page and command that names this dataset follows."
_ARRAYS = (
    "In place of those that the layout names: ROLE=ARRAY for camera, action, state, and "
    "episode_ends or episodes. A role may be named again."
)


def reading_controls(dataset: Dataset, facts: SourceFacts) -> None:
    """Drawn in a row. Other data than a robot's recording seldom needs them."""
    if not is_robot(facts):
        with st.popover("Colours and orientation", icon=":material/tune:"):
            _pictures(dataset, facts)
            if not facts["fps"] or "fps" in dataset.stated:
                _rate(dataset, facts)
        return
    _pictures(dataset, facts)
    _rate(dataset, facts)
    with st.popover("Arrays"):
        keywords = _bound(dataset, "keys", dataset.stated.get("keys", ""))
        st.text_input("Arrays", placeholder=EXAMPLE, help=_ARRAYS, width=520, **keywords)


def show_refusal() -> None:
    if refusal := st.session_state.pop(_REFUSAL, None):
        messages.error(refusal)


def _pictures(dataset: Dataset, facts: SourceFacts) -> None:
    if not facts["depth"]:
        st.segmented_control(
            "Colour order",
            COLOURS,
            format_func=str.upper,
            required=True,
            help=f"As it is stored. If red things look blue, it is the other one.{_EVERYWHERE}",
            **_bound(dataset, "colours", facts["colours"]),
        )
    st.segmented_control(
        "Orientation",
        TURNS,
        format_func=lambda turn: f"Turned {turn}°" if turn else "As stored",
        required=True,
        help=f"Turn pictures that are stored upside down.{_EVERYWHERE}",
        **_bound(dataset, "turn", facts["turn"]),
    )


def _rate(dataset: Dataset, facts: SourceFacts) -> None:
    own = None if "fps" in dataset.stated else facts["fps"]
    st.text_input(
        "Frame rate",
        placeholder=f"{own:.4g}" if own else "not stated",
        help=f"Frames a second, as it was recorded.{_EVERYWHERE}",
        width=110,
        **_bound(dataset, "fps", dataset.stated.get("fps", "")),
    )


def _bound(dataset: Dataset, name: str, shown: object) -> Record:
    """The keywords of a widget that shows what is in use, and writes a change to the dataset."""
    key = f"stated-{name}-{dataset.id}"
    if key not in st.session_state or st.session_state[key] != shown:
        st.session_state[key] = shown

    def changed() -> None:
        try:
            state(dataset, **{name: str(st.session_state[key]).strip() or None})
        except FramegaugeError as problem:
            st.session_state[_REFUSAL] = str(problem)
        st.cache_data.clear()  # of all pages, which know the dataset by its name

    return {"key": key, "on_change": changed, "persist_state": "session"}

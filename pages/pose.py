"""Pose: what does the model see in my photo, at each precision?"""

from typing import Any

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.models.overlay import JOINT_THRESHOLD
from framegauge.core.models.people import Thresholds
from framegauge.core.models.precision.names import PRECISIONS
from framegauge.core.models.runtime import Runtime
from framegauge.pages.parts import messages, photos
from framegauge.pages.parts.models import (
    manage_models_button,
    model_choices,
    model_state,
    runtime_inputs,
)
from framegauge.pages.parts.pose_results import Side, Wish, get_side, pose_results
from framegauge.pages.parts.widgets import KEPT

BEST = "best available"


def model_wish(
    models: dict[str, Record], which: str, usual_precision: int, one_person: bool, runtime: Runtime
) -> Wish:
    left, right = st.columns([5, 3], gap="xsmall")
    name = left.selectbox(which, [BEST, *models], key=f"pose {which}", **KEPT)
    precision = right.selectbox("Precision", PRECISIONS, usual_precision, key=f"at {which}", **KEPT)
    if name == BEST:
        return Wish(None, precision, one_person, runtime, None)
    st.caption(model_state(models[name]))
    boxes = BEST
    if models[name]["family"] in ("simcc", "heatmap"):
        others = [one for one in models if models[one]["family"] not in ("simcc", "heatmap")]
        boxes = st.selectbox("Boxes from", [BEST, *others], key=f"boxes {which}", **KEPT)
    return Wish(name, precision, one_person, runtime, None if boxes == BEST else boxes)


def threshold_controls(sides: list[Side]) -> tuple[Thresholds, float]:
    usual = Thresholds()

    def baked(name: str) -> None:
        for side in sides:
            if (value := side.model.baked.get(name)) is not None:
                messages.notes(
                    [f"Baked into {side.model.name} at {value:g}: it can only be tightened."]
                )

    values: dict[str, Any] = {}
    for name, label, about in (
        ("confidence", "Confidence", "The least score of a person."),
        (
            "nms",
            "NMS overlap",
            "Of two people whose boxes overlap more than this, the weaker goes.",
        ),
    ):
        values[name] = st.slider(
            label, 0.0, 1.0, getattr(usual, name), key=name, help=about, **KEPT
        )
        baked(name)
    joint = st.slider(
        "Joint threshold",
        0.0,
        1.0,
        JOINT_THRESHOLD,
        key="joint",
        help="Less sure joints are not drawn.",
        **KEPT,
    )
    for name, label, about in (
        ("people", "People per image", "The best are kept."),
        ("candidates", "Candidates", "How many of the network's best proposals enter NMS."),
    ):
        values[name] = st.number_input(
            label, 1, 100_000, getattr(usual, name), key=name, help=about, **KEPT
        )
        baked(name)
    return Thresholds(**values), joint


st.html(
    "<style>[class*='st-key-overlay-'] img "
    "{ max-height: 68vh; object-fit: contain; object-position: left; }"
    "[data-testid=stMetricValue] { font-size: 1.4rem; }</style>"
)
with st.sidebar:
    choices = model_choices(pose_only=True)
    if (added := st.session_state.pop("use_model", None)) in choices:
        st.session_state["pose Model"] = added
        st.session_state["at Model"] = st.session_state.pop("use_precision", "fp32")
    pickers, toggles = st.container(), st.container(gap="xsmall")
    is_comparing = toggles.toggle("Compare two", key="pose_two", **KEPT)
    alone = toggles.toggle(
        "One person only",
        key="pose_alone",
        help="The most prominent; much faster for BlazePose.",
        **KEPT,
    )
    runtime = Runtime(**runtime_inputs())
    with pickers:
        labels = ["Model", "Second model"][: 1 + is_comparing]
        wishes = [
            model_wish(choices, label, place, alone, runtime) for place, label in enumerate(labels)
        ]
    manage_models_button()

chosen, opened = {}, []
with messages.errors_shown():
    chosen = photos.chosen_photos()
for wish in wishes if chosen else []:
    with messages.errors_shown():
        opened.append(get_side(wish))
with st.sidebar:
    thresholds, joint_threshold = threshold_controls(opened)
if opened:
    with messages.errors_shown():
        pose_results(chosen, opened, thresholds, joint_threshold)
        photos.measure_button(opened[0].model.name)
elif not chosen:
    st.markdown(
        "**Drop one photo or many to see each person's skeleton.** They stay on this machine. "
        "The first use downloads a model of about 40 MB."
    )
    st.button(
        "Try a built-in photo",
        type="primary",
        icon=":material/accessibility_new:",
        on_click=st.session_state.update,
        args=({photos.ORIGIN: photos.BUILT_IN},),
    )

"""Pose: what does the model see in my photo, at each precision?"""

from typing import Any

import streamlit as st

from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.models.conventions import Conventions
from framegauge.core.models.options import PRECISIONS, Thresholds
from framegauge.core.models.runtime import Runtime
from framegauge.core.models.store.inventory import ModelInfo
from framegauge.core.models.tasks.table import family_named
from framegauge.pages.parts.common import messages
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.memory import kept
from framegauge.pages.parts.common.models import (
    manage_models_button,
    model_state,
    overrides_for,
    pose_models,
    runtime_inputs,
)
from framegauge.pages.parts.common.widgets import described, option_input
from framegauge.pages.parts.pose import photos
from framegauge.pages.parts.pose.results import ModelChoice, Side, get_side, pose_results

BEST = "best available"


def chosen_model(
    models: dict[str, ModelInfo],
    which: str,
    usual_precision: int,
    one_person: bool,
    runtime: Runtime,
) -> ModelChoice:
    left, right = st.columns([5, 3], gap="xsmall")
    name = left.selectbox(which, [BEST, *models], **kept(f"pose {which}"))
    precision = right.selectbox("Precision", PRECISIONS, usual_precision, **kept(f"at {which}"))
    if name == BEST:
        return ModelChoice(None, precision, one_person, runtime, None)
    st.caption(model_state(models[name]))
    boxes = BEST
    families = {one: model["family"] for one, model in models.items()}
    others = [
        one for one, family in families.items() if not (family and family_named(family).needs_boxes)
    ]
    if name not in others:
        boxes = st.selectbox("Boxes from", [BEST, *others], **kept(f"boxes {which}"))
    used = [models[one] for one in (name, boxes) if one != BEST]
    given = Conventions(**overrides_for(used, f"{which} {name}"))
    return ModelChoice(
        name, precision, one_person, runtime, None if boxes == BEST else boxes, given
    )


def threshold_controls(sides: list[Side]) -> tuple[Thresholds, float]:
    def share(name: str, label: str, key: str) -> float:
        return float(
            st.slider(
                label, 0.0, 1.0, getattr(PoseRequest, name), **described(PoseRequest, name, key)
            )
        )

    def baked(name: str) -> None:
        for side in sides:
            if (value := side.model.baked.get(name)) is not None:
                messages.notes(
                    [f"Baked into {side.model.name} at {value:g}: it can only be tightened."]
                )

    values: dict[str, Any] = {}
    for name, label in (("confidence", "Confidence"), ("nms", "NMS overlap")):
        values[name] = share(name, label, name)
        baked(name)
    joint = share("joint_threshold", "Joint threshold", "joint")
    for name, label in (("people", "People per image"), ("candidates", "Candidates")):
        values[name] = option_input(Thresholds, name, label, name)
        baked(name)
    return Thresholds(**values), joint


begin_page("Pose")
st.html(
    "<style>[class*='st-key-overlay-'] img "
    "{ max-height: 68vh; object-fit: contain; object-position: left; }"
    "[data-testid=stMetricValue] { font-size: 1.4rem; }</style>"
)
with st.sidebar:
    choices = pose_models()
    if (added := st.session_state.pop("use_model", None)) in choices:
        st.session_state["pose Model"] = added
        st.session_state["at Model"] = st.session_state.pop("use_precision", "fp32")
    pickers, toggles = st.container(), st.container(gap="xsmall")
    is_comparing = toggles.toggle("Compare two", **kept("pose_two"))
    alone = toggles.toggle(
        "One person only",
        help="The most prominent; much faster for BlazePose.",
        **kept("pose_alone"),
    )
    runtime = Runtime(**runtime_inputs())
    with pickers:
        labels = ["Model", "Second model"][: 1 + is_comparing]
        picked = [
            chosen_model(choices, label, place, alone, runtime)
            for place, label in enumerate(labels)
        ]
    manage_models_button()

chosen, opened = {}, []
with messages.errors_shown():
    chosen = photos.chosen_photos()
for choice in picked if chosen else []:
    with messages.errors_shown():
        opened.append(get_side(choice))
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

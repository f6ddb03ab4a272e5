"""The Pose page's sidebar: one model or two, and the thresholds."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from framegauge.core.base.options import Location
from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.models.conventions import Conventions
from framegauge.core.models.options import FROM_LABELS, PRECISIONS, ModelOptions, Thresholds
from framegauge.core.models.runtime import Runtime
from framegauge.core.models.store.inventory import ModelInfo
from framegauge.core.models.tasks.table import family_named

from ..common import messages, place
from ..common.memory import fill, kept
from ..common.model_export import THRESHOLDS
from ..common.models import model_state, overrides_for, pose_models, runtime_inputs
from ..common.models_dialog import manage_models_button
from ..common.widgets import described, option_input
from .sides import ModelChoice, Side

_FIRST, _SECOND = "Model", "Second model"


def chosen_models() -> list[ModelChoice]:
    models, pickers, toggles = pose_models(), st.container(gap="xsmall"), st.container(gap="xsmall")
    is_comparing = toggles.toggle("Compare two", **kept("pose_two"))
    alone = toggles.toggle(
        "One person only",
        help="The most prominent; much faster for BlazePose.",
        **kept("pose_alone"),
    )
    runtime = Runtime(**runtime_inputs())
    manage_models_button()
    with pickers:
        choices = [_chosen_model(models, _FIRST, None, alone, runtime)]
        if is_comparing:
            choices.append(_chosen_model(models, _SECOND, choices[0].model, alone, runtime))
    return choices


def fill_form(model: str, precision: str, options: ModelOptions, labels: Location | None) -> None:
    """From any page. The model itself goes with the place."""
    fill({f"{_FIRST} {model} {name}": one for name, one in options.values(Conventions).items()})
    fill(
        {
            f"{_FIRST} {model} precision": precision,
            f"boxes {_FIRST}": options.boxes and str(options.boxes),
            f"labels {_FIRST}": str(labels or ""),
            "pose_alone": options.one_person,
            "pose_two": False,
        }
    )


def _chosen_model(
    models: dict[str, ModelInfo], which: str, usual: str | None, alone: bool, runtime: Runtime
) -> ModelChoice:
    if which == _FIRST:
        name = place.select(which, place.MODEL, list(models), None, placeholder="best available")
    else:
        name = st.selectbox(
            which, list(models), None, placeholder="the same", **kept("pose_second")
        )
    if name:
        st.caption(model_state(models[name]))
    name = name or usual
    # By model, since another may have no INT8.
    keywords = kept(f"{which} {name} precision")
    precision = st.selectbox("Precision", PRECISIONS, int(which != _FIRST), **keywords)
    if name is None:
        return ModelChoice(None, precision, alone, runtime)
    boxes = labels = None
    finders = [one for one, model in models.items() if not _needs_boxes(model)]
    if name not in finders:
        boxes = st.selectbox(
            "Boxes from",
            [FROM_LABELS, *finders],
            None,
            placeholder="best available",
            help="This model needs a box around each person.",
            **kept(f"boxes {which}"),
        )
    if boxes == FROM_LABELS:
        labels = st.text_input(
            "COCO keypoint labels",
            placeholder="~/data/labels.json",
            help="A path on this machine. Photos are looked up in it by their names.",
            **kept(f"labels {which}"),
        ).strip()
    used = [models[one] for one in (name, boxes) if one in models]
    given = Conventions(**overrides_for(used, f"{which} {name}"))
    return ModelChoice(name, precision, alone, runtime, boxes, labels or None, given)


def _needs_boxes(model: ModelInfo) -> bool:
    return bool(model["family"] and family_named(model["family"]).needs_boxes)


def threshold_controls(sides: Sequence[Side]) -> tuple[Thresholds, float]:
    def share(name: str, label: str, key: str) -> float:
        usual = getattr(PoseRequest, name)
        return float(st.slider(label, 0.0, 1.0, usual, **described(PoseRequest, name, key)))

    values: dict[str, Any] = {"confidence": share("confidence", "Confidence", "confidence")}
    joint = share("joint_threshold", "Joint threshold", "joint")
    values["nms"] = share("nms", THRESHOLDS["nms"], "nms")
    for column, name in zip(
        st.columns([4, 3], gap="xsmall"), ("people", "candidates"), strict=True
    ):
        with column:
            values[name] = option_input(Thresholds, name, THRESHOLDS[name], name)
    for model in {side.model.name: side.model for side in sides}.values():
        if baked := [f"{THRESHOLDS[name]} {value:g}" for name, value in model.baked.items()]:
            messages.notes(
                [f"Baked into {model.name}, and only to be tightened: {', '.join(baked)}."]
            )
    return Thresholds(**values), joint

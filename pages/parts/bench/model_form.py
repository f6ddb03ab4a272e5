"""The Bench sidebar's choice of a model that scores each encoding."""

from dataclasses import fields

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import words_of
from framegauge.core.base.steps import Record
from framegauge.core.models.conventions import Conventions
from framegauge.core.models.options import FEATURE_MODEL, FP32, PRECISIONS, ModelOptions
from framegauge.core.studies.compression import CompressionRequest, RecommendRequest, SweepRequest

from ..common import place
from ..common.memory import fill, kept
from ..common.models import model_choices, model_state, overrides_for, pose_models, runtime_inputs
from ..common.widgets import option_input


def chosen_model(several: bool) -> Record:
    """The place's model is used only when asked for, since it makes a sweep much slower."""
    if not st.toggle(
        "Score with a model",
        help="Each encoding is shown to it, and its answers are set against FP32's on the "
        f"originals. {FEATURE_MODEL} serves footage without people.",
        **kept("scores"),
    ):
        return {}
    models = model_choices()
    name = place.select("Model", place.MODEL, list(models), FEATURE_MODEL)
    st.caption(model_state(models[name]))
    options: Record = {"model": name}
    if several:
        options["precision"] = st.multiselect(
            "Precisions", PRECISIONS, [FP32], **kept("scoring_precisions")
        )
    else:
        options["precision"] = st.selectbox("Precision", PRECISIONS, **kept("scoring_precision"))
    options["model_frames"] = option_input(
        CompressionRequest, "model_frames", "Frames that it sees", "model_frames"
    )
    if name in (finders := pose_models()):
        options["one_person"] = option_input(
            ModelOptions, "one_person", "One person only", "scoring_alone"
        )
        options["boxes"] = st.selectbox(
            "Boxes from",
            [one for one in finders if one != name],
            None,
            placeholder="its own, or the best",
            help="For a top-down model, the model that finds the people.",
            **kept(f"scoring {name} boxes"),
        )
    return options | overrides_for([models[name]], f"scoring {name}") | runtime_inputs()


def load_model(request: SweepRequest | RecommendRequest) -> None:
    fill({"scores": False})
    if request.model is None:
        return
    name, boxes = str(request.model), request.boxes and str(request.boxes)
    if gone := [one for one in (name, boxes) if one and one not in model_choices()]:
        raise FramegaugeError(
            f"The run's model {gone[0]} is not among this workspace's, so the form has none. Add "
            "it on the Models page, or use the run's command."
        )
    place.move(model=name)
    precisions = words_of(request.precision) or [FP32]
    conventions = {one.name: getattr(request, one.name) for one in fields(Conventions)}
    fill({f"scoring {name} {key}": one for key, one in (conventions | {"boxes": boxes}).items()})
    fill(
        {
            "scores": True,
            "scoring_precisions": precisions,
            "scoring_precision": precisions[0],
            "model_frames": request.model_frames,
            "scoring_alone": request.one_person,
            "provider": request.provider,
            "threads": request.threads,
        }
    )

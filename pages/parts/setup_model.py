"""The Bench sidebar's choice of a model to score the encodings with."""

from typing import Any

import streamlit as st

from framegauge.core.models.catalogue import FEATURE_MODEL
from framegauge.core.models.precision.names import PRECISIONS
from framegauge.core.studies.specs import JUDGED_FRAMES

from .models import model_choices, model_state, runtime_inputs
from .widgets import KEPT


def chosen_model(goal: str) -> dict[str, Any]:
    with st.expander("Model", key="judging"):
        models = model_choices()
        name = st.selectbox(
            "Score with",
            list(models),
            None,
            placeholder="no model",
            key="judge",
            help="Each encoding is shown to it, and its answers are set against FP32's on the "
            f"originals. {FEATURE_MODEL} serves footage without people.",
            **KEPT,
        )
        if name is None:
            return {}
        st.caption(model_state(models[name]))
        options: dict[str, Any] = {"model": name}
        if goal == "Sweep":
            options["precision"] = st.multiselect(
                "Precisions", PRECISIONS, PRECISIONS[:1], key="judge_precisions", **KEPT
            )
        else:
            options["precision"] = st.selectbox(
                "Precision", PRECISIONS, key="judge_precision", **KEPT
            )
            options["min_agreement"] = st.number_input(
                "Least agreement", 0.0, 1.0, 0.95, 0.01, format="%.3f", key="min_agreement", **KEPT
            )
        options["model_frames"] = st.number_input(
            "Frames that it sees", 1, value=JUDGED_FRAMES, key="model_frames", **KEPT
        )
        options["one_person"] = models[name]["family"] != "features" and st.checkbox(
            "One person only", key="judge_alone", help="Much faster for BlazePose.", **KEPT
        )
        return options | runtime_inputs()

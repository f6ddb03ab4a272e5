"""The Models page's sidebar: which models and precisions, on which data."""

from functools import partial
from typing import Any

import streamlit as st

from framegauge.core.base.frames import Pixels
from framegauge.core.models.options import (
    FEATURE_MODEL,
    METHODS,
    PRECISIONS,
    ModelOptions,
    Quantizing,
)
from framegauge.core.studies.precision import QuantizeRequest
from framegauge.core.studies.precision.framesets import OpenFrames, choose_frames, contact_sheet

from ..common.datasets import add_dataset_button, dataset_choices, dataset_label
from ..common.memory import kept
from ..common.messages import errors_shown, notes
from ..common.models import (
    manage_models_button,
    model_choices,
    model_state,
    overrides_for,
    pose_models,
    runtime_inputs,
)
from ..common.runs import launch_button
from ..common.widgets import described, option_input, window_inputs

_MODELS, _DATA = "quantize_models", "quantize_data"


def precision_form() -> None:
    models, datasets = model_choices(), dataset_choices()
    added = st.session_state.pop("use_model", None)
    known = [added] if added else st.session_state.get(_MODELS, [FEATURE_MODEL])
    if added or _MODELS not in st.session_state or not set(known) <= set(models):
        st.session_state[_MODELS] = [name for name in known if name in models]
    chosen = st.multiselect("Models", list(models), **kept(_MODELS))
    if len(chosen) == 1:
        st.caption(model_state(models[chosen[0]]))
    st.session_state.setdefault("quantize_precisions", list(PRECISIONS))
    precisions = st.multiselect(
        "Precisions",
        PRECISIONS,
        help="int8 keeps sensitive layers in float. int8-plain is ONNX Runtime's defaults.",
        **kept("quantize_precisions"),
    )
    if added := st.session_state.pop("quantize_source", None):
        st.session_state[_DATA] = added
    elif st.session_state.get(_DATA) not in datasets:
        st.session_state[_DATA] = datasets[1]
    data = st.selectbox("Score on", datasets, format_func=dataset_label, **kept(_DATA))
    with st.container(horizontal=True, gap="xsmall"):
        add_dataset_button(lambda location: st.session_state.update(quantize_source=location))
        manage_models_button()
    # One override could be wrong for another model, so it is offered for a model alone.
    alone = [models[name] for name in chosen] if len(chosen) == 1 else []
    options = _scoring() | overrides_for(alone, f"quantize {chosen}")
    options |= _calibration(data, datasets, options) | _timing()
    request = partial(QuantizeRequest, chosen, data, precision=precisions, **options)
    launch_button(request, "Checking the models and the data…")


def _scoring() -> dict[str, Any]:
    with st.expander("Frames and labels"):
        return {
            **window_inputs("quantize_"),
            "labels": st.text_input(
                "COCO keypoint labels",
                placeholder="~/data/labels.json",
                help="A path on this machine. With labels, AP is measured too.",
                **kept("quantize_labels"),
            ).strip()
            or None,
            "boxes": st.selectbox(
                "Boxes for top-down models",
                ["labels", *pose_models()],
                None,
                placeholder="the best model available",
                **kept("quantize_boxes"),
            ),
            "one_person": option_input(
                ModelOptions, "one_person", "One person only", "quantize_alone"
            ),
        }


def _calibration(data: str, datasets: list[str], window: dict[str, Any]) -> dict[str, Any]:
    with st.expander("INT8 calibration"):
        source = st.selectbox(
            "Calibrate on",
            datasets,
            None,
            format_func=dataset_label,
            placeholder="a part of the data, set aside",
            accept_new_options=True,
            help="You can also type a path, or a hub dataset such as hf:rishitdagli/cppe-5.",
            **kept("calibration"),
        )
        most = option_input(
            QuantizeRequest, "calibration_frames", "Frames at most", "calibration_frames"
        )
        if st.toggle("Preview the images", key="calibration_preview"):
            with errors_shown():
                sheet, remarks = _preview(data, source, window["start"], window["frames"], most)
                st.image(sheet)
                notes(remarks)
        return {
            "calibration": source,
            "calibration_frames": most,
            "method": st.selectbox("Method", METHODS, **described(Quantizing, "method", "method")),
            "target": option_input(
                Quantizing, "target", "Agreement target", "target", step=0.01, format="%.3f"
            ),
        }


@st.cache_data(ttl=60, max_entries=4, show_spinner="Reading the images…")
def _preview(
    data: str, source: str | None, start: int, frames: int, most: int
) -> tuple[Pixels, list[str]]:
    request = QuantizeRequest(
        [], data, calibration=source, start=start, frames=frames, calibration_frames=most
    )
    _, chosen, remarks = choose_frames(request, calibrates=True)
    assert chosen
    return contact_sheet(OpenFrames(chosen), columns=3), remarks


def _timing() -> dict[str, Any]:
    number = partial(option_input, QuantizeRequest)
    with st.expander("Timing"):
        return {
            **runtime_inputs(),
            "batch_size": number("batch_size", "Batch size", "batch_size"),
            "warm_up": number("warm_up", "Warm-up runs", "warm_up"),
            "runs": number("runs", "Timed runs", "timed_runs"),
            "seconds": number(
                "seconds", "Seconds for each variant", "seconds", min_value=0.1, step=5.0
            ),
        }

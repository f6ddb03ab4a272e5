"""The Models page's sidebar: which models and precisions, on which data."""

from typing import Any

import streamlit as st

from framegauge.core.base.frames import Pixels
from framegauge.core.models.catalogue import FEATURE_MODEL
from framegauge.core.models.precision.names import METHODS, PRECISIONS
from framegauge.core.runs.control import launch
from framegauge.core.studies.framesets import OpenFrames, choose_frames, contact_sheet
from framegauge.core.studies.specs import CALIBRATION_FRAMES, DEFAULT_WINDOW, Quantizing, TimeBudget

from .datasets import add_dataset_button, dataset_choices, dataset_label
from .messages import errors_shown, notes, progress_shown
from .models import manage_models_button, model_choices, model_state, runtime_inputs
from .widgets import KEPT, run_button

_MODELS, _DATA = "quantize_models", "quantize_data"


def precision_form() -> str | None:
    """The new run's id, if Run was just pressed."""
    models, datasets = model_choices(), dataset_choices()
    added = st.session_state.pop("use_model", None)
    known = [added] if added else st.session_state.get(_MODELS, [FEATURE_MODEL])
    if added or _MODELS not in st.session_state or not set(known) <= set(models):
        st.session_state[_MODELS] = [name for name in known if name in models]
    chosen = st.multiselect("Models", list(models), key=_MODELS, **KEPT)
    if len(chosen) == 1:
        st.caption(model_state(models[chosen[0]]))
    st.session_state.setdefault("quantize_precisions", list(PRECISIONS))
    precisions = st.multiselect(
        "Precisions",
        PRECISIONS,
        key="quantize_precisions",
        help="int8 keeps sensitive layers in float. int8-plain is ONNX Runtime's defaults.",
        **KEPT,
    )
    if added := st.session_state.pop("quantize_source", None):
        st.session_state[_DATA] = added
    elif st.session_state.get(_DATA) not in datasets:
        st.session_state[_DATA] = datasets[1]
    data = st.selectbox("Score on", datasets, format_func=dataset_label, key=_DATA, **KEPT)
    with st.container(horizontal=True, gap="xsmall"):
        add_dataset_button(lambda location: st.session_state.update(quantize_source=location))
        manage_models_button()
    options = _scoring(list(model_choices(pose_only=True)))
    options |= _calibration(data, datasets, options) | _timing()
    with errors_shown():
        if run_button():
            from framegauge.core.studies.quantize_spec import quantize_spec  # slow to import

            with st.spinner("Checking the models and the data…"), progress_shown() as report:
                spec = quantize_spec(
                    chosen, data, precision=precisions, on_progress=report, **options
                )
            return launch(spec)
    return None


def _scoring(pose_models: list[str]) -> dict[str, Any]:
    with st.expander("Frames and labels"):
        return {
            "start": st.number_input("First frame", 0, key="quantize_start", **KEPT),
            "frames": st.number_input(
                "Frames", 1, value=DEFAULT_WINDOW, step=50, key="quantize_frames", **KEPT
            ),
            "labels": st.text_input(
                "COCO keypoint labels",
                placeholder="~/data/labels.json",
                key="quantize_labels",
                help="A path on this machine. With labels, AP is measured too.",
                **KEPT,
            ).strip()
            or None,
            "boxes": st.selectbox(
                "Boxes for top-down models",
                ["labels", *pose_models],
                None,
                placeholder="the best model available",
                key="quantize_boxes",
                **KEPT,
            ),
            "one_person": st.checkbox("One person only", key="quantize_alone", **KEPT),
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
            key="calibration",
            help="You can also type a path, or a hub dataset such as hf:rishitdagli/cppe-5.",
            **KEPT,
        )
        most = st.number_input(
            "Frames at most", 1, value=CALIBRATION_FRAMES, key="calibration_frames", **KEPT
        )
        if st.toggle("Preview the images", key="calibration_preview"):
            with errors_shown():
                sheet, remarks = _preview(data, source, window["start"], window["frames"], most)
                st.image(sheet)
                notes(remarks)
        return {
            "calibration": source,
            "calibration_frames": most,
            "method": st.selectbox(
                "Method",
                METHODS,
                METHODS.index(Quantizing().method),
                key="method",
                help="minmax covers every value seen. The others drop rare ones for finer steps.",
                **KEPT,
            ),
            "target": st.number_input(
                "Agreement target",
                *(0.0, 1.0, Quantizing().target, 0.01),
                format="%.3f",
                key="target",
                help="Sensitive layers stay in float until int8 agrees this well with FP32.",
                **KEPT,
            ),
        }


@st.cache_data(ttl=60, max_entries=4, show_spinner="Reading the images…")
def _preview(
    data: str, source: str | None, start: int, frames: int, most: int
) -> tuple[Pixels, list[str]]:
    _, chosen, remarks = choose_frames(data, source, True, {"start": start, "frames": frames}, most)
    assert chosen
    return contact_sheet(OpenFrames(chosen), columns=3), remarks


def _timing() -> dict[str, Any]:
    usual = TimeBudget()
    with st.expander("Timing"):
        return {
            **runtime_inputs(),
            "batch_size": st.number_input("Batch size", 1, key="batch_size", **KEPT),
            "warm_up": st.number_input(
                "Warm-up runs", 0, value=usual.warm_up, key="warm_up", **KEPT
            ),
            "runs": st.number_input("Timed runs", 1, value=usual.runs, key="timed_runs", **KEPT),
            "seconds": st.number_input(
                "Seconds for each variant",
                0.1,
                value=usual.seconds,
                step=5.0,
                key="seconds",
                help="Cuts the runs short.",
                **KEPT,
            ),
        }

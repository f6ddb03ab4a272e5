"""The Loaders page's sidebar: which pipelines and settings, on which data."""

from typing import Any

import streamlit as st

from framegauge.core.base.machine import usable_cores
from framegauge.core.models.catalogue import FEATURE_MODEL
from framegauge.core.runs.control import launch
from framegauge.core.studies.loaders.columns import VARIANTS
from framegauge.core.studies.loaders.spec import GENERATED, TASKS, loaders_spec
from framegauge.core.studies.specs import DEFAULT_WINDOW

from .datasets import add_dataset_button, dataset_choices, dataset_label, view_for
from .messages import errors_shown, progress_shown
from .models import runtime_inputs
from .widgets import KEPT, run_button

_DATA = "loaders-data"
_GENERATED = {GENERATED: "Generated photos", f"{GENERATED}:4000x3000": "Generated, 12 megapixels"}


def loaders_form() -> str | None:
    """The new run's id, if Run was just pressed."""
    choices = [*_GENERATED, *dataset_choices()]
    if added := st.session_state.pop("loaders_source", None):
        st.session_state[_DATA] = added
    elif st.session_state.get(_DATA) not in choices:
        st.session_state[_DATA] = GENERATED
    data = st.selectbox(
        "Images",
        choices,
        format_func=lambda one: _GENERATED.get(one, dataset_label(one)),
        key=_DATA,
        **KEPT,
    )
    options: dict[str, Any] = view_for([data], "loaders-view")
    add_dataset_button(lambda location: st.session_state.update(loaders_source=location))
    options["task"] = st.segmented_control(
        "Transform",
        TASKS,
        default=TASKS[0],
        format_func={"eval": "Evaluation", "train": "Training"}.__getitem__,
        required=True,
        key="loaders-task",
        help="A resize and a centre crop; or a random resized crop and a flip.",
        **KEPT,
    )
    cores = min(usable_cores(), 8)
    options["workers"] = _numbers("Workers", {0, 1, 2, 4, 8, 16, cores}, [0, cores])
    options["batch_size"] = _numbers("Batch sizes", {8, 16, 32, 64, 128, 256}, [32])
    with st.expander("Variants and more"):
        about = "  \n".join(f"`{name}`: {text}" for name, text in VARIANTS.items())
        options["variant"] = st.multiselect(
            "Variants", list(VARIANTS), list(VARIANTS), key="variants", help=about, **KEPT
        )
        options["instances"] = _numbers("Instances", {1, 2, 4, 8}, [1])
        options["size"] = st.number_input("Crop size", 16, 2048, 224, 32, key="crop", **KEPT)
        options["frames"] = st.number_input(
            "Images at most", 1, value=DEFAULT_WINDOW, step=50, key="loaders-frames", **KEPT
        )
        st.caption(f"For {FEATURE_MODEL}, which scores each variant's agreement:")
        options |= runtime_inputs()
    with errors_shown():
        if run_button():
            with st.spinner("Checking the data and the model…"), progress_shown() as report:
                return launch(loaders_spec(data, **options, on_progress=report))
    return None


def _numbers(label: str, offered: set[int], first: list[int]) -> list[str]:
    return st.multiselect(
        label,
        list(map(str, sorted(offered))),
        list(map(str, first)),
        accept_new_options=True,
        key=f"loaders-{label}",
        **KEPT,
    )

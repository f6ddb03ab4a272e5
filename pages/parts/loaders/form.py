"""The Loaders page's sidebar: which pipelines and settings, on which data."""

from functools import partial
from typing import Any

import streamlit as st

from framegauge.core.base.machine import usable_cores
from framegauge.core.models.options import FEATURE_MODEL
from framegauge.core.sources.options import Window
from framegauge.core.studies.loaders import GENERATED, TRANSFORMS, VARIANTS, LoadersRequest

from ..common.datasets import add_dataset_button, dataset_choices, dataset_label, view_for
from ..common.memory import kept
from ..common.models import runtime_inputs
from ..common.runs import launch_button
from ..common.widgets import option_input

_DATA = "loaders-data"
_GENERATED = {GENERATED: "Generated photos", f"{GENERATED}:4000x3000": "Generated, 12 megapixels"}


def loaders_form() -> None:
    choices = [*_GENERATED, *dataset_choices()]
    if added := st.session_state.pop("loaders_source", None):
        st.session_state[_DATA] = added
    elif st.session_state.get(_DATA) not in choices:
        st.session_state[_DATA] = GENERATED
    data = st.selectbox(
        "Images",
        choices,
        format_func=lambda one: _GENERATED.get(one, dataset_label(one)),
        **kept(_DATA),
    )
    options: dict[str, Any] = view_for([data])
    add_dataset_button(lambda location: st.session_state.update(loaders_source=location))
    options["task"] = st.segmented_control(
        "Transform",
        TRANSFORMS,
        default=TRANSFORMS[0],
        format_func={"eval": "Evaluation", "train": "Training"}.__getitem__,
        required=True,
        help="A resize and a centre crop; or a random resized crop and a flip.",
        **kept("loaders-task"),
    )
    cores = min(usable_cores(), 8)
    options["workers"] = _numbers("Workers", {0, 1, 2, 4, 8, 16, cores}, [0, cores])
    options["batch_size"] = _numbers("Batch sizes", {8, 16, 32, 64, 128, 256}, [32])
    with st.expander("Variants and more"):
        about = "  \n".join(f"`{name}`: {text}" for name, text in VARIANTS.items())
        options["variant"] = st.multiselect(
            "Variants", list(VARIANTS), list(VARIANTS), help=about, **kept("variants")
        )
        options["instances"] = _numbers("Instances", {1, 2, 4, 8}, [1])
        options["size"] = option_input(LoadersRequest, "size", "Crop size", "crop", step=32)
        options["frames"] = option_input(
            Window, "frames", "Images at most", "loaders-frames", min_value=1, step=50
        )
        st.caption(f"For {FEATURE_MODEL}, which scores each variant's agreement:")
        options |= runtime_inputs()
    launch_button(partial(LoadersRequest, data, **options), "Checking the data and the model…")


def _numbers(label: str, offered: set[int], first: list[int]) -> list[str]:
    return st.multiselect(
        label,
        list(map(str, sorted(offered))),
        list(map(str, first)),
        accept_new_options=True,
        **kept(f"loaders-{label}"),
    )

"""What Bench asks about the training that the data is for."""

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.studies.compression import (
    FASTEST,
    GOALS,
    SMALLEST,
    RecommendRequest,
    SweepRequest,
)

from ..common.memory import fill, kept, recall
from ..common.widgets import described, option_input, optional_number, section

_SIZES = ("96x96", "128x128", "224x224", "256x256", "320x240", "384x384")


def chosen_train_size() -> str | None:
    size: str | None = st.selectbox(
        "Training size",
        dict.fromkeys([*_SIZES, *filter(None, [recall("train-size")])]),
        None,
        accept_new_options=True,
        placeholder="as recorded",
        **described(SweepRequest, "train_size", "train-size"),
    )
    return size


def chosen_aim(train_size: str | None) -> str:
    aim: str = st.segmented_control(
        "Find the",
        GOALS,
        default=FASTEST if train_size else SMALLEST,
        format_func={SMALLEST: "Smallest", FASTEST: "Fastest to load"}.__getitem__,
        required=True,
        width="stretch",
        label_visibility="collapsed",
        **kept(_aim_key(train_size)),
    )
    return aim


def chosen_loop() -> Record:
    with section("Does training wait for data?", "loop", lambda: bool(recall("step-ms"))):
        step_ms = optional_number(
            "Training step, ms",
            "step-ms",
            None,
            min_value=0.01,
            step=10.0,
            format="%g",
            placeholder="without loading",
        )
        left, right = st.columns(2, gap="xsmall")
        with left:
            batch_size = option_input(RecommendRequest, "batch_size", "Batch size", "step-batch")
        with right:
            workers = option_input(RecommendRequest, "workers", "Workers", "step-workers")
    return {"step_ms": step_ms, "batch_size": batch_size, "workers": workers}


def load_training(request: SweepRequest | RecommendRequest) -> None:
    fill({"train-size": request.train_size})
    if isinstance(request, RecommendRequest):
        fill({_aim_key(request.train_size): request.goal or SMALLEST, "step-ms": request.step_ms})
        fill({"step-batch": request.batch_size, "step-workers": request.workers})


def _aim_key(train_size: object) -> str:
    """Whoever names a training size is first offered speed."""
    return "aim at a size" if train_size else "aim"

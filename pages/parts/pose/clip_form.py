"""The Pose page's form for a clip: its range, with the sidebar's model and thresholds."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import locations
from framegauge.core.base.steps import Record
from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.models.conventions import Conventions
from framegauge.core.models.options import FROM_LABELS, Thresholds
from framegauge.core.sources.opening import is_robot
from framegauge.core.sources.samples import PORTRAIT
from framegauge.core.sources.source import FALLBACK_FPS

from ..common import messages, place
from ..common.datasets import chosen_dataset, chosen_part, facts_of
from ..common.memory import fill
from ..common.models import fill_runtime, model_choices
from ..common.repeat import settings_to_load
from ..common.selection import fill_window, place_of, window_of
from ..common.widgets import option_input, optional_number
from .clip_start import range_prefix
from .form import VARIANT, fill_form
from .photos import drop_zone, left_out
from .sides import ModelChoice

_SMOOTH = "pose_smooth"
_RATE = f"The clip states none. A robot's recording needs it; for others {FALLBACK_FPS} is assumed."


def chosen_clip() -> Record:
    """The request's `images`, its selection, `smooth`, and `fps` if it has no rate."""
    with st.container(horizontal=True, vertical_alignment="bottom", key="clip-bar"):
        location = chosen_dataset("Clip", PORTRAIT, width=220)
        part = chosen_part(location)
        options = {"images": location, **part}
        with st.container(width=230):
            options |= window_of(range_prefix(location), "Frames", None)
        if usual := _without_rate(location, part):
            key = f"{range_prefix(location)}fps"
            style: Record = {"min_value": 0.001, "max_value": 1000.0, "format": "%g", "step": 1.0}
            style["help"] = _RATE
            options["fps"] = optional_number("Frame rate", key, None, placeholder=usual, **style)
        options["smooth"] = option_input(PoseRequest, "smooth", "Smooth", _SMOOTH)
        drop_zone("Add photos or videos", key="more-photos")
    left_out()
    return options


def _without_rate(location: str, part: Record) -> str | None:
    """For a clip that has none, what an empty field means."""
    with suppress(FramegaugeError):  # which whatever reads the clip reports
        if (facts := facts_of(location, 0, 1, **part))["fps"] is None:
            return "?" if is_robot(facts) else str(FALLBACK_FPS)
    return None


def clip_request(
    clip: Record, choices: Sequence[ModelChoice], thresholds: Thresholds, joint_threshold: float
) -> partial[PoseRequest]:
    first = choices[0]
    if len(choices) > 1:
        messages.notes(["“Compare two” is for photos. A clip is posed by the first model alone."])
    return partial(
        PoseRequest,
        video=True,
        model=first.model,
        precision=first.precision,
        variant=first.variant,
        one_person=first.one_person,
        boxes=first.boxes,
        labels=first.labels,
        joint_threshold=joint_threshold,
        provider=first.runtime.provider,
        threads=first.runtime.threads,
        **first.conventions.values(Conventions),
        **thresholds.values(Thresholds),
        **clip,
    )


def load_settings() -> None:
    """Of the run that the address asks for, before any widget is drawn."""
    if not isinstance(request := settings_to_load(), PoseRequest):
        return
    with messages.errors_shown():
        first, *others = locations(request.images)
        place.move(**(where := place_of(first, request)))
        place.move(model=str(request.model), **{VARIANT: request.variant})
        fill_form(str(request.model), request.precision, request, request.labels)
        fill_window(prefix := range_prefix(where["dataset"]), request)
        fill({f"{prefix}fps": float(Fraction(request.fps)) if request.fps else None})
        fill_runtime(request)
        fill(request.values(Thresholds))
        fill({"joint": request.joint_threshold, _SMOOTH: request.smooth})
        if others:
            messages.warning("The form takes one clip, so it holds the first of this run's.")
        for needed in filter(None, [request.model, request.boxes]):
            if needed not in (FROM_LABELS, *model_choices()):
                messages.warning(
                    f"{needed} is not among the models. Add it with `framegauge models add`."
                )

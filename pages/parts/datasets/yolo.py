"""Exporting sonar recordings as a YOLO dataset."""

from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core.base.options import locations, words_of
from framegauge.core.base.steps import Record
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.jobs.sonar_yolo.job import recordings_in
from framegauge.core.sources.opening import locate
from framegauge.core.sources.source import THREE_CHANNEL

from ..common import messages, place
from ..common.datasets import (
    VIEW_LABELS,
    as_choice,
    choice_for,
    dataset_choices,
    dataset_label,
    is_sonar,
)
from ..common.jobs import DIALOG, fill_job_form, job_dialog_button, job_form, jobs_on
from ..common.memory import fill, kept
from ..common.widgets import optional_number, section
from ..common.write_form import beside, scoped
from .fields import Text, text_fields, texts_of
from .tasks import PREVIEW

_NAME = "yolo"
_LABELS = {"labels": Text("Labels", "each recording's own")}
_MORE = {"background": Text("Background frames", "1000"), "beams": Text("Beam table", "none")}


def yolo_button(location: str, path: Path, part: Record) -> None:
    form, earlier = scoped(_NAME, path), jobs_on(path, "sonar")
    draw = partial(_yolo_form, form, location, path, part)
    job_dialog_button("Export for YOLO", _NAME, "Export for YOLO", draw, form, earlier)


def load_sonar(request: SonarRequest) -> None:
    """Into the dialog of its first recording."""
    files = [choice_for(locate(one).location) or one for one in locations(request.files)]
    # A dataset would bring its own labels and lens, which a path does not.
    files = [
        new if locate(new).kept == locate(old).kept else old
        for new, old in zip(files, locations(request.files), strict=True)
    ]
    first = recordings_in(files[0])[0]
    form, view = scoped(_NAME, first), request.view or THREE_CHANNEL
    fill(texts_of(form, {name: getattr(request, name) for name in (*_LABELS, *_MORE)}))
    fill(
        {
            f"{form}-files": files,
            f"{form}-val": words_of(request.val),
            f"{form}-{view}-view": view,
            "yolo-quality": request.quality,
            "yolo-val_share": request.val_share,
        }
    )
    fill_job_form(form, request, request.out)
    dataset = files[0] if files[0] in dataset_choices() else as_choice(str(first))
    place.move(task=PREVIEW, dataset=dataset, view=view, **{DIALOG: _NAME})


def _yolo_form(form: str, location: str, path: Path, part: Record) -> None:
    files = st.multiselect(
        "Recordings",
        list(filter(is_sonar, dataset_choices())),
        [location],
        format_func=dataset_label,
        accept_new_options=True,
        help="Choose from your datasets, or type the path of a recording or a folder of them.",
        **kept(f"{form}-files"),
    )
    recordings: list[Path] = []
    with messages.errors_shown():  # the field above must stay, to mend it
        recordings = [one for file in files for one in recordings_in(file)]
    left, right = st.columns(2)
    with left:
        options = text_fields(SonarRequest, form, _LABELS)
        options["view"] = st.segmented_control(
            "Images show",
            list(VIEW_LABELS),
            default=part["view"],
            format_func=VIEW_LABELS.__getitem__,
            required=True,
            size="large",
            **kept(f"{form}-{part['view']}-view"),
        )
    with right:
        held = st.multiselect(
            "Hold out for validation",
            list(dict.fromkeys(map(str, recordings))),
            format_func=lambda one: Path(one).name,
            accept_new_options=True,
            placeholder="a fifth of the recordings",
            help="Whole recordings are held out, since neighbouring frames are nearly the same. "
            "Those that the folder already holds count too. Of only one, its end is held out.",
            **kept(f"{form}-val"),
        )
        options["quality"] = optional_number(
            "JPEG quality",
            "yolo-quality",
            None,
            min_value=1,
            max_value=100,
            placeholder="none: PNG",
        )
    if recordings and not (options["labels"] or any("labels" in locate(one).kept for one in files)):
        messages.warning("There are no labels. You get images to detect on, and none to train on.")
    more: Record = {}
    with section("More", "yolo", lambda: any(more.values())), st.container(horizontal=True):
        share = optional_number(
            "Share to hold out",
            "yolo-val_share",
            None,
            min_value=0.01,
            max_value=0.99,
            step=0.05,
            placeholder="0.20",
            disabled=bool(held),
        )
        more |= {"val_share": None if held else share} | text_fields(SonarRequest, form, _MORE)
    options |= more | {"background": more["background"] or part.get("background")}
    request = partial(SonarRequest, files, val=held or None, **options)
    job_form(form, "Export", beside(path, _NAME), request)

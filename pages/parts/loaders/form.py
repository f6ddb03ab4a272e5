"""The Loaders page's sidebar: which pipelines and settings, on which data."""

import os
from functools import partial

import streamlit as st

from framegauge.core.base.machine import usable_cores
from framegauge.core.base.options import words_of
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted
from framegauge.core.models.options import FEATURE_MODEL
from framegauge.core.studies.loaders import GENERATED, TRANSFORMS, VARIANTS, LoadersRequest

from ..common import place
from ..common.adding import add_dataset_button
from ..common.datasets import (
    chosen_episode,
    chosen_part,
    dataset_choices,
    dataset_label,
    episode_facts,
    named_datasets,
)
from ..common.memory import fill, kept, recall
from ..common.messages import errors_shown
from ..common.models import fill_runtime, runtime_inputs
from ..common.repeat import settings_to_load
from ..common.runs import NEW
from ..common.selection import differs, fill_window, part_in_words, place_of, window_of
from ..common.widgets import option_input, section

_IMAGES = "images"  # in the address: generated photos, which are no dataset to take elsewhere
_GENERATED = {GENERATED: "Generated photos", f"{GENERATED}:4000x3000": "Generated, 12 megapixels"}
_CORES = min(usable_cores(), 8)
_CAMERA, _SAMPLES = "One camera", "Whole samples"
_SIZES = ("96x96", "128x128", "224x224", "256x256", "320x240", "384x384", "640x480")
_LISTS = {  # each one's label, what it offers, and its default
    "workers": ("Workers", {0, 1, 2, 4, 8, 16, _CORES}, ["0", str(_CORES)]),
    "batch_size": ("Batch sizes", {8, 16, 32, 64, 128, 256}, ["32"]),
    "instances": ("Instances", {1, 2, 4, 8}, ["1"]),
}


def loaders_form() -> partial[LoadersRequest]:
    if isinstance(request := settings_to_load(), LoadersRequest):
        with errors_shown():
            _fill_form(request)
    data = _chosen_images()
    if (facts := episode_facts(data)) and facts["kind"] == "lerobot" and _wants_samples():
        return _samples_form(data, chosen_episode(facts))
    options = chosen_part(data)
    add_dataset_button(_show)
    options["task"] = st.segmented_control(
        "Transform",
        TRANSFORMS,
        default=TRANSFORMS[0],
        format_func={"eval": "Evaluation", "train": "Training"}.__getitem__,
        required=True,
        help="A resize and a centre crop; or a random resized crop and a flip.",
        **kept("loaders-task"),
    )
    options |= _numbers("workers") | _numbers("batch_size")
    more: Record = {}
    usual = {"variant": list(VARIANTS), "instances": ["1"]}
    with section("Variants and more", "loaders", lambda: differs(LoadersRequest, more, **usual)):
        about = "  \n".join(f"**{name}** {text}." for name, text in VARIANTS.items())
        more["variant"] = st.pills(
            "Variants",
            list(VARIANTS),
            selection_mode="multi",
            default=list(VARIANTS),
            help=about,
            **kept("variants"),
        )
        more |= _numbers("instances") | window_of("loaders-", "Images at most")
        left, right = st.columns(2, gap="xsmall")
        with left:
            more["size"] = option_input(LoadersRequest, "size", "Crop size", "crop", step=32)
        with right:
            more["rounds"] = option_input(LoadersRequest, "rounds", "Rounds", "loaders-rounds")
        st.caption(f"For {FEATURE_MODEL}, which scores each variant's agreement:")
        more |= runtime_inputs()
    return partial(LoadersRequest, data, **options, **more)


def _wants_samples() -> bool:
    chosen = st.segmented_control(
        "What is loaded",
        (_CAMERA, _SAMPLES),
        default=_CAMERA,
        required=True,
        help="One camera's frames, as for a classifier. Or all cameras with state and actions, as "
        "for a policy: RobotDataset against the way that LeRobot loads them.",
        **kept("loaders-what"),
    )
    return bool(chosen == _SAMPLES)


def _samples_form(data: str, episode: int | None) -> partial[LoadersRequest]:
    add_dataset_button(_show)
    size = st.selectbox(
        "Training size",
        dict.fromkeys([*_SIZES, *filter(None, [recall("loaders-train-size")])]),
        _SIZES.index("224x224"),
        format_func=lambda text: text.replace("x", "×"),
        accept_new_options=True,
        help="Width and height, as the policy is fed them. Any other can be typed.",
        **kept("loaders-train-size"),
    )
    options: Record = {"episode": episode, "train_size": size}
    options |= _numbers("workers") | _numbers("batch_size")
    more: Record = {}
    with section("More", "samples", lambda: differs(LoadersRequest, more, instances=["1"])):
        more |= _numbers("instances") | window_of("loaders-", "Samples at most")
        more["rounds"] = option_input(LoadersRequest, "rounds", "Rounds", "loaders-rounds")
    return partial(LoadersRequest, data, **options, **more)


def plan_in_words(form: partial[LoadersRequest]) -> str:
    (data,), options = form.args, form.keywords
    if size := options.get("train_size"):
        return (
            f"framegauge times whole samples of {part_in_words(data, options)} at "
            f"{size.replace('x', '×')}, through RobotDataset and as LeRobot loads them."
        )
    images = "generated photos" if _is_generated(data) else part_in_words(data, options)
    loaders = counted(len(options["variant"]), "loader")
    return f"framegauge times {loaders} on {images}. The sidebar has the settings."


def _fill_form(request: LoadersRequest) -> None:
    if _is_generated(source := os.fspath(request.source)):
        place.move(images=source)
    else:
        place.move(images=None, **place_of(source, request))
    fill_window("loaders-", request)
    fill_runtime(request)
    fill({"loaders-what": _SAMPLES if request.train_size else _CAMERA})
    if request.train_size:
        fill({"loaders-train-size": request.train_size})
    for name, (label, _, usual) in _LISTS.items():
        fill({f"loaders-{label}": words_of(getattr(request, name)) or usual})
    fill(
        {
            "loaders-task": request.task,
            "variants": words_of(request.variant) or list(VARIANTS),
            "crop": request.size,
            "loaders-rounds": request.rounds,
        }
    )


def _is_generated(location: str) -> bool:
    return location.partition(":")[0] == GENERATED


def _show(location: str) -> None:
    place.move(images=None, dataset=location, run=None)


def _chosen_images() -> str:
    def leave_generated() -> None:
        if not _is_generated(chosen := place.one_of(_IMAGES) or GENERATED):
            _show(chosen)
        else:
            place.move(run=NEW)

    datasets = dataset_choices()
    generated = list(filter(_is_generated, place.all_of(_IMAGES)))
    chosen: str = st.selectbox(
        "Images",
        list(dict.fromkeys([*_GENERATED, *generated, *datasets])),
        format_func=lambda one: _GENERATED.get(one, dataset_label(one)),
        **place.bound(
            _IMAGES, [*generated, *named_datasets(datasets), GENERATED][0], leave_generated
        ),
    )
    return chosen


def _numbers(name: str) -> Record:
    label, offered, usual = _LISTS[name]
    choices, keywords = list(map(str, sorted(offered))), kept(f"loaders-{label}")
    return {name: st.multiselect(label, choices, usual, accept_new_options=True, **keywords)}

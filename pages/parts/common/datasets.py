"""Choosing and adding datasets."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.steps import Record
from framegauge.core.sonar.recording import is_recording
from framegauge.core.sources import library, samples
from framegauge.core.sources.opening import add_path, add_upload
from framegauge.core.sources.source import FAN, POLAR, THREE_CHANNEL, SourceFacts

from .messages import errors_shown, progress_shown
from .widgets import KEPT

_ADDING = "adding_dataset"
VIEW_LABELS = {THREE_CHANNEL: "3 channels", FAN: "Fan", POLAR: "Polar"}


def chosen_view(key: str) -> str:
    st.session_state.setdefault(key, THREE_CHANNEL)
    view: str = st.segmented_control(
        "Sonar view",
        list(VIEW_LABELS),
        format_func=VIEW_LABELS.__getitem__,
        required=True,
        key=key,
        help="Three channels is what a detector sees. Polar is the samples as they are stored.",
        **KEPT,
    )
    return view


def is_sonar(location: str) -> bool:
    if location in samples.SAMPLES:  # told without making it, so that the first page is quick
        return location == samples.SONAR
    dataset = library.find_dataset(dataset_label(location))
    return dataset is not None and is_recording(dataset.path)


def view_for(locations: Sequence[str], key: str) -> Record:
    """Asks for a view if there is a recording among them."""
    return {"view": chosen_view(key)} if any(map(is_sonar, locations)) else {}


def dataset_choices() -> list[str]:
    """Locations that `open_source` takes: the samples, then the datasets added."""
    added = [library.PREFIX + dataset.name for dataset in library.list_datasets()]
    return [*samples.SAMPLES, *added]


def dataset_label(location: str) -> str:
    return location.removeprefix(library.PREFIX)


@st.cache_data(ttl=60, max_entries=64, show_spinner="Reading the dataset…")
def facts_of(
    location: str, start: int = 0, frames: int | None = None, **narrowing: Any
) -> SourceFacts:
    with open_source(location, start=start, frames=frames, **narrowing) as source:
        return source.describe()


def forget_facts() -> None:
    facts_of.clear()


def add_dataset_button(on_added: Callable[[str], None]) -> None:
    """`on_added` gets the new dataset's location, before the page is drawn again."""
    if st.button("Add a dataset", icon=":material/add:"):
        st.session_state[_ADDING] = True
    if st.session_state.get(_ADDING):  # so that it outlasts the redraws of an active run
        _add_dialog(on_added)


def _stop_adding() -> None:
    st.session_state[_ADDING] = False


@st.dialog("Add a dataset", on_dismiss=_stop_adding)
def _add_dialog(on_added: Callable[[str], None]) -> None:
    by_path, by_files, by_folder = st.tabs(["By path", "Upload files", "Upload a folder"])
    added = None
    with by_path, st.form("add-path", border=False), errors_shown():
        path = st.text_input(
            "Path on this machine",
            placeholder="~/recordings/episode_01.mp4",
            help="A video, a LeRobot folder, images in a folder, zip or parquet, one image, or a "
            "sonar recording. It is read where it lies. hf:owner/name fetches from the hub, "
            "and hf:owner/name@REVISION from a branch, tag or commit there.",
        )
        if st.form_submit_button("Add", type="primary"):
            with progress_shown():
                added = add_path(path)
    with by_files, errors_shown():
        files = st.file_uploader(
            "A video, a sonar recording, a zip of images, or images", accept_multiple_files=True
        )
        if st.button("Add these files", type="primary", disabled=not files):
            added = add_upload([(file.name, file) for file in files])
    with by_folder, errors_shown():
        files = st.file_uploader("A folder of images", accept_multiple_files="directory")
        if st.button("Add this folder", type="primary", disabled=not files):
            added = add_upload([(file.name, file) for file in files])
    if added:
        _stop_adding()
        forget_facts()
        on_added(library.PREFIX + added.name)
        st.rerun()

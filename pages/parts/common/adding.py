"""Adding a dataset: by a dialog, or by dropping files."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from framegauge.core import FramegaugeError
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path, add_upload

from . import messages, place
from .datasets import forget_facts
from .presses import action

_ADDING, _DROPS, _REFUSAL = "adding a dataset", "drops", "refused drop"


def add_dataset_button(
    on_added: Callable[[str], None] = place.choose_dataset, **style: Any
) -> None:
    """`on_added` gets the new dataset's location, before the page is drawn again."""
    st.button("Add a dataset", icon=":material/add:", on_click=_set_adding, args=(True,), **style)
    if st.session_state.get(_ADDING):  # so that it outlasts the redraws of an active run
        _add_dialog(on_added)


def _set_adding(is_open: bool = False) -> None:
    st.session_state[_ADDING] = is_open


@st.dialog("Add a dataset", on_dismiss=_set_adding)
def _add_dialog(on_added: Callable[[str], None]) -> None:
    by_path, by_files, by_folder = st.tabs(["By path", "Upload files", "Upload a folder"])
    add = partial(action, doing="Opening it…", type="primary")
    with by_path, st.form("add-path", border=False):
        path = st.text_input(
            "Path on this machine",
            placeholder="~/recordings/episode_01.mp4",
            help="A video, a LeRobot folder, images in a folder, zip or parquet, one image, or a "
            "sonar recording. It is read where it lies. hf:owner/name fetches from the hub, "
            "and hf:owner/name@REVISION from a branch, tag or commit there.",
        )
        added = [add("Add", "add-by-path", partial(add_path, path), inputs=path, in_form=True)]
    with by_files:
        files = st.file_uploader(
            "Videos, images, a sonar recording, or a zip", accept_multiple_files=True
        )
        upload = partial(_uploaded, files)
        added += [add("Add these files", "add-files", upload, inputs=files, disabled=not files)]
    with by_folder:
        files = st.file_uploader(
            "A folder of images or videos, or a LeRobot dataset", accept_multiple_files="directory"
        )
        upload = partial(_uploaded, files)
        added += [add("Add this folder", "add-folder", upload, inputs=files, disabled=not files)]
    for dataset in filter(None, added):
        _set_adding(False)
        forget_facts()
        on_added(library.PREFIX + dataset.name)
        st.rerun()


def drop_zone(label: str) -> None:
    """What is dropped becomes a dataset, and the place's, at once."""
    key = f"drop-{st.session_state.get(_DROPS, 0)}"

    def dropped() -> None:
        files = st.session_state[key]
        st.session_state[_DROPS] = st.session_state.get(_DROPS, 0) + 1  # which empties it
        try:
            place.choose_dataset(library.PREFIX + _uploaded(files).name)
            forget_facts()
        except FramegaugeError as problem:
            st.session_state[_REFUSAL] = str(problem)

    st.file_uploader(label, accept_multiple_files=True, key=key, on_change=dropped)
    if refusal := st.session_state.pop(_REFUSAL, None):
        messages.error(refusal)


def _uploaded(files: list[UploadedFile]) -> library.Dataset:
    return add_upload([(file.name, file) for file in files])

"""Adding a dataset: by a dialog, or by dropping files."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from framegauge.core import FramegaugeError
from framegauge.core.base.steps import Record
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path, add_upload
from framegauge.core.sources.robot.keys import UnknownLayoutError, format_keys

from . import messages, place
from .arrays import chosen_keys
from .datasets import forget_facts
from .presses import action

_ADDING, _DROPS, _REFUSAL = "adding a dataset", "drops", "refused drop"
_UNKNOWN = "unknown layout"  # its error, and how to add it once there are keys

Add = Callable[[str | None], library.Dataset]


def add_dataset_button(
    on_added: Callable[[str], None] = place.choose_dataset, **style: Any
) -> None:
    """`on_added` gets the new dataset's location, before the page is drawn again."""
    st.button("Add a dataset", icon=":material/add:", on_click=_set_adding, args=(True,), **style)
    if st.session_state.get(_ADDING):  # so that it outlasts the redraws of an active run
        _add_dialog(on_added)


def _set_adding(is_open: bool = False) -> None:
    st.session_state[_ADDING] = is_open
    st.session_state.pop(_UNKNOWN, None)


def _added(add: Add) -> library.Dataset | None:
    """None where the dialog has to ask for the arrays first."""
    try:
        return add(None)
    except UnknownLayoutError as error:
        if not error.arrays:
            raise
        st.session_state[_ADDING], st.session_state[_UNKNOWN] = True, (error, add)
        return None


@st.dialog("Add a dataset", on_dismiss=_set_adding)
def _add_dialog(on_added: Callable[[str], None]) -> None:
    is_unknown = _UNKNOWN in st.session_state
    if dataset := _with_keys(*st.session_state[_UNKNOWN]) if is_unknown else _by_path_or_upload():
        _set_adding(False)
        forget_facts()
        on_added(library.PREFIX + dataset.name)
    if dataset or is_unknown != (_UNKNOWN in st.session_state):
        st.rerun()


def _with_keys(error: UnknownLayoutError, add: Add) -> library.Dataset | None:
    keys = chosen_keys(error)
    style: Record = {"doing": "Opening it…", "type": "primary", "disabled": not keys.camera}
    work = partial(add, format_keys(keys))
    return action("Add with these arrays", "add-with-keys", work, inputs=keys, **style)


def _by_path_or_upload() -> library.Dataset | None:
    by_path, by_files, by_folder = st.tabs(["By path", "Upload files", "Upload a folder"])
    add = partial(action, doing="Opening it…", type="primary")
    with by_path, st.form("add-path", border=False):
        path = st.text_input(
            "Path on this machine",
            placeholder="~/recordings/episode_01.mp4",
            help="A video, a LeRobot folder, images in a folder, zip or parquet, one image, a "
            "robot recording (HDF5, Zarr, RLDS, NumPy) or a sonar recording. It is read where it "
            "lies. hf:owner/name fetches from the hub, and hf:owner/name@REVISION from a branch, "
            "tag or commit there.",
        )
        work = partial(_added, partial(add_path, path))
        added = [add("Add", "add-by-path", work, inputs=path, in_form=True)]
    with by_files:
        files = st.file_uploader(
            "Videos, images, a robot or sonar recording, or a zip",
            accept_multiple_files=True,
            key="drop-files",
        )
        upload = partial(_uploaded, files)
        added += [add("Add these files", "add-files", upload, inputs=files, disabled=not files)]
    with by_folder:
        files = st.file_uploader(
            "A folder of images or videos, or a robot's dataset",
            accept_multiple_files="directory",
            key="drop-folder",
        )
        upload = partial(_uploaded, files)
        added += [add("Add this folder", "add-folder", upload, inputs=files, disabled=not files)]
    return next(filter(None, added), None)


def drop_zone(label: str) -> None:
    """What is dropped becomes a dataset, and the place's, at once."""
    key = f"drop-{st.session_state.get(_DROPS, 0)}"

    def dropped() -> None:
        files = st.session_state[key]
        st.session_state[_DROPS] = st.session_state.get(_DROPS, 0) + 1  # which empties it
        try:
            if dataset := _uploaded(files):
                place.choose_dataset(library.PREFIX + dataset.name)
                forget_facts()
        except FramegaugeError as problem:
            st.session_state[_REFUSAL] = str(problem)

    st.file_uploader(label, accept_multiple_files=True, key=key, on_change=dropped)
    if refusal := st.session_state.pop(_REFUSAL, None):
        messages.error(refusal)


def _uploaded(files: list[UploadedFile]) -> library.Dataset | None:
    return _added(partial(add_upload, [(file.name, file) for file in files]))

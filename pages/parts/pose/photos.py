"""Where the Pose page's photos come from."""

import io
from functools import partial

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.frames import Pixels
from framegauge.core.base.images import load_image
from framegauge.core.jobs.pose.job import Photo
from framegauge.core.models.tasks.known_photo import BUILT_IN_PHOTOS
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_upload

from ..common.datasets import dataset_choices, dataset_label, facts_of
from ..common.memory import kept
from ..common.place import go_to

UPLOAD, CAMERA, BUILT_IN, DATASET = "Upload", "Camera", "Built-in", "Dataset"
ORIGIN, _FILES = "photo_origin", "photo_files"


def chosen_photos() -> dict[str, Photo]:
    """By a key that changes whenever the pixels may have."""
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    st.session_state.setdefault(ORIGIN, UPLOAD)
    origin = bar.segmented_control(
        "Photos", [UPLOAD, CAMERA, BUILT_IN, DATASET], required=True, **kept(ORIGIN)
    )
    st.session_state[_FILES] = []
    if origin == BUILT_IN:
        name = bar.selectbox("Photo", list(BUILT_IN_PHOTOS), width=220)
        return {name: Photo(name, BUILT_IN_PHOTOS[name])}
    if origin == DATASET:
        location = bar.selectbox(
            "Dataset", dataset_choices(), 1, format_func=dataset_label, width=260
        )
        facts = facts_of(location)
        frame = bar.number_input(
            "Frame", 0, facts["frames"] - 1, key=f"frame-{location}", width=140
        )
        key = f"{facts['path']} {facts['bytes']} {frame}"
        return {key: Photo(f"{facts['name']}#{frame}", partial(_frame, location, frame))}
    if origin == CAMERA:
        shot = st.camera_input("Camera", label_visibility="collapsed", width=420)
        files = [shot] if shot else []
    else:
        files = st.file_uploader(
            "Drop photos here", accept_multiple_files=True, label_visibility="collapsed"
        )
    st.session_state[_FILES] = files
    return {file.file_id: Photo(file.name, partial(_decoded, file, file.name)) for file in files}


def measure_button(model: str) -> None:
    """Leads to the Models page, with the uploaded photos as a dataset."""
    files = st.session_state.get(_FILES, [])
    if st.button(
        "Should I ship INT8?",
        icon=":material/deployed_code:",
        help="Measures each precision on the Models page. Uploaded photos become a dataset for it.",
    ):
        if len(files) > 1:
            added = add_upload([(file.name, file) for file in files])
            st.session_state["quantize_source"] = library.PREFIX + added.name
        st.session_state.update(use_model=model, quantize_precisions=["fp32", "int8"])
        go_to("models")


def _decoded(file: io.BytesIO, name: str) -> Pixels:
    return load_image(io.BytesIO(file.getvalue()), name)


def _frame(location: str, index: int) -> Pixels:
    with open_source(location, start=index, frames=1) as source:
        return source[0]

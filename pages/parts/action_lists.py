"""The forms for an action dataset's annotations, lists and subset."""

from pathlib import Path

import streamlit as st

from framegauge.core.base.paths import out_folder, user_path
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.prepare.actions.annotations import DATASETS
from framegauge.core.prepare.actions.fetching import fetch_annotations
from framegauge.core.prepare.actions.lists import RAWFRAMES, VIDEOS, annotated_classes, write_lists
from framegauge.core.prepare.actions.subset import cut_subset

from .messages import errors_shown, notes, progress_shown
from .widgets import KEPT

Chosen = tuple[str, Path] | None  # a dataset, and the folder of its annotations

classes_of = st.cache_data(ttl=60, show_spinner="Reading the annotations…")(annotated_classes)


def annotations_chosen() -> Chosen:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dataset = st.selectbox("Annotations of", DATASETS, key="annotated", width=140, **KEPT)
        text = st.text_input("Their folder", placeholder="~/annotations", key="annotations", **KEPT)
        is_fetching = st.button("Fetch", help="Downloads them from their makers into that folder.")
    if is_fetching:
        with errors_shown(), progress_shown() as report:
            fetch_annotations(dataset, out_folder(text), on_progress=report)
            classes_of.clear()
    return (dataset, user_path(text)) if text.strip() else None


def lists_form(chosen: Chosen, root: Path, extracted: list[str]) -> None:
    trees = dict.fromkeys(extracted, RAWFRAMES) | {str(root): VIDEOS}
    with st.form("lists", border=False), errors_shown():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            tree = st.selectbox(
                "List the clips in",
                list(trees),
                format_func=lambda path: f"{Path(path).name} ({trees.get(path, RAWFRAMES)})",
                accept_new_options=True,
                help="You can type the path of any folder of frames.",
            )
            out = st.text_input("Folder for the lists", placeholder=f"{root}-lists")
        help_text = None if chosen else "Name the annotations' folder first."
        if st.form_submit_button("Write the lists", disabled=not chosen, help=help_text) and chosen:
            folder, form = out_folder(out.strip() or f"{root}-lists"), trees.get(tree, RAWFRAMES)
            with st.spinner("Counting…"):
                written = write_lists(*chosen, user_path(tree), folder, form)
            st.success(markdown_text(written.verdict))
            notes(written.warnings)


def subset_form(chosen: Chosen, root: Path) -> None:
    with (
        st.expander("A tiny subset for trials", type="compact"),
        st.form("subset", border=False),
        errors_shown(),
    ):
        with st.container(horizontal=True):
            classes = st.number_input("Classes", 1, value=5, width=120)
            clips = st.number_input("Clips of each", 1, value=10, width=120)
            out = st.text_input("Folder for the subset", placeholder=f"{root}-tiny")
        if st.form_submit_button("Copy them"):
            folder = out_folder(out.strip() or f"{root}-tiny")
            files = cut_subset(root, folder, classes, clips, 0, *(chosen or ()))
            st.success(markdown_text(f"Copied {counted(len(files), 'video')} to {folder}"))

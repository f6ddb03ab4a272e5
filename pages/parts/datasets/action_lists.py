"""A folder of action videos and its annotations: fetching them, the lists, and a subset."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core.base.paths import user_path
from framegauge.core.base.replacing import Confirm
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, human_bytes
from framegauge.core.base.workspace import disk_bytes
from framegauge.core.jobs.action_lists import CHECKS, KINETICS, RAWFRAMES, UCF, VIDEOS, ListsRequest
from framegauge.core.jobs.action_lists.download import fetch_annotations
from framegauge.core.jobs.action_lists.lists import Lists, annotated_classes, write_lists
from framegauge.core.jobs.action_lists.subset import ANNOTATIONS, cut_subset
from framegauge.core.reports.headline import Headline, KeyFigure

from ..common.answers import answer_card
from ..common.memory import kept
from ..common.messages import errors_shown, notes, page_text
from ..common.widgets import described, option_input, section
from ..common.write_form import beside, folder_field, scoped, write_button
from .fields import Text, text_fields

Chosen = tuple[str, Path] | None  # a dataset, and the folder of its annotations
classes_of = st.cache_data(ttl=60, show_spinner="Reading the annotations…")(annotated_classes)
_DATASETS = {UCF: "UCF101", KINETICS: "Kinetics-400"}
_PREFIXES = {
    "img_prefix": Text("Frame prefix", "img_"),
    "flow_x_prefix": Text("Flow x prefix", "flow_x_"),
    "flow_y_prefix": Text("Flow y prefix", "flow_y_"),
}


def lists_step(root: Path, extracted: list[str]) -> Chosen:
    """`extracted` are the folders of its frames. Returns the annotations, if there are any."""
    left, right = st.columns([2, 3], gap="large")
    chosen = None
    with left, errors_shown():
        chosen = _annotations(root)
        if written := _lists_form(chosen, root, extracted):
            with right:
                answer_card(written.headline, "lists")
                notes(written.warnings)
                names = [file.name for file in written.files]
                lines = st.column_config.NumberColumn(format="localized")
                table = {"List": names, "Lines": list(written.files.values())}
                st.dataframe(table, hide_index=True, column_config={"Lines": lines})
    return chosen


def _annotations(root: Path) -> Chosen:
    form, own = scoped("annotations", root), root / ANNOTATIONS  # a subset has its own
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        dataset = st.selectbox(
            "Annotations of",
            list(_DATASETS),
            format_func=_DATASETS.__getitem__,
            width=150,
            **kept("annotated"),
        )
        usual = str(own) if own.is_dir() else beside(root, ANNOTATIONS)
        text = folder_field(form, usual, "Their folder")

    def fetch(out: Path, _: Confirm) -> list[Path]:
        files = fetch_annotations(dataset, out)
        classes_of.clear()
        return files

    about = "Downloads them from their makers into that folder."
    style: Record = {"type": "secondary", "icon": ":material/download:", "help": about}
    if files := write_button(form, "Fetch them", text, fetch, dataset, doing="Fetching…", **style):
        st.caption(page_text(f"Fetched {counted(len(files), 'file')} to {files[0].parent}"))
    return (dataset, user_path(text)) if text != usual or Path(usual).is_dir() else None


def _lists_form(chosen: Chosen, root: Path, extracted: list[str]) -> Lists | None:
    form, trees = scoped("lists", root), dict.fromkeys(extracted, RAWFRAMES) | {str(root): VIDEOS}
    tree = st.selectbox(
        "List the clips in",
        list(trees),
        format_func=lambda one: f"{Path(one).name} ({'videos' if one == str(root) else 'frames'})",
        accept_new_options=True,
        help="You can type the path of any folder of frames.",
        **kept(scoped("lists-tree", root, next(iter(trees)))),  # new frames become the choice
    )
    options = _list_options(form, trees.get(tree, RAWFRAMES))
    folder = folder_field(form, beside(root, "lists"), "Folder for the lists")

    def write(out: Path, confirm: Confirm) -> Lists | None:
        return chosen and write_lists(ListsRequest(*chosen, tree, out, **options), confirm)

    about = None if chosen else "Name the annotations' folder, or fetch them."
    style: Record = {"doing": "Counting…", "disabled": not chosen, "help": about}
    return write_button(form, "Write the lists", folder, write, (chosen, tree, options), **style)


def _list_options(form: str, kind: str) -> Record:
    options: Record = {}

    def is_set() -> bool:
        return any(value != getattr(ListsRequest, name) for name, value in options.items())

    row = partial(st.container, horizontal=True, vertical_alignment="bottom", gap="xsmall")
    with section("More", "lists", is_set):
        with row():
            if kind == VIDEOS:
                options["check"] = st.selectbox(
                    "Check videos by their",
                    CHECKS,
                    **described(ListsRequest, "check", "lists-check"),
                )
                options["keep_suffix"] = option_input(
                    ListsRequest,
                    "keep_suffix",
                    "Keep their suffix",
                    "lists-suffix",
                    width="stretch",
                )
            else:
                options |= text_fields(ListsRequest, form, _PREFIXES)
        with row():
            options["seed"] = option_input(ListsRequest, "seed", "Seed", "lists-seed")
            options["shuffle"] = option_input(
                ListsRequest, "shuffle", "Shuffle", "lists-shuffle", width="stretch"
            )
    return options | {"format": kind}


def subset_step(root: Path, chosen: Chosen, prepare: Callable[[Path], None]) -> None:
    """`prepare` turns the page to the subset."""
    form, (left, right) = scoped("subset", root), st.columns([2, 3], gap="large")
    with left:
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            classes = st.number_input("Classes", 1, value=5, **kept("subset-classes"))
            clips = st.number_input("Videos of each", 1, value=10, **kept("subset-clips"))
            seed = st.number_input("Seed of the choice", 0, **kept("subset-seed"))
        dataset, annotations = chosen or (None, None)
        choice = classes, clips, seed, dataset, annotations
        folder = folder_field(form, beside(root, "tiny"), "Folder for the subset")
        copied = write_button(
            form, "Copy them", folder, lambda out, _: (out, cut_subset(root, out, *choice)), choice
        )
    with right:
        if copied is None:
            st.caption(
                "A few videos to try your pipeline on. With annotations chosen under Lists, it has "
                "videos of every split, and annotations of its own."
            )
            return
        out, files = copied
        figures = (
            KeyFigure("Classes", f"{classes:,}", "Chosen at random."),
            KeyFigure("Videos", f"{len(files):,}", "Copies of yours."),
            KeyFigure("Size", human_bytes(disk_bytes(out)), "On disk."),
        )
        answer_card(Headline("The subset is ready", f"In {out}", figures), "subset")
        st.button("Prepare the subset", on_click=prepare, args=(out,))

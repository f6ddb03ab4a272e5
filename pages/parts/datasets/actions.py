"""The Datasets page for a folder of action videos: classes, flow, extraction and lists."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core.base.paths import out_folder, user_path
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, human_bytes, markdown_text
from framegauge.core.jobs.action_lists import CHECKS, DATASETS, RAWFRAMES, VIDEOS, ListsRequest
from framegauge.core.jobs.action_lists.download import fetch_annotations
from framegauge.core.jobs.action_lists.lists import annotated_classes, write_lists
from framegauge.core.jobs.action_lists.subset import cut_subset
from framegauge.core.jobs.extract import FLOW_METHODS, ExtractRequest
from framegauge.core.jobs.extract.costs import AS_VIDEO
from framegauge.core.jobs.extract.preview import SHORT_SIDE, class_histogram, flow_preview
from framegauge.core.jobs.extract.videos import Videos, videos_in
from framegauge.core.jobs.runner import JobRequest
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.reports import drawing
from framegauge.core.runs.store import Run, list_runs
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path

from ..common.jobs import job_form, run_state
from ..common.memory import kept
from ..common.messages import errors_shown, notes, progress_shown
from ..common.place import go_to
from ..common.plots import show
from ..common.runs import run_heading
from ..common.widgets import described, option_input

_MOST_CLIPS_OFFERED = 200
_SIZES: dict[str, Record] = {
    "As it is": {},
    "Short side 256": {"short_side": 256},
    "340x256": {"size": "340x256"},
}
Chosen = tuple[str, Path] | None  # a dataset, and the folder of its annotations
_classes_of = st.cache_data(ttl=60, show_spinner="Reading the annotations…")(annotated_classes)


def prepare_actions() -> None:
    text = st.text_input(
        "Folder of videos",
        placeholder="~/datasets/UCF-101",
        help="Of any depth, such as one folder for each class. It is only read.",
        width=640,
        **kept("videos"),
    )
    if not text.strip():
        st.info(
            "Name a folder of videos, such as UCF101 or Kinetics-400. You will see what frames "
            "and optical flow cost, extract them, and get the lists that training code reads."
        )
        return
    videos = _videos(root := user_path(text))
    folders = videos.classes()
    st.markdown(
        f"**{counted(len(videos.names), 'video')} in {counted(len(folders), 'folder')}, "
        f"{human_bytes(sum(videos.sizes))}**"
    )
    notes(videos.notes)
    jobs = [
        run
        for run in list_runs()
        if run.is_job and run.spec.get("source", {}).get("location") == str(root)
    ]
    left, right = st.columns(2, border=True)
    with left, errors_shown():
        _extraction(root)
        if jobs:
            _job(jobs[0])
    with right, errors_shown():
        st.markdown("**Classes and lists**")
        histogram, chosen = st.container(), _annotations_chosen()
        with histogram, errors_shown():
            counts = _classes_of(*chosen, root) if chosen else folders
            show(drawing.draw_bars(class_histogram(counts), 200), "classes")
        extracted = [run.spec["out"] for run in jobs if run.kind == "extract"]
        _lists_form(chosen, root, extracted)
        _subset_form(chosen, root)
    with st.container(border=True), errors_shown():
        _flow_preview(videos)


@st.cache_resource(ttl=60, max_entries=2, show_spinner="Looking for videos…")
def _videos(root: Path) -> Videos:
    return videos_in(root)


def _extraction(root: Path) -> None:
    st.markdown("**Frames and flow**")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size = st.selectbox(
            "Size",
            list(_SIZES),
            accept_new_options=True,
            help="You can type another: WIDTHxHEIGHT, or a short side.",
            width=160,
            **kept("extract-size"),
        )
        flow = st.selectbox(
            "Optical flow",
            [None, *FLOW_METHODS],
            format_func=lambda name: FLOW_METHODS.get(name, "None"),
            width=150,
            **kept("extract-flow"),
        )
        quality = option_input(
            ExtractRequest, "quality", "JPEG quality", "extract-quality", width=130
        )
    with st.container(horizontal=True):
        zipped = option_input(ExtractRequest, "zip", "As zips", "extract-zip")
        as_video = st.checkbox("Write video instead", help=f"{AS_VIDEO.label}, at its own size.")

    request: Callable[..., JobRequest] = partial(TranscodeRequest, root, **AS_VIDEO.options)
    if not as_video:
        typed = {"short_side": int(size)} if size.isdecimal() else {"size": size}
        options: Record = {
            "flow": flow,
            "quality": quality,
            "zip": zipped,
            **_SIZES.get(size, typed),
        }
        request = partial(ExtractRequest, root, **options)
    if job_form("extract", "Start", f"{root}-frames", request):
        st.rerun()


def _job(run: Run) -> None:
    run_heading(run, st.container(horizontal=True, vertical_alignment="center"))
    run_state(run)
    is_loadable = run.status == "done" and run.spec.get("recipe", {}).get("zip") is False
    if is_loadable and st.button("Find the fastest loader for them", icon=":material/speed:"):
        st.session_state["loaders_source"] = library.PREFIX + add_path(run.spec["out"]).name
        go_to("loaders")


def _flow_preview(videos: Videos) -> None:
    st.markdown("**Which flow method?**")
    offered = videos.names[:: -(-len(videos.names) // _MOST_CLIPS_OFFERED)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        clip = st.selectbox("Clip", offered, width=420)
        frame = st.number_input("From frame", 0, width=130)
        if st.button("Compare the methods", icon=":material/air:"):
            with st.spinner("Computing flow…"):
                st.session_state["flow"] = clip, frame, flow_preview(videos.root / clip, frame)
    if st.session_state.get("flow", ())[:2] != (clip, frame):
        return
    preview = st.session_state["flow"][2]
    shown = [
        (preview.frame, f"**The frame**  \nWarping error with no flow: {preview.still_error:.2f}")
    ]
    shown += [
        (picture, f"**{FLOW_METHODS[name]}**: {ms:,.0f} ms a pair  \nWarping error: {error:.2f}")
        for name, ms, error, picture in preview.methods
    ]
    for column, (picture, caption) in zip(st.columns(len(shown)), shown, strict=True):
        column.image(picture, output_format="PNG", width="stretch")
        column.markdown(caption)
    st.caption(
        f"On one core, with a short side of {SHORT_SIDE}. Hue is direction, white is still, and "
        f"full colour is {preview.longest:.1f} pixels. The warping error is the mean difference "
        "in levels, once the flow has moved the next frame back; lower is better. Warped "
        "TV-L1 leaves out the camera's motion."
    )


def _annotations_chosen() -> Chosen:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dataset = st.selectbox("Annotations of", DATASETS, width=140, **kept("annotated"))
        text = st.text_input("Their folder", placeholder="~/annotations", **kept("annotations"))
        is_fetching = st.button("Fetch", help="Downloads them from their makers into that folder.")
    if is_fetching:
        with errors_shown(), progress_shown():
            fetch_annotations(dataset, out_folder(text))
            _classes_of.clear()
    return (dataset, user_path(text)) if text.strip() else None


def _lists_form(chosen: Chosen, root: Path, extracted: list[str]) -> None:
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
        with st.container(horizontal=True, vertical_alignment="bottom"):
            check = st.selectbox(
                "Check videos by their",
                CHECKS,
                width=170,
                **described(ListsRequest, "check", "lists-check"),
            )
            keeps = option_input(ListsRequest, "keep_suffix", "Keep their suffix", "lists-suffix")
        help_text = None if chosen else "Name the annotations' folder first."
        if st.form_submit_button("Write the lists", disabled=not chosen, help=help_text) and chosen:
            folder, form = out_folder(out.strip() or f"{root}-lists"), trees.get(tree, RAWFRAMES)
            options: Record = {"check": check, "keep_suffix": keeps and form == VIDEOS}
            with st.spinner("Counting…"), progress_shown():
                written = write_lists(ListsRequest(*chosen, tree, folder, format=form, **options))
            st.success(markdown_text(written.verdict))
            notes(written.warnings)


def _subset_form(chosen: Chosen, root: Path) -> None:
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

"""The Datasets page for a folder of action videos: classes, flow, extraction and lists."""

from pathlib import Path

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.paths import user_path
from framegauge.core.base.text import counted, human_bytes, markdown_text
from framegauge.core.charts import drawing
from framegauge.core.charts.classes import class_histogram
from framegauge.core.prepare.actions.costs import AS_VIDEO
from framegauge.core.prepare.actions.extract import extract_spec, recipe_of
from framegauge.core.prepare.actions.preview import SHORT_SIDE, flow_preview
from framegauge.core.prepare.actions.recipe import FLOW_METHODS, Recipe
from framegauge.core.prepare.actions.tree import Videos, videos_in
from framegauge.core.prepare.crews import Crew
from framegauge.core.prepare.job import JobSpec
from framegauge.core.prepare.transcode import transcode_spec
from framegauge.core.runs.store import Run, list_runs
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path

from .action_lists import annotations_chosen, classes_of, lists_form, subset_form
from .job_card import job_outcome
from .jobs import job_form
from .messages import errors_shown, notes
from .plots import show
from .run_state import LOADERS, live_progress, resume_button, status_badge
from .widgets import KEPT

_MOST_CLIPS_OFFERED = 200
_SIZES: dict[str, Record] = {
    "As it is": {},
    "Short side 256": {"short_side": 256},
    "340x256": {"size": "340x256"},
}


def prepare_actions() -> None:
    text = st.text_input(
        "Folder of videos",
        placeholder="~/datasets/UCF-101",
        help="Of any depth, such as one folder for each class. It is only read.",
        key="videos",
        width=640,
        **KEPT,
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
        histogram, chosen = st.container(), annotations_chosen()
        with histogram, errors_shown():
            counts = classes_of(*chosen, root) if chosen else folders
            show(drawing.draw_bars(class_histogram(counts), 200), "classes")
        extracted = [run.spec["out"] for run in jobs if run.kind == "extract"]
        lists_form(chosen, root, extracted)
        subset_form(chosen, root)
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
            key="extract-size",
            width=160,
            **KEPT,
        )
        flow = st.selectbox(
            "Optical flow",
            [None, *FLOW_METHODS],
            format_func=lambda name: FLOW_METHODS.get(name, "None"),
            key="extract-flow",
            width=150,
            **KEPT,
        )
        quality = st.number_input("JPEG quality", 1, 100, Recipe.quality, width=130)
    with st.container(horizontal=True):
        zipped = st.checkbox("As zips", help="Three files for each video, and not hundreds.")
        as_video = st.checkbox("Write video instead", help=f"{AS_VIDEO.label}, at its own size.")

    def spec(out: str, crew: Crew) -> JobSpec:
        if as_video:
            return transcode_spec(root, out, AS_VIDEO, crew=crew, with_costs=True)
        typed = {"short_side": int(size)} if size.isdecimal() else {"size": size}
        recipe = recipe_of(**_SIZES.get(size, typed), flow=flow, quality=quality, zip=zipped)
        return extract_spec(root, out, recipe, crew, with_costs=True)

    if job_form("extract", "Start", f"{root}-frames", spec):
        st.rerun()


def _job(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{status_badge(run)} {markdown_text(run.title)}", width="stretch")
        resume_button(run)
    if run.is_active:
        live_progress(run, redraw_on_rows=False)
    elif run.error:
        st.caption(markdown_text(run.error))
    job_outcome(run)
    is_loadable = run.status == "done" and run.kind == "extract" and not run.spec["recipe"]["zip"]
    if is_loadable and st.button("Find the fastest loader for them", icon=":material/speed:"):
        st.session_state["loaders_source"] = library.PREFIX + add_path(run.spec["out"]).name
        st.switch_page(LOADERS)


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

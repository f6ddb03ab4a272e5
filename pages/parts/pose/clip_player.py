"""A clip in the viewer: before a run, or with the people that a run found."""

from pathlib import Path

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.jobs.pose.clip_results import ClipResults, PosedClip
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.opening import locate, open_spec
from framegauge.core.sources.source import SourceSpec

from ..common import messages
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer
from ..viewer.people import offer_people

_UNCHANGED = ("total_frames", "width", "height", "bytes")


def play_source(facts: SourceFacts) -> None:
    pane, window = Pane(facts["name"], server.offer_source(facts)), facts["frames"]
    frame_viewer([pane], layout="preview", start=facts["start"], count=window, fps=facts["fps"])


def play_posed(results: ClipResults, number: int) -> None:
    """Without its source, the run's MP4, whose skeletons cannot be switched off."""
    clip = results.clips[number]
    people = offer_people(results.run.id, number, clip.frames_done, results.spec.joint_threshold)
    try:
        address = _source_address(clip)
    except FramegaugeError as error:
        if not (clip.video and clip.video.is_file()):
            raise
        messages.notes([f"{error} This is the run's MP4."])
        address, people["skeleton"] = server.offer(clip.video, is_source=True), None
    frame_viewer(
        [Pane(clip.name, address)],
        layout="clip",
        start=clip.source.start,
        count=clip.frames_done,
        fps=clip.facts["fps"],
        people=people,
    )


def _source_address(clip: PosedClip) -> str:
    """Skeletons are never drawn on other frames than they were found in."""
    try:
        path = locate(clip.source.location).path
    except FramegaugeError as error:
        if Path(clip.facts["path"]).exists():
            raise
        raise FramegaugeError(f"{clip.name} is gone from where the run read it.") from error
    address = server.offer_source(clip.facts | {"path": str(path)})
    now = _facts_now(address, clip.source)
    if any(now.get(name) != clip.facts.get(name) for name in _UNCHANGED):
        raise FramegaugeError(f"{clip.name} has changed since the run read it.")
    return address


@st.cache_data(max_entries=16, show_spinner="Reading the clip…")
def _facts_now(address: str, _source: SourceSpec) -> SourceFacts:
    """The address changes when the files do."""
    with open_spec(_source) as source:
        return source.describe()

"""The Bench sidebar's choice of data: datasets, their cameras and episodes, and the window."""

from contextlib import suppress

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import locations, words_of
from framegauge.core.base.steps import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.facts import SourceFacts, summary_line
from framegauge.core.sources.samples import FRAMES as SAMPLE_FRAMES
from framegauge.core.sources.samples import SAMPLES
from framegauge.core.sources.source import FAN
from framegauge.core.studies.compression import RecommendRequest, SweepRequest

from ..common import place
from ..common.datasets import (
    as_choice,
    chosen_dataset,
    chosen_episode,
    dataset_choices,
    dataset_label,
    episode_facts,
    facts_of,
    is_sonar,
)
from ..common.memory import fill, kept
from ..common.messages import errors_shown, notes
from ..common.selection import fill_window, window_of
from ..common.widgets import described, optional_number

SAMPLED_EPISODES = 3
_LISTED_EPISODES = 200  # any other can be typed
_RATE = (
    "The recording does not state it. At the same CRF, H.264 and HEVC spend more on each frame at "
    "a lower rate. Left empty, 30 is assumed. The Datasets page can remember it."
)
_TEXT_FIELDS = {
    "fps": ("Frame rate", "the source's, or else 30"),
    "background": ("Background frames", "1000, or all"),
    "labels": ("Labels", "its own, a path, or none"),
    "beams": ("Beam table", "the dataset's own"),
}


def chosen_sources(several: bool) -> list[str]:
    """The first is chosen here, and any others under Frames."""
    first = chosen_dataset("Dataset", next(iter(SAMPLES)))
    return [first, *place.all_of(place.DATASET)[1:]] if several else [first]


def describe_sources(sources: list[str], window: Record) -> None:
    for location in sources:
        name = f"{dataset_label(location)}: " if len(sources) > 1 else ""
        if location in SAMPLES:  # described without making it, so that the first page is quick
            st.caption(markdown_text(f"{name}{SAMPLE_FRAMES} lossless frames, built in"))
            continue
        with errors_shown():
            view = window["view"] if is_sonar(location) else None
            facts = facts_of(
                location, window["start"], window["frames"], view=view, fps=window["fps"]
            )
            st.caption(markdown_text(name + summary_line(facts)))
            if facts["lossy"]:
                notes([f"Already lossy ({facts['lossy']}), which flatters that codec."])


def chosen_episodes(sources: list[str], several: bool) -> Record:
    """Which part of a dataset that has cameras and episodes, and its rate if it states none."""
    if not (found := list(filter(None, map(episode_facts, sources)))):
        return {}
    part = _cameras_and_episodes(found, several)
    if _lack_a_rate(sources):
        keywords: Record = kept(_of("fps", sources)) | {"placeholder": "not stated", "help": _RATE}
        part["fps"] = st.text_input("Frame rate", **keywords).strip() or None
    return part


def _lack_a_rate(sources: list[str]) -> bool:
    return any(facts and not facts["fps"] for facts in map(episode_facts, sources))


def _cameras_and_episodes(found: list[SourceFacts], several: bool) -> Record:
    cameras = list(dict.fromkeys(camera for facts in found for camera in facts["cameras"]))
    if not several:
        style: Record = {"format_func": short_camera, "placeholder": "every colour one"}
        camera = place.select("Camera", place.CAMERA, cameras, None, **style)
        return {"camera": camera, "episode": chosen_episode(found[0])}
    named = [one for one in place.all_of(place.CAMERA) if one in cameras]
    chosen = st.multiselect(
        "Cameras",
        cameras,
        format_func=short_camera,
        placeholder=f"the first: {short_camera(str(found[0]['camera']))}",
        **place.bound(place.CAMERA, named),
    )
    first, last = found[0]["episode_range"]
    episodes = st.multiselect(
        "Episodes",
        list(map(str, range(first, last + 1)[:_LISTED_EPISODES])),
        accept_new_options=True,
        placeholder="a sample of them",
        help="Each is measured by itself.",
        **place.bound(place.EPISODE, place.all_of(place.EPISODE)),
    )
    if episodes:
        return {"camera": chosen or None, "episode": episodes}
    count = optional_number(
        "Episodes to sample",
        "sample_episodes",
        SAMPLED_EPISODES,
        min_value=1,
        placeholder="all, end to end",
        help="They are spread over the dataset. Left empty, the episodes are joined.",
    )
    return {"camera": chosen or None, "sample_episodes": count}


def depth_facts(source: str, camera: str | None) -> SourceFacts | None:
    """If it is depth."""
    if source not in SAMPLES and not is_sonar(source):
        with suppress(FramegaugeError):  # shown above
            facts = facts_of(source, 0, 1, camera=camera)
            return facts if facts["depth"] else None
    return None


def chosen_window(sources: list[str], several: bool) -> Record:
    window = window_of("", "Frames")
    for name in _TEXT_FIELDS if any(map(is_sonar, sources)) else ["fps"]:
        if not (name == "fps" and _lack_a_rate(sources)):  # then it stands in plain view
            window[name] = text_option(name, sources)
    if several:
        key = "more-datasets"
        st.session_state[key] = sources[1:]
        st.multiselect(
            "More datasets",
            [one for one in dataset_choices() if one != sources[0]],
            format_func=dataset_label,
            placeholder="none",
            key=key,
            on_change=lambda: place.move(dataset=[sources[0], *st.session_state[key]]),
        )
    return window


def text_option(name: str, sources: list[str]) -> str | None:
    label, hint = _TEXT_FIELDS[name]
    keywords = described(SweepRequest, name, _of(name, sources))
    text: str = st.text_input(label, placeholder=hint, **keywords)
    return text.strip() or None


def _of(name: str, sources: list[str]) -> str:
    """The key of a field that must not follow the user to another dataset."""
    return f"{name} of {sources[0]}"


def load_data(request: SweepRequest | RecommendRequest) -> list[str]:
    """Sets the fields above, and returns the datasets."""
    given = request.sources if isinstance(request, SweepRequest) else request.source
    sources = [as_choice(one, request) for one in locations(given)]
    cameras = words_of(request.camera)
    if cameras == ["all"] and isinstance(request, RecommendRequest):
        cameras = []
    place.move(
        dataset=sources,
        camera=cameras,
        episode=words_of(request.episode),
        view=request.view or (FAN if any(map(is_sonar, sources)) else None),
    )
    fill_window("", request)
    fill({_of(name, sources): str(getattr(request, name) or "") for name in _TEXT_FIELDS})
    if (
        isinstance(request, SweepRequest)
        and request.episode is None
        and any(map(episode_facts, sources))
    ):
        fill({"sample_episodes": request.sample_episodes})
    return sources

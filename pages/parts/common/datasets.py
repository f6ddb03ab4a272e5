"""Choosing and adding datasets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base.options import declared
from framegauge.core.base.steps import Record
from framegauge.core.sonar.recording import is_recording
from framegauge.core.sources import hub, library, samples
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.opening import add_path, state
from framegauge.core.sources.options import Interpretation
from framegauge.core.sources.source import FAN, POLAR, THREE_CHANNEL

from . import place
from .messages import warning

VIEW_LABELS = {THREE_CHANNEL: "3 channels", FAN: "Fan", POLAR: "Polar"}


def chosen_view() -> str:
    named = place.one_of(place.VIEW)
    view: str = st.segmented_control(
        "Sonar view",
        list(VIEW_LABELS),
        format_func=VIEW_LABELS.__getitem__,
        required=True,
        help="Three channels is what a detector sees. Polar is the samples as they are stored.",
        **place.bound(place.VIEW, named if named in VIEW_LABELS else THREE_CHANNEL),
    )
    return view


def is_sonar(location: str) -> bool:
    if location in samples.SAMPLES:  # told without making it, so that the first page is quick
        return location == samples.SONAR
    dataset = library.find_dataset(dataset_label(location))
    return dataset is not None and is_recording(dataset.path)


def view_for(locations: Sequence[str]) -> Record:
    """Asks for a view if there is a recording among them."""
    return {"view": chosen_view()} if any(map(is_sonar, locations)) else {}


def dataset_choices() -> list[str]:
    """Locations that `open_source` takes: the samples, then the datasets added."""
    added = [library.PREFIX + dataset.name for dataset in library.list_datasets()]
    return [*samples.SAMPLES, *added]


def dataset_label(location: str) -> str:
    return location.removeprefix(library.PREFIX)


def choice_for(location: str) -> str | None:
    """The choice that stands for a location as a run stores it."""
    if location in samples.SAMPLES:
        return location
    for dataset in library.list_datasets():
        if location in (str(dataset.path), hub.location_of(dataset.path)):
            return library.PREFIX + dataset.name
    return None


def as_choice(location: str, request: Interpretation | None = None) -> str:
    """As `choice_for`, but what is not listed yet is added, and then read as in the `request`."""
    given = request.values(Interpretation) if request else {}
    asked = stated_of(location) | {key: str(one) for key, one in given.items() if one is not None}
    known = dataset_choices()
    if not (choice := location if location in known else choice_for(location)):
        dataset = add_path(location, asked.get("keys"))
        choice = library.PREFIX + dataset.name
        if asked and choice not in known and not is_sonar(choice):
            state(dataset, **asked)
    if request and (asked or stated_of(choice)):
        _warn_of_differences(choice, facts_of(location, 0, 1, **given))
    return choice


def _warn_of_differences(choice: str, then: SourceFacts) -> None:
    """The forms have no fields for these, which belong to the dataset."""
    now = facts_of(choice, 0, 1)
    if names := [name for name in declared(Interpretation) if now.get(name) != then.get(name)]:
        warning(
            f"That run read {dataset_label(choice)} with "
            f"{' and '.join(f'--{name} {then.get(name)}' for name in names)}. The form reads it as "
            "the Datasets page shows it."
        )


def stated_of(location: str) -> dict[str, str]:
    """The colours, turn, keys and rate that a choice brings along."""
    dataset = location.startswith(library.PREFIX) and library.find_dataset(dataset_label(location))
    return dataset.stated if dataset else {}


def named_datasets(choices: Sequence[str]) -> list[str]:
    """Those of the place. One that is not there is told of, and left."""
    named = place.all_of(place.DATASET)
    if gone := [one for one in named if one not in choices]:
        warning(f"There is no dataset {dataset_label(gone[0])} here; it may have been removed.")
        place.move(dataset=[one for one in named if one in choices])
    return [one for one in named if one in choices]


def chosen_dataset(label: str, usual: str, more: Mapping[str, str] = {}, **style: Any) -> str:
    """The place's dataset, in a select box. `more` are a page's own choices, with their labels."""
    choices = [*more, *dataset_choices()]
    named_datasets(choices)
    chosen: str = place.select(
        label,
        place.DATASET,
        choices,
        usual,
        format_func=lambda one: more.get(one, dataset_label(one)),
        **style,
    )
    return chosen


def episode_facts(location: str) -> SourceFacts | None:
    """Of a dataset that has cameras and episodes."""
    if location.startswith(library.PREFIX) and not is_sonar(location):
        with suppress(FramegaugeError):  # which whatever reads the dataset reports
            facts = facts_of(location, 0, 1)
            return facts if "cameras" in facts else None
    return None


def chosen_part(location: str, *, all_episodes: bool = True) -> Record:
    """The place's `view`, or `camera` and `episode`, as far as the dataset has any."""
    if (facts := episode_facts(location)) is None:
        return view_for([location]) if location in dataset_choices() else {}
    camera = place.select(
        "Camera", place.CAMERA, facts["cameras"], facts["camera"], format_func=short_camera
    )
    return {"camera": camera, "episode": chosen_episode(facts, all_episodes=all_episodes)}


def shown_part(location: str) -> Record:
    """As `chosen_part`, where its widgets stand elsewhere."""
    if is_sonar(location):
        return {"view": place.one_of(place.VIEW) or THREE_CHANNEL}
    names = (place.CAMERA, place.EPISODE) if episode_facts(location) else ()
    return {name: place.one_of(name) for name in names}


def chosen_episode(facts: SourceFacts, *, all_episodes: bool = True) -> int | None:
    """With `all_episodes` it may be left empty, for all of them."""
    first, last = facts["episode_range"]
    named, usual = place.number(place.EPISODE), None if all_episodes else first
    shown = place.bound(
        place.EPISODE, named if named is not None and first <= named <= last else usual
    )
    episode: int | None = st.number_input("Episode", first, last, usual, placeholder="all", **shown)
    return episode


@st.cache_data(ttl=60, max_entries=64, show_spinner="Reading the dataset…")
def facts_of(
    location: str, start: int = 0, frames: int | None = None, **narrowing: Any
) -> SourceFacts:
    with open_source(location, start=start, frames=frames, **narrowing) as source:
        return source.describe()


def forget_facts() -> None:
    facts_of.clear()

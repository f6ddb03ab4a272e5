"""Two of the user's datasets, frame against frame."""

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.steps import Record
from framegauge.core.reports.charts import codec_colour
from framegauge.core.sources.options import DEFAULT_WINDOW
from framegauge.core.studies.compression.differences import difference_headline
from framegauge.core.studies.compression.measure import quality

from ..common import messages, place
from ..common.adding import add_dataset_button
from ..common.answers import answer_card
from ..common.datasets import (
    chosen_part,
    dataset_choices,
    dataset_label,
    episode_facts,
    facts_of,
    is_sonar,
    view_for,
)
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer


def compare_sources(title_row: st.delta_generator.DeltaGenerator) -> None:
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    with title_row:
        add_dataset_button(lambda one: place.move(**{"b" if place.one_of("a") else "a": one}))
    with bar:
        pair = [
            place.select(label, name, dataset_choices(), None, format_func=dataset_label)
            for name, label in (("a", "Reference"), ("b", "Compared with"))
        ]
        start = _number("start", "First frame", 0, 0)
        frames = _number("frames", "Frames", 1, DEFAULT_WINDOW)
    if not all(pair):
        st.info("Choose two datasets of equal size, adding them first if they are not listed.")
        return
    with bar:
        view = view_for(pair)
        part = next((chosen_part(one) for one in pair if episode_facts(one)), {})
    readings = [
        {"start": start} | (view if is_sonar(one) else part if episode_facts(one) else {})
        for one in pair
    ]
    first, second = (
        facts_of(location, frames=1, **reading)
        for location, reading in zip(pair, readings, strict=True)
    )
    addresses = [
        server.offer_source(facts | {"episode": reading.get("episode")})
        for facts, reading in zip((first, second), readings, strict=True)
    ]
    errors, notes = _compared(pair, readings, frames, addresses)
    answer_card(difference_headline({second["name"]: errors}, start, "of 255"))
    messages.notes(notes)
    panes = [
        Pane(first["name"], addresses[0]),
        Pane(second["name"], addresses[1], codec_colour("h264"), errors),
    ]
    frame_viewer(panes, layout="compare", start=start, count=len(errors["psnr"]), fps=first["fps"])


@st.cache_data(max_entries=8, show_spinner="Comparing the frames…")
def _compared(
    locations: list[str], readings: list[Record], frames: int, addresses: list[str]
) -> tuple[quality.FrameErrors, list[str]]:
    """The addresses change with the files, and so renew the cache."""
    first, second = (
        open_source(location, frames=frames, **reading)
        for location, reading in zip(locations, readings, strict=True)
    )
    return quality.compare_sources(first, second)


def _number(name: str, label: str, least: int, usual: int) -> int:
    shown = max(least, named) if (named := place.number(name)) is not None else usual
    return st.number_input(label, least, width=110, **place.bound(name, shown))

"""Every dataset as a picture. A click makes it the place's."""

from pathlib import Path

import streamlit as st

from framegauge.core.base.text import counted, markdown_text
from framegauge.core.sources import library, samples

from ..common import place
from ..common.adding import add_dataset_button
from ..common.datasets import dataset_label, named_datasets
from ..viewer.previews import preview

_MOST_SHOWN = 48
_SEARCH_FROM = 9


def gallery() -> str:
    """Returns the chosen one."""
    st.html(Path(__file__).with_suffix(".css"))
    added = {library.PREFIX + dataset.name: dataset for dataset in library.list_datasets()}
    choices = [*added, *samples.SAMPLES]
    chosen = next(iter(named_datasets(choices)), next(iter(samples.SAMPLES)))
    words = ""
    with st.container(horizontal=True, gap="xsmall"):
        add_dataset_button(width="stretch")
        if len(choices) >= _SEARCH_FROM:
            words = st.text_input("Search", placeholder="Search", label_visibility="collapsed")
    found = [one for one in choices if words.strip().casefold() in dataset_label(one).casefold()]
    with st.container(key="gallery"):
        for location in found[:_MOST_SHOWN]:
            _card(location, added.get(location), location == chosen)
    if (count := min(len(found), _MOST_SHOWN)) < len(choices):
        st.caption(f"{count} of {counted(len(choices), 'dataset')} shown. Search to find others.")
    return chosen


def _card(location: str, dataset: library.Dataset | None, is_chosen: bool) -> None:
    with st.container(gap=None, key=f"card-{dataset.id if dataset else location}"):
        preview(location, dataset)
        st.button(
            markdown_text(dataset_label(location)),
            key=f"show-{location}",
            type="secondary" if is_chosen else "tertiary",
            width="stretch",
            on_click=place.move,
            kwargs={place.DATASET: location},
        )

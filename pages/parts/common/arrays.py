"""Which array is which, in a robot recording whose layout is not known."""

from collections.abc import Sequence

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.sources.robot.keys import ArrayFacts, Keys, UnknownLayoutError

_JOINED = "A row for each frame. Several are joined, in this order."


def chosen_keys(error: UnknownLayoutError) -> Keys:
    arrays = error.arrays
    each = f" Each {error.episodes} is an episode." if error.episodes else ""
    st.markdown(markdown_text(f"The layout is unknown. Say which array is which.{each}"))
    pictures = [one for one in arrays if one.is_picture]
    numbers = [one for one in arrays if not one.is_picture]
    keys = Keys(
        camera=_chosen("Cameras", [*pictures, *numbers], pictures, "Frames, or encoded images."),
        action=_chosen("Action", numbers, [], _JOINED),
        state=_chosen("State", numbers, [], _JOINED),
    )
    if error.episodes:
        return keys._replace(episodes=(error.episodes,))
    lists = {one.path: str(one) for one in numbers if len(one.shape) == 1}
    ends = st.selectbox(
        "Episode ends",
        list(lists),
        None,
        format_func=lists.__getitem__,
        placeholder="none: one episode",
        help="For each episode, the number of the frame after its last.",
    )
    return keys._replace(episode_ends=(ends,) if ends else ())


def _chosen(
    label: str, arrays: Sequence[ArrayFacts], usual: Sequence[ArrayFacts], about: str
) -> tuple[str, ...]:
    labels = {one.path: str(one) for one in arrays}
    first = [one.path for one in usual]
    return tuple(
        st.multiselect(
            label,
            list(labels),
            first,
            format_func=labels.__getitem__,
            placeholder="none",
            help=about,
        )
    )

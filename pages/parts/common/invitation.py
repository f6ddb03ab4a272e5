"""A page before it has a run: what will be measured, and one button."""

from collections.abc import Callable, Iterable
from pathlib import Path

import streamlit as st

from framegauge.core.base.options import Request
from framegauge.core.base.text import markdown_text

from . import place
from .runs import NEW, start_button


def invitation(
    question: str,
    plan: str,
    measures: Iterable[tuple[str, str, str]],
    label: str,
    request: Callable[[], Request],
    doing: str,
) -> None:
    """`plan` says what the form holds. A measure is an icon, a name and a line about it."""
    with _opening(question, plan):
        for column, (icon, name, about) in zip(st.columns(3, border=True), measures, strict=True):
            column.markdown(f":primary[:material/{icon}:] **{name}**  \n:gray[{about}]")
        start_button(label, "begin", request, doing)


def empty_page(heading: str, about: str) -> None:
    """Of a page that shows what other pages have made."""
    with _opening(heading, about):
        if st.button(
            "Go to Bench", "begin", type="primary", icon=":material/speed:", width="stretch"
        ):
            place.go_to("bench", run=NEW)


def _opening(heading: str, about: str) -> st.delta_generator.DeltaGenerator:
    st.html(Path(__file__).with_suffix(".css"))
    with (box := st.container(key="invitation", gap="medium")), st.container(gap="xsmall"):
        st.header(heading, anchor=False)
        st.markdown(markdown_text(about))
    return box

"""A study's page before it has a run: what will be measured, and one button."""

from collections.abc import Callable, Iterable
from pathlib import Path

import streamlit as st

from framegauge.core.base.options import Request
from framegauge.core.base.text import markdown_text

from .runs import start_button


def invitation(
    question: str,
    plan: str,
    measures: Iterable[tuple[str, str, str]],
    label: str,
    request: Callable[[], Request],
    doing: str,
) -> None:
    """`plan` says what the form holds. A measure is an icon, a name and a line about it."""
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(key="invitation", gap="medium"):
        with st.container(gap="xsmall"):
            st.header(question, anchor=False)
            st.markdown(markdown_text(plan))
        for column, (icon, name, about) in zip(st.columns(3, border=True), measures, strict=True):
            column.markdown(f":primary[:material/{icon}:] **{name}**  \n:gray[{about}]")
        start_button(label, "begin", request, doing)

"""What the pages' widgets share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from framegauge.core.base.options import Options, declared
from framegauge.core.base.steps import Record

from .memory import kept


def described(group: type[Options], name: str, key: str) -> Record:
    """For the widget of an option, with the help that it declares."""
    return {"help": declared(group)[name][1].help, **kept(key)}


def option_input(group: type[Options], name: str, label: str, key: str, **style: Any) -> Any:
    """A checkbox or a number, with the default, range and help that the option declares."""
    (kind, option), default = declared(group)[name], getattr(group, name)
    shared = {"value": default, **described(group, name, key)}
    if kind is bool:
        return st.checkbox(label, **shared | style)
    if option.within:
        number = float if kind is float else int
        shared |= {"min_value": number(option.within[0]), "max_value": number(option.within[1])}
    return st.number_input(label, **shared | style)


def optional_number(label: str, key: str, first: float | None, **style: Any) -> Any:
    """A number that can be cleared, which one with a default cannot."""
    keywords: Record = {"placeholder": "any", **kept(key), **style}
    st.session_state.setdefault(key, first)
    return st.number_input(label, value=None, **keywords)


@contextmanager
def section(label: str, key: str, is_set: Callable[[], bool]) -> Iterator[None]:
    """A folded part of a form. It is marked if it holds a setting, which may be days old."""
    with st.container(gap=None, key=f"section-{key}"):
        with st.expander(label):
            yield
        if is_set():
            st.html('<span class="is-set">set</span>')


def code_block(code: str, language: str = "python") -> None:
    """With a button that copies it."""
    with st.container(gap=None):
        st.code(code, language=language, wrap_lines=True)
        st.html('<button class="copy-code" type="button">Copy</button>')

"""Messages that may hold a user's text, which Streamlit would read as Markdown."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.downloads import OnProgress, listening
from framegauge.core.base.errors import reason
from framegauge.core.base.text import markdown_text

from .wording import in_page_terms


def page_text(text: str) -> str:
    """A sentence of the engine's, as Markdown that speaks of the page's own controls."""
    return markdown_text(in_page_terms(text))


def error(text: str) -> None:
    st.error(page_text(text), icon=":material/error:")


def warning(text: str) -> None:
    st.warning(page_text(text), icon=":material/warning:")


def notes(texts: Sequence[str]) -> None:
    if texts:
        st.caption("  \n".join(f":material/info: {page_text(text)}" for text in texts))


@contextmanager
def errors_shown() -> Iterator[None]:
    """Bad input ends this part of the page with a message, and the rest goes on."""
    try:
        yield
    except FramegaugeError as problem:
        error(str(problem))


@contextmanager
def progress_shown() -> Iterator[OnProgress]:
    """A bar that appears with the first report, and goes at the end."""
    slot = st.empty()

    def report(share: float, message: str) -> None:
        slot.progress(share, markdown_text(message))

    try:
        with listening(report):
            yield report
    finally:
        slot.empty()


def show_script_error(problem: Exception) -> bool:
    """The traceback of anything unexpected stays in the terminal."""
    known = isinstance(problem, FramegaugeError)
    error(str(problem) if known else f"Something went wrong: {reason(problem)}. See the terminal.")
    return True

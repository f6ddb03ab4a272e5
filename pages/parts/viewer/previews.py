"""A dataset's picture, which the browser fetches once the page is drawn."""

from contextlib import suppress
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from framegauge.core.sources import library

from . import server


def preview(
    location: str, dataset: library.Dataset | None, *, is_moving: bool = False, **part: Any
) -> None:
    """`dataset` is None for a sample. It stands still for those who ask for less motion."""
    version: object = None
    with suppress(OSError):  # the picture then fails, and shows its text
        version = dataset and (dataset.id, dataset.path.stat().st_mtime_ns, repr(dataset.stated))
    address = partial(server.offer_preview, location, version, **part)
    about = escape(dataset.name if dataset else location)
    tags = f'<img src="{address(is_moving=False)}" alt="{about}" loading="lazy">'
    if is_moving:
        media = "(prefers-reduced-motion: no-preference)"
        tags = f'<source media="{media}" srcset="{address(is_moving=True)}">{tags}'
    st.html(f'<picture class="preview">{tags}</picture>')

"""Pieces of HTML for the report. All text is escaped here."""

import base64
from collections.abc import Iterable
from html import escape

import plotly.graph_objects as go


def each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def side_by_side(parts: Iterable[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def picture(content: bytes, kind: str, caption: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<figure><img src="{address}" alt="">{each("figcaption", [caption])}</figure>'


def charts(figures: Iterable[go.Figure]) -> str:
    options = {"displaylogo": False, "responsive": True}
    return side_by_side(
        figure.update_layout(template="plotly_white").to_html(
            full_html=False, include_plotlyjs=False, config=options
        )
        for figure in figures
    )

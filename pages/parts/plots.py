"""Shows a figure, and the choice of what it measures."""

from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from framegauge.core.studies.columns import MEASURES

_CONFIG = {"displayModeBar": False}


def show(
    figure: go.Figure, key: str, on_click: Callable[[dict[str, Any]], None] | None = None
) -> None:
    def clicked() -> None:
        points = st.session_state[key]["selection"]["points"]
        if points and on_click:
            on_click(points[0])

    if on_click is None:
        st.plotly_chart(figure, key=key, config=_CONFIG)
    else:
        st.plotly_chart(figure, key=key, config=_CONFIG, on_select=clicked, selection_mode="points")


def measure_picker(
    label: str, measures: Sequence[str], first: str, key: str, *, hide_label: bool = False
) -> str:
    return st.selectbox(
        label,
        measures,
        measures.index(first),
        format_func=lambda name: MEASURES[name].title,
        key=key,
        label_visibility="collapsed" if hide_label else "visible",
        width="stretch" if hide_label else 260,
    )


def panel_heading(title: str) -> st.delta_generator.DeltaGenerator:
    row = st.container(horizontal=True, vertical_alignment="center", height=38, border=False)
    row.markdown(f"**{title}**", width="stretch")
    return row

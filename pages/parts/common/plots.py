"""Shows a figure, and a table of measures."""

from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.runs.rows import Row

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


def panel_heading(title: str) -> st.delta_generator.DeltaGenerator:
    row = st.container(horizontal=True, vertical_alignment="center", height=38, border=False)
    row.markdown(f"**{title}**", width="stretch")
    return row


def measures_table(rows: Sequence[Row], names: Sequence[str]) -> tuple[Record, Record]:
    """Those columns, and their configuration: a measure has its unit, help and 95% interval."""
    table, config, known = {}, {}, rows[0].columns()
    for name in names:
        table[name] = [row[name] for row in rows]
        if measure := known.get(name):
            style = f"%{measure.format}"
            config[name] = st.column_config.NumberColumn(
                measure.title, help=measure.help, format=style
            )
        if measure and f"{name}_low" in known:
            table[f"{name} interval"] = [
                None
                if row[name] is None
                else "–".join(format(end, measure.format) for end in row.interval(name)[1:])
                for row in rows
            ]
            config[f"{name} interval"] = st.column_config.TextColumn("95%", help="Its interval.")
    return table, config

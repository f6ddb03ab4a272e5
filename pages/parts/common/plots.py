"""Shows a figure, and a table of measures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.runs.rows import Measure, Row

_CONFIG = {"displayModeBar": False}
_LETTER_PX, _PADDING_PX, _WIDEST_PX = 6.2, 24, 420
_SHORT_UNITS = {
    "dB": " dB",
    "ms": " ms",
    "ms per frame": " ms",
    "ms per image": " ms",
    "frames per second": " fps",
    "images/s": " /s",
    "bits per pixel": " bpp",
    "pixels": " px",
}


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
    """Those columns, and their configuration. Each is as wide as its heading and cells need.

    A short unit stands in the cells, and a long one in the heading's help, as the meaning does.
    """
    table, config, known = {}, {}, rows[0].columns()
    for name in names:
        table[name] = values = [row[name] for row in rows]
        if not (measure := known.get(name)):
            config[name] = text_column(name.replace("_", " ").capitalize(), values)
            continue
        config[name] = _number_column(measure, values)
        if f"{name}_low" in known:
            table[f"{name} interval"] = ranges = [_range(row, name, measure) for row in rows]
            about = f"The 95% interval of {measure.title}. Where two overlap, it may be a tie."
            config[f"{name} interval"] = text_column("Likely range", ranges, help=about)
    return table, config


def text_column(heading: str, values: Sequence[object], **style: Any) -> Any:
    cells = {str(value) for value in values if value is not None}
    return st.column_config.Column(heading, width=_width(heading, cells), **style)


def _number_column(measure: Measure, values: Sequence[float | None]) -> Any:
    unit = "×" if measure.unit.startswith("×") else _SHORT_UNITS.get(measure.unit, "")
    largest = max((abs(value) for value in values if value is not None), default=0)
    is_size = measure.unit == "bytes"
    return st.column_config.NumberColumn(
        measure.label,
        width=_width(
            measure.label, ["999.9MB" if is_size else f"{largest:{measure.format}}{unit}"]
        ),
        help=measure.help if is_size else f"**{measure.title}.** {measure.help}",
        format="bytes" if is_size else f"%{measure.format}{unit}",
    )


def _range(row: Row, name: str, measure: Measure) -> str | None:
    if row[name] is None:
        return None
    return "–".join(format(end, measure.format) for end in row.interval(name)[1:])


def _width(heading: str, cells: Iterable[str]) -> int:
    letters = max(len(heading), *map(len, cells), 4)
    return min(_WIDEST_PX, round(_LETTER_PX * letters + _PADDING_PX))

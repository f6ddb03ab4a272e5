"""Columns of measures, with their units and explanations."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.studies.columns import Measure


def measure_columns(measures: Mapping[str, Measure]) -> dict[str, Any]:
    return {
        name: st.column_config.NumberColumn(one.title, help=one.help, format=f"%{one.format}")
        for name, one in measures.items()
    }


def with_interval(
    table: pd.DataFrame, columns: dict[str, Any], rows: list[Record], name: str, measure: Measure
) -> None:
    """Adds the 95% interval after that measure's column."""
    spans = [
        None
        if row[name] is None
        else "–".join(format(row[f"{name}_{end}"], measure.format) for end in ("low", "high"))
        for row in rows
    ]
    table.insert(list(table).index(name) + 1, f"{name} interval", spans)
    columns[f"{name} interval"] = st.column_config.TextColumn("95%", help="Its interval.")

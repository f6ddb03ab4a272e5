"""Which rows the Bench page shows: its filters, and another run laid over this one."""

from datetime import datetime
from functools import partial
from typing import Any

import streamlit as st

from framegauge.core.base.text import counted
from framegauge.core.runs.rows import ok_rows
from framegauge.core.runs.store import Run
from framegauge.core.studies.compression.charts import shown_setting
from framegauge.core.studies.compression.results import CompressionResults
from framegauge.core.studies.compression.rows import CONDITIONS, EncodingRow
from framegauge.core.video.codecs import CODECS
from framegauge.core.video.encoding import SETTINGS

from ..common import messages, place
from ..common.runs import cached_results, damage_of, run_label, runs_on_page
from . import view

_FILTERS = {
    "source": "Dataset",
    "pattern": "Pattern",
    "decoder": "Decoder",
    "precision": "Precision",
    "codec": "Codec",
    "pix_fmt": "Pixel format",
    "gop": "GOP",
    "size": "Stored size",
    "fast_decode": "Fast decoding",
}
_ALL = "*"  # in the address, where no value stands for the usual ones


def overlaid_run(run: Run) -> CompressionResults[Any] | None:
    others = {other.id: other for other in runs_on_page("bench") if other.id != run.id}
    chosen = place.select(
        "Lay another run over this one",
        view.OVERLAY,
        list(others),
        None,
        format_func=lambda run_id: run_label(others[run_id]),
        placeholder="Choose a run" if others else "There is no other run yet",
        width=420,
    )
    if chosen and (damage := damage_of(others[chosen])):
        messages.error(damage)
    elif chosen:
        return cached_results(others[chosen], CompressionResults)
    return None


def short_name(run: Run) -> str:
    """For a legend, under the line that has its title."""
    return f"{datetime.fromtimestamp(run.created):%d %b %H:%M}"


def filtered(rows: list[EncodingRow]) -> tuple[list[EncodingRow], str]:
    """The rows that pass, and if any do not, a line that says so.

    Load times compare only within one condition, so at first one of each run's is shown.
    """
    firsts: dict[str, EncodingRow] = {}
    for row in [*ok_rows(rows), *rows]:
        firsts.setdefault(row.run, row)
    shown, said, has_any = rows, [], False
    for key, label in _FILTERS.items():
        values = [value for value in dict.fromkeys(_value(row, key) for row in rows) if value]
        if len(values) < 2:
            continue
        has_any, is_condition = True, key in (*CONDITIONS, "precision")
        usual = [row[key] for row in firsts.values() if row[key]] if is_condition else []
        if not (chosen := _chosen(key, values, list(dict.fromkeys(usual)))):
            continue
        passing = {*chosen, ""} if key == "precision" else set(chosen)
        if any(_value(row, key) not in passing for row in rows):
            names = " and ".join(_name(key, value) for value in chosen)
            said.append(f"{label if label.isupper() else label.lower()} {names}")
        shown = [row for row in shown if _value(row, key) in passing]
    if not has_any:
        st.caption("The rows differ in nothing to filter by.")
    count = f"{len(shown):,} of {counted(len(rows), 'row')}"
    return shown, f"{count}: {', '.join(said)} only" if said else ""


def _chosen(key: str, values: list[str], usual: list[str]) -> list[str]:
    parameter = view.FILTER + key
    named = place.all_of(parameter)
    shown = [] if named == [_ALL] else [one for one in named if one in values] or usual

    def keep_empty() -> None:
        if usual and not place.all_of(parameter):
            place.move(**{parameter: _ALL})

    chosen: list[str] = st.multiselect(
        _FILTERS[key],
        sorted(values, key=lambda gop: (len(gop), gop)) if key == "gop" else values,
        format_func=partial(_name, key),
        placeholder="All",
        width=360,
        **place.bound(parameter, shown, keep_empty),
    )
    return chosen


def _name(key: str, value: str) -> str:
    return CODECS[value].label if key == "codec" else value


def _value(row: EncodingRow, key: str) -> str:
    """Empty where the codec has no such setting."""
    if key in SETTINGS:
        return shown_setting(row, key) if key in CODECS[row.codec].settings else ""
    return "" if row[key] is None else str(row[key])

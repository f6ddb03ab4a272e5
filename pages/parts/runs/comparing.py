"""Several runs side by side."""

from collections.abc import Iterable
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from framegauge.core.kinds import label_of, page_of
from framegauge.core.reports.comparison import ABSENT, Comparison
from framegauge.core.reports.headline import Headline, KeyFigure
from framegauge.core.reports.results import Results
from framegauge.core.runs.store import Run, outcome_of

from ..common import messages, place
from ..common.presses import action
from ..common.runs import cached_results, datasets_of
from ..common.wording import in_page_terms
from .shared import back_button, started

COMPARE = "compare"


def show(runs: list[Run], row: DeltaGenerator) -> None:
    row.markdown(f"{len(runs):,} side by side", width="stretch")
    if [page_of(run) for run in runs] == ["bench", "bench"]:
        with row:
            _overlay_button(*runs)
    back_button()
    with messages.errors_shown():
        comparison = Comparison.of([cached_results(run, Results) for run in runs])
        for warning in comparison.warnings:
            messages.warning(warning)
        st.html(_table(comparison))


def _overlay_button(under: Run, over: Run) -> None:
    if action(
        "Overlay on Bench", "overlay", lambda: True, icon=":material/layers:", type="primary"
    ):
        place.go_to("bench", run=under.id, overlay=over.id, dataset=datasets_of(under))


def _table(comparison: Comparison) -> str:
    runs, figures = comparison.runs, comparison.figures
    lines = [_line("", map(_heading, runs)), _line("Answer", map(_answer, comparison.headlines))]
    lines += [_line(label, map(_figure, each)) for label, each in figures.items()]
    lines.append(_section("Settings that differ" if comparison.settings else "No setting differs"))
    lines += [_line(label, map(_cell, texts)) for label, texts in comparison.settings.items()]
    if comparison.shared:
        lines.append(_section("The same in all"))
        lines += [
            _line(label, [_cell(text, len(runs))]) for label, text in comparison.shared.items()
        ]
    table = f'<table class="run-table" style="--runs: {len(runs)}">{"".join(lines)}</table>'
    return f'<div class="runs-compared">{table}</div>'


def _line(label: str, cells: Iterable[str]) -> str:
    return f"<tr><th>{escape(label[:1].upper() + label[1:])}</th>{''.join(cells)}</tr>"


def _section(title: str) -> str:
    return f'<tr class="section"><th colspan="2">{title}</th></tr>'


def _heading(run: Run) -> str:
    outcome = outcome_of(run)
    state = "" if outcome == "done" else f" <mark>{escape(outcome)}</mark>"
    about = escape(f"{started(run)} · {label_of(run.kind)}")
    return f"<td><b>{escape(run.title)}</b>{state}<small>{about}</small></td>"


def _answer(headline: Headline | None) -> str:
    if headline is None:
        return _cell(None)
    advice, detail = (escape(in_page_terms(text)) for text in (headline.advice, headline.detail))
    text = f"<b>{advice}</b><small>{detail}</small>"
    return f'<td><div class="verdict {headline.tone}">{text}</div></td>'


def _figure(figure: KeyFigure | None) -> str:
    if figure is None:
        return _cell(None)
    return f'<td class="figure" title="{escape(figure.meaning)}">{escape(figure.value)}</td>'


def _cell(text: str | None, span: int = 1) -> str:
    return f'<td colspan="{span}">{ABSENT if text is None else escape(in_page_terms(text))}</td>'

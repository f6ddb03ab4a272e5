"""The list of runs: its search, a line for each run, and what is done with those ticked."""

import shutil
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from framegauge.core import FramegaugeError, history
from framegauge.core.base import workspace
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, human_bytes, markdown_text
from framegauge.core.kinds import label_of
from framegauge.core.runs.store import STATUSES, Run

from ..common import place
from ..common.invitation import empty_page
from ..common.messages import page_text
from ..common.status import live_progress, resume_button, status_badge
from ..common.wording import in_page_terms
from . import dialogs
from .shared import disk_use, headline_of, open_button, started

_FIRST_SHOWN, _FIGURES = 20, 2
_SEARCH, _KIND, _STATUS = _FILTERS = "search", "kind", "status"
_CHOSEN, _SHOWN = "chosen", "shown"


def show(runs: list[Run], row: DeltaGenerator) -> None:
    if not runs:
        empty_page(
            "There are no runs yet",
            "Whatever you measure or convert is kept here, to name, compare and repeat.",
        )
        return
    total = row.empty()
    chosen = [run.id for run in runs if run.id in place.all_of(_CHOSEN)]
    with st.container(horizontal=True, vertical_alignment="center", key="runs-tools"):
        found = _filters(runs)
        st.space("stretch")
        _with_chosen(chosen)
    if len(found) < len(runs):
        _say_hidden(runs, found, chosen)
    most = place.number(_SHOWN) or _FIRST_SHOWN
    with st.container(gap=None, key="runs-list"):
        answers = [(run, _line(run, run.id in chosen)) for run in found[:most]]
    if len(found) > most:
        label = f"Show older runs ({len(found) - most:,} more)"
        st.button(label, on_click=place.move, kwargs={_SHOWN: most + 2 * _FIRST_SHOWN})
    # These read rows and folders, so the list stands before them.
    for run, slot in answers:
        if slot:
            _answer(run, slot)
    free = shutil.disk_usage(workspace.home()).free
    total.caption(
        f"{counted(len(runs), 'run')} · {human_bytes(sum(map(disk_use, runs)))} in the workspace · "
        f"{human_bytes(free)} free",
        help=markdown_text(f"The workspace is {workspace.home()}"),
    )


def _filters(runs: list[Run]) -> list[Run]:
    hidden: Record = {"label_visibility": "collapsed"}
    search = st.text_input(
        "Search",
        type="search",
        placeholder="Name, dataset, model or setting",
        live="400ms",
        width=320,
        **place.bound(_SEARCH, place.one_of(_SEARCH) or "", _drop_empty_search),
        **hidden,
    )
    present = sorted({run.kind for run in runs}, key=label_of)
    kind = place.select(
        "Kind",
        _KIND,
        present,
        None,
        format_func=label_of,
        placeholder="Any kind",
        width=190,
        **hidden,
    )
    status = place.select(
        "Status", _STATUS, STATUSES, None, placeholder="Any status", width=170, **hidden
    )
    return history.matching(runs, search, kind, status)


def _drop_empty_search() -> None:
    place.move(search=place.one_of(_SEARCH) or None)


def _say_hidden(runs: list[Run], found: list[Run], chosen: list[str]) -> None:
    ticked = len(set(chosen) - {run.id for run in found})
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(
            f"{'' if found else 'No run matches. '}The search hides {len(runs) - len(found):,} of "
            f"{counted(len(runs), 'run')}{f', {ticked:,} of them ticked' if ticked else ''}.",
            width="content",
        )
        st.button(
            ":primary[Show all]",
            type="tertiary",
            on_click=place.move,
            kwargs=dict.fromkeys(_FILTERS),
        )


def _with_chosen(chosen: list[str]) -> None:
    if chosen:
        st.button("Untick all", type="tertiary", on_click=place.move, kwargs={_CHOSEN: None})
        label = f"Delete {counted(len(chosen), 'run')}"
        st.button(label, on_click=dialogs.ask, args=(dialogs.DELETE, chosen))
    is_enough = len(chosen) > 1
    st.button(
        f"Compare {len(chosen):,} runs" if is_enough else "Tick two runs to compare",
        key="compare",
        icon=":material/compare_arrows:",
        type="primary" if is_enough else "secondary",
        disabled=not is_enough,
        on_click=place.move,
        kwargs={"compare": [one for one in place.all_of(_CHOSEN) if one in chosen]},
    )


def _tick(run_id: str) -> None:
    others = [one for one in place.all_of(_CHOSEN) if one != run_id]
    place.move(chosen=[*others, run_id] if st.session_state[f"tick-{run_id}"] else others)


def _line(run: Run, is_chosen: bool) -> DeltaGenerator | None:
    """Returns the place for its answer, if it has ended."""
    with st.container(horizontal=True, vertical_alignment="center", key=f"run-{run.id}"):
        st.session_state[key := f"tick-{run.id}"] = is_chosen
        name = markdown_text(run.title)
        st.checkbox(name, key=key, on_change=_tick, args=(run.id,), label_visibility="collapsed")
        with st.container(gap=None, key=f"about-{run.id}"):
            st.markdown(f"**{name}** &nbsp;{status_badge(run)}")
            about = [started(run), label_of(run.kind), history.described(run).line(run)]
            text = escape(" · ".join(filter(None, about)))
            st.html(f'<div class="run-about" title="{text}">{text}</div>')
        with st.container(horizontal=True, vertical_alignment="center", key=f"gist-{run.id}"):
            if run.is_active:
                live_progress(run, redraw_on_rows=False)
            slot = None if run.is_active else st.empty()
            resume_button(run)
        if not run.damage:
            open_button(run)
        dialogs.more_menu(run, with_details=not run.damage)
    return slot


def _answer(run: Run, slot: DeltaGenerator) -> None:
    problem, headline = run.error, None
    try:
        headline = None if problem else headline_of(run)
    except FramegaugeError as error:
        problem = str(error)
    if headline is None:
        slot.caption(page_text(problem or "It has no answer."))
        return
    figures = "".join(
        f'<div title="{escape(one.meaning)}"><b>{escape(one.value)}</b>{escape(one.label)}</div>'
        for one in headline.figures[:_FIGURES]
    )
    advice, detail = (escape(in_page_terms(text)) for text in (headline.advice, headline.detail))
    slot.html(
        f'<div class="run-answer {headline.tone}"><p title="{detail or advice}">{advice}</p>'
        f"{figures}</div>"
    )

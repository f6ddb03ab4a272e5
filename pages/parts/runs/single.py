"""One run: its answer, its settings, and all that can be done with it."""

from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from framegauge.core import history
from framegauge.core.base.text import human_bytes, human_duration, markdown_text
from framegauge.core.kinds import RUNS_PAGE, label_of, page_of
from framegauge.core.runs.store import Run

from ..common import messages
from ..common.answers import answer_card
from ..common.jobs import run_state
from ..common.runs import run_heading
from ..common.status import status_badge
from ..common.wording import in_page_terms
from . import dialogs
from .shared import back_button, disk_use, headline_of, open_button, started


def show(run: Run, row: DeltaGenerator) -> None:
    has_page = page_of(run) != RUNS_PAGE and not run.damage
    if run.damage:
        row.markdown(f"{status_badge(run)} {markdown_text(run.title)}", width="stretch")
    else:
        run_heading(run, row)
    with row:
        if has_page:
            open_button(run, f"Open on {page_of(run).title()}", is_main=True)
        dialogs.more_menu(run, with_details=False)
    back_button()
    if has_page and not run.is_active:
        with messages.errors_shown():
            if headline := headline_of(run):
                answer_card(headline)
    run_state(run)
    own_title, settings = history.described(run)
    facts = {"Kind": label_of(run.kind), "Started": started(run)}
    if run.title != own_title:
        facts["Own title"] = own_title
    if run.finished and run.status == "done":
        facts["Ended after"] = human_duration(run.finished - run.created)
    facts |= {"In the workspace": human_bytes(disk_use(run)), "Id": run.id}
    labelled = {label[0].upper() + label[1:]: text for label, text in settings.items()}
    st.html(f'<div class="run-facts">{_table("Settings", labelled)}{_table("Run", facts)}</div>')


def _table(title: str, facts: dict[str, str]) -> str:
    lines = "".join(
        f"<tr><th>{escape(label)}</th><td>{escape(in_page_terms(text))}</td></tr>"
        for label, text in facts.items()
    )
    return f'<table class="run-table"><caption>{title}</caption>{lines}</table>' if lines else ""

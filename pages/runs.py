"""Runs: progress, history, export and disk use."""

import shutil
from datetime import datetime
from pathlib import Path

import streamlit as st

from framegauge.core.base import workspace
from framegauge.core.base.text import counted, human_bytes, markdown_text
from framegauge.core.kinds import RUNS_PAGE, page_of
from framegauge.core.runs import control
from framegauge.core.runs.store import Run, list_runs
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.jobs import run_state
from framegauge.pages.parts.common.place import go_to
from framegauge.pages.parts.common.runs import export_menu
from framegauge.pages.parts.common.status import resume_button, status_badge
from framegauge.pages.parts.viewer import server

FIRST_SHOWN = 20


@st.cache_data(max_entries=10_000, show_spinner=False)
def disk_use(folder: str, revision: int, status: str) -> int:
    return workspace.disk_bytes(Path(folder))


def delete(run_id: str) -> None:
    server.close_all()
    control.delete(run_id)


def run_card(run: Run, size: int) -> None:
    with st.container(border=True, key=f"run-{run.id}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            started = f"{datetime.fromtimestamp(run.created):%d %b %Y, %H:%M}"
            st.markdown(
                f"{status_badge(run)} **{markdown_text(run.title)}**  \n"
                f":gray[{started} · {human_bytes(size)} on disk · `{run.id}`]",
                width="stretch",
            )
            resume_button(run)
            if not run.damage:
                has_page = page_of(run) != RUNS_PAGE
                if has_page and st.button("Open", key=f"open-{run.id}", icon=":material/speed:"):
                    go_to(page_of(run), run=run.id)
                export_menu(run)
            with st.popover("Delete", icon=":material/delete:", key=f"delete-menu-{run.id}"):
                st.markdown("Its rows and trial encodings go. No dataset is touched.")
                st.button(
                    "Delete this run",
                    type="primary",
                    key=f"delete-{run.id}",
                    on_click=delete,
                    args=(run.id,),
                )
        run_state(run)


begin_page("Runs")
runs = list_runs()
if not runs:
    st.info("There are no runs yet. Press Run on the Bench page to start one.")
    st.page_link("pages/bench.py", label="Go to Bench", icon=":material/speed:")
    st.stop()

sizes = [disk_use(str(run.folder), run.revision, run.status) for run in runs]
free = shutil.disk_usage(workspace.home()).free
st.markdown(
    f"**{counted(len(runs), 'run')}, {human_bytes(sum(sizes))} on disk; {human_bytes(free)} free.**"
)
st.caption(markdown_text(f"Workspace: {workspace.home()}"))
shown = st.session_state.get("runs_shown", FIRST_SHOWN)
for run, size in list(zip(runs, sizes, strict=True))[:shown]:
    run_card(run, size)
if len(runs) > shown:
    st.button("Show older runs", on_click=st.session_state.update, kwargs={"runs_shown": 2 * shown})

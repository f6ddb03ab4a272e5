"""A job that writes a dataset: what it will cost, what failed, and what it came to."""

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.prepare.job import Estimate
from framegauge.core.runs.store import Run, failures_of

from .messages import notes
from .run_state import results_of

_MOST_FAILURES = 200


def job_outcome(run: Run) -> None:
    if run.is_active:
        if run.spec["estimate"]:
            st.caption(markdown_text(str(Estimate(**run.spec["estimate"]))))
        st.fragment(_failures, run_every=2)(run.id)
        return
    results = results_of(run)
    st.markdown(markdown_text(results.verdict[0]))
    notes(results.warnings)
    _failures(run.id)


def _failures(run_id: str) -> None:
    if not (rows := failures_of(run_id, _MOST_FAILURES)):
        return
    table = [{"Failed": row["item"], "Why": row["error"]} for row in rows]
    for line in table[:3]:
        st.markdown(f":red[:material/error:] {markdown_text(': '.join(line.values()))}")
    if len(table) > 3:
        st.dataframe(table, hide_index=True, height=210)
        st.caption(f"Up to {_MOST_FAILURES} are listed; Export on the Runs page has all.")

"""Datasets: add, inspect and preview data, or prepare a folder of action videos."""

import streamlit as st

from framegauge.core.sources.library import damage_notes
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.messages import errors_shown, warning
from framegauge.pages.parts.datasets.actions import prepare_actions
from framegauge.pages.parts.datasets.preview import dataset_preview

title_row = begin_page("Datasets")
TASKS = {"Preview a dataset": dataset_preview, "Prepare action videos": prepare_actions}

task = st.segmented_control(
    "Task",
    list(TASKS),
    default=next(iter(TASKS)),
    required=True,
    key="task",
    bind="query-params",
    label_visibility="collapsed",
)
with errors_shown():
    for note in damage_notes():
        warning(note)
    TASKS[task]()

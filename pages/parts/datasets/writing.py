"""What can be written from the dataset that is shown."""

from functools import partial

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.paths import out_folder
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.base.workspace import timing_lock
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.sources.export import export_frames, frame_numbers
from framegauge.core.sources.source import (
    POLAR,
)

from ..common import messages
from ..common.datasets import (
    VIEW_LABELS,
    facts_of,
    is_sonar,
)
from ..common.jobs import beside, job_form
from ..common.place import go_to


def write_buttons(location: str, part: Record) -> None:
    """Drawn in a row of buttons. `part` narrows the dataset, as `open_source` takes it."""
    with st.popover("Save frames", icon=":material/save:"):
        save_frames(location, part)
    if is_sonar(location):
        with st.popover("Export for YOLO", icon=":material/drive_file_move:"):
            _export(location, {key: one for key, one in part.items() if key != "start"})


def save_frames(location: str, part: Record) -> None:
    with st.form("save-frames", border=False), messages.errors_shown():
        out = st.text_input("Folder to write to", placeholder="~/frames", width=360)
        index = st.text_input("Frame numbers", placeholder="all, or such as 0,12,40", width=360)
        if not st.form_submit_button("Save as PNG"):
            return
        folder = out_folder(out)
        numbers = None if index.strip() in ("", "all") else frame_numbers(index)
        with messages.progress_shown() as report:
            report(0, "Waiting for the run that is being timed…")
            with timing_lock(), open_source(location, **part) as source:
                files = export_frames(source, folder, numbers)
        st.success(markdown_text(f"Wrote {counted(len(files), 'frame')} to {files[0].parent}"))


def _export(location: str, reading: Record) -> None:
    shown = VIEW_LABELS[reading["view"]].lower()
    st.markdown(markdown_text(f"Writes images ({shown}), labels and a dataset file for YOLO."))
    quality = st.segmented_control(
        "Images",
        [0, 95],
        default=0,
        format_func=lambda one: f"JPEG {one}, yuv444p" if one else "PNG",
        required=True,
    )

    request = partial(SonarRequest, [location], quality=quality or None, **reading)
    if job_form("yolo", "Export", beside(facts_of(location, 0, 1, view=POLAR), "yolo"), request):
        go_to("runs")

"""A sonar recording on the Datasets page."""

import base64
from pathlib import Path

import cv2
import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.steps import Record
from framegauge.core.sonar.channels import BACKGROUND_FRAMES, CHANNELS
from framegauge.core.sonar.echogram import echogram
from framegauge.core.sources.library import Dataset
from framegauge.core.sources.opening import attach
from framegauge.core.sources.sonar import SonarSource
from framegauge.core.sources.source import SONAR_OPTIONS, THREE_CHANNEL, SourceFacts
from framegauge.core.studies.compression.measure.reference import boxes_of

from ..common.datasets import chosen_view, facts_of, forget_facts
from ..common.messages import errors_shown
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer


def sonar_controls(location: str, dataset: Dataset | None) -> Record:
    """Returns how to read the recording."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        reading: Record = {"view": chosen_view()}
        if reading["view"] == THREE_CHANNEL:
            reading["background"] = st.selectbox(
                "Background from",
                [None, "all"],
                format_func=lambda every: (
                    "the whole clip" if every else f"the first {BACKGROUND_FRAMES:,} frames"
                ),
                width=210,
            )
        parts = st.container(width="content")
        if dataset:
            with st.popover("Labels and lens", icon=":material/label:"):
                _attachments(dataset)
    if len(spans := facts_of(location, 0, 1, view=reading["view"])["parts"]) > 1:
        reading["start"] = parts.selectbox(
            "Part", spans, format_func=lambda span: f"frames {span[0]} to {span[1] - 1}", width=210
        )[0]
    return reading


def sonar_player(facts: SourceFacts) -> None:
    reading = {key: facts.get(key) for key in (*SONAR_OPTIONS, "start")}
    address = server.offer_source(facts)
    panes = [Pane(facts["name"], address)]
    if facts["view"] == THREE_CHANNEL:
        panes = [Pane("Together", address)] + [
            Pane(label, address, channel=number) for number, label in enumerate(CHANNELS.values())
        ]
    changed = Path(facts["labels"]).stat().st_mtime_ns if facts["labels"] else 0
    sonar = {"scale": facts["scale"], **_overlays(facts["path"], reading, address, changed)}
    frame_viewer(
        panes,
        layout="preview",
        start=facts["start"],
        count=facts["frames"],
        fps=facts["fps"],
        sonar=sonar,
    )


@st.cache_data(max_entries=16, show_spinner="Drawing the echogram…")
def _overlays(path: str, reading: Record, address: str, labels_changed: int) -> Record:
    """The last two renew the cache when a file changes."""
    with open_source(path, **reading) as source:
        assert isinstance(source, SonarSource)
        heat = cv2.applyColorMap(echogram(source.recording, source.window), cv2.COLORMAP_INFERNO)
        png = base64.b64encode(cv2.imencode(".png", heat)[1].data).decode()
        return {"echogram": f"data:image/png;base64,{png}", "boxes": boxes_of(source)}


def _attachments(dataset: Dataset) -> None:
    about = {
        "labels": ("Labels", "Fisheye JSON, a MOT gt.txt, or a folder. They bound the clip."),
        "beams": ("Beam table", "Your own CSV, with the columns left and right in degrees."),
    }
    with st.form(f"attach-{dataset.id}", border=False), errors_shown():
        files = {
            key: st.text_input(
                label, str(dataset.kept.get(key, "")), placeholder="none", help=text, width=420
            )
            for key, (label, text) in about.items()
        }
        if st.form_submit_button("Use these files", type="primary"):
            attach(dataset, **files)
            forget_facts()
            st.rerun()

"""A sonar recording on the Datasets page."""

import base64
from functools import partial
from pathlib import Path

import cv2
import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.steps import Record
from framegauge.core.sonar.channels import BACKGROUND_FRAMES, CHANNELS
from framegauge.core.sonar.echogram import echogram
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.library import Dataset
from framegauge.core.sources.opening import attach
from framegauge.core.sources.sonar import SonarSource
from framegauge.core.sources.source import SONAR_OPTIONS, THREE_CHANNEL
from framegauge.core.studies.compression.measure.reference import boxes_of

from ..common import place
from ..common.datasets import chosen_view, facts_of, forget_facts
from ..common.presses import action
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer


def sonar_controls(location: str, dataset: Dataset | None) -> Record:
    """Returns how to read the recording."""
    reading: Record = {"view": chosen_view()}
    if reading["view"] == THREE_CHANNEL:
        backgrounds = {"first": f"the first {BACKGROUND_FRAMES:,} frames", "all": "the whole clip"}
        chosen = place.select(
            "Background from",
            "background",
            list(backgrounds),
            "first",
            format_func=backgrounds.__getitem__,
            width=210,
        )
        reading["background"] = "all" if chosen == "all" else None
    parts = st.container(width="content")
    if dataset:
        with st.popover("Labels and lens", icon=":material/label:"):
            _attachments(dataset)
    if len(spans := facts_of(location, 0, 1, view=reading["view"])["parts"]) > 1:
        labels = {start: f"frames {start} to {stop - 1}" for start, stop in spans}
        with parts:
            reading["start"] = place.select(
                "Part", "part", list(labels), spans[0][0], format_func=labels.__getitem__, width=210
            )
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
    with st.form(f"attach-{dataset.id}", border=False):
        files = {
            key: st.text_input(
                label, str(dataset.kept.get(key, "")), placeholder="none", help=text, width=420
            )
            for key, (label, text) in about.items()
        }
        use = partial(attach, dataset, **files)
        if action("Use these files", "attach", use, inputs=files, in_form=True, type="primary"):
            forget_facts()
            st.rerun()

"""What can be written from the dataset that is shown: its frames, a copy, a YOLO dataset."""

from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.replacing import Confirm
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, frame_span, human_bytes, markdown_text
from framegauge.core.base.workspace import timing_lock
from framegauge.core.reports.headline import Headline, KeyFigure
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.export import SavedFrames, export_frames, frame_numbers
from framegauge.core.sources.facts import SourceFacts

from ..common.answers import answer_card
from ..common.datasets import facts_of, is_sonar
from ..common.jobs import dialog_button
from ..common.memory import kept
from ..common.messages import notes
from ..common.write_form import beside, folder_field, scoped, write_button
from .convert import convert_button
from .yolo import yolo_button


def write_buttons(location: str, part: Record) -> None:
    """Drawn in a row of buttons. `part` narrows the dataset, as `open_source` takes it."""
    facts = facts_of(location, **part)
    path, form = Path(facts["path"]), partial(_frames_form, location, part, facts)
    dialog_button("Save frames", "frames", "Save frames as PNG", form, ":material/save:")
    convert_button(location, path, part.get("view"))
    if is_sonar(location):
        yolo_button(location, path, part)


def _frames_form(location: str, part: Record, facts: SourceFacts) -> None:
    form, episode = scoped("frames", facts["path"]), part.get("episode")
    words = [short_camera(facts["camera"] or ""), "" if episode is None else f"episode {episode}"]
    words = list(filter(None, [*words, facts.get("view")]))
    span = frame_span(facts["start"], facts["start"] + facts["frames"] - 1)
    st.markdown(markdown_text(f"{' · '.join([facts['name'], *words])}: {span}"))
    index = st.text_input(
        "Frame numbers", placeholder="all, or such as 0,12,40", **kept(f"{form}-numbers")
    )
    usual = beside(Path(facts["path"]), "-".join([*words, "frames"]).replace(" ", "-"))

    def save(out: Path, confirm: Confirm) -> SavedFrames:
        numbers = None if index.strip() in ("", "all") else frame_numbers(index)
        with timing_lock(), open_source(location, **part) as source:
            return export_frames(source, out, numbers, confirm)

    doing = "Waiting for any run that is being timed…"
    folder = folder_field(form, usual)
    if saved := write_button(form, "Save as PNG", folder, save, (part, index), doing=doing):
        size = KeyFigure("Size", human_bytes(saved.bytes), "On disk.")
        advice = f"Saved {counted(len(saved.files), 'frame')}"
        answer_card(Headline(advice, f"In {saved.files[0].parent}", (size,)), form)
        notes(saved.notes)

"""The Datasets page's gallery, and beside it the chosen dataset: its facts and its frames."""

import streamlit as st

from framegauge.core.base.text import counted, markdown_text
from framegauge.core.sources import library, samples
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.facts import SourceFacts, format_of, step_lines, summary_line
from framegauge.core.sources.sonar import header_line

from ..common import messages, place
from ..common.datasets import chosen_part, dataset_label, facts_of, forget_facts, is_sonar
from ..common.runs import NEW
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer
from .gallery import gallery
from .reading import reading_controls, show_refusal
from .sonar import sonar_controls, sonar_player
from .writing import write_buttons


def dataset_preview() -> None:
    left, right = st.columns([3, 10], gap="medium")
    with left.container(gap="xsmall"):
        chosen = gallery()
    with right.container(gap="xsmall"):
        _details(chosen)


def _details(location: str) -> None:
    sample, name = samples.SAMPLES.get(location), dataset_label(location)
    dataset = None if sample else library.find_dataset(name)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.subheader(markdown_text(name), anchor=False, width="stretch")
        is_measuring = st.button("Measure on Bench", icon=":material/speed:", type="primary")
        writing = st.container(horizontal=True, width="content", gap="xsmall")
        if dataset:
            _remove_menu(dataset)
    about = st.container()
    with messages.errors_shown():
        with st.container(horizontal=True, vertical_alignment="bottom", key="part"):
            if is_sonar(location):
                part = sonar_controls(location, dataset)
            else:
                part = chosen_part(location, all_episodes=False)
                if dataset:
                    reading_controls(dataset, facts_of(location, **part))
        show_refusal()
        if is_measuring:
            shown = {key: part[key] for key in place.PARTS if key in part}
            place.go_to("bench", dataset=location, run=NEW, **shown)
        facts = facts_of(location, **part)
        with writing:
            write_buttons(location, part)
        about.markdown("  \n".join(map(markdown_text, filter(None, _summary(facts)))))
        messages.notes(facts["warnings"])
        if "sonar" in facts:
            sonar_player(facts)
        else:
            pane = Pane(facts["name"], server.offer_source(facts))
            frame_viewer([pane], layout="preview", start=0, count=facts["frames"], fps=facts["fps"])
        st.caption("  \n".join(map(messages.page_text, _particulars(facts, sample))))


def _summary(facts: SourceFacts) -> list[str]:
    if "cameras" not in facts:
        return [summary_line(facts)]
    whole = f"{counted(facts['episodes'], 'episode')}, {counted(facts['dataset_frames'], 'frame')}"
    episode = summary_line(facts).removeprefix(facts["kind"]).lstrip(", ")
    steps = " · ".join(line[0].upper() + line[1:] for line in step_lines(facts))
    return [f"{format_of(facts)}: {whole}. This episode: {episode}", steps]


def _particulars(facts: SourceFacts, sample: samples.Sample | None) -> list[str]:
    lines = [sample.description if sample else facts["location"]]
    for key, stored in facts.get("settings", {}).items():
        shape = " × ".join(map(str, facts["shapes"][key] or []))
        lines.append(f"{short_camera(key)}: {shape}, stored as {stored}")
    return lines + ([header_line(facts["sonar"])] if "sonar" in facts else [])


def _remove_menu(dataset: library.Dataset) -> None:
    def remove() -> None:
        server.close_all()
        library.remove_dataset(dataset)
        forget_facts()
        place.move(dataset=None)

    with st.popover("Remove", icon=":material/delete:", key=f"remove-{dataset.id}"):
        effect = (
            "Its uploaded copy is deleted. Its runs stay, but cannot be applied or repeated."
            if dataset.uploaded
            else "Your files stay, and runs keep working."
        )
        st.markdown(markdown_text(f"Remove {dataset.name}? {effect}"))
        st.button("Remove this dataset", type="primary", on_click=remove)

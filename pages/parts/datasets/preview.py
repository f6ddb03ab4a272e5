"""The Datasets page for one source: add, inspect and preview it, and save its frames."""

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.sources import library, samples
from framegauge.core.sources.sonar import header_line
from framegauge.core.sources.source import SourceFacts, summary_line

from ..common import messages
from ..common.datasets import (
    add_dataset_button,
    dataset_choices,
    dataset_label,
    facts_of,
    forget_facts,
    is_sonar,
)
from ..common.memory import kept
from ..common.place import go_to
from ..viewer import server
from ..viewer.mount import Pane, frame_viewer
from .sonar import sonar_controls, sonar_player
from .writing import write_buttons


def camera_and_episode(facts: SourceFacts) -> Record:
    """Shows a dataset's cameras, and returns the part to preview."""
    st.markdown(
        f"{facts['format']} {facts['version']}: {counted(facts['episodes'], 'episode')}, "
        f"{counted(facts['dataset_frames'], 'frame')}, {facts['fps']:g} fps"
    )
    cameras = [
        {
            "Camera": key,
            "Shape": " × ".join(map(str, facts["shapes"][key] or [])),
            "Stored as": setting,
        }
        for key, setting in facts["settings"].items()
    ]
    first, last = facts["episode_range"]
    st.dataframe(cameras, hide_index=True, width="content")
    with st.container(horizontal=True):
        camera = st.selectbox(
            "Camera", facts["cameras"], facts["cameras"].index(str(facts["camera"])), width=320
        )
        episode = st.number_input(
            "Episode", int(first), int(last), key=f"episode-{facts['path']}", width=160
        )
    return {"camera": camera, "episode": episode}


def measure_on_bench(location: str) -> None:
    st.session_state["use_source"] = location
    if is_sonar(location):
        st.session_state["preset"] = "sonar"
    go_to("bench")


def remove(dataset: library.Dataset) -> None:
    server.close_all()
    library.remove_dataset(dataset)
    forget_facts()
    del st.session_state["dataset"]


def dataset_preview() -> None:
    if added := st.session_state.pop("show_source", None):
        st.session_state["dataset"] = added

    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Dataset", dataset_choices(), format_func=dataset_label, **kept("dataset")
        )
        add_dataset_button(lambda location: st.session_state.update(show_source=location))
        if st.button("Measure on Bench", icon=":material/speed:", type="primary"):
            measure_on_bench(chosen)
        saving = st.container(horizontal=True, width="content")
        dataset = None if chosen in samples.SAMPLES else library.find_dataset(dataset_label(chosen))
        if dataset:
            with st.popover("Remove", icon=":material/delete:"):
                files = "The uploaded copy is deleted" if dataset.uploaded else "Your files stay"
                st.markdown(f"{files}. Finished runs keep working.")
                st.button("Remove this dataset", type="primary", on_click=remove, args=(dataset,))

    with messages.errors_shown():
        if is_sonar(chosen):
            part = sonar_controls(chosen, dataset)
        else:
            facts = facts_of(chosen, 0, 1)
            part = camera_and_episode(facts) if "cameras" in facts else {}
        facts = facts_of(chosen, **part)
        with saving:
            write_buttons(chosen, part)
        sample = samples.SAMPLES.get(chosen)
        st.markdown(f"**{markdown_text(summary_line(facts))}**")
        about = [sample.description if sample else facts["location"]]
        about += [header_line(facts["sonar"])] if "sonar" in facts else []
        st.caption("  \n".join(map(markdown_text, about)))
        messages.notes(facts["warnings"])
        if "sonar" in facts:
            sonar_player(facts)
        else:
            pane = Pane(facts["name"], server.offer_source(facts))
            frame_viewer([pane], layout="preview", start=0, count=facts["frames"], fps=facts["fps"])

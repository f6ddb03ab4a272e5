"""Compare: what exactly did a setting do to the frames?"""

from collections.abc import Sequence

import streamlit as st

from framegauge.core import open_source
from framegauge.core.base.steps import Record
from framegauge.core.base.text import human_bytes
from framegauge.core.reports.charts import codec_colour
from framegauge.core.runs.rows import ok_rows
from framegauge.core.sources.options import DEFAULT_WINDOW
from framegauge.core.studies.compression.measure.quality import FrameErrors, compare_sources
from framegauge.core.studies.compression.results import CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.pages.parts.common import messages
from framegauge.pages.parts.common.datasets import (
    add_dataset_button,
    dataset_choices,
    dataset_label,
    facts_of,
    is_sonar,
    view_for,
)
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.runs import cached_results, chosen_run, run_label, runs_on_page
from framegauge.pages.parts.viewer import server
from framegauge.pages.parts.viewer.mount import Pane, frame_viewer, run_viewer

MOST_ENCODINGS = 3
OF_RUN, OF_SOURCES = "A run", "Two sources"


def place_of(parameter: str, options: Sequence[str | None], usual: int | None = 0) -> int | None:
    """Where the address's value stands among the options."""
    value = st.query_params.get(parameter)
    return options.index(value) if value in options else usual


def keep_in_address(**values: str | list[str] | None) -> None:
    for name, value in values.items():
        wanted = [value] if isinstance(value, str) else value or []
        if st.query_params.get_all(name) == wanted:
            continue
        if wanted:
            st.query_params[name] = wanted
        else:
            del st.query_params[name]


def encoding_label(row: EncodingRow) -> str:
    return f"{row.label} · {human_bytes(row.bytes)}"


def compare_run(bar: st.delta_generator.DeltaGenerator) -> None:
    keep_in_address(a=None, b=None, start=None, frames=None)
    if (run := chosen_run("bench")) is None:
        st.info(
            "There is no run to look at yet. Start one on the Bench page, or compare two sources."
        )
        st.page_link("pages/bench.py", label="Go to Bench", icon=":material/speed:")
        return
    runs = {one.id: one for one in runs_on_page("bench")}
    bar.selectbox(
        "Run",
        list(runs),
        list(runs).index(run.id),
        format_func=lambda run_id: run_label(runs[run_id]),
        key=f"compared-{run.id}",
        on_change=lambda: st.query_params.from_dict(
            {"run": st.session_state[f"compared-{run.id}"]}
        ),
        width=280,
    )
    results = cached_results(run, CompressionResults)
    if not (rows := ok_rows(results.rows)):
        st.info("This run has no finished encoding yet.")
        return
    sources = list(dict.fromkeys(row.source for row in rows))
    source = sources[0]
    if len(sources) > 1:
        place = place_of("source", sources)
        source = bar.selectbox("Dataset", sources, place, key=f"of-{run.id}", width=200) or source
    rows = [row for row in rows if row.source == source]
    precisions = list(dict.fromkeys(row.precision for row in rows))
    precision = precisions[0]
    if len(precisions) > 1:
        place = place_of("precision", precisions)
        precision = bar.selectbox("Precision", precisions, place, key=f"at-{run.id}", width=120)
    rows = [row for row in rows if row.precision == precision]
    by_slug = {row.encoding.slug: row for row in rows}
    named = [slug for slug in dict.fromkeys(st.query_params.get_all("encoding")) if slug in by_slug]
    slugs = bar.multiselect(
        f"Encodings, up to {MOST_ENCODINGS}",
        list(by_slug),
        named[:MOST_ENCODINGS] or [results.featured(rows).encoding.slug],
        format_func=lambda slug: encoding_label(by_slug[slug]),
        max_selections=MOST_ENCODINGS,
        key=f"encodings-{run.id}-{sources.index(source)}",
    )
    keep_in_address(source=source, encoding=slugs, precision=precision)
    if not slugs:
        st.info("Choose an encoding to set against the original.")
        return
    run_viewer(results, [by_slug[slug] for slug in slugs], "compare")


@st.cache_data(max_entries=8, show_spinner="Comparing the frames…")
def compared(
    locations: list[str], readings: list[Record], frames: int, addresses: list[str]
) -> tuple[FrameErrors, list[str]]:
    """The addresses change with the files, and so renew the cache."""
    first, second = (
        open_source(location, frames=frames, **reading)
        for location, reading in zip(locations, readings, strict=True)
    )
    return compare_sources(first, second)


def number_in_address(name: str, least: int, usual: int) -> int:
    text = st.query_params.get(name, "")
    return max(least, int(text)) if text.isdecimal() and len(text) < 10 else usual


def compare_two(bar: st.delta_generator.DeltaGenerator) -> None:
    choices = dataset_choices()
    if added := st.session_state.pop("compare_source", None):
        st.session_state["b" if st.session_state.get("a") else "a"] = added
    with bar:
        first, second = (
            st.selectbox(
                label, choices, place_of(key, choices, None), format_func=dataset_label, key=key
            )
            for key, label in (("a", "Reference"), ("b", "Compared with"))
        )
        start, frames = (
            st.number_input(
                label,
                least,
                value=number_in_address(name, least, usual),
                key=f"pair-{name}",
                width=100,
            )
            for name, label, least, usual in (
                ("start", "First frame", 0, 0),
                ("frames", "Frames", 1, DEFAULT_WINDOW),
            )
        )
        add_dataset_button(lambda location: st.session_state.update(compare_source=location))
    keep_in_address(run=None, source=None, encoding=None, precision=None)
    keep_in_address(a=first, b=second, start=str(start), frames=str(frames))
    if not (first and second):
        st.info("Choose two datasets of equal size, adding them first if they are not listed.")
        return
    with bar:
        view = view_for([first, second])
    readings = [{"start": start} | (view if is_sonar(one) else {}) for one in (first, second)]
    facts = [
        facts_of(location, frames=1, **reading)
        for location, reading in zip((first, second), readings, strict=True)
    ]
    addresses = [server.offer_source(one) for one in facts]
    errors, notes = compared([first, second], readings, frames, addresses)
    panes = [
        Pane(facts[0]["name"], addresses[0]),
        Pane(facts[1]["name"], addresses[1], codec_colour("h264"), errors),
    ]
    frame_viewer(
        panes,
        layout="compare",
        start=facts[0]["start"],
        count=len(errors["psnr"]),
        fps=facts[0]["fps"],
    )
    messages.notes(notes)


begin_page("Compare")
toolbar = st.container(horizontal=True, vertical_alignment="bottom")
subject = toolbar.segmented_control(
    "Compare",
    [OF_RUN, OF_SOURCES],
    default=OF_SOURCES if "a" in st.query_params else OF_RUN,
    required=True,
    key="subject",
)
with messages.errors_shown():
    (compare_run if subject == OF_RUN else compare_two)(toolbar)

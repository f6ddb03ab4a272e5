"""A run's encodings beside the original."""

from pathlib import Path

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.base.text import human_bytes
from framegauge.core.runs.rows import ok_rows
from framegauge.core.runs.store import Run
from framegauge.core.studies.compression.differences import difference_headline
from framegauge.core.studies.compression.measure.quality import load_errors
from framegauge.core.studies.compression.results import CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow

from ..common import place
from ..common.answers import answer_card
from ..common.runs import NEW, cached_results, chosen_run, run_label, runs_on_page
from ..viewer.mount import run_viewer

_MOST_ENCODINGS = 3
_NONE = "none"  # in the address, since without any the advised one is shown
_BARE: Record = {"label_visibility": "collapsed"}


def compare_encodings(bar: st.delta_generator.DeltaGenerator) -> None:
    if (run := chosen_run("bench", of_any_dataset=True)) is None:
        st.header("See what a setting did to your frames", anchor=False)
        st.markdown(
            "After a run on Bench, its encodings stand here beside the original, pixel for pixel. "
            "To set two of your own videos against each other, choose **Two sources** above."
        )
        if st.button("Go to Bench", type="primary", icon=":material/speed:"):
            place.go_to("bench", run=NEW)
        return
    with bar:
        _run_picker(run)
    results = cached_results(run, CompressionResults)
    if not (rows := ok_rows(results.rows)):
        st.info("This run has no finished encoding yet.")
        return
    with bar:
        rows = _narrowed(_narrowed(rows, "source", "Dataset", 230), "precision", "Precision", 110)
        rows = _chosen_encodings(rows, results.featured(rows))
    if not rows:
        st.info("Choose an encoding to set against the original.")
        return
    facts = results.source_facts(rows[0])
    errors = {row.label: load_errors(Path(row.path)) for row in rows if Path(row.path).exists()}
    if len(errors) == len(rows):  # else the viewer says what is gone
        unit = "depth units" if "depth_range" in facts else "of 255"
        answer_card(difference_headline(errors, facts["start"], unit))
    run_viewer(results, rows, "compare")


def _run_picker(run: Run) -> None:
    runs = {one.id: one for one in runs_on_page("bench")}
    # Labels must differ, since the browser knows an option by its label.
    labels = {one: f"{len(runs) - at}. {run_label(runs[one])}" for at, one in enumerate(runs)}
    st.selectbox(
        "Run",
        list(runs),
        format_func=labels.__getitem__,
        width=320,
        **_BARE,
        **place.bound("run", run.id, lambda: st.query_params.from_dict(_without_view())),
    )


def _without_view() -> dict[str, list[str]]:
    return place.address(run=place.one_of("run"))


def _narrowed(rows: list[EncodingRow], column: str, label: str, width: int) -> list[EncodingRow]:
    if len(values := list(dict.fromkeys(row[column] for row in rows))) == 1:
        return rows
    value = place.select(label, column, values, values[0], width=width, **_BARE)
    return [row for row in rows if row[column] == value]


def _chosen_encodings(rows: list[EncodingRow], usual: EncodingRow) -> list[EncodingRow]:
    def keep_empty() -> None:
        place.move(encoding=place.all_of("encoding") or _NONE)

    by_slug = {row.encoding.slug: row for row in rows}
    named = [slug for slug in dict.fromkeys(place.all_of("encoding")) if slug in by_slug]
    if not named and place.one_of("encoding") != _NONE:
        named = [usual.encoding.slug]
    slugs = st.multiselect(
        f"Encodings, up to {_MOST_ENCODINGS}",
        list(by_slug),
        format_func=lambda slug: f"{by_slug[slug].label} · {human_bytes(by_slug[slug].bytes)}",
        placeholder=f"Up to {_MOST_ENCODINGS} encodings",
        max_selections=_MOST_ENCODINGS,
        **_BARE,
        **place.bound("encoding", named[:_MOST_ENCODINGS], keep_empty),
    )
    place.move(source=usual.source, precision=usual.precision, encoding=slugs or _NONE)
    return [by_slug[slug] for slug in slugs]

"""Apply: writes the dataset as it was measured, each camera in its own encoding."""

from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.steps import Record
from framegauge.core.base.text import human_bytes, markdown_text
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.jobs.transcode.promises import rate_note
from framegauge.core.sources.episodes import FILLER, short_camera
from framegauge.core.sources.opening import is_robot
from framegauge.core.sources.source import FALLBACK_FPS, SourceSpec
from framegauge.core.studies.compression.applying import (
    Promise,
    Promises,
    can_transcode,
    folder_ending,
    transcode_options,
)
from framegauge.core.studies.compression.recommend_results import RecommendResults
from framegauge.core.studies.compression.results import Answer, CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.spec import ReferenceFacts
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.size_notes import size_notes

from ..common import messages
from ..common.jobs import job_dialog_button, job_form, jobs_on, recording_fields
from ..common.memory import kept
from ..common.runs import cached_results, runs_on_page
from ..common.write_form import beside, scoped

_COPY, _LEAVE = "Copy it as it is", "Leave it out"
Measured = dict[str | None, dict[Encoding, Promise]]  # by camera


def apply_menu(results: CompressionResults[Any], answer: Answer, selected: EncodingRow) -> None:
    """A button, for a row of buttons, and its dialog."""
    facts = results.source_facts(selected)
    form, earlier = scoped("apply", facts["path"]), jobs_on(Path(facts["path"]), "transcode")
    draw = partial(_apply_form, form, results, answer, selected)
    job_dialog_button("Apply", "apply", "Write the dataset in this encoding", draw, form, earlier)


def _apply_form(
    form: str, results: CompressionResults[Any], answer: Answer, selected: EncodingRow
) -> None:
    facts = results.source_facts(selected)
    location = facts["location"]
    measured = _recommended_elsewhere(results, location)
    for camera, own in results.measured(location).items():
        measured[camera] = measured.get(camera, {}) | own
    usual = {camera: one.encoding for camera, one in answer.promises.get(location, {}).items()}
    is_advised = usual.get(selected.camera) == selected.encoding
    usual[selected.camera] = selected.encoding
    if selected.camera:
        what = "a LeRobot dataset" if is_robot(facts) else "a new copy"
        st.markdown(messages.page_text(f"Writes {what} of {location}."))
        encodings = _chosen_by_camera(facts, measured, usual, selected)
    else:
        encodings, outcome = usual, _label(selected.encoding, measured[None])
        st.markdown(messages.page_text(f"Writes a new copy of all of {location} as {outcome}."))
    if not is_advised:
        messages.notes(["The selected encoding is not the one that the answer advises."])
    if not encodings:
        if not can_transcode(facts, selected.encoding):
            messages.notes([f"A LeRobot dataset cannot hold {selected.encoding.traits.label}."])
        st.caption("Choose an encoding for at least one camera.")
        return
    promises = {
        camera: measured[camera][encoding]
        for camera, encoding in encodings.items()
        if encoding in measured.get(camera, {})
    }
    if names := [short_camera(camera or "") for camera in encodings if camera not in promises]:
        verb = "was" if len(names) == 1 else "were"
        messages.warning(f"{', '.join(names)} {verb} not measured in that encoding.")
    options = transcode_options(facts, encodings, promises)
    if is_robot(facts):
        options |= _recording_options(form, facts, promises)
    source_wh = facts["width"], facts["height"]
    notes = (size_notes(source_wh, one.stored_wh(source_wh)) for one in encodings.values())
    messages.notes(list(dict.fromkeys(chain.from_iterable(notes))))
    request = partial(TranscodeRequest, location, **options)
    folder = beside(Path(facts["path"]), folder_ending(encodings))
    job_form(form, "Write the dataset", folder, request)


def _recording_options(form: str, facts: ReferenceFacts, promises: Promises) -> Record:
    """A rate that the study had is the one that was measured, and is not asked for again."""
    with st.container(horizontal=True):
        options = recording_fields(form, None if facts["fps"] else "needed", facts["task"])
    if options.get("fps"):
        with messages.errors_shown():
            rate = SourceSpec(location="", fps=options["fps"]).fps
            told = (rate_note(one.encoding, FALLBACK_FPS, rate) for one in promises.values())
            messages.notes(list(dict.fromkeys(filter(None, told))))
    return options


def _chosen_by_camera(
    facts: ReferenceFacts,
    measured: Measured,
    usual: dict[str | None, Encoding],
    selected: EncodingRow,
) -> dict[str | None, Encoding]:
    encodings: dict[str | None, Encoding] = {}
    # A recording's camera cannot be copied, and is not to be lost unless the user says so.
    neither, others = (_LEAVE, selected.encoding.slug) if is_robot(facts) else (_COPY, _COPY)
    for camera in (one for one in facts["cameras"] if facts.get("settings", {}).get(one) != FILLER):
        own = measured.get(camera, {})
        known = dict.fromkeys([*sorted(own, key=lambda one: own[one].bytes), selected.encoding])
        options = {one.slug: one for one in known if can_transcode(facts, one)}
        labels = {neither: neither} | {slug: _label(one, own) for slug, one in options.items()}
        first = usual[camera].slug if camera in usual else others
        slug = st.selectbox(
            markdown_text(short_camera(camera)),
            list(labels),
            list(labels).index(first) if first in labels else 0,
            labels.__getitem__,
            **kept(scoped("apply", camera, selected.key, first)),
        )
        if slug != neither:
            encodings[camera] = options[slug]
    return encodings


def _label(encoding: Encoding, measured: dict[Encoding, Promise]) -> str:
    if (promise := measured.get(encoding)) is None:
        return f"{encoding.label} (not measured)"
    rmse = promise.depth_rmse
    picture = f"{promise.psnr:.1f} dB" if rmse is None else f"RMSE {rmse:.1f} mm"
    return f"{encoding.label} (about {human_bytes(promise.bytes)}, {picture})"


def _recommended_elsewhere(results: CompressionResults[Any], location: str) -> Measured:
    """So that one recommendation for each camera can be applied in one go."""
    measured: Measured = {}
    for run in reversed(runs_on_page("bench")):
        sources = run.summary.get("sources", {}).values()
        is_here = any(one.get("location") == location and one.get("camera") for one in sources)
        if is_here and run.kind == "recommend" and run.id != results.run.id:
            with suppress(FramegaugeError):  # a damaged run says so on its own page
                answer = cached_results(run, RecommendResults).answer
                for camera, promise in answer.promises.get(location, {}).items():
                    measured.setdefault(camera, {})[promise.encoding] = promise
    return measured

"""Apply: writes the dataset as it was measured, each camera in its own encoding."""

from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.text import human_bytes, markdown_text
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.sources.episodes import short_camera
from framegauge.core.studies.compression.applying import (
    Promise,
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
from ..common.jobs import job_dialog_button, job_form, jobs_on
from ..common.memory import kept
from ..common.runs import cached_results, runs_on_page
from ..common.write_form import beside, scoped

_COPY = "Copy it as it is"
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
        st.markdown(messages.page_text(f"Writes a new copy of {location}."))
        encodings = _chosen_by_camera(facts, measured, usual, selected)
    else:
        encodings, outcome = usual, _label(selected.encoding, measured[None])
        st.markdown(messages.page_text(f"Writes a new copy of all of {location} as {outcome}."))
    if not is_advised:
        messages.notes(["The selected encoding is not the one that the answer advises."])
    if not encodings:
        st.caption("Choose an encoding for at least one camera.")
        return
    promises = {
        camera: measured[camera][encoding]
        for camera, encoding in encodings.items()
        if encoding in measured.get(camera, {})
    }
    for camera in encodings.keys() - promises.keys():
        messages.warning(f"{short_camera(camera or '')} was not measured in that encoding.")
    source_wh = facts["width"], facts["height"]
    notes = (size_notes(source_wh, one.stored_wh(source_wh)) for one in encodings.values())
    messages.notes(list(dict.fromkeys(chain.from_iterable(notes))))
    request = partial(TranscodeRequest, location, **transcode_options(facts, encodings, promises))
    folder = beside(Path(facts["path"]), folder_ending(encodings))
    job_form(form, "Write the dataset", folder, request)


def _chosen_by_camera(
    facts: ReferenceFacts,
    measured: Measured,
    usual: dict[str | None, Encoding],
    selected: EncodingRow,
) -> dict[str | None, Encoding]:
    encodings: dict[str | None, Encoding] = {}
    for camera in facts["cameras"]:
        own = measured.get(camera, {})
        known = dict.fromkeys([*sorted(own, key=lambda one: own[one].bytes), selected.encoding])
        options = {one.slug: one for one in known if can_transcode(facts, one)}
        labels = {_COPY: _COPY} | {slug: _label(one, own) for slug, one in options.items()}
        first = usual[camera].slug if camera in usual else _COPY
        slug = st.selectbox(
            markdown_text(short_camera(camera)),
            list(labels),
            list(labels).index(first) if first in labels else 0,
            labels.__getitem__,
            **kept(scoped("apply", camera, selected.key, first)),
        )
        if slug != _COPY:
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

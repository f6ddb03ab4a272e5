"""The Pose page's results: overlays, latency, joints and downloads, for one or two models."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd
import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.frames import Pixels
from framegauge.core.base.images import png_of, scaled_to
from framegauge.core.base.text import markdown_text
from framegauge.core.jobs.pose.files import Found, coco_json, overlay_names, people_csv
from framegauge.core.jobs.pose.job import (
    Photo,
    Posed,
    as_pose_model,
    baked_notes,
    conventions_of,
    finding,
    head_count,
    pose,
)
from framegauge.core.models.conventions import AS_FOUND, Conventions
from framegauge.core.models.load import finder_for, open_model, overridden
from framegauge.core.models.options import Thresholds, runs_on
from framegauge.core.models.precision.variants import variant_files
from framegauge.core.models.runtime import Runtime
from framegauge.core.models.store.card import Card
from framegauge.core.models.store.resolve import resolve_model
from framegauge.core.models.tasks.known_photo import known_photo
from framegauge.core.models.tasks.pose import overlay
from framegauge.core.models.tasks.pose.comparison import compare_people
from framegauge.core.models.tasks.pose.model import PoseModel
from framegauge.core.models.tasks.pose.people import JOINTS, People
from framegauge.core.models.tasks.task import overall

from ..common import messages
from ..common.messages import progress_shown

_SHOWN_SIDE = 1200
_POSED, _PREVIEWS = "posed_photos", "photo_previews"
_MOST_PREVIEWS = 4


class ModelChoice(NamedTuple):
    model: str | None
    precision: str
    one_person: bool
    runtime: Runtime
    boxes: str | None
    conventions: Conventions = AS_FOUND


class Side(NamedTuple):
    key: str  # changes whenever its answers may
    model: PoseModel
    why: str | None

    @property
    def title(self) -> str:
        return f"{self.model.name} · {self.model.precision}"


def get_side(choice: ModelChoice) -> Side:
    with progress_shown():
        card, why = resolve_model(choice.model, runtime=choice.runtime)
        finder = finder_for(card, choice.boxes, runtime=choice.runtime)
    card, finder = overridden(choice.conventions, card, finder)
    read_as = [(one.fingerprint, one.conventions) for one in (card, finder) if one]
    stamps = [path.stat().st_mtime_ns for path in variant_files(card, choice.precision).values()]
    key = repr((card.name, read_as, stamps, choice[1:4]))
    return Side(key, _opened(key, card, finder, choice), why)


@st.cache_resource(max_entries=4, show_spinner="Loading the model…")
def _opened(key: str, _card: Card, _finder: Card | None, _choice: ModelChoice) -> PoseModel:
    model = open_model(
        _card, _choice.precision, _choice.runtime, one_person=_choice.one_person, finder=_finder
    )
    model.infer(
        known_photo()[::2, ::2].copy()
    )  # the first run is slow, and would be shown as latency
    return as_pose_model(model)


def pose_results(
    photos: Mapping[str, Photo],
    sides: Sequence[Side],
    thresholds: Thresholds,
    joint_threshold: float,
) -> None:
    posed = _posed(photos, sides)
    if not posed:
        return
    found = [
        [
            Found(photos[key].name, side.model.choose(own[number].proposals, thresholds))
            for key, own in posed.items()
        ]
        for number, side in enumerate(sides)
    ]
    st.markdown(f"**{markdown_text(_sentence(sides, found))}**")
    messages.notes(list(dict.fromkeys(side.why for side in sides if side.why)))
    for text in dict.fromkeys(
        one
        for side in sides
        for one in (*side.model.warnings, *baked_notes(side.model, thresholds))
    ):
        messages.warning(text)
    keys, place = list(posed), 0
    if len(keys) > 1:
        names = [f"{number}. {one.name}" for number, one in enumerate(found[0], 1)]
        place = names.index(st.selectbox("Photo", names, width=420))
    photo, answers = photos[keys[place]], posed[keys[place]]
    preview = _preview(keys[place], photo)
    columns = st.columns(2 if len(sides) == 2 else [3, 2])
    for number, side in enumerate(sides):
        people = found[number][place].people
        with columns[number]:
            st.markdown(markdown_text(f"{side.title} · {head_count(len(people))}"))
            shrunk = people.mapped(max(preview.shape[:2]) / max(answers[number].size_wh))
            picture = overlay.draw_people(preview, shrunk, joint_threshold, _SHOWN_SIDE)
            with st.container(key=f"overlay-{number}"):
                st.image(png_of(picture), output_format="PNG", width="stretch")
            st.caption(":orange[**Orange**] is the person's left, :blue[**blue**] their right.")
        with columns[number if len(sides) == 2 else 1]:
            _latency(answers[number].latency_ms, side.model)
            _downloads(number, photo, people, found[number], joint_threshold)
            _joints(number, people, joint_threshold)


def _posed(photos: Mapping[str, Photo], sides: Sequence[Side]) -> dict[str, list[Posed]]:
    """Each network sees each photo once; thresholds only choose among what it proposed."""
    known = st.session_state.setdefault(_POSED, {})
    for gone in [pair for pair in known if pair[0] not in photos]:
        del known[gone]
    with progress_shown() as report:
        for number, (key, photo) in enumerate(photos.items()):
            if not (missing := [side for side in sides if (key, side.key) not in known]):
                continue
            report(number / len(photos), f"Looking at {photo.name}")
            try:
                pixels = photo.load()
                for side in missing:
                    known[key, side.key] = pose(side.model, photo.name, pixels)
            except FramegaugeError as error:
                known |= {(key, side.key): str(error) for side in missing}
    posed = {key: [known[key, side.key] for side in sides] for key in photos}
    for text in dict.fromkeys(one for own in posed.values() for one in own if isinstance(one, str)):
        messages.error(text)
    return {key: own for key, own in posed.items() if not any(isinstance(one, str) for one in own)}


def _preview(key: str, photo: Photo) -> Pixels:
    """Small enough to redraw at once when a threshold moves."""
    previews: dict[str, Pixels] = st.session_state.setdefault(_PREVIEWS, {})
    if key not in previews:
        previews[key] = scaled_to(photo.load(), _SHOWN_SIDE)
        for old in list(previews)[:-_MOST_PREVIEWS]:
            del previews[old]
    return previews[key]


def _sentence(sides: Sequence[Side], found: Sequence[Sequence[Found]]) -> str:
    if len(sides) == 1:
        return finding(found[0])
    agreement = overall([compare_people(a.people, b.people) for a, b in zip(*found, strict=True)])
    if agreement is None:
        return finding(found[0])
    first, second = (
        f"{side.model.name} at {side.model.precision} finds "
        + head_count(sum(len(one.people) for one in own))
        for side, own in zip(sides, found, strict=True)
    )
    return f"{first}, and {second}. Their agreement is {agreement:.3f}."


def _latency(latency_ms: Mapping[str, float], model: PoseModel) -> None:
    helps = {
        "preparation": "Resizing, cropping and scaling the pixels.",
        "network": "All passes. This is one run; the Models page measures a thousand.",
        "decoding": "From the network's numbers to people.",
    }
    for column, (stage, ms) in zip(st.columns(3), latency_ms.items(), strict=True):
        column.metric(stage.capitalize(), f"{ms:.{1 if ms < 100 else 0}f} ms", help=helps[stage])
    taken = (one["message"] for one in conventions_of(model).values())
    st.caption(markdown_text(" ".join([runs_on(model.placement()), *taken])))


def _downloads(
    number: int, photo: Photo, people: People, found: Sequence[Found], joint_threshold: float
) -> None:
    def full_size() -> bytes:
        return png_of(overlay.draw_people(photo.load(), people, joint_threshold))

    files: dict[str, tuple[Callable[[], str | bytes], str, str]] = {
        "Overlay PNG": (full_size, overlay_names([photo.name])[0], "This photo, at full size."),
        "COCO JSON": (partial(coco_json, found), "people.json", "All photos."),
        "CSV": (partial(people_csv, found), "people.csv", "All photos."),
    }
    with st.container(horizontal=True):
        for label, (content, name, about) in files.items():
            st.download_button(
                label,
                content,
                name,
                key=f"{label}-{number}",
                help=about,
                icon=":material/download:",
                on_click="ignore",
            )


def _joints(number: int, people: People, joint_threshold: float) -> None:
    if not len(people):
        return
    table = pd.DataFrame(
        {"Person": person, "Joint": joint.replace("_", " "), "x": x, "y": y, "Confidence": sureness}
        | {"Drawn": sureness >= joint_threshold}
        for person, keypoints in enumerate(people.keypoints.tolist(), 1)
        for joint, (x, y, sureness) in zip(JOINTS, keypoints, strict=True)
    )
    pixels = {axis: st.column_config.NumberColumn(f"{axis} (px)", format="%.1f") for axis in "xy"}
    st.dataframe(
        table,
        column_config=pixels | {"Confidence": st.column_config.NumberColumn(format="%.2f")},
        hide_index=True,
        height=390,
        key=f"joints-{number}",
    )

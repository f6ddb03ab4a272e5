"""What the Pose page looks at: the user's own photos, a built-in one, a frame, or a clip."""

import io
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import streamlit as st

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base.frames import Pixels
from framegauge.core.base.images import load_image
from framegauge.core.base.steps import Record
from framegauge.core.base.text import counted, markdown_text, some
from framegauge.core.jobs.pose import photo_sets
from framegauge.core.jobs.pose.dropped import Dropped, add_dropped
from framegauge.core.jobs.pose.job import Photo
from framegauge.core.models.tasks.known_photo import BUILT_IN_PHOTOS
from framegauge.core.sources.library import PREFIX, Dataset
from framegauge.core.sources.samples import PORTRAIT

from ..common import messages, place
from ..common.datasets import chosen_dataset, chosen_part, facts_of, forget_facts, stated_of
from ..common.memory import recall, remember
from ..common.presses import action
from ..common.repeat import SETTINGS
from .clip_start import CLIP, open_clip
from .sides import Side

OWN, BUILT_IN, DATASET = "own", "built-in", "dataset"
SOURCE, PHOTO, FRAME = "source", "photo", "frame"  # in the address
_SOURCES = {OWN: "My photos", BUILT_IN: "Built-in", DATASET: "Dataset", CLIP: "Clip"}
_DROPS, _LEFT_OUT = "photo_drops", "photos_left_out"
_MOST_UNASKED = 2000  # frames of a dropped clip; a longer one waits, so that a range can be chosen


class Photos(NamedTuple):
    every: dict[str, Photo]  # by a key that changes whenever the pixels may have
    shown: str
    location: str | None  # of a built-in photo there is none
    frames: int
    selection: Record = {}  # noqa: RUF012 - of the dataset
    frame: int = 0

    def require_fit(self, sides: Sequence[Side]) -> None:
        """Labels give boxes, which a turn would misplace."""
        for labels in filter(None, (side.labels for side in sides)) if self.location else ():
            with open_source(str(self.location), frames=1, **self.selection) as source:
                source.require_unturned(labels.path)


def chosen_source(title_row: st.delta_generator.DeltaGenerator) -> str:
    own = _own_photos()
    if not place.one_of(SOURCE) and (place.one_of("run") or place.one_of(SETTINGS)):
        place.move(source=CLIP)
    has_dataset = (place.one_of(place.DATASET) or "").startswith(PREFIX)
    source: str = title_row.segmented_control(
        "Photos",
        list(_SOURCES),
        format_func=_SOURCES.__getitem__,
        required=True,
        label_visibility="collapsed",
        **_as_left(SOURCE, list(_SOURCES), DATASET if has_dataset and not own else OWN),
    )
    if source != CLIP:
        place.move(run=None)
    return source


def chosen_photos(source: str) -> Photos | None:
    own = _own_photos()
    if source == OWN and own is None:
        _invitation()
        return None
    with st.container(horizontal=True, vertical_alignment="bottom", key="photo-bar"):
        if source != OWN:
            drop_zone("Add photos or videos", key="unseen-drop")
        photos = (
            _own(own) if own and source == OWN else _built_in() if source == BUILT_IN else _frame()
        )
    left_out()
    return photos


def _as_left(name: str, choices: Sequence[Any], usual: Any) -> Record:
    """Binds a widget to the address. Coming from another page, it shows what it last did."""
    named = place.one_of(name) or recall(f"pose {name}")
    if isinstance(choices, range):
        named = int(named) if named and named.isdecimal() and len(named) < 10 else None
    shown = named if named is not None and named in choices else usual
    place.move(**{name: shown})  # so that Back leads to it
    if shown == named:
        remember(f"pose {name}", str(shown))
    return place.bound(name, shown)


def _built_in() -> Photos:
    names = list(BUILT_IN_PHOTOS)
    name = st.selectbox("Photo", names, width=260, **_as_left(PHOTO, names, names[0]))
    return Photos({name: Photo(name, BUILT_IN_PHOTOS[name])}, name, None, 1)


def _frame() -> Photos:
    location = chosen_dataset("Dataset", PORTRAIT, width=260)
    part = chosen_part(location)
    facts = facts_of(location, **part)
    count = facts["frames"]
    frame = st.number_input("Frame", 0, count - 1, width=140, **_as_left(FRAME, range(count), 0))
    name = _frame_name(location, frame, **part)
    key = repr((facts["path"], facts["bytes"], stated_of(location), part, frame))
    photo = Photo(name, partial(_pixels, location, frame, part))
    return Photos({key: photo}, key, location, count, part, frame)


@st.cache_data(ttl=60, max_entries=64, show_spinner=False)
def _frame_name(location: str, index: int, **part: Any) -> str:
    """The one by which labels know it."""
    with open_source(location, start=index, frames=1, **part) as source:
        return source.frame_name(0)


def _pixels(location: str, index: int, part: Record) -> Pixels:
    with open_source(location, start=index, frames=1, **part) as source:
        return source[0]


def _own_photos() -> Dataset | None:
    """A link that names a dataset but no photos does not lose them."""
    named = place.one_of(place.PHOTOS) or recall("pose photos")
    photos = photo_sets.find_photos(named) if named else None
    photos = photos if photos and photo_sets.photo_files(photos) else None
    _show(photos)
    return photos


def _show(photos: Dataset | None, **others: str) -> None:
    remember("pose photos", location := _location(photos))
    place.move(photos=location, **others)


def _location(photos: Dataset | None) -> str | None:
    return PREFIX + photos.name if photos else None


def _own(photos: Dataset) -> Photos:
    files = {file.name: file for file in photo_sets.photo_files(photos)}
    names = list(files)
    name = st.selectbox("Photo", names, width=260, **_as_left(PHOTO, names, names[0]))
    drop_zone("Add photos or videos", key="more-photos")
    _camera()
    _remove(photos, name, names)
    every = {
        _stamp(file): Photo(name, partial(load_image, file, name)) for name, file in files.items()
    }
    return Photos(every, _stamp(files[name]), _location(photos), len(files))


def _stamp(file: Path) -> str:
    """The same for a copy of the set."""
    return f"{file.name} {file.stat().st_mtime_ns}"


def _invitation() -> None:
    with st.container(key="pose-start", gap="medium"):
        with st.container(gap="xsmall"):
            st.header("What does a pose model see?", anchor=False)
            st.markdown(
                "Drop one photo or many, or a video, to see each person's skeleton, at any "
                "precision."
            )
        drop_zone("Drop photos or videos here", key="first-photos")
        left_out()
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(
                "Try a built-in photo",
                type="primary",
                icon=":material/accessibility_new:",
                on_click=partial(place.move, source=BUILT_IN),
            )
            st.button(
                "Try a sample clip",
                icon=":material/movie:",
                on_click=partial(open_clip, PORTRAIT, and_run=True),
            )
            _camera()
            st.caption("Files stay on this machine. The first use downloads a model.")


def drop_zone(label: str, key: str) -> None:
    with st.container(key=key):
        st.file_uploader(
            label, accept_multiple_files=True, label_visibility="collapsed", **_saving("files")
        )


def _camera() -> None:
    menu = st.popover(
        "Camera", icon=":material/photo_camera:", key="pose_camera", on_change="rerun"
    )
    if menu.open:  # only then may the browser ask for the camera
        menu.camera_input("Camera", label_visibility="collapsed", width=420, **_saving("shot"))


def _saving(name: str) -> Record:
    """The keywords of a widget whose files go to the workspace at once, which empties it."""
    drops = st.session_state.get(_DROPS, 0)
    key = f"photo-{name}-{drops}"

    def save() -> None:
        if not (given := st.session_state.get(key)) or st.session_state.get(_DROPS, 0) != drops:
            return
        files: list[tuple[str, IO[bytes]]] = (
            [(file.name, file) for file in given]
            if isinstance(given, list)
            else [(f"camera {datetime.now():%H-%M-%S}.jpg", io.BytesIO(given.getvalue()))]
        )
        st.session_state[_DROPS] = drops + 1
        try:
            dropped = add_dropped(_own_photos(), files)
            forget_facts()
            st.session_state[_LEFT_OUT] = dropped.problems, _unseen(dropped)
            _go_to(dropped)
        except FramegaugeError as problem:
            st.session_state[_LEFT_OUT] = [str(problem)], []

    return {"key": key, "on_change": save}


def _go_to(dropped: Dropped) -> None:
    if dropped.photo_names:
        _show(dropped.photos, photo=dropped.photo_names[0], source=OWN)
    if not dropped.datasets:
        return
    facts = facts_of(location := PREFIX + dropped.datasets[0].name)
    if facts["kind"] == "video" or facts["fps"]:
        open_clip(location, and_run=facts["frames"] <= _MOST_UNASKED)
    else:  # such as a zip of photos
        place.move(dataset=location, source=DATASET, frame=0)


def _unseen(dropped: Dropped) -> list[str]:
    """Where the files went that the page does not show at once."""
    notes, others = [], [one.name for one in dropped.datasets[1:]]
    if dropped.datasets and dropped.photo_names:
        notes.append(f"{some(dropped.photo_names)} went to “{_SOURCES[OWN]}”.")
    return notes + ([f"{some(others)} went to the list of datasets."] if others else [])


def left_out() -> None:
    problems, notes = st.session_state.get(_LEFT_OUT, ([], []))
    with st.container(key="left-out"):
        if problems or notes:
            with st.container(horizontal=True, vertical_alignment="center"):
                if problems:
                    messages.warning(" ".join(problems + notes))
                else:
                    messages.notes([" ".join(notes)])
                st.button("Dismiss", on_click=st.session_state.pop, args=(_LEFT_OUT, None))


def _remove(photos: Dataset, shown: str, names: list[str]) -> None:
    def remove(gone: list[str]) -> bool:
        was_shown_elsewhere = place.one_of(place.DATASET) == _location(photos)
        rest = photo_sets.remove_photos(photos, gone)
        forget_facts()
        if was_shown_elsewhere:
            place.move(dataset=_location(rest))
        _show(rest)
        return True

    with st.popover("Remove", icon=":material/delete:", key=f"remove-{photos.id}-{len(names)}"):
        st.markdown(
            "A run has read these photos, so its set stays on Datasets, where you can remove it."
            if photo_sets.is_measured(photos)
            else "This deletes the workspace's copy. Your own files stay."
        )
        choices = {markdown_text(f"Remove {shown}"): [shown]}
        if len(names) > 1:
            choices[f"Remove all {counted(len(names), 'photo')}"] = names
        for number, (label, gone) in enumerate(choices.items()):
            if action(label, f"remove-photos-{number}", partial(remove, gone), width="stretch"):
                st.rerun()

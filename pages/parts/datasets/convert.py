"""Converting a dataset, or any tree of clips, with settings that the user chooses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base.options import words_of
from framegauge.core.base.steps import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.jobs.transcode import LEROBOT, TranscodeRequest, per_camera_text
from framegauge.core.jobs.transcode.by_camera import word_of
from framegauge.core.jobs.transcode.settings import is_robot_recording
from framegauge.core.sonar.recording import is_recording
from framegauge.core.sources.episodes import Contents, short_camera
from framegauge.core.sources.lerobot.recording import can_hold_recording
from framegauge.core.sources.opening import locate
from framegauge.core.sources.robot.keys import UnknownLayoutError
from framegauge.core.sources.source import FAN
from framegauge.core.video.codecs import CODECS, codec_named
from framegauge.core.video.encode.encoder import working_codecs
from framegauge.core.video.encoding import ON, Encoding
from framegauge.core.video.grid import values_of
from framegauge.core.video.size_notes import SMALLER, size_notes
from framegauge.core.video.sizes import stored_wh

from ..common import place
from ..common.datasets import VIEW_LABELS, choice_for, dataset_label, facts_of
from ..common.jobs import (
    DIALOG,
    fill_job_form,
    job_card,
    job_dialog_button,
    job_form,
    jobs_on,
    recording_fields,
)
from ..common.memory import fill, kept, recall
from ..common.messages import errors_shown, notes
from ..common.widgets import section
from ..common.write_form import beside, scoped
from .fields import Text, path_field, text_fields, texts_of
from .tasks import CONVERT, PREVIEW

_NAME, _FOLDER = "convert", "folder"
_SETTINGS = {
    "pix_fmt": Text("Pixel format", "yuv420p", "yuv444p keeps colour at full resolution."),
    "gop": Text("GOP", "2", "Frames from one keyframe to the next. Longer is smaller, and slower."),
    "crf": Text("CRF", "default", "Higher is smaller, and loses more."),
    "quality": Text("Quality", "default", "From 1 to 100. Lower is smaller, and loses more."),
    "speed": Text("Speed", "default", "The encoder's preset."),
}
_SIZE = {
    "size": Text(
        "Stored size",
        "the source's",
        "Width and height such as 224x224, or a short side such as 256, which keeps the shape.",
    )
}
_OF_CAMERAS = {"per_camera": Text("A camera's own settings", "wrist:crf=20")}
_OF_CLIPS = {"fps": Text("Frame rate", "the source's")}
_OF_ALL = {
    "promised": Text("Promised", "nothing"),
    "train_size": Text("Training size", "as stored"),
}
_OF_PICTURES = {
    "colours": Text("Colour order", "the dataset's", "As it is stored: rgb or bgr."),
    "turn": Text("Orientation", "the dataset's", "Degrees to turn by: 0 or 180."),
}
_EPISODES = {"episode": Text("Episodes", "all, or such as 0,3,4")}
_ARRAYS = {"keys": Text("Arrays", "the layout's")}
_OF_SONAR = {"background": Text("Background frames", "1000"), "beams": Text("Beam table", "none")}


def convert_button(location: str, path: Path, view: str | None) -> None:
    draw = partial(_convert_form, location, path, view)
    title = markdown_text(f"Convert {dataset_label(location)}")
    job_dialog_button("Convert", _NAME, title, draw, _form(path), jobs_on(path, "transcode"))


def convert_folder() -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        about = "A tree of videos, image folders or recordings, a robot's dataset, or one clip."
        text = path_field("Folder to convert", _FOLDER, "~/recordings", f"{about} It is only read.")
        if not text:
            st.caption(
                f"{about} You get a copy in another encoding, with the same layout. A robot "
                "recording in HDF5, Zarr or RLDS becomes a LeRobot dataset."
            )
            return
        path = locate(text).path
        with st.container(border=True):
            _convert_form(text, path, None)
    if jobs := jobs_on(path, "transcode"):
        with right:
            job_card(jobs[0])


def load_transcode(request: TranscodeRequest) -> None:
    source = locate(str(request.source))
    form, contents = _form(source.path), _contents(str(request.source), request.keys)
    names = words_of(request.camera)
    own = {
        name: per_camera_text(value) if isinstance(value, Mapping) else word_of(name, value)
        for fields in (_SIZE, _OF_CAMERAS, _OF_CLIPS, _OF_ALL, _OF_PICTURES, _ARRAYS, _OF_SONAR)
        for name in fields
        for value in [getattr(request, name)]
    }
    own |= {"task": request.task, "episode": ",".join(words_of(request.episode))}
    settings = {name: getattr(request, name) for name in (*_SETTINGS, "fast_decode")}
    _fill_settings({"codec": codec_named(request.codec).name} | settings)
    fill(texts_of(form, own))
    fill({f"{form}-cameras": list(map(contents.camera, names)) if contents else []})
    fill_job_form(form, request, request.out)
    view = request.view or FAN
    if choice := choice_for(source.location):
        shown = {place.VIEW: view} if is_recording(source.path) else {}
        place.move(task=PREVIEW, dataset=choice, **{DIALOG: _NAME}, **shown)
    else:
        fill({f"{form}-view": view})
        place.move(task=CONVERT, **{_FOLDER: str(request.source)})


def convert_as(folder: Path, encoding: Encoding) -> None:
    """Turns the page to converting it."""
    _fill_settings(encoding.options)
    fill(texts_of(_form(locate(str(folder)).path), {"size": encoding.size}))
    place.move(task=CONVERT, **{_FOLDER: str(folder)})


def _fill_settings(options: Record) -> None:
    codec = options["codec"]
    settings = {name: options.get(name) for name in _SETTINGS}
    fill({"convert-codec": codec} | texts_of(f"convert-{codec}", settings))
    fill({f"convert-{codec}-fast_decode": options.get("fast_decode") in (ON, True)})


def _form(path: Path) -> str:
    return scoped(_NAME, path)


@st.cache_data(ttl=60, max_entries=16, show_spinner="Reading the dataset…")
def _contents(location: str, keys: str | None) -> Contents | None:
    return locate(location).contents(keys)


def _contents_by_keys(form: str, location: str) -> tuple[Contents | None, str | None]:
    """Where they do not open it, the field of the keys is all that there is of the form."""
    field = f"{form}-keys"
    keys = st.session_state.get(field, recall(field, "")).strip() or None
    try:
        return _contents(location, keys), keys
    except FramegaugeError as error:
        if keys or isinstance(error, UnknownLayoutError):
            text_fields(TranscodeRequest, form, _ARRAYS)
        raise


@st.cache_data(ttl=60, max_entries=16, show_spinner="Reading the dataset…")
def _frame_size(location: str, camera: str | None, reading: Record) -> tuple[int, int]:
    with open_source(location, camera=camera, frames=1, **reading) as source:
        return source.width, source.height


def _size_notes(
    location: str, size: str, cameras: Sequence[str | None], reading: Record
) -> list[str]:
    """A tree has no `cameras`, and no one size."""
    if (parsed := values_of("size", size)[0]) is None:
        return []
    sizes = []
    for camera in cameras:
        with suppress(FramegaugeError):  # the job says what cannot be read
            sizes.append(_frame_size(location, camera, reading))
    told = (note for one in sizes for note in size_notes(one, stored_wh(parsed, one)))
    return list(dict.fromkeys(told)) if sizes else [SMALLER]


def _convert_form(location: str, path: Path, view: str | None) -> None:
    """`view` is that of a recording that is being looked at."""
    form, is_robot = _form(path), is_robot_recording(path)
    contents, keys = _contents_by_keys(form, location)
    if is_robot:
        st.caption("It becomes a LeRobot v3.0 dataset, with its actions, state and tasks.")
    codecs = [
        one for one in working_codecs() if not is_robot or can_hold_recording(Encoding.of(one))
    ]
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        codec = st.selectbox(
            "Codec",
            codecs,
            format_func=lambda name: CODECS[name].label,
            **kept("convert-codec"),
        )
        # Each codec has its own scale of CRF and speed, and so its own fields.
        fields = {name: one for name, one in _SETTINGS.items() if name in CODECS[codec].settings}
        options = text_fields(TranscodeRequest, f"convert-{codec}", fields)
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        if contents:
            cameras = st.multiselect(
                "Cameras",
                list(contents.cameras),
                format_func=short_camera,
                placeholder="all" if is_robot else "all that the codec suits",
                help=f"The others are {'left out' if is_robot else 'copied as they are'}.",
                **kept(f"{form}-cameras"),
            )
            options["camera"] = cameras or None
        options |= text_fields(TranscodeRequest, form, _SIZE)  # it must not follow to other data
        if "fast_decode" in CODECS[codec].settings:
            about = "Files are quicker to decode, and somewhat larger."
            is_on = st.checkbox("Fast decoding", help=about, **kept(f"convert-{codec}-fast_decode"))
            options["fast_decode"] = ON if is_on else None
    if size := options["size"]:
        alone = [None] if path.is_file() else []
        with errors_shown():
            shown = (options["camera"] or list(contents.cameras)) if contents else alone
            notes(_size_notes(location, size, shown, {"view": view, "keys": keys}))
    if is_robot:
        facts = facts_of(location, 0, 1, keys=keys)
        rate = f"{facts['fps']:.4g}" if facts["fps"] else "needed"
        with st.container(horizontal=True, gap="xsmall"):
            options |= {"to": LEROBOT} | recording_fields(form, rate, facts["task"])
    more: Record = {}
    with section("More", f"{form}-more", lambda: any(more.values())):
        with st.container(horizontal=True):
            fields = (_OF_CAMERAS if contents else _OF_CLIPS) | _OF_ALL
            more |= text_fields(TranscodeRequest, form, fields)
        with st.container(horizontal=True):
            fields = _OF_PICTURES | (_EPISODES | _ARRAYS if is_robot else {})
            more |= text_fields(TranscodeRequest, form, fields)
        if is_recording(path) or (path.is_dir() and not contents):
            with st.container(horizontal=True):
                view = view or _view_of_recordings(form)
                more |= text_fields(TranscodeRequest, form, _OF_SONAR)
    if "size=" in (more.get("per_camera") or "") and not size:
        notes([SMALLER])
    if view and is_recording(path):
        st.caption(f"The frames are in the view “{VIEW_LABELS[view]}”.")
    request = partial(TranscodeRequest, location, codec=codec, view=view, **options, **more)
    label, ending = (
        ("Write the dataset", f"lerobot-{codec}") if is_robot else ("Write the copy", codec)
    )
    job_form(form, label, beside(path, ending), request)


def _view_of_recordings(form: str) -> str | None:
    view: str = st.selectbox(
        "Sonar view",
        sorted(VIEW_LABELS, key=lambda one: one != FAN),
        format_func=VIEW_LABELS.__getitem__,
        **kept(f"{form}-view"),
    )
    return None if view == FAN else view

"""Converting a robot recording to a LeRobot v3.0 dataset: what is taken, and into which files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import chain
from math import prod
from pathlib import Path

import numpy as np

from ...base.errors import FramegaugeError
from ...base.text import counted
from ...base.workspace import disk_bytes
from ...sources.corrections import corrections
from ...sources.lerobot.recording import can_hold_recording, padding_refusal
from ...sources.lerobot.sharing import VIDEO_PIXELS, shared_files
from ...sources.lerobot.videos import TOLERANCE_SECONDS
from ...sources.opening import open_spec
from ...sources.robot.as_lerobot import (
    Episode,
    Pictured,
    Schema,
    episode_numbers,
    pictured,
    surveyed,
)
from ...sources.robot.recording import Recording
from ...sources.robot.source import RobotSource
from ...sources.source import SourceSpec
from ...video.encoding import Encoding
from ...video.size_notes import size_notes
from ..runner.items import Item
from .plan import Conversion, Plan
from .recording_clip import recording_clip
from .recording_data import DATA_PATH, write_data
from .recording_meta import VIDEO_PATH, Camera, Meta, place_of
from .settings import is_depth_format

_IMAGE_PIXELS = 100_000_000  # in a data file, which then has about LeRobot's 100 MB


@dataclass(frozen=True)
class Choice:
    """What the user has asked for, beside the encoding."""

    cameras: Sequence[str]
    own: Mapping[str, Encoding]  # by camera
    episodes: Sequence[int]
    task: str | None


def plan_recording(plan: Plan, spec: SourceSpec, choice: Choice, out: Path) -> None:
    with _opened(spec, None) as source:
        recording, fps = source.recording, _rate(plan, source)
        if recording.left_out and not choice.episodes:
            raise FramegaugeError(
                f"That would convert only a part. {recording.left_out[0]} Or name the "
                "episodes that you want with --episode."
            )
        plan.notes += source.notes()
        plan.places = source.real_paths()
        if corrected := corrections(source.colours, source.turn):
            plan.notes.append(f"Its pictures are corrected: {', '.join(corrected)}.")
        numbers = episode_numbers(recording, choice.episodes, plan.notes)
        taken = _cameras(plan, recording, choice, numbers)
        plan.notes += recording.gaps([one.name for one in taken])
        schema, episodes = surveyed(recording, numbers, fps, taken, choice.task, plan.notes)
        _note_long(plan, episodes, fps)
        plan.episodes, plan.added_bytes = len(episodes), schema.row_bytes * episodes[-1].stop
        cameras = [_plan_camera(plan, source, one, episodes) for one in taken]
        plan.pixels = episodes[-1].stop * sum(prod(recording.size_wh(one.name)) for one in taken)
        data_files = _plan_data(plan, source, schema, episodes, cameras)
        plan.whole_bytes = sum(one.weight for one in plan.clips) + plan.added_bytes
        if not (choice.cameras or choice.episodes):
            plan.whole_bytes = disk_bytes(source.path)
    meta = Meta(out, schema, data_files, cameras, cache(lambda: plan.written))
    plan.last += [Item(name, make, [], is_inline=True) for name, make in meta.writers().items()]
    plan.notes = list(dict.fromkeys(plan.notes))


def _opened(spec: SourceSpec, camera: str | None) -> RobotSource:
    """And closed again, until it is read."""
    with open_spec(spec.model_copy(update={"camera": camera})) as source:
        assert isinstance(source, RobotSource)
        return source


def _rate(plan: Plan, source: RobotSource) -> Fraction:
    if (fps := source.fps) is None:
        raise FramegaugeError(
            f"{source.path} does not say how many frames a second it has, and a LeRobot dataset "
            "must. Give the rate that it was recorded at with --fps."
        )
    if fps.denominator != 1:
        plan.notes.append(
            f"LeRobot loads and trains at {float(fps):.5g} frames a second, but its tools that "
            "add or delete episodes assume a whole rate."
        )
    return fps


def _cameras(
    plan: Plan, recording: Recording, choice: Choice, numbers: list[int]
) -> list[Pictured]:
    """Those that are written."""
    contents = recording.contents
    named = {contents.camera(name) for name in choice.cameras} or set(contents.cameras)
    asked = [name for name in contents.cameras if name in named or name in choice.own]
    taken = pictured(recording, asked, numbers)
    for name in asked:
        if all(one.name != name for one in taken):
            plan.notes.append(f"{name} is left out: it holds only filler, and no pictures.")
            plan.fillers.append(name)
            continue
        plan.cameras[name] = encoding = choice.own.get(name, plan.encoding)
        if not can_hold_recording(encoding):
            raise FramegaugeError(
                f"A LeRobot dataset cannot hold {encoding.traits.label}. Choose h264, hevc, av1 or "
                "vp9, or png, which loses nothing."
            )
        if is_depth_format(encoding.pix_fmt):
            raise FramegaugeError(
                f"{name} is not depth, and {encoding.pix_fmt} would drop its colour."
            )
    if not taken:
        raise FramegaugeError(
            f"{recording.path} has only filler, and no pictures, in {', '.join(plan.fillers)}."
        )
    if others := [name for name in contents.cameras if name not in asked]:
        plan.notes.append(f"The dataset is written without {', '.join(others)}.")
    return taken


def _note_long(plan: Plan, episodes: list[Episode], fps: Fraction) -> None:
    longest = max(episodes, key=lambda one: one.length)
    seconds = np.arange(longest.length) / float(fps)
    if np.abs(seconds - seconds.astype(np.float32)).max() > TOLERANCE_SECONDS:
        plan.notes.append(
            f"Episode {longest.number} is too long for LeRobot's float32 timestamps: it will need "
            "a larger tolerance_s."
        )


def _plan_camera(
    plan: Plan, source: RobotSource, taken: Pictured, episodes: list[Episode]
) -> Camera:
    name, key, fillers = taken.name, taken.key, taken.fillers
    encoding, size_wh = plan.cameras[name], source.recording.size_wh(name)
    if refusal := padding_refusal(encoding, size_wh):
        raise FramegaugeError(f"{name} {refusal}")
    plan.notes += size_notes(size_wh, stored_wh := encoding.stored_wh(size_wh))
    if fillers:
        plan.notes.append(
            f"{name} is only filler in {len(fillers):,} of {counted(len(episodes), 'episode')}. "
            f"LeRobot needs frames in all, so {taken.mask} says which are pictures, and the "
            "statistics count only those. --camera can leave it out."
        )
    files = [] if encoding.traits.is_still else _files(episodes, prod(size_wh), VIDEO_PIXELS)
    camera = Camera(name, key, encoding, stored_wh, fillers, files)
    own = _opened(source.spec, name)
    for number, held in enumerate(files):
        conversion = _conversion(plan, own, camera, held)
        path = VIDEO_PATH.format(video_key=key, **place_of(number))
        plan.convert(path, conversion, _inputs(source, held), repr([one[:3] for one in held]))
    return camera


def _plan_data(
    plan: Plan, source: RobotSource, schema: Schema, episodes: list[Episode], cameras: list[Camera]
) -> list[list[Episode]]:
    """A camera in PNG lies in the data files, which are then work for the pool."""
    imaged = {one: _opened(source.spec, one.name) for one in cameras if not one.files}
    pixels = sum(one.stored_wh[0] * one.stored_wh[1] for one in imaged)
    files = _files(episodes, max(1, pixels), _IMAGE_PIXELS)
    for number, held in enumerate(files):
        images = {one.key: _conversion(plan, own, one, held) for one, own in imaged.items()}
        plan.clips += images.values()
        make = partial(write_data, source.recording, schema, held, images, plan.threads)
        recipe = held, schema.features, plan.scoring.train_size if images else None
        plan.items.append(
            Item(
                DATA_PATH.format(**place_of(number)),
                make,
                _inputs(source, held),
                is_inline=not images,
                recipe=repr(recipe),
                size=sum(one.weight for one in images.values()) or 1,
            )
        )
    return files


def _files(episodes: list[Episode], frame_pixels: int, most_pixels: int) -> list[list[Episode]]:
    places = shared_files((one.length for one in episodes), frame_pixels, most_pixels)
    return [episodes[one.start : one.stop] for one in places]


def _inputs(source: RobotSource, episodes: list[Episode]) -> list[Path]:
    files = (source.recording.files(one.number) for one in episodes)
    return list(dict.fromkeys(chain.from_iterable(files)))


def _conversion(
    plan: Plan, source: RobotSource, camera: Camera, episodes: list[Episode]
) -> Conversion:
    weight = sum(source.recording.stored_bytes(camera.name, one.number) for one in episodes)
    lengths = {one.number: one.length for one in episodes}
    opener = partial(recording_clip, source, lengths, camera.fillers & lengths.keys())
    return Conversion(opener, camera.encoding, camera.name, plan.scoring, max(1, weight))

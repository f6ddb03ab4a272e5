"""From a request's options to its main encoding, and to those of single cameras."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.options import Listed
from ...base.steps import Record
from ...sources.episodes import Contents
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import contents_of
from ...sources.robot.source import RobotSource
from ...sources.source import SourceSpec
from ...video.codecs import codec_named
from ...video.depth import for_depth
from ...video.encode.encoder import encoder_options, pixel_layout
from ...video.encoding import OFF, SETTINGS, Encoding
from ...video.grid import encodings_of, unused_settings
from ...video.sizes import SOURCE
from .by_camera import ByCamera, by_camera, named_twice

KEYS = ("codec", *SETTINGS)


def encoding_of(settings: Mapping[str, Listed], is_depth: bool = False) -> Encoding:
    encoding, *others = encodings_of(**settings)
    if others:
        raise FramegaugeError("transcode takes one value for each setting.")
    if is_depth or is_depth_format(encoding.pix_fmt):
        encoding = for_depth(encoding) or encoding
    if not encoding.traits.is_still:
        encoder_options(encoding)
        pixel_layout(encoding)
    return encoding


def stated_for_cameras(
    flag: str, given: ByCamera, keys: Collection[str], source: SourceSpec
) -> dict[str | None, dict[str, str]]:
    """By each camera's whole key; or under None, if the source has no cameras."""
    if not (stated := by_camera(flag, given, keys)):
        return {}
    contents, path = _contents(source), source.location
    if contents is None:
        if names := [name for name in stated if name is not None]:
            raise FramegaugeError(
                f"{flag} names the camera {names[0]}, but {path} is not a LeRobot dataset, nor a "
                "robot recording."
            )
        return stated
    found: dict[str | None, dict[str, str]] = {}
    for name, values in stated.items():
        if name is None:
            raise FramegaugeError(
                f"{flag} needs a camera before its values: {', '.join(contents.cameras)}."
            )
        if (key := contents.camera(name)) in found:
            raise named_twice(flag, key)
        found[key] = values
    return found


def own_encodings(
    given: ByCamera, settings: Mapping[str, Listed], source: SourceSpec
) -> tuple[dict[str, Encoding], list[str]]:
    """Of the cameras that `--per-camera` names; and what the user should know."""
    if not (stated := stated_for_cameras("per-camera", given, KEYS, source)):
        return {}, []
    if (contents := _contents(source)) is None:
        raise FramegaugeError(
            f"per-camera is for LeRobot datasets and robot recordings, and {source.location} is "
            "neither."
        )
    main, encodings, notes = encoding_of(settings), {}, []
    for key, camera in contents.cameras.items():
        if (own := stated.get(key)) is None:
            continue
        is_depth = camera.is_depth or is_depth_format(own.get("pix_fmt"))
        try:
            foreign = _foreign(main, own.get("codec", main.codec), is_depth)
            inherited = {name: one for name, one in settings.items() if name not in foreign}
            encodings[key] = encoding_of(inherited | own, is_depth)
        except FramegaugeError as error:
            raise FramegaugeError(f"For {key}: {error}") from error
        notes += [f"For {key}, {note}" for note in unused_settings([encodings[key]], **own)]
        notes += [
            f"--{name.replace('_', '-')} is meant for {main.label}, so {key} does not take it."
            for name in foreign
            if settings[name] is not None and name not in own
        ]
    return encodings, notes


def own_options(encoding: Encoding, main: Encoding) -> Record:
    """What `--per-camera` must state for exactly that encoding, so that it inherits nothing."""
    undone = {"size": SOURCE, "fast_decode": OFF}
    return encoding.options | {
        name: word
        for name, word in undone.items()
        if getattr(main, name) and not getattr(encoding, name) and name in encoding.traits.settings
    }


def _foreign(main: Encoding, codec: str, is_depth: bool) -> tuple[str, ...]:
    """The main settings that would mean something else to such a camera."""
    scaled = () if codec_named(codec).name == main.codec else ("crf", "quality", "speed")
    crossed = () if is_depth == is_depth_format(main.pix_fmt) else ("pix_fmt", "crf")
    return tuple(dict.fromkeys((*scaled, *crossed)))


def is_depth_format(pix_fmt: str | None) -> bool:
    return (pix_fmt or "").lower().startswith("gray1")


def is_robot_recording(path: Path) -> bool:
    return not LeRobotSource.accepts(path) and RobotSource.accepts(path)


def _contents(source: SourceSpec) -> Contents | None:
    path = Path(source.location)
    has_cameras = LeRobotSource.accepts(path) or is_robot_recording(path)
    return contents_of(path, source.keys) if has_cameras else None

"""The text of `--per-camera` and `--promised`: CAMERA:KEY=VALUE:KEY=VALUE,CAMERA:…"""

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import quote, unquote

from ...base.errors import FramegaugeError
from ...video.sizes import exact_size, size_text

# The mapping's keys are cameras, or None for a source without any.
ByCamera = str | Mapping[Any, Mapping[str, Any]] | None

_MARKS = re.compile(r"[%,:=\s]")


def per_camera_text(mapping: Mapping[Any, Mapping[str, Any]]) -> str:
    """The flag's text for `per_camera` or `promised`. A value of None counts as not stated."""
    entries = []
    for camera, values in mapping.items():
        stated = {key: word_of(key, value) for key, value in values.items() if value is not None}
        pairs = [f"{_escaped(key)}={_escaped(word)}" for key, word in stated.items()]
        entries.append(":".join(pairs if camera is None else [_escaped(camera), *pairs]))
    return ",".join(filter(None, entries))


def word_of(key: str, value: Any) -> Any:
    """A value as the command has it, where Python has a form of its own: (w, h), or a bool."""
    if key.endswith("size") and isinstance(value, tuple | list):
        return size_text(exact_size(key.replace("_", "-"), value))
    return ("on" if value else "off") if key == "fast_decode" and isinstance(value, bool) else value


def by_camera(
    flag: str, given: ByCamera, keys: Collection[str]
) -> dict[str | None, dict[str, str]]:
    """What each camera states, as words."""
    if isinstance(given, Mapping) and all(isinstance(one, Mapping) for one in given.values()):
        given = per_camera_text(given)
    if not isinstance(given, str | None):
        raise FramegaugeError(f"{flag} takes text, or a mapping {{camera: {{key: value}}}}.")
    found: dict[str | None, dict[str, str]] = {}
    for entry in filter(str.strip, (given or "").split(",")):
        parts = [part.strip() for part in entry.split(":")]
        camera = None if "=" in parts[0] else unquote(parts.pop(0))
        if camera in found:
            raise named_twice(flag, camera)
        found[camera] = values = {}
        for part in parts:
            key, _, value = (unquote(word.strip()) for word in part.partition("="))
            if not value:
                raise FramegaugeError(
                    f"{flag} has {entry.strip()!r}; write CAMERA:KEY=VALUE:KEY=VALUE, with commas "
                    "between cameras."
                )
            if (key := key.lower().replace("-", "_")) not in keys:
                raise FramegaugeError(f"{flag} has no key {key!r}. Choose from {', '.join(keys)}.")
            if key in values:
                raise FramegaugeError(f"{flag} has {key} twice in {entry.strip()!r}.")
            values[key] = value
    return found


def named_twice(flag: str, camera: str | None) -> FramegaugeError:
    what = "two entries without a camera" if camera is None else f"the camera {camera} twice"
    return FramegaugeError(f"{flag} has {what}. Join a camera's values with colons.")


def _escaped(word: object) -> str:
    """As in a URL: a backslash would not survive every shell."""
    return _MARKS.sub(lambda mark: quote(mark[0]), str(word))

"""A request's options in words, for telling runs apart."""

import os
import re

from ..base.options import Argument, Request, declared
from ..base.steps import Record
from ..sources import library
from ..sources.episodes import short_camera

SOURCE = "source"
_CAPITALS = re.compile(r"\b(crf|gop|psnr|ssim|vmaf|rmse)\b")
_FIRST = ("codec", "pix_fmt", "gop", "model", "out")
_LABELS = {"pix_fmt": "pixel format", "out": "folder", "data": SOURCE}


def stated(request: Request) -> Record:
    """The options that are not at their defaults."""
    options = {}
    for name in sorted(declared(type(request)), key=lambda name: name not in _FIRST):
        if (value := getattr(request, name)) != getattr(type(request), name, None):
            options[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return options


def in_words(request: Request, *, with_defaults: bool = False) -> dict[str, str]:
    """By label. Every kind calls what it reads its source, which comes first."""
    about = declared(type(request))
    values = {name: getattr(request, name) for name in about} if with_defaults else {}
    words = {SOURCE: ""}
    for name, value in (values | stated(request)).items():
        label = _LABELS.get(name, _CAPITALS.sub(lambda one: one[0].upper(), name.replace("_", " ")))
        words[SOURCE if isinstance(about[name][1], Argument) else label] = _text(value)
    return words


def brief(settings: dict[str, str], title: str) -> str:
    """In one line, without what the title says already."""
    parts = []
    for label, text in settings.items():
        short = os.path.basename(text) if os.path.isabs(text) else text  # noqa: PTH117, PTH119
        part = label if text == "yes" else f"{label} {short}"
        said = part if short[:1].isdecimal() or short != text else short
        if label != SOURCE and not re.search(rf"(?<!\S){re.escape(said)}(?![^\s,;])", title):
            parts.append(part)
    return " · ".join(parts)


def _text(value: object) -> str:
    if value is None:
        return "not set"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    return short_camera(str(value).removeprefix(library.PREFIX))

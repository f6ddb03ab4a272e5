"""From the lists of settings that users give to encodings."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import av

from ..base.errors import FramegaugeError
from ..base.options import DEFAULT, Listed, listed, whole_number
from .codecs import codec_named
from .encoding import OFF, ON, Encoding
from .sizes import stored_size

MAX_ENCODINGS = 2000


def _pix_fmt(word: str) -> str | None:
    try:
        return None if word == DEFAULT else av.VideoFormat(word).name
    except ValueError as error:
        raise FramegaugeError(
            f"There is no pixel format {word!r}. Usual ones are yuv420p, yuv422p, yuv444p, "
            "yuv420p10le and gray."
        ) from error


def _speed(word: str) -> str | None:
    if not (word.isascii() and word.isalnum()) or len(word) > 16:
        raise FramegaugeError(f"speed is {word!r}; it must be a preset such as fast or 12.")
    return None if word == DEFAULT else word


def _fast_decode(word: str) -> bool:
    if word not in (OFF, ON, "false", "true"):  # the last two are Python's own
        raise FramegaugeError(f"fast-decode is {word!r}; it must be {OFF} or {ON}.")
    return word in (ON, "true")


_PARSERS: dict[str, Callable[[str], Any]] = {
    "codec": lambda word: codec_named(word).name,
    "pix_fmt": _pix_fmt,
    "gop": whole_number("gop", 1, 1_000_000),
    "crf": whole_number("crf", 0, 63),
    "quality": whole_number("quality", 1, 100),
    "speed": _speed,
    "size": lambda word: None if word == DEFAULT else stored_size(word),
    "fast_decode": _fast_decode,
}


def values_of(name: str, given: Listed) -> list[Any]:
    return listed(name, given, _PARSERS[name])


def encodings_of(**options: Listed) -> list[Encoding]:
    """The product of the codec and setting lists."""
    lists = {name: values_of(name, given) for name, given in options.items() if given is not None}
    codecs = lists.pop("codec", ["h264"])
    count = len(codecs) * math.prod(map(len, lists.values()))
    if count > MAX_ENCODINGS:
        raise FramegaugeError(f"That is {count:,} settings; the limit is {MAX_ENCODINGS:,}.")
    return _product(codecs, **lists)


def varied(encodings: Iterable[Encoding], **options: Listed) -> list[Encoding]:
    """Each with every combination of those lists in place of its own settings."""
    lists = {name: values_of(name, given) for name, given in options.items() if given is not None}
    combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    found = list(
        dict.fromkeys(
            Encoding.of(**one.model_dump() | settings)
            for one in encodings
            for settings in combinations
        )
    )
    if len(found) > MAX_ENCODINGS:
        raise FramegaugeError(f"That is {len(found):,} settings; the limit is {MAX_ENCODINGS:,}.")
    return found


def unused_settings(encodings: Iterable[Encoding], **options: Listed) -> list[str]:
    """A note for each option given that none of the codecs has."""
    used = {"codec"}.union(*(encoding.traits.settings for encoding in encodings))
    return [
        f"{name} is not used: none of the chosen codecs has that setting."
        for name, given in options.items()
        if given is not None and name not in used
    ]


def _product(codecs: Iterable[str], **lists: Iterable[Any]) -> list[Encoding]:
    """The product of the lists, without the repeats that settings a codec lacks would make."""
    combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    return list(
        dict.fromkeys(
            Encoding.of(codec, **settings) for codec in codecs for settings in combinations
        )
    )

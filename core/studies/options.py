"""Checks the lists that users give, from a shell, a page or Python, in one way."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import av

from ..base.downloads import OnProgress
from ..base.errors import FramegaugeError
from ..models.precision.names import PRECISIONS, precision_named
from ..video.codecs import codec_named
from ..video.decoders import DECODERS
from ..video.encoding import Encoding, grid
from ..video.patterns import pattern_named
from .specs import Judging, Location, counted_from

Value = TypeVar("Value")
# "2,20", [2, 20] or 2; None where the option is omitted.
Listed = str | int | Iterable[str | int | None] | None

DEFAULT = "default"
MAX_ENCODINGS = 2000


def listed(name: str, given: Listed, parse: Callable[[str], Value]) -> list[Value]:
    if given is None:
        return []
    parts = given.split(",") if isinstance(given, str) else given
    items = parts if isinstance(parts, Iterable) else [parts]
    words = [DEFAULT if item is None else str(item).strip().lower() for item in items]
    if not any(words):
        raise FramegaugeError(f"The list of {name} values is empty.")
    return list(dict.fromkeys(parse(word) for word in words if word))


def words_of(given: Listed) -> list[str]:
    """Unlike other lists, these keep their case."""
    parts = (
        [] if given is None else str(given).split(",") if isinstance(given, str | int) else given
    )
    return [word for part in parts if (word := str(part).strip())]


def whole_number(name: str, least: int, most: int) -> Callable[[str], int | None]:
    def parse(word: str) -> int | None:
        if word == DEFAULT:
            return None
        if not word.isdecimal() or not least <= int(word) <= most:
            raise FramegaugeError(
                f"{name} is {word}; it must be a whole number from {least} to {most}, or {DEFAULT}."
            )
        return int(word)

    return parse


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


def _decoder(word: str) -> str:
    if word not in DECODERS:
        raise FramegaugeError(f"There is no decoder {word!r}. Choose from {', '.join(DECODERS)}.")
    return word


PARSERS: dict[str, Callable[[str], Any]] = {
    "codec": lambda word: codec_named(word).name,
    "pix_fmt": _pix_fmt,
    "gop": whole_number("gop", 1, 1_000_000),
    "crf": whole_number("crf", 0, 63),
    "quality": whole_number("quality", 1, 100),
    "speed": _speed,
    "pattern": pattern_named,
    "decoder": _decoder,
    "precision": precision_named,
}


def values_of(name: str, given: Listed) -> list[Any]:
    return listed(name, given, PARSERS[name])


def encodings_of(**options: Listed) -> list[Encoding]:
    """The product of the codec and setting lists."""
    lists = {name: values_of(name, given) for name, given in options.items() if given is not None}
    codecs = lists.pop("codec", ["h264"])
    count = len(codecs) * math.prod(map(len, lists.values()))
    if count > MAX_ENCODINGS:
        raise FramegaugeError(f"That is {count:,} settings; the limit is {MAX_ENCODINGS:,}.")
    return grid(codecs, **lists)


def unused_settings(encodings: Iterable[Encoding], **options: Listed) -> list[str]:
    """A note for each option given that none of the codecs has."""
    used = {"codec"}.union(*(encoding.traits.settings for encoding in encodings))
    return [
        f"{name} is not used: none of the chosen codecs has that setting."
        for name, given in options.items()
        if given is not None and name not in used
    ]


def judging_of(
    model: Location | None,
    precision: Listed,
    frames: int,
    one_person: bool,
    boxes: Location | None,
    provider: str,
    threads: int | None,
    on_progress: OnProgress,
) -> tuple[Judging | None, list[str]]:
    """A sweep's model, downloaded if need be, and what the user should know of it."""
    precisions = sorted(values_of("precision", precision), key=PRECISIONS.index)
    if model is None:
        if precisions:
            raise FramegaugeError("A precision needs a model, such as resnet18 or blazepose-full.")
        is_set = (provider, threads) != ("auto", None)
        return None, ["provider and threads are not used: they are for a model."] if is_set else []
    from ..models.runtime import Runtime  # ONNX Runtime is slow to import
    from .contestants import enter

    counted_from(1, "model-frames", frames)
    runtime = Runtime(provider, threads)
    entrant, _, notes = enter(model, boxes, one_person, False, on_progress, False, runtime)
    judging = Judging(
        model=entrant,
        precisions=tuple(precisions or ["fp32"]),
        frames=frames,
        provider=provider,
        threads=threads,
    )
    return judging, notes

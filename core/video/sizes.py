"""Sizes of frames, as users state them."""

import operator
import re
from collections.abc import Sequence

from ..base.errors import FramegaugeError

SOURCE = "source"  # in a list of stored sizes, the frames' own
_LONGEST_SIDE = 8192
_SIZE = re.compile(r"([0-9]{1,5})(?:\s*[x×]\s*([0-9]{1,5}))?")


def _sides(word: str) -> list[int]:
    """One or two; none if the text is no size."""
    match = _SIZE.fullmatch(word.strip().lower())
    sides = [int(side) for side in match.groups() if side] if match else []
    return sides if all(1 <= side <= _LONGEST_SIDE for side in sides) else []


def stored_size(word: str) -> str | None:
    """`WxH` or a short side `N`, spelled in one way; None for the source's own size."""
    if word == SOURCE:
        return None
    if not (sides := _sides(word)):
        raise FramegaugeError(
            f"size is {word!r}; it must be width and height such as 224x224, a short side such "
            f"as 256, or {SOURCE}, with sides from 1 to {_LONGEST_SIDE:,}."
        )
    return "x".join(map(str, sides))


def exact_size(name: str, given: str | Sequence[int]) -> tuple[int, int]:
    """From `WxH` or (width, height)."""
    try:
        word = given if isinstance(given, str) else "x".join(str(operator.index(n)) for n in given)
    except TypeError:
        word = ""
    if len(sides := _sides(word)) != 2:
        example = "224x224" if isinstance(given, str) else "(224, 224)"
        raise FramegaugeError(
            f"{name} is {given!r}; it must be width and height, such as {example}, each from 1 "
            f"to {_LONGEST_SIDE:,}."
        )
    return sides[0], sides[1]


def stored_wh(size: str | None, source_wh: tuple[int, int]) -> tuple[int, int]:
    """A short side keeps the shape. The long one is then even, so that 4:2:0 needs no padding."""
    sides = _sides(size) if size else []
    if len(sides) == 2:
        return sides[0], sides[1]
    if not sides or sides[0] == min(source_wh):
        return source_wh
    (short,), (width, height) = sides, source_wh
    long = short if width == height else 2 * round(short * max(source_wh) / min(source_wh) / 2)
    return (max(long, short), short) if width >= height else (short, max(long, short))


def size_text(size_wh: Sequence[int]) -> str:
    """As an option takes it."""
    return f"{size_wh[0]}x{size_wh[1]}"


def size_label(size: str | Sequence[int]) -> str:
    """For people: 224×224, or "short side 256"."""
    text = size if isinstance(size, str) else size_text(size)
    return text.replace("x", "×") if "x" in text else f"short side {text}"

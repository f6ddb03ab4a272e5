"""What a recommendation searches: encodings without their CRF, in the order of the search."""

import math
from collections.abc import Iterable
from contextlib import suppress

from ...base.errors import UnsupportedError
from ...base.options import Listed
from ...video.encode.encoder import pixel_layout
from ...video.encoding import OFF, ON, Encoding
from ...video.grid import encodings_of
from ...video.sizes import SOURCE, size_text
from . import FASTEST

SEARCHED_CODECS, SEARCHED_GOPS = ("h264", "hevc", "av1"), (2, 5, 10, 40)
SEARCHED_DEPTH_CODECS = ("hevc", "ffv1", "png")
LONG_GOP = 250  # stands for an encoder's default
_FULL_COLOUR = "yuv444p"
_BETWEEN = 1.5  # times the training size: there 4:2:0 keeps most of the colour


def searched_codecs(is_depth: bool, is_lerobot: bool) -> tuple[str, ...]:
    if not is_depth:
        return SEARCHED_CODECS
    return ("hevc",) if is_lerobot else SEARCHED_DEPTH_CODECS


def searched_gops(goal: str) -> tuple[int, ...]:
    return (1, *SEARCHED_GOPS) if goal == FASTEST else SEARCHED_GOPS


def searched_sizes(source_wh: tuple[int, int], train_wh: tuple[int, int], is_depth: bool) -> Listed:
    """None that is larger than the source. Depth resampled twice would take other pixels."""
    between = [2 * round(_BETWEEN * side / 2) for side in train_wh]
    sizes = [train_wh] if math.prod(train_wh) < math.prod(source_wh) else []
    if not is_depth and all(new < old for new, old in zip(between, source_wh, strict=True)):
        sizes.append((between[0], between[1]))
    return [*map(size_text, sizes), SOURCE]


def asked_ladders(
    given: dict[str, Listed],
    goal: str,
    source_wh: tuple[int, int],
    train_wh: tuple[int, int] | None,
    *,
    codecs: Iterable[str],
    is_depth: bool,
    has_speed_limit: bool,
) -> list[Encoding]:
    """The lists that are `given`, and the usual ones for the rest."""
    usual: dict[str, Listed] = {"codec": codecs, "gop": searched_gops(goal)}
    if train_wh:
        usual["size"] = searched_sizes(source_wh, train_wh, is_depth)
    if goal == FASTEST or (train_wh and has_speed_limit):  # it never makes a file smaller
        usual["fast_decode"] = ON, OFF
    asked = encodings_of(**usual | {key: one for key, one in given.items() if one is not None})
    return asked if is_depth or given.get("pix_fmt") is not None else _with_full_colour(asked)


def _with_full_colour(asked: list[Encoding]) -> list[Encoding]:
    """4:4:4 too, with each encoder that has it."""
    ladders = list(asked)
    for ladder in (one for one in asked if one.pix_fmt):
        full = ladder.model_copy(update={"pix_fmt": _FULL_COLOUR})
        with suppress(UnsupportedError):
            if not full.traits.is_still:
                pixel_layout(full)
            ladders.append(full)
    return ladders


def in_search_order(
    ladders: Iterable[Encoding], goal: str, source_wh: tuple[int, int]
) -> tuple[Encoding, ...]:
    """The likely winners first, since a good leader rules the others out early."""

    def place(one: Encoding) -> tuple[int, ...]:
        pixels, gop = math.prod(one.stored_wh(source_wh)), one.gop or LONG_GOP
        if goal == FASTEST:
            return one.codec != "h264", pixels, not one.fast_decode, gop
        return pixels, -gop

    return tuple(sorted(ladders, key=place))

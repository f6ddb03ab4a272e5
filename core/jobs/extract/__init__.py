"""`extract`: a tree of videos as JPEG frames and optical flow."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.errors import FramegaugeError
from ...base.options import Argument, Location, Option, Options, one_of
from ..runner import JobRequest, Out

FLOW_METHODS = {"tvl1": "TV-L1", "warp-tvl1": "Warped TV-L1", "dis": "DIS"}
# The kinds of picture, by the name of their zip.
IMG, FLOW_X, FLOW_Y = KINDS = ("img", "flow_x", "flow_y")
_ZIP_PREFIXES = {FLOW_X: "x_", FLOW_Y: "y_"}
_SIDES = range(16, 8193)


VideoTree = Annotated[Location, Argument("A tree of videos, of any depth.", "DIR")]
Prefix = Annotated[str | None, Option("Of those pictures' names.", "TEXT")]


@dataclass(frozen=True, kw_only=True)
class PictureOptions(Options):
    flow: Annotated[str | None, Option("Write optical flow too.", "|".join(FLOW_METHODS))] = None
    short_side: Annotated[int | None, Option("Resize, and keep the shape.", "N")] = None
    quality: Annotated[int, Option("Of the JPEGs, 1 to 100.", within=(1, 100))] = 95
    zip: Annotated[bool, Option("Up to three zips for each video, and not hundreds of files.")] = (
        False
    )
    bound: Annotated[float, Option("Flow is clipped to this many pixels.")] = 20.0
    first_number: Annotated[int, Option("Pictures count from 1, or from 0.", within=(0, 1))] = 1
    img_prefix: Annotated[str, Option("Of the frames' names.", "TEXT")] = "img_"
    flow_x_prefix: Prefix = None
    flow_y_prefix: Prefix = None


@dataclass(frozen=True)
class ExtractRequest(JobRequest, PictureOptions):
    kind = "extract"
    source: VideoTree
    out: Out
    _: KW_ONLY
    size: Annotated[str | Sequence[int] | None, Option("Such as 340x256.", "WxH")] = None


@dataclass(frozen=True, kw_only=True)
class Recipe(PictureOptions):
    """How a video becomes files, and what those are called."""

    size: Annotated[tuple[int, int] | None, Option("Width and height.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flow is not None:
            one_of(FLOW_METHODS, "flow method", self.flow)
        prefixes = [self.prefix(kind) for kind in KINDS]
        sides = [*(self.size or ()), *([] if self.short_side is None else [self.short_side])]
        faults = {
            "Give either size or short-side.": self.size and self.short_side,
            f"size is {'x'.join(map(str, sides))}; each side must be from 16 to 8,192.": (
                set(sides) - set(_SIDES)
            ),
            f"bound is {self.bound:g}; it must be above 0, up to 1,000.": not 0 < self.bound <= 1e3,
            f"The prefixes {', '.join(map(repr, prefixes))} must differ, hold only letters, "
            "digits, - and _, and not end in a digit.": (
                len({prefix.casefold() for prefix in prefixes}) < len(KINDS)
                or not all(re.fullmatch(r"([\w-]*[^\W\d]|[\w-]*-)?", one) for one in prefixes)
            ),
        }
        if fault := next((text for text, holds in faults.items() if holds), None):
            raise FramegaugeError(fault)

    def prefix(self, kind: str) -> str:
        given: str | None = getattr(self, f"{kind}_prefix")
        return (_ZIP_PREFIXES[kind] if self.zip else f"{kind}_") if given is None else given

    def size_of(self, size_wh: tuple[int, int]) -> tuple[int, int]:
        if self.short_side:
            width, height = (round(side * self.short_side / min(size_wh)) for side in size_wh)
            return width, height
        return self.size or size_wh

"""How a video becomes files, and what those are called."""

import re
from dataclasses import dataclass

from ...base.errors import FramegaugeError

FLOW_METHODS = {"tvl1": "TV-L1", "warp-tvl1": "Warped TV-L1", "dis": "DIS"}
# The kinds of picture, by the name of their zip.
IMG, FLOW_X, FLOW_Y = KINDS = ("img", "flow_x", "flow_y")
_ZIP_PREFIXES = {FLOW_X: "x_", FLOW_Y: "y_"}
_SIDES = range(16, 8193)


@dataclass(frozen=True)
class Recipe:
    size: tuple[int, int] | None = None  # width and height
    short_side: int | None = None
    quality: int = 95
    flow: str | None = None
    bound: float = 20.0
    zip: bool = False
    first_number: int = 1
    img_prefix: str = "img_"
    flow_x_prefix: str | None = None
    flow_y_prefix: str | None = None

    def __post_init__(self) -> None:
        prefixes = [self.prefix(kind) for kind in KINDS]
        sides = [*(self.size or ()), *([] if self.short_side is None else [self.short_side])]
        faults = {
            "Give either size or short-side.": self.size and self.short_side,
            f"The sides are {sides}; each must be from 16 to 8,192.": set(sides) - set(_SIDES),
            f"quality is {self.quality}; it must be from 1 to 100.": not 1 <= self.quality <= 100,
            f"There is no flow method {self.flow!r}. Choose from {', '.join(FLOW_METHODS)}.": (
                self.flow not in (None, *FLOW_METHODS)
            ),
            f"bound is {self.bound:g}; it must be above 0, up to 1,000.": not 0 < self.bound <= 1e3,
            f"first-number is {self.first_number}; it must be 0 or 1.": (
                self.first_number not in (0, 1)
            ),
            f"The prefixes {prefixes} must differ, and hold only letters, digits, - and _.": (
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

"""A study in one package: the mean brightness of each frame."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from framegauge.core.base.options import Argument, Location, Option, Request
from framegauge.core.sources.options import SOURCE_HELP, Selection


@dataclass(frozen=True)
class BrightnessRequest(Selection, Request):
    kind = "brightness"
    source: Annotated[Location, Argument(SOURCE_HELP)]
    _: KW_ONLY
    gain: Annotated[float, Option("Multiplies every value.", within=(0, 4))] = 1.0

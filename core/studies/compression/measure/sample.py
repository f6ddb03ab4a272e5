"""The windows that a check has scored, and what they say of the whole source."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..limits import worst
from .quality import FrameErrors, mean_of
from .windows import margin_of_error

if TYPE_CHECKING:
    from ....models.tasks.task import Comparison


@dataclass
class Sample:
    """Windows of a source, encoded and scored. Those of one clip were one file."""

    total: int  # frames in the source
    windows: list[range] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the files
    errors: list[FrameErrors] = field(default_factory=list)  # of each window, with its bytes
    comparisons: dict[int, "Comparison"] = field(default_factory=dict)  # by frame
    problems: list[str] = field(default_factory=list)

    @property
    def frames(self) -> list[int]:
        return [frame for window in self.windows for frame in window]

    @property
    def joined(self) -> FrameErrors:
        return {key: np.concatenate([one[key] for one in self.errors]) for key in self.errors[0]}

    def margin(self, name: str) -> float:
        means = [mean_of(name, one) for one in self.errors]
        return margin_of_error(means, len(self.frames) / self.total)

    @property
    def size_margin(self) -> float:
        return self.margin("bytes") / mean_of("bytes", self.joined)

    def bound(self, name: str) -> float:
        """The worst that the mean over the whole source is likely to be."""
        mean, margin = mean_of(name, self.joined), self.margin(name)
        return worst(name, mean - margin, mean + margin)

    @property
    def is_all_scored(self) -> bool:
        return len(self.comparisons) == self.total

    @property
    def frames_compared(self) -> int:
        return sum(one.at_stake > 0 for one in self.comparisons.values())

    def by_window(self) -> tuple[list[float], list[float]]:
        """The answers that were kept, and all of them."""
        found = [
            [self.comparisons[at] for at in one if at in self.comparisons] for one in self.windows
        ]
        kept = [sum(one.earned for one in window) for window in found]
        return kept, [sum(one.at_stake for one in window) for window in found]

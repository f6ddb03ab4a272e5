"""95% intervals, and the one rule for a tie."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Ratio(NamedTuple):
    """A ratio and its 95% interval."""

    value: float
    low: float
    high: float

    def side(self, margin: float = 0.0) -> int:
        """1 if it is clearly above one, −1 if clearly below, and 0 for a tie."""
        return (self.low > 1 + margin) - (self.high < 1 - margin)

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f}–{self.high:.2f})"


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval of the median, from the ranks alone."""
    ordered = sorted(samples)
    rank = max(0, math.floor(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))) - 1)
    return ordered[rank], ordered[-1 - rank]

"""95% intervals, and the one rule for a tie."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

LEAST_SAMPLES = 3  # fewer say nothing about their own spread
_TIE = 0.02  # two loads of one file can differ in speed by this much
# Student's t, by the number of samples. Ranks and resampling need more than these to hold 95%.
_T = {3: 4.303, 4: 3.182, 5: 2.776, 6: 2.571, 7: 2.447}


class Ratio(NamedTuple):
    """A ratio, or another positive quantity, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def unknown(cls, value: float) -> "Ratio":
        """From too few samples. It starts at 0 and holds 1, and ends only since JSON must."""
        return cls(value, 0.0, 2 * max(value, 1.0))

    @property
    def is_known(self) -> bool:
        return self.low > 0

    def side(self) -> int:
        """1 if it is clearly above one, −1 if clearly below, and 0 for a tie."""
        return int(self.low > 1 + _TIE) - int(self.high < 1 - _TIE) if self.is_known else 0

    def over(self, other: "Ratio") -> "Ratio":
        """Its ratio to a quantity measured apart from it. Independent errors add in squares."""
        value = self.value / other.value
        if not (self.is_known and other.is_known):
            return Ratio.unknown(value)
        down = math.hypot(math.log(self.value / self.low), math.log(other.high / other.value))
        up = math.hypot(math.log(self.high / self.value), math.log(other.value / other.low))
        return Ratio(value, value / math.exp(down), value * math.exp(up))

    def __str__(self) -> str:
        interval = f"{self.low:.2f}–{self.high:.2f}" if self.is_known else "too few samples"
        return f"{self.value:.2f} ({interval})"


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval of the median of times or rates, from the ranks where there are enough."""
    ordered = sorted(samples)
    if len(ordered) < LEAST_SAMPLES:
        return 0.0, 2 * ordered[-1]
    rank = max(0, math.floor(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))) - 1)
    return widened(ordered[rank], ordered[-1 - rank], ordered)


def widened(low: float, high: float, samples: Sequence[float]) -> tuple[float, float]:
    """For a handful of samples, the interval also holds Student's on their logarithms."""
    if len(samples) not in _T or min(samples) <= 0:
        return low, high
    logs = [math.log(sample) for sample in samples]
    middle = statistics.fmean(logs)
    reach = _T[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
    return min(low, math.exp(middle - reach)), max(high, math.exp(middle + reach))

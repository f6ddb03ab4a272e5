"""The geometry of tradeoffs: Pareto fronts and BD-rate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

BD_RATE_POINTS = 4


def pareto_front(costs: ArrayLike) -> NDArray[np.bool_]:
    """For [N, K] costs, lower being better: the points that no other beats without a loss."""
    table = np.asarray(costs, float)
    return np.array(
        [not ((table <= point).all(axis=1) & (table < point).any(axis=1)).any() for point in table],
        bool,
    )


def bd_rate(
    anchor: Sequence[tuple[float, float]], other: Sequence[tuple[float, float]]
) -> float | None:
    """Bjøntegaard delta between two curves of (size, quality): -0.2 is 20% smaller.

    None where a curve has under four rising points, or the two share no range of quality.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import

    curves = [_rising(anchor), _rising(other)]
    if min(map(len, curves)) < BD_RATE_POINTS:
        return None
    low, high = max(curve[0, 1] for curve in curves), min(curve[-1, 1] for curve in curves)
    if low >= high:
        return None
    first, second = (
        PchipInterpolator(curve[:, 1], np.log(curve[:, 0])).integrate(low, high) for curve in curves
    )
    return float(np.expm1((second - first) / (high - low)))


def _rising(points: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
    """By size, without the points that spend more for no better quality."""
    kept: list[tuple[float, float]] = []
    for size, quality in sorted(points):
        if not kept or quality > kept[-1][1]:
            kept.append((size, quality))
    return np.array(kept)

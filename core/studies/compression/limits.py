"""Limits on quality and load speed, and how far a row is from them."""

import math
from collections.abc import Mapping

from ...base.errors import FramegaugeError
from ...metrics.intervals import Ratio
from ...models.terms import Terms
from . import LimitOptions
from .rows import MEASURES, EncodingRow

LOAD, DEPTH_RMSE, SIZE = "load_time_factor", "depth_rmse", "size_vs_source"
PROBE = "probe_error"
# The least value allowed, by column; of these, the largest.
_UPPER = DEPTH_RMSE, SIZE, PROBE
Limits = Mapping[str, float]
_CEILINGS = {"psnr": 100.0, "ssim": 1.0, "vmaf": 100.0, "agreement": 1.0, LOAD: 10_000.0}
_FARTHEST_MM = 65_535


def checked_limits(options: LimitOptions) -> dict[str, float]:
    given = options.values(LimitOptions).items()
    limits = {name.partition("_")[2]: float(value) for name, value in given if value is not None}
    check(limits)
    return limits


def check(limits: Limits) -> None:
    for name, value in limits.items():
        if name == DEPTH_RMSE:
            if not 0 <= value <= _FARTHEST_MM:
                raise FramegaugeError(
                    f"The largest depth RMSE is {value:g}; it must be 0 to {_FARTHEST_MM:,} mm."
                )
        elif name == SIZE:
            if not 0 < value < math.inf:
                raise FramegaugeError(
                    f"The largest size is {value:g} times the source's; it must be above 0."
                )
        elif name == PROBE:
            if not 1 <= value < math.inf:
                raise FramegaugeError(
                    f"The largest probe error is {value:g}; it must be 1 or more, such as 1.02 "
                    "for 2% more error than with the originals."
                )
        elif not 0 < value <= _CEILINGS[name]:
            raise FramegaugeError(
                f"The least {name} is {value:g}; it must be above 0, up to {_CEILINGS[name]:g}."
            )


def on_quality(limits: Limits) -> dict[str, float]:
    return {name: limit for name, limit in limits.items() if name not in (LOAD, SIZE)}


def untimed(limits: Limits) -> dict[str, float]:
    """Those that hold on a busy machine too."""
    return {name: limit for name, limit in limits.items() if name != LOAD}


def held(name: str) -> str:
    """The column that is held to that limit. The probe's error is only an estimate."""
    return f"{PROBE}_high" if name == PROBE else name


def worst(name: str, *values: float) -> float:
    return max(values) if name in _UPPER else min(values)


def is_slower(speed: Ratio, limits: Limits) -> bool:
    """A tie with the limit meets it."""
    return LOAD in limits and Ratio(*(end / limits[LOAD] for end in speed)).side() < 0


def missed(row: EncodingRow, limits: Limits) -> list[str]:
    names = [
        name
        for name, limit in untimed(limits).items()
        if (row[held(name)] > limit if name in _UPPER else row[name] < limit)
    ]
    return [*names, LOAD] if is_slower(row.load_speed, limits) else names


def quality_margin(row: EncodingRow, limits: Limits) -> float:
    """The least room left on any quality limit; below 0 is a miss.

    In decibels for every measure, because those fall about linearly with CRF.
    """
    return min(
        (
            _decibels(name, row[held(name)]) - _decibels(name, limit)
            for name, limit in on_quality(limits).items()
        ),
        default=math.inf,
    )


def _decibels(name: str, value: float) -> float:
    if name == DEPTH_RMSE:
        return -20 * math.log10(value + 1e-3)
    if name == PROBE:
        return -10 * math.log10(max(value - 1, 0) + 1e-3)
    return value if name == "psnr" else -10 * math.log10(1 - value / _CEILINGS[name] + 1e-6)


def limit_label(name: str) -> str:
    """For the middle of a sentence."""
    label = "Size" if name == SIZE else MEASURES[name].label
    return label if label.isupper() else label[0].lower() + label[1:]


def amount(name: str, value: float, terms: Terms, style: str = "g", relation: str = "") -> str:
    """Such as "PSNR 38 dB", or with a `relation`, "PSNR under 38 dB"."""
    if name == "agreement" and terms.is_count:
        return " ".join(filter(None, [terms.words, relation, terms.shown(value)]))
    unit = {DEPTH_RMSE: "mm", SIZE: "× yours", PROBE: "×"}.get(name, MEASURES[name].unit)
    words = limit_label(name), relation, f"{value:{style}}", unit
    return " ".join(filter(None, words)).replace(" ×", "×")


def wanted(limits: Limits, terms: Terms) -> list[str]:
    return [
        amount(name, limit, terms, relation="at most" if name in _UPPER else "at least")
        for name, limit in limits.items()
    ]


def failure(name: str, limits: Limits, row: EncodingRow) -> str:
    relation = "over" if name in _UPPER else "under"
    if name == PROBE and row[name] <= limits[name]:  # by its interval alone
        relation = "may be over"
    return amount(name, limits[name], row.terms, relation=relation)

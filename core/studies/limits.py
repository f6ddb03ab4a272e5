"""A user's limits, and how a row stands against them."""

import math
from collections.abc import Mapping

from ..base.errors import FramegaugeError
from ..base.events import Record
from .columns import MEASURES

LOAD = "load_time_factor"
# The least value allowed, by column.
Limits = Mapping[str, float]
_CEILINGS = {"psnr": 100.0, "ssim": 1.0, "vmaf": 100.0, "agreement": 1.0, LOAD: 10_000.0}


def checked_limits(**given: float | None) -> dict[str, float]:
    limits = {name: float(value) for name, value in given.items() if value is not None}
    if not limits:
        raise FramegaugeError(
            "State at least one limit: the least PSNR, SSIM, VMAF, agreement or load-time factor, "
            "such as --min-psnr 38."
        )
    for name, value in limits.items():
        if not 0 < value <= _CEILINGS[name]:
            raise FramegaugeError(
                f"The least {name} is {value:g}; it must be above 0, up to {_CEILINGS[name]:g}."
            )
    return limits


def missed(row: Record, limits: Limits) -> list[str]:
    return [name for name, least in limits.items() if row[name] < least]


def quality_margin(row: Record, limits: Limits) -> float:
    """The least room left on any quality limit; below 0 is a miss.

    In decibels for every measure, because those fall about linearly with CRF.
    """
    return min(
        (
            _decibels(name, row[name]) - _decibels(name, least)
            for name, least in limits.items()
            if name != LOAD
        ),
        default=math.inf,
    )


def _decibels(name: str, value: float) -> float:
    return value if name == "psnr" else -10 * math.log10(1 - value / _CEILINGS[name] + 1e-6)


def limit_label(name: str) -> str:
    """For the middle of a sentence."""
    label = MEASURES[name].label
    return label if label.isupper() else label.lower()


def amount(name: str, value: float, style: str = "g") -> str:
    """Such as "PSNR 38 dB"."""
    measure = MEASURES[name]
    label = limit_label(name)
    return f"{label} {value:{style}} {measure.unit}".replace(" ×", "×").strip()

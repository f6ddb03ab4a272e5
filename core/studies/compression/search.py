"""Which encoding to measure next, to find the smallest that meets a user's limits.

A ladder is one codec, pixel format and GOP, from its best quality down to its smallest size.
Going down, files get smaller, worse and no slower, so a ladder's best rung is the last to meet
the quality limits. All here is a pure function of the rows so far, so a resumed search goes on
exactly where it stopped.
"""

import math
from collections.abc import Mapping, Sequence

from ...base.errors import FramegaugeError
from ...runs.rows import OK, ok_rows
from ...video.depth import CODES
from ...video.encoding import Encoding
from . import LimitOptions
from .rows import MEASURES, EncodingRow

LOAD, DEPTH_RMSE = "load_time_factor", "depth_rmse"
# The least value allowed, by column; of the depth RMSE, the largest.
Limits = Mapping[str, float]
_CEILINGS = {"psnr": 100.0, "ssim": 1.0, "vmaf": 100.0, "agreement": 1.0, LOAD: 10_000.0}
_FARTHEST_MM = 65_535
Ladder = Sequence[Encoding]
Measured = Mapping[Encoding, EncodingRow]
_USUAL_SPAN_DB = 22  # from a ladder's top to its foot: the slope to assume until one is seen
_GUESSES = 4  # after this many rungs, halve instead of interpolating


def checked_limits(options: LimitOptions) -> dict[str, float]:
    given = options.values(LimitOptions).items()
    limits = {name.partition("_")[2]: float(value) for name, value in given if value is not None}
    if not limits:
        raise FramegaugeError(
            "State at least one limit: the least PSNR, SSIM, VMAF, agreement or load-time factor, "
            "such as --min-psnr 38, or for depth the largest RMSE, such as --max-depth-rmse 5."
        )
    for name, value in limits.items():
        if name == DEPTH_RMSE:
            if not 0 <= value <= _FARTHEST_MM:
                raise FramegaugeError(
                    f"The largest depth RMSE is {value:g}; it must be 0 to {_FARTHEST_MM:,} mm."
                )
        elif not 0 < value <= _CEILINGS[name]:
            raise FramegaugeError(
                f"The least {name} is {value:g}; it must be above 0, up to {_CEILINGS[name]:g}."
            )
    return limits


def missed(row: EncodingRow, limits: Limits) -> list[str]:
    return [
        name
        for name, limit in limits.items()
        if (row[name] > limit if name == DEPTH_RMSE else row[name] < limit)
    ]


def quality_margin(row: EncodingRow, limits: Limits) -> float:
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
    if name == DEPTH_RMSE:
        return -20 * math.log10(value + 1e-3)
    return value if name == "psnr" else -10 * math.log10(1 - value / _CEILINGS[name] + 1e-6)


def limit_label(name: str) -> str:
    """For the middle of a sentence."""
    label = MEASURES[name].label
    return label if label.isupper() else label[0].lower() + label[1:]


def amount(name: str, value: float, style: str = "g") -> str:
    """Such as "PSNR 38 dB"."""
    unit = "mm" if name == DEPTH_RMSE else MEASURES[name].unit
    return f"{limit_label(name)} {value:{style}} {unit}".replace(" ×", "×").strip()


def ladder_of(base: Encoding) -> list[Encoding]:
    codec = base.traits
    if "quality" in codec.settings:
        return [base.model_copy(update={"quality": quality}) for quality in range(100, 0, -1)]
    return [base.model_copy(update={"crf": crf}) for crf in codec.crf_range] or [base]


def ladders_of(bases: Sequence[Encoding]) -> list[Ladder]:
    """In 12-bit codes CRF 0 is lossless, and can be smaller than CRF 1: a ladder by itself."""
    ladders: list[Ladder] = []
    for rungs in map(ladder_of, bases):
        is_split = (rungs[0].pix_fmt, rungs[0].crf) == (CODES, 0)
        ladders += [rungs[1:], rungs[:1]] if is_split else [rungs]
    return ladders


def good_enough(measured: Measured, limits: Limits) -> list[EncodingRow]:
    """The rows that meet the quality limits, smallest first."""
    passing = [row for row in ok_rows(measured.values()) if quality_margin(row, limits) >= 0]
    return sorted(passing, key=lambda row: row.bytes)


def next_encoding(
    ladders: Sequence[Ladder], measured: Measured, limits: Limits
) -> tuple[int, Encoding] | None:
    """The first unsettled ladder's number and its next rung; None when all are settled."""
    passing = good_enough(measured, limits)
    least_load = limits.get(LOAD, 0.0)
    surely_fast = [row for row in passing if row.load_speed.low >= least_load]
    bytes_to_beat = surely_fast[0].bytes if surely_fast else math.inf
    # While nothing is fast enough, a faster miss is still worth finding.
    load_to_beat = min(least_load, max((row[LOAD] for row in passing), default=0.0))
    starts: dict[str, int] = {}
    for number, ladder in enumerate(ladders):
        rows = {rung: measured[one] for rung, one in enumerate(ladder) if one in measured}
        if any(row.status != OK for row in rows.values()):
            continue
        margins = {rung: quality_margin(row, limits) for rung, row in rows.items()}
        good = max((rung for rung in rows if margins[rung] >= 0), default=-1)
        bad = min((rung for rung in rows if rung > good), default=len(ladder))
        start = starts.get(ladder[0].codec, len(ladder) // 2)
        if good >= 0 and len(ladder) > 1:
            starts[ladder[0].codec] = good
        if bad in rows and (
            rows[bad].bytes >= bytes_to_beat or rows[bad].load_speed.high < load_to_beat
        ):
            continue  # every rung that could pass is larger and slower still
        if bad - good > 1:
            rung = _estimate(margins, good, bad, len(ladder)) if rows else start
            return number, ladder[min(max(rung, good + 1), bad - 1)]
        # Quality is not quite monotonic, so look one rung past the leader's first miss.
        is_leader = good in rows and rows[good].bytes <= bytes_to_beat
        if is_leader and bad + 1 < len(ladder) and bad + 1 not in rows:
            return number, ladder[bad + 1]
    return None


def _estimate(margins: dict[int, float], good: int, bad: int, rungs: int) -> int:
    """Where the margin crosses zero."""
    if math.inf in margins.values():
        return rungs - 1
    bracketed = good in margins and bad in margins
    if len(margins) > _GUESSES:
        return (good + bad) // 2
    near = [good, bad] if bracketed else sorted(margins, key=lambda rung: abs(margins[rung]))[:2]
    slope = -_USUAL_SPAN_DB / rungs
    if len(near) == 2:
        slope = min((margins[near[1]] - margins[near[0]]) / (near[1] - near[0]), -1e-3)
    return math.floor(near[0] - margins[near[0]] / slope)

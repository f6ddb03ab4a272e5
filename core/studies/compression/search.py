"""Which encoding to measure next, to find the smallest that meets a user's limits.

A ladder is one encoding at every CRF, from its best quality down to its smallest size.
Going down, files get smaller, worse and no slower, so a ladder's best rung is the last to meet
the quality limits. All here is a pure function of the rows and checks so far, so a resumed search
goes on exactly where it stopped.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...runs.rows import OK, ok_rows
from ...video.depth import CODES
from ...video.encoding import Encoding
from .limits import LOAD, Limits, is_slower, quality_margin
from .rows import EncodingRow

Ladder = Sequence[Encoding]
Measured = Mapping[Encoding, EncodingRow]
# Of each encoding that was checked: how many decibels under its `guide_margin` it came out.
Shortfalls = Mapping[Encoding, float]
_USUAL_SPAN_DB = 22  # from a ladder's top to its foot: the slope to assume until one is seen
_MOST_ROOM_DB = 3  # all that a check shows in which no answer changed
_GUESSES = 4  # after this many rungs, halve instead of interpolating


def base_of(encoding: Encoding) -> Encoding:
    return encoding.model_copy(update={"crf": None, "quality": None})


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


def guide_margin(row: EncodingRow, limits: Limits) -> float:
    """What carries one check's outcome over to other encodings.

    A few frames keep all of their answers over many rungs, so a count cannot rank those. How far
    the probabilities or the boxes move can, and answers change about in proportion to it.
    """
    if row.divergence is not None:
        row = replace(row, agreement=1 - math.sqrt(row.divergence / 2))
    elif row.box_drift is not None:
        row = replace(row, agreement=1 - row.box_drift - (row.score_drift or 0))
    return quality_margin(row, limits)


def shortfall_of(row: EncodingRow, checked: EncodingRow, limits: Limits) -> float:
    before, after = guide_margin(row, limits), quality_margin(checked, limits)
    if row.terms.is_count and "agreement" in limits:
        return before - min(after, _MOST_ROOM_DB)
    return max(0.0, quality_margin(row, limits) - after) if after < math.inf else 0.0


def expected_margin(row: EncodingRow, limits: Limits, shortfalls: Shortfalls) -> float:
    """On the whole source, going by the nearest check on its ladder, or else the kindest."""
    rung, base = row.crf or row.quality or 0, base_of(row.encoding)
    on_ladder = [one for one in shortfalls if base_of(one) == base]
    nearest = min(
        on_ladder, key=lambda one: abs((one.crf or one.quality or 0) - rung), default=None
    )
    shortfall = shortfalls[nearest] if nearest else min(shortfalls.values(), default=0)
    margin = quality_margin(row, limits)
    if not (shortfalls and row.terms.is_count and "agreement" in limits):
        return margin - shortfall
    return min(margin, round(guide_margin(row, limits) - shortfall, 9))  # a tie meets the limit


def good_enough(measured: Measured, limits: Limits, shortfalls: Shortfalls) -> list[EncodingRow]:
    """The rows that meet the quality limits, smallest first."""
    rows = ok_rows(measured.values())
    passing = [row for row in rows if expected_margin(row, limits, shortfalls) >= 0]
    return sorted(passing, key=lambda row: row.bytes)


class Bracket(NamedTuple):
    """What is known of a ladder, by the numbers of its rungs."""

    ladder: Ladder
    rows: dict[int, EncodingRow]
    margins: dict[int, float]  # empty if any of its rows failed
    good: int  # the last that is good enough, or -1
    bad: int  # the first that was measured below that one, or the ladder's length

    @classmethod
    def of(
        cls, ladder: Ladder, measured: Measured, limits: Limits, shortfalls: Shortfalls
    ) -> "Bracket":
        rows = {rung: measured[one] for rung, one in enumerate(ladder) if one in measured}
        if any(row.status != OK for row in rows.values()):
            return cls(ladder, rows, {}, -1, 0)
        margins = {rung: expected_margin(row, limits, shortfalls) for rung, row in rows.items()}
        good = max((rung for rung in rows if margins[rung] >= 0), default=-1)
        bad = min((rung for rung in rows if rung > good), default=len(ladder))
        return cls(ladder, rows, margins, good, bad)

    @property
    def is_broken(self) -> bool:
        return len(self.margins) < len(self.rows)

    @property
    def is_closed(self) -> bool:
        return self.bad - self.good == 1

    @property
    def best(self) -> EncodingRow | None:
        return self.rows.get(self.good)

    @property
    def miss(self) -> EncodingRow | None:
        """Every rung that could pass is larger and slower than this one."""
        return None if self.is_broken else self.rows.get(self.bad)

    def next_rung(self, start: int) -> Encoding | None:
        if self.is_closed:
            return None
        ladder, rows, margins, good, bad = self
        rung = _estimate(margins, good, bad, len(ladder)) if rows else start
        return ladder[min(max(rung, good + 1), bad - 1)]


def next_encoding(
    ladders: Sequence[Ladder], measured: Measured, limits: Limits, shortfalls: Shortfalls
) -> tuple[int, Encoding] | None:
    """The first unsettled ladder's number and its next rung; None when all are settled."""
    passing = good_enough(measured, limits, shortfalls)
    least_load = limits.get(LOAD, 0.0)
    surely_fast = [row for row in passing if row.load_speed.low >= least_load]
    bytes_to_beat = surely_fast[0].bytes if surely_fast else math.inf
    # While nothing is fast enough, a faster miss is still worth finding.
    load_to_beat = min(least_load, max((row[LOAD] for row in passing), default=0.0))
    to_beat = {LOAD: load_to_beat} if load_to_beat else {}
    starts: dict[str, int] = {}
    for number, ladder in enumerate(ladders):
        bracket = Bracket.of(ladder, measured, limits, shortfalls)
        start, best, miss = (
            starts.get(ladder[0].codec, len(ladder) // 2),
            bracket.best,
            bracket.miss,
        )
        if best and len(ladder) > 1:
            starts[ladder[0].codec] = bracket.good
        if miss and (miss.bytes >= bytes_to_beat or is_slower(miss.load_speed, to_beat)):
            continue
        if rung := bracket.next_rung(start):
            return number, rung
        # Quality is not quite monotonic, so look one rung past the leader's first miss.
        past = bracket.bad + 1
        if best and best.bytes <= bytes_to_beat and past < len(ladder) and past not in bracket.rows:
            return number, ladder[past]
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

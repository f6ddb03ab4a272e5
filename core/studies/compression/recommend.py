"""Recommend: search for the smallest encoding that meets the limits, and confirm it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...base.errors import FramegaugeError
from ...runs.events import Attempt, Event, Finding, ItemDone, Progress
from ...runs.rows import ok_rows
from ...video.depth import CODES
from .advice import beyond_codes
from .measure.encoding import Trials, set_up
from .measure.load_times import Case, time_cases, with_timing
from .rows import EncodingRow
from .search import (
    LOAD,
    Limits,
    Measured,
    good_enough,
    ladders_of,
    missed,
    next_encoding,
    quality_margin,
)
from .spec import RecommendSpec, Summary

_FINALISTS = 4


def run(spec: RecommendSpec, attempt: Attempt[EncodingRow]) -> Iterator[Event]:
    ladders = ladders_of(spec.ladders)
    rows = {row.encoding: row for (row,) in attempt.finished.values()}
    reached = 0.0

    def report(step: int, tried: int, share: float, message: str) -> Progress:
        """A ladder takes an unknown few encodes: each closes a third of what is left of it."""
        nonlocal reached
        reached = max(reached, step + 1 - (2 / 3) ** (tried + share))
        return Progress(reached, len(ladders) + 1.5, message)

    trials = yield from set_up(spec, 0, attempt, (partial(report, 0, 0), partial(report, 0, 1)))
    if trials.scorer and trials.scorer.is_blank and "agreement" in spec.limits:
        raise FramegaugeError(trials.scorer.variants.spec.blank_note(spec.subjects[0].name))
    if too_far := beyond_codes(trials.reference.facts):
        ladders = [ladder for ladder in ladders if ladder[0].pix_fmt != CODES]
        if not ladders:
            raise FramegaugeError(f"{too_far} Keep it as images, or in ffv1.")
    while True:
        if step := next_encoding(ladders, rows, spec.limits):
            number, encoding = step
            stage = partial(report, number + 1, len(rows.keys() & set(ladders[number])))
            (rows[encoding],) = yield from trials.rows(encoding, stage)
        elif finalists := _finalists(rows, spec.limits):
            yield report(len(ladders) + 1, 0, 0, "Timing the finalists again, together")
            for row in _timed_again(trials, finalists):
                rows[row.encoding] = row
                yield ItemDone(trials.item_key(row.encoding), [row])
        else:
            break
    yield Finding(_choice(rows, spec.limits) | Summary(grid_size=sum(map(len, ladders))))


def _finalists(rows: Measured, limits: Limits) -> list[EncodingRow]:
    """The smallest rows that may qualify, until the smallest of all has been confirmed."""
    finalists: list[EncodingRow] = []
    for row in good_enough(rows, limits):
        if row.is_timed_again:
            if not missed(row, limits):
                break
        elif row.load_speed.high >= limits.get(LOAD, 0) and len(finalists) < _FINALISTS:
            finalists.append(row)
    return finalists


def _timed_again(trials: Trials, finalists: list[EncodingRow]) -> list[EncodingRow]:
    """On other requests, so that the luck which made them finalists does not count twice."""
    cases = [Case(trials.path_of(row.encoding), row.pattern, row.decoder) for row in finalists]
    timings = time_cases(trials.reference, cases, trials.protocol.seed + 1).values()
    return [replace(row, is_timed_again=True) for row in map(with_timing, finalists, timings)]


def _choice(rows: Measured, limits: Limits) -> Summary:
    """The best encoding or, failing that, the nearest miss."""
    passing = good_enough(rows, limits)
    if qualified := [row for row in passing if not missed(row, limits)]:
        return Summary(best=qualified[0].encoding.slug, nearest=None)
    nearest = max(passing, key=lambda row: row.load_time_factor, default=None) or max(
        ok_rows(rows.values()), key=lambda row: quality_margin(row, limits), default=None
    )
    return Summary(best=None, nearest=nearest.encoding.slug if nearest else None)

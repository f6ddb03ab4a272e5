"""Recommend: find the smallest or the fastest encoding within the limits, and confirm it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...base.errors import FramegaugeError
from ...base.steps import part
from ...runs.events import Attempt, Event, Finding, ItemStarted, Progress, reported
from ...runs.rows import ok_rows
from ...video.depth import CODES
from ...video.encoding import Encoding
from ..evidence import Doubt
from . import fastest
from .conclusion import as_checked, refusal_in
from .effects import blind_measure, empty_frames, thin_evidence
from .limits import PROBE, SIZE, Limits, is_slower, missed, untimed
from .measure.check import Checker
from .measure.encoding import Trials, set_up
from .probe.belief import doubt_of
from .rows import EncodingRow
from .search import (
    Ladder,
    Measured,
    Shortfalls,
    base_of,
    expected_margin,
    good_enough,
    ladder_of,
    ladders_of,
    next_encoding,
    shortfall_of,
)
from .spec import Check, Final, RecommendSpec, Summary, beyond_codes

_FINALISTS, _MOST_NOISY_FINALS = 4, 3


def run(spec: RecommendSpec, attempt: Attempt[EncodingRow]) -> Iterator[Event]:
    ladders, reached = ladders_of(spec.ladders), 0.0
    last = len(ladders) + 1

    def report(step: int, tried: int, share: float, message: str) -> Progress:
        """A ladder takes an unknown few encodes: each closes a third of what is left of it."""
        nonlocal reached
        reached = max(reached, step + 1 - (2 / 3) ** (tried + share))
        return Progress(reached, last + 1, message)

    reports = partial(report, 0, 0), partial(report, 0, 1)
    trials = yield from set_up(spec, 0, attempt, reports, spec.ladders)
    trials.measured = {rows[0].encoding: rows for rows in attempt.finished.values()}
    if trials.scorer and trials.scorer.is_blank and "agreement" in spec.limits:
        raise FramegaugeError(trials.scorer.variants.spec.blank_note(spec.subjects[0].name))
    mark = spec.limits.get("agreement")
    doubt = blind_measure(mark, [trials.scored]) if mark and trials.scored else None
    if doubt := (trials.probe and doubt_of(trials.probe.facts, spec.limits[PROBE])) or doubt:
        yield Finding(Summary(best=None, nearest=None, grid_size=0, doubt=list(doubt)))
        trials.reference.drop_samples()
        return
    if too_far := beyond_codes(trials.reference.facts):
        ladders = [ladder for ladder in ladders if ladder[0].pix_fmt != CODES]
        if not ladders:
            raise FramegaugeError(f"{too_far} Keep it as images, or in ffv1.")
    checks, stays_busy = dict(attempt.summary.get("checks", {})), False
    final, noisy_finals = attempt.summary.get("final"), 0
    with closing(Checker(spec, trials.reference, trials.scorer, trials.probe)) as checker:
        if spec.is_psnr_as_today:
            yield report(0, 0, 1, "Measuring what today's setting loses")
            today = Summary(psnr_today=attempt.summary.get("psnr_today") or checker.psnr_today())
            yield Finding(today)
            spec = spec.with_findings(today)
        while True:
            if trials.is_noisy and not stays_busy:
                yield from trials.without_noise(partial(report, 0, 0, 0))
                stays_busy = trials.is_noisy
            limits = untimed(spec.limits) if trials.is_noisy else spec.limits
            open_ladders, rows, shortfalls = _after_checks(ladders, trials, checks, limits)
            if spec.wants_speed:
                search = fastest.Search(open_ladders, rows, limits, shortfalls)
                step, timed, again = search.next_encoding(), search.finalists, []
                times = final["load_ms"].get(spec.protocol.decoders[0], {}) if final else {}
                quickest = [fastest.winner(timed, times)] if timed else []
                best, nearest = _choice(rows, limits, shortfalls, quickest)
            else:
                step = next_encoding(open_ladders, rows, limits, shortfalls)
                again = _finalists(passing := good_enough(rows, limits, shortfalls), limits)
                best, nearest = _choice(rows, limits, shortfalls, passing)
                timed = [best] if best and spec.training else []
            may_repeat = not trials.is_noisy and noisy_finals < _MOST_NOISY_FINALS
            if step:
                number, encoding = step
                tried = len(rows.keys() & set(open_ladders[number]))
                yield from trials.rows(encoding, partial(report, number + 1, tried))
            elif again:
                yield report(last, 0, 0, "Timing the finalists again, together")
                # On other requests, so that the luck which made them finalists counts only once.
                stored = [trials.measured[row.encoding][0] for row in again]
                for row in trials.timed_again(stored, spec.protocol.seed + 1):
                    yield trials.done(row.encoding, [replace(row, is_timed_again=True)])
            elif (entrants := _due_for_final(timed, rows, final, may_repeat)) or (
                spec.training and not final  # whether it waits today needs no winner
            ):
                yield report(last, 0, 0, "Timing the finalists and the source, together")
                final = yield from trials.final(entrants)
                noisy_finals += final["is_noisy"]
            elif leader := _due_for_check(best or nearest, rows, limits, shortfalls):
                slug = leader.encoding.slug
                yield ItemStarted(key := f"check/{slug}")
                steps = checker.check(leader, has_crashed=key == attempt.crashed_on)
                steps = part(steps, 0, 1, f"{leader.label}: ")
                checks[slug] = yield from reported(steps, partial(report, last, len(checks)))
                yield Finding(Summary(checks={slug: checks[slug]}))
            elif stays_busy and trials.is_noisy:  # it may have calmed down since
                yield from trials.without_noise(partial(report, 0, 0, 0))
                if trials.is_noisy:
                    break
            else:
                break
    if mark and best and (doubt := _doubt(best, checks.get(best.encoding.slug, []), mark)):
        best, nearest = None, best
        yield Finding(Summary(doubt=list(doubt)))
    slugs = [row.encoding.slug if row else None for row in (best, nearest)]
    yield Finding(Summary(best=slugs[0], nearest=slugs[1], grid_size=sum(map(len, ladders))))
    trials.reference.drop_samples()


def _doubt(best: EncodingRow, checks: list[Check], mark: float) -> Doubt | None:
    """By the checks that the model saw, or else by the search. Of all frames, a share is exact."""
    rows = [
        replace(
            row,
            agreement_low=row.agreement if check.get("is_all_scored") else row.agreement_low,
            frames_compared=check.get("frames_compared"),
        )
        for check in checks
        if (row := EncodingRow.from_records(check["row"])).agreement is not None
    ] or [best]
    return empty_frames(rows) or next(
        filter(None, (thin_evidence(row, mark) for row in rows)), None
    )


def _after_checks(
    ladders: list[Ladder], trials: Trials, checks: Mapping[str, list[Check]], limits: Limits
) -> tuple[list[Ladder], Measured, Shortfalls]:
    """The ladders that `transcode` can write, their rows, and what the checks took off those."""
    refused = {base_of(one) for one in trials.measured if refusal_in(checks.get(one.slug))}
    rows = {one: row for one, (row,) in trials.measured.items() if base_of(one) not in refused}
    shortfalls: dict[Encoding, float] = {}
    growths: dict[str | None, list[float]] = defaultdict(list)  # by stored size
    for encoding, row in rows.items():
        if encoding.slug in checks:
            checked = as_checked(row, checks[encoding.slug], limits)
            shortfalls[encoding] = shortfall_of(row, checked, limits)
            rows[encoding] = replace(row, size_vs_source=checked.size_vs_source)
            growths[encoding.size].append(checked.size_vs_source / row.size_vs_source)
    for encoding in rows.keys() - shortfalls.keys():  # going by the kindest check
        if (growth := min(growths[encoding.size], default=1)) > 1:
            row = rows[encoding]
            rows[encoding] = replace(row, size_vs_source=growth * row.size_vs_source)
    return [ladder for ladder in ladders if base_of(ladder[0]) not in refused], rows, shortfalls


def _due_for_final(
    finalists: list[EncodingRow], rows: Measured, final: Final | None, may_repeat: bool
) -> list[Encoding]:
    """Empty if the last final had them all and still counts. No entrant leaves, so finals end."""
    slugs, wanted = set(final["slugs"] if final else ()), {row.encoding.slug for row in finalists}
    is_spoilt = final is not None and final["is_noisy"] and may_repeat
    if wanted <= slugs and not is_spoilt:
        return []
    return [one for one in rows if one.slug in slugs | wanted]


def _due_for_check(
    answer: EncodingRow | None, rows: Measured, limits: Limits, shortfalls: Shortfalls
) -> EncodingRow | None:
    """The answer and the rung below it: neither is judged by other encodings' checks."""
    if answer is None:
        return None
    ladder = ladder_of(answer.encoding)
    due = [rows[one] for one in ladder[ladder.index(answer.encoding) :][:2] if one in rows]
    return next(
        (one for one in due if one.encoding not in shortfalls and not missed(one, limits)), None
    )


def _finalists(passing: list[EncodingRow], limits: Limits) -> list[EncodingRow]:
    """The smallest rows that may qualify, until the smallest of all has been confirmed."""
    finalists: list[EncodingRow] = []
    for row in passing:
        if SIZE in missed(row, limits):
            continue
        if row.is_timed_again:
            if not missed(row, limits):
                break
        elif not is_slower(row.load_speed, limits) and len(finalists) < _FINALISTS:
            finalists.append(row)
    return finalists


def _choice(
    rows: Measured, limits: Limits, shortfalls: Shortfalls, candidates: list[EncodingRow]
) -> tuple[EncodingRow | None, EncodingRow | None]:
    """The first candidate that meets the limits or, failing that, the nearest miss."""
    if qualified := [row for row in candidates if not missed(row, limits)]:
        return qualified[0], None
    passing = good_enough(rows, limits, shortfalls)
    small = [row for row in passing if SIZE not in missed(row, limits)]
    margin = partial(expected_margin, limits=limits, shortfalls=shortfalls)
    quickest = max(small, key=lambda row: row.load_time_factor, default=None)
    smallest = min(passing, key=lambda row: row.size_vs_source, default=None)
    return None, quickest or smallest or max(ok_rows(rows.values()), key=margin, default=None)

"""Load times, each interleaved with the PNG baseline."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ....base.errors import UnsupportedError
from ....metrics.contention import Watch
from ....metrics.pixels import frame_error
from ....metrics.timing import ratio, timed_rounds
from ....runs.rows import OK
from ....sources.source import Source
from ....video.decoders import DECODE_THREADS, OURS, Read, reading_with
from ....video.lerobot_decoding import as_in_a_worker
from ....video.patterns import requests
from ....video.resize import nearest, resized_for_training
from ....video.stored import open_encoding
from ..rows import EncodingRow
from .reference import Reference

REQUESTS = 50
_WARM_UP = 2
_CHECKED_REQUESTS = 5
# A source with a keyframe every 250 frames would take longer to time than all its encodings.
_SOURCE_SECONDS, _LEAST_REQUESTS = 0.25, 16


class Case(NamedTuple):
    path: Path | None  # None for the source
    stored_wh: tuple[int, int]
    pattern: str
    decoder: str


class Timing(NamedTuple):
    """Milliseconds per frame delivered, one sample a request."""

    load_ms: list[float]
    png_load_ms: list[float]
    decoder_max_error: int
    was_busy: bool


def with_timing(row: EncodingRow, timing: Timing | Exception) -> EncodingRow:
    if isinstance(timing, Exception):
        return row.failed(timing)
    factor = ratio(timing.png_load_ms, timing.load_ms)
    return replace(
        row,
        status=OK,
        load_ms=float(np.median(timing.load_ms)),
        load_ms_p95=float(np.percentile(timing.load_ms, 95)),
        png_load_ms=float(np.median(timing.png_load_ms)),
        load_time_factor=factor.value,
        load_time_factor_low=factor.low,
        load_time_factor_high=factor.high,
        decoder_max_error=timing.decoder_max_error,
        load_times_ms=timing.load_ms,
        png_load_times_ms=timing.png_load_ms,
        is_noisy=timing.was_busy,
    )


def time_source(
    reference: Reference, source: Source, cases: Sequence[Case], seed: int, as_lerobot: bool
) -> dict[Case, Timing | Exception]:
    """What the user has today."""
    seconds = _SOURCE_SECONDS * len(cases)
    return time_cases(reference, cases, seed, as_lerobot, source, seconds=seconds)


def time_cases(
    reference: Reference,
    cases: Sequence[Case],
    seed: int,
    as_lerobot: bool,
    source: Source | None = None,
    count: int = REQUESTS,
    seconds: float = math.inf,
) -> dict[Case, Timing | Exception]:
    """Time all cases in one loop. A decoder that fails costs only its own case.

    A PNG costs the same in any pattern, so each round loads one, for all cases together.
    """
    failures: dict[Case, Exception] = {}
    asked: dict[Case, list[list[int]]] = {}
    png_asked = requests("1_frame", len(reference), _WARM_UP + count, seed)

    def guarded(case: Case, read: Read) -> Callable[[int], None]:
        def call(number: int) -> None:
            try:
                if case not in failures:
                    read(asked[case][number])
            except Exception as error:
                failures[case] = error

        return call

    with ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(DECODE_THREADS)
        png = stack.enter_context(_as_seen(reference, reference.pngs.read, reference.size_wh))
        calls: dict[Case | None, Callable[[int], object]] = {
            None: lambda number: png(png_asked[number])
        }
        gaps, rounds = {}, []
        # A decoder each, so that none profits from another's position.
        for case in cases:
            try:
                read, length = stack.enter_context(_opened(reference, case, as_lerobot, source))
                asked[case] = requests(case.pattern, length, _WARM_UP + count, seed)
                gaps[case] = _gap_to_scored_pixels(case, read, asked[case][-_CHECKED_REQUESTS:])
                read = stack.enter_context(_as_seen(reference, read, case.stored_wh))
                calls[case] = guarded(case, read)
            except Exception as error:
                failures[case] = error
        end = time.perf_counter() + seconds
        with Watch(DECODE_THREADS) as watch:
            for one in islice(timed_rounds(calls, seed), _WARM_UP, _WARM_UP + count):
                rounds.append(one)
                is_even = len(rounds) % 2 == 0  # as many keyframes as others, at GOP 2
                if is_even and len(rounds) >= _LEAST_REQUESTS and time.perf_counter() > end:
                    break

    def timing(case: Case) -> Timing:
        pairs = zip(rounds, asked[case][_WARM_UP:], strict=False)
        per_frame = [one[case][0] / len(request) for one, request in pairs]
        return Timing(per_frame, [one[None][0] for one in rounds], gaps[case], watch.was_busy)

    return {case: failures[case] if case in failures else timing(case) for case in cases}


@contextmanager
def _opened(
    reference: Reference, case: Case, as_lerobot: bool, source: Source | None
) -> Iterator[tuple[Read, int]]:
    """And its number of frames. Of a source, the whole video that holds most of them, if any."""
    if reference.depth and case.decoder != OURS:
        raise UnsupportedError(f"{case.decoder} would deliver depth as 8-bit RGB.")
    path, length = case.path, len(reference)
    if path is None and source and (pieces := source.in_videos(range(len(source)))):
        video = max(pieces, key=lambda one: len(one[1]))[0]
        path, length = video.path, len(video)
    if path:
        with reading_with(case.decoder, path, case.stored_wh, as_lerobot) as read:
            yield read, length
    elif reference.facts.get("is_png"):  # as plainly as a training loader reads them
        yield reference.pngs.read, length
    else:
        assert source
        one = source.depth if reference.depth else source.__getitem__
        yield (lambda indices: np.stack([one(index) for index in indices])), len(source)


@contextmanager
def _as_seen(reference: Reference, read: Read, stored_wh: tuple[int, int]) -> Iterator[Read]:
    """With the resizing that a loader would do."""
    seen_wh = reference.seen_wh
    if stored_wh == seen_wh:
        yield read
    elif reference.depth:
        yield lambda indices: nearest(read(indices), seen_wh)
    else:
        with as_in_a_worker():  # PyTorch takes only arrays that may be written to
            yield lambda at: resized_for_training(np.require(read(at), None, "W"), seen_wh)


def _gap_to_scored_pixels(case: Case, read: Read, asked: list[list[int]]) -> int:
    """Quality is scored on our reader's pixels; this is how far a peer's stray from them."""
    if case.decoder == OURS or case.path is None:
        return 0
    with open_encoding(case.path) as ours:
        return max(
            frame_error(scored, np.ascontiguousarray(theirs)).max_error
            for request in asked
            for scored, theirs in zip(ours.read(request), read(request), strict=True)
        )

"""Load times, each interleaved with the PNG baseline."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ....base.errors import UnsupportedError
from ....metrics.pixels import frame_error
from ....metrics.timing import interleaved_ms, ratio
from ....runs.rows import OK
from ....video.decoders import DECODE_THREADS, OURS, Read, reading_with
from ....video.patterns import requests
from ....video.stored import open_encoding
from ..rows import EncodingRow
from .reference import Reference

REQUESTS = 50
_WARM_UP = 2
_CHECKED_REQUESTS = 5


class Case(NamedTuple):
    path: Path
    pattern: str
    decoder: str


class Timing(NamedTuple):
    """Milliseconds per frame delivered, one sample a request."""

    load_ms: list[float]
    png_load_ms: list[float]
    decoder_max_error: int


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
    )


def time_cases(
    reference: Reference, cases: Sequence[Case], seed: int
) -> dict[Case, Timing | Exception]:
    """Time all cases in one loop. A decoder that fails costs only its own case.

    A PNG costs the same in any pattern, so each round loads one, for all cases together.
    """
    failures: dict[Case, Exception] = {}
    asked = {
        case: requests(case.pattern, len(reference), _WARM_UP + REQUESTS, seed) for case in cases
    }
    png_asked = requests("1_frame", len(reference), _WARM_UP + REQUESTS, seed)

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
        calls: dict[Case | None, Callable[[int], object]] = {
            None: lambda number: reference.pngs.read(png_asked[number])
        }
        gaps = {}
        for case in cases:  # a decoder each, so that none profits from another's position
            try:
                if reference.depth and case.decoder != OURS:
                    raise UnsupportedError(f"{case.decoder} would deliver depth as 8-bit RGB.")
                read = stack.enter_context(reading_with(case.decoder, case.path, reference.size_wh))
                gaps[case] = _gap_to_scored_pixels(case, read, asked[case][-_CHECKED_REQUESTS:])
                calls[case] = guarded(case, read)
            except Exception as error:
                failures[case] = error
        samples = interleaved_ms(calls, _WARM_UP + REQUESTS, seed)

    def timing(case: Case) -> Timing:
        per_frame = np.divide(samples[case], [len(request) for request in asked[case]])
        return Timing(per_frame[_WARM_UP:].tolist(), samples[None][_WARM_UP:], gaps[case])

    return {case: failures[case] if case in failures else timing(case) for case in cases}


def _gap_to_scored_pixels(case: Case, read: Read, asked: list[list[int]]) -> int:
    """Quality is scored on our reader's pixels; this is how far a peer's stray from them."""
    if case.decoder == OURS:
        return 0
    with open_encoding(case.path) as ours:
        return max(
            frame_error(scored, theirs).max_error
            for request in asked
            for scored, theirs in zip(ours.read(request), read(request), strict=True)
        )

"""What a study promised for each camera, and what the job delivered."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...base.errors import FramegaugeError
from ...base.steps import Record
from ...base.text import human_bytes
from ...runs.rows import grouped, ok_rows
from ...runs.spec import Frozen
from ...sources.source import SourceSpec
from ...video.encoding import Encoding
from ..runner.rows import ClipRow, of_each_camera
from .by_camera import ByCamera
from .settings import stated_for_cameras

_KEYS = ("psnr", "depth_rmse", "bytes", "min_psnr", "max_depth_rmse", "fps")
_MARGIN_DB, _MARGIN_SIZE, _MARGIN_RATE = 0.5, 0.1, 0.05


class Promise(Frozen):
    camera: str | None = None
    psnr: float | None = None
    depth_rmse: float | None = None
    bytes: int | None = None
    min_psnr: float | None = None
    max_depth_rmse: float | None = None
    fps: float | None = None  # at which it was measured, where the source states no rate


class Delivery(NamedTuple):
    camera: str | None
    frames: int
    psnr: float | None
    depth_rmse: float | None
    bytes: int
    source_bytes: int
    is_sampled: bool

    def record(self, promise: Promise | None) -> Record:
        own = {name: value for name, value in self._asdict().items() if name != "is_sampled"}
        names = ("psnr", "depth_rmse", "bytes")
        return own | {f"promised_{name}": getattr(promise, name, None) for name in names}


def promises_of(given: ByCamera, source: SourceSpec) -> tuple[Promise, ...]:
    promises = []
    for camera, words in stated_for_cameras("promised", given, _KEYS, source).items():
        if not words:
            raise FramegaugeError(f"promised has no values for {camera}.")
        numbers = {key: _number(key, word) for key, word in words.items()}
        promises.append(Promise.model_validate({"camera": camera, **numbers}))
    return tuple(promises)


def rate_note(
    encoding: Encoding, measured: Fraction | float | None, rate: Fraction | None
) -> str | None:
    """If what was `measured` at one rate does not hold at the other."""
    if not (measured and rate) or abs(float(rate) / float(measured) - 1) < _MARGIN_RATE:
        return None
    if not encoding.traits.depends_on_rate:
        return None
    effect = "larger and better" if rate < measured else "smaller and worse"
    return (
        f"It was measured at {float(measured):g} frames a second. At {float(rate):g}, the same "
        f"CRF of {encoding.traits.label} gives {effect} files, so the measured size and PSNR are "
        "no promise. For one, measure again with --fps."
    )


def _number(key: str, word: str) -> float:
    least = 1 if key == "bytes" else 0
    with suppress(ValueError):
        if least <= (number := float(word)) < math.inf:
            return round(number) if key == "bytes" else number
    raise FramegaugeError(f"promised has {key}={word}; it must be a number, {least} or more.")


def deliveries(rows: Sequence[ClipRow]) -> list[Delivery]:
    """None for the rows of a release that named no cameras, and scored only four frames."""
    clips = [row for row in of_each_camera(ok_rows(rows)) if row.frames]
    if not all(row.scored_frames for row in clips):
        return []
    groups = sorted(grouped(clips, ["camera"]).items())
    return [_delivery(camera, some) for (camera,), some in groups]


def _delivery(camera: str | None, rows: Sequence[ClipRow]) -> Delivery:
    pictures = [(row.psnr, row.frames or 0) for row in rows if row.psnr is not None]
    squares = [
        (row.depth_rmse**2, (row.frames or 0) * (row.readings or 0))
        for row in rows
        if row.depth_rmse is not None
    ]
    return Delivery(
        camera,
        sum(row.frames or 0 for row in rows),
        _mean(pictures) if pictures else None,
        math.sqrt(_mean(squares)) if squares else None,
        sum(row.bytes for row in rows),
        sum(row.source_bytes for row in rows),
        any(row.scored_frames != row.frames for row in rows),
    )


def _mean(weighted: Sequence[tuple[float, float]]) -> float:
    values, weights = np.transpose(weighted)
    return float(values @ weights / (weights.sum() or 1))


def described(got: Delivery, promise: Promise | None, is_whole: bool = True) -> str:
    """What was delivered, beside its promise if it has one."""
    delivered = _figures(got.psnr, got.depth_rmse, got.bytes, "about " * got.is_sampled)
    line = f"delivered {'' if is_whole else 'so far '}{delivered}"
    if promise:
        # A study of depth has a PSNR too, which a job has not.
        psnr = promise.psnr if got.psnr is not None or promise.depth_rmse is None else None
        if promised := _figures(psnr, promise.depth_rmse, promise.bytes):
            line = f"promised {promised}; {line}"
    line = f"{line[0].upper()}{line[1:]}." if got.camera is None else f"{got.camera}: {line}."
    return " ".join([line, *(shortfalls(got, promise) if promise else ())])


def _figures(psnr: float | None, rmse: float | None, size: int | None, about: str = "") -> str:
    pictures = [
        *([] if psnr is None else [f"{about}{psnr:.1f} dB"]),
        *([] if rmse is None else [f"a depth RMSE of {about}{rmse:.2f}"]),
    ]
    return " in ".join(filter(None, [" and ".join(pictures), human_bytes(size) if size else ""]))


def falls_short(rows: Sequence[ClipRow], promises: Sequence[Promise]) -> bool:
    pairs = ((got, one) for got in deliveries(rows) for one in promises if one.camera == got.camera)
    return any(shortfalls(got, promise) for got, promise in pairs)


def shortfalls(got: Delivery, promise: Promise) -> list[str]:
    found, least, most = [], promise.min_psnr, promise.max_depth_rmse
    if got.psnr is not None:
        if least is not None and got.psnr < least:
            found.append(f"That is {_gap(least - got.psnr)} dB under your limit of {least:g} dB.")
        if promise.psnr is not None and (loss := promise.psnr - got.psnr) > _MARGIN_DB:
            found.append(f"The picture is {loss:.2f} dB worse than promised.")
    elif least is not None:
        found.append(f"Depth has no PSNR here, so your limit of {least:g} dB was not checked.")
    if (rmse := got.depth_rmse) is not None:
        if most is not None and rmse > most:
            found.append(f"That is {_gap(rmse - most)} over your limit of {most:g}.")
        if promise.depth_rmse is not None and rmse > promise.depth_rmse * 10 ** (_MARGIN_DB / 20):
            found.append(f"The depth is {_gap(rmse - promise.depth_rmse)} worse than promised.")
    elif most is not None:
        found.append(f"This is not depth, so your limit of {most:g} was not checked.")
    if promise.bytes and (growth := got.bytes / promise.bytes - 1) > _MARGIN_SIZE:
        found.append(f"It is {growth:,.0%} larger than promised.")
    return found


def _gap(gap: float) -> str:
    return f"{gap:.2f}" if gap >= 0.01 else "less than 0.01"

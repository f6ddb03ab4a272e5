"""How far an encoding's frames are from the originals."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from ....base.atomic import publishing
from ....base.errors import FramegaugeError
from ....base.frames import FrameSequence, Pixels
from ....metrics.pixels import PSNR_CAP, SSIM_WINDOW, frame_error, per_pixel_l2_error, psnr, ssim
from ....metrics.sampling import evenly, odd_and_even
from ....metrics.vmaf import vmaf_scores
from ....sources.opening import reopened
from ....sources.source import Source
from ..rows import EncodingRow
from .regions import RegionErrors

SSIM_FRAMES = 32

# One value a frame: psnr, rmse, max_error, keyframe; ssim and vmaf (NaN where not measured), or
# for depth the number of readings.
FrameErrors = dict[str, np.ndarray]


def compare_frames(
    originals: Iterable[Pixels],
    decoded: FrameSequence,
    with_vmaf: bool = False,
    regions: RegionErrors | None = None,
    ssim_step: int | None = None,
) -> FrameErrors:
    count = len(decoded)
    errors = {
        name: np.full(count, np.nan) for name in ("psnr", "rmse", "max_error", "ssim", "vmaf")
    }
    sampled = set(range(0, count, ssim_step)) if ssim_step else _ssim_sample(count)
    if min(decoded.width, decoded.height) < SSIM_WINDOW:
        sampled = set()

    def score(index: int, original: Pixels, pixels: Pixels) -> None:
        mse, errors["max_error"][index] = frame_error(original, pixels)
        errors["psnr"][index], errors["rmse"][index] = psnr(mse), np.sqrt(mse)
        if regions:
            regions.add(index, original, pixels)
        if index in sampled:
            errors["ssim"][index] = ssim(original, pixels)

    def pairs() -> Iterator[tuple[Pixels, Pixels]]:
        with ThreadPoolExecutor(1) as scorer:  # scores one frame while the next is decoded
            scoring = []
            for index, (original, pixels) in enumerate(zip(originals, decoded, strict=True)):
                scoring.append(scorer.submit(score, index, original, pixels))
                if len(scoring) > 8:
                    scoring.pop(0).result()
                yield original, pixels
            for future in scoring:
                future.result()

    if with_vmaf:
        errors["vmaf"][:] = vmaf_scores(pairs(), (decoded.width, decoded.height))
    else:
        for _ in pairs():
            pass
    errors["keyframe"] = np.zeros(count, bool)
    errors["keyframe"][decoded.keyframes] = True
    return errors


def _ssim_sample(count: int) -> set[int]:
    if count <= 2 * SSIM_FRAMES:
        return set(range(count))
    return set(odd_and_even([*evenly(range(count - 2), SSIM_FRAMES - 1), count - 2]))


def mean_of(name: str, errors: FrameErrors) -> float:
    """That column, over those frames."""
    if name == "depth_rmse":
        readings = errors["readings"]
        return math.sqrt(errors["rmse"] ** 2 @ readings / max(1, readings.sum()))
    return float(errors[name].mean())


def with_quality(row: EncodingRow, errors: FrameErrors) -> EncodingRow:
    row = replace(row, psnr=mean_of("psnr", errors), psnr_min=float(errors["psnr"].min()))
    if "readings" in errors:
        largest = int(errors["max_error"].max())
        return replace(row, depth_rmse=mean_of("depth_rmse", errors), depth_max_error=largest)
    values = 3 * math.prod(row.seen_wh)
    mse, sampled = errors["rmse"] ** 2, errors["ssim"][~np.isnan(errors["ssim"])]
    return replace(
        row,
        avg_per_pixel_l2_error=float(np.mean([per_pixel_l2_error(one, values) for one in mse])),
        rmse=float(np.sqrt(mse.mean())),
        max_error=int(errors["max_error"].max()),
        ssim=float(sampled.mean()) if len(sampled) else None,
        ssim_frames=len(sampled),
        vmaf=None if np.isnan(errors["vmaf"]).any() else float(errors["vmaf"].mean()),
    )


def save_errors(errors: FrameErrors, encoded: Path) -> None:
    with publishing(_errors_path(encoded)) as draft:
        np.savez(draft, allow_pickle=False, **errors)


def load_errors(encoded: Path) -> FrameErrors:
    try:
        with np.load(_errors_path(encoded)) as arrays:
            return dict(arrays)
    except OSError as error:
        raise FramegaugeError(f"The per-frame errors of {encoded} are gone.") from error
    except (ValueError, EOFError, BadZipFile) as error:
        raise FramegaugeError(f"{_errors_path(encoded)} is damaged.") from error


def _errors_path(encoded: Path) -> Path:
    return encoded.with_name(f"{encoded.stem}.errors.npz")


def compare_depth(
    row: EncodingRow,
    originals: Iterable[np.ndarray],
    decoded: FrameSequence,
    farthest: int,
    blank: int,
) -> tuple[FrameErrors, EncodingRow]:
    """Errors count where the original has a reading, above `blank`. PSNR's peak is `farthest`."""
    names = "psnr", "rmse", "max_error", "readings"
    errors: FrameErrors = {name: np.zeros(len(decoded)) for name in names}
    sizes, lost, invented = np.zeros(1 << 16, np.int64), 0, 0
    for index, (original, depth) in enumerate(zip(originals, decoded, strict=True)):
        is_read = original > blank
        gaps = np.asarray(cv2.absdiff(original, depth), np.uint16)[is_read]
        sizes += np.bincount(gaps, minlength=len(sizes))
        lost += int(np.count_nonzero(depth[~is_read] > blank))
        invented += int(np.count_nonzero(depth[is_read] <= blank))
        rmse = math.sqrt(np.square(gaps, dtype=float).sum() / max(1, gaps.size))
        errors["rmse"][index], errors["max_error"][index] = rmse, gaps.max(initial=0)
        errors["readings"][index] = gaps.size
        errors["psnr"][index] = (
            min(PSNR_CAP, 20 * math.log10(farthest / rmse)) if rmse else PSNR_CAP
        )
    errors["keyframe"] = np.isin(np.arange(len(decoded)), decoded.keyframes)
    return errors, replace(
        with_quality(row, errors),
        depth_p99=int(np.searchsorted(sizes.cumsum(), 0.99 * sizes.sum())),
        zeros_lost=lost,
        zeros_invented=invented,
    )


def compare_sources(one: Source, other: Source) -> tuple[FrameErrors, list[str]]:
    """Errors over the frames of the window that both have, and what the user should know."""
    with one, other:
        if (one.width, one.height) != (other.width, other.height):
            raise FramegaugeError(
                f"{one.name} is {one.width}×{one.height} but {other.name} is "
                f"{other.width}×{other.height}. Only sources of equal size can be compared."
            )
        notes = []
        if one.total_frames != other.total_frames:
            notes.append(
                f"{one.name} has {one.total_frames:,} frames and {other.name} has "
                f"{other.total_frames:,}. Frames are paired by number, as far as both go."
            )
        if depths := [both.name for both in (one, other) if both.depth_scale]:
            notes.append(
                f"{depths[0]} is depth. These errors are of its 8-bit pictures, and say nothing "
                "of the error in millimetres, which a sweep measures."
            )
        if one.start != other.start:
            notes.append(f"Frame {one.start} is paired with frame {other.start}, and so on.")
    count = min(len(one), len(other))
    one, other = (
        both if len(both) == count else reopened(both, frames=count) for both in (one, other)
    )
    with one, other:
        one.require_uniform()
        other.require_uniform()
        return compare_frames(one, other), notes + one.notes() + other.notes()

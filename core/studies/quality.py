"""How far an encoding's frames are from the originals."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..base.atomic import publishing
from ..base.errors import FramegaugeError
from ..base.events import Record
from ..base.frames import FrameSequence, Pixels
from ..metrics.pixels import SSIM_WINDOW, frame_error, per_pixel_l2_error, psnr, ssim
from ..metrics.vmaf import vmaf_scores
from .regions import RegionErrors

SSIM_FRAMES = 32

# One value a frame: psnr, rmse, max_error, keyframe; ssim and vmaf (NaN where not measured).
FrameErrors = dict[str, np.ndarray]


def compare_frames(
    originals: Iterable[Pixels],
    decoded: FrameSequence,
    with_vmaf: bool = False,
    regions: RegionErrors | None = None,
) -> FrameErrors:
    count = len(decoded)
    errors = {
        name: np.full(count, np.nan) for name in ("psnr", "rmse", "max_error", "ssim", "vmaf")
    }
    sampled = _ssim_sample(count) if min(decoded.width, decoded.height) >= SSIM_WINDOW else set()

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
    """Evenly spaced, with odd and even frames in turn: at GOP 2 the even ones are all keyframes."""
    if count <= 2 * SSIM_FRAMES:
        return set(range(count))
    spaced = np.linspace(0, count - 2, SSIM_FRAMES).astype(int).tolist()
    return {index + (index + turn) % 2 for turn, index in enumerate(spaced)}


def quality_columns(errors: FrameErrors, size_wh: tuple[int, int]) -> Record:
    values = 3 * size_wh[0] * size_wh[1]
    mse, sampled = errors["rmse"] ** 2, errors["ssim"][~np.isnan(errors["ssim"])]
    return {
        "avg_per_pixel_l2_error": float(np.mean([per_pixel_l2_error(one, values) for one in mse])),
        "rmse": float(np.sqrt(mse.mean())),
        "max_error": int(errors["max_error"].max()),
        "psnr": float(errors["psnr"].mean()),
        "psnr_min": float(errors["psnr"].min()),
        "ssim": float(sampled.mean()) if len(sampled) else None,
        "ssim_frames": len(sampled),
        "vmaf": None if np.isnan(errors["vmaf"]).any() else float(errors["vmaf"].mean()),
    }


def save_errors(errors: FrameErrors, encoded: Path) -> None:
    with publishing(_errors_path(encoded)) as draft:
        np.savez(draft, allow_pickle=False, **errors)


def load_errors(encoded: Path) -> FrameErrors:
    try:
        with np.load(_errors_path(encoded)) as arrays:
            return dict(arrays)
    except OSError as error:
        raise FramegaugeError(f"The per-frame errors of {encoded} are gone.") from error


def _errors_path(encoded: Path) -> Path:
    return encoded.with_name(f"{encoded.stem}.errors.npz")

"""How far an encoding's depth maps are from the originals, in the maps' own unit."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from ..base.events import Record
from ..base.frames import FrameSequence
from ..metrics.pixels import PSNR_CAP
from .quality import FrameErrors


def compare_depth(
    originals: Iterable[np.ndarray], decoded: FrameSequence, farthest: int, blank: int
) -> tuple[FrameErrors, Record]:
    """Errors count where the original has a reading, above `blank`. PSNR's peak is `farthest`."""
    errors: FrameErrors = {name: np.zeros(len(decoded)) for name in ("psnr", "rmse", "max_error")}
    sizes, lost, invented = np.zeros(1 << 16, np.int64), 0, 0
    for index, (original, depth) in enumerate(zip(originals, decoded, strict=True)):
        is_read = original > blank
        gaps = np.asarray(cv2.absdiff(original, depth), np.uint16)[is_read]
        sizes += np.bincount(gaps, minlength=len(sizes))
        lost += int(np.count_nonzero(depth[~is_read] > blank))
        invented += int(np.count_nonzero(depth[is_read] <= blank))
        rmse = math.sqrt(np.square(gaps, dtype=float).sum() / max(1, gaps.size))
        errors["rmse"][index], errors["max_error"][index] = rmse, gaps.max(initial=0)
        errors["psnr"][index] = (
            min(PSNR_CAP, 20 * math.log10(farthest / rmse)) if rmse else PSNR_CAP
        )
    errors["keyframe"] = np.isin(np.arange(len(decoded)), decoded.keyframes)
    return errors, {
        "psnr": float(errors["psnr"].mean()),
        "psnr_min": float(errors["psnr"].min()),
        "depth_rmse": math.sqrt(
            sizes @ np.arange(len(sizes), dtype=float) ** 2 / max(1, int(sizes.sum()))
        ),
        "depth_p99": int(np.searchsorted(sizes.cumsum(), 0.99 * sizes.sum())),
        "depth_max_error": int(errors["max_error"].max()),
        "zeros_lost": lost,
        "zeros_invented": invented,
    }

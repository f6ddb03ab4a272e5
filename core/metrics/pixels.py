"""Error between two 8-bit RGB frames."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..base.frames import Pixels

PSNR_CAP = 100.0
SSIM_WINDOW = 7
_STRIP_VALUES = 40_000  # SSIM's temporaries then stay in the processor's cache


class FrameError(NamedTuple):
    mse: float
    max_error: int


def frame_error(original: Pixels, decoded: Pixels) -> FrameError:
    return FrameError(
        cv2.norm(original, decoded, cv2.NORM_L2SQR) / original.size,
        int(cv2.norm(original, decoded, cv2.NORM_INF)),
    )


def psnr(mse: float) -> float:
    return min(PSNR_CAP, 10 * math.log10(255**2 / mse)) if mse else PSNR_CAP


def per_pixel_l2_error(mse: float, values: int) -> float:
    """LeRobot's 2024 figure: the difference's norm on a 0–1 scale, over the number of values."""
    return math.sqrt(mse * values) / 255 / values


def ssim(original: Pixels, decoded: Pixels) -> float:
    """scikit-image's default SSIM on RGB, many times faster. Sides must be 7 pixels or more."""
    height, width = original.shape[:2]
    margin = SSIM_WINDOW - 1
    rows = max(32, _STRIP_VALUES // (3 * width))
    total = sum(
        _ssim_sum(original[top : top + rows + margin], decoded[top : top + rows + margin])
        for top in range(0, height - margin, rows)
    )
    return float(total / (3 * (height - margin) * (width - margin)))


def _ssim_sum(x: Pixels, y: Pixels) -> float:
    """Window sums are exact integers, so the variances lose nothing to cancellation."""
    count, edge = SSIM_WINDOW**2, SSIM_WINDOW // 2

    def sums(values: np.ndarray) -> np.ndarray:
        boxes = cv2.boxFilter(values, cv2.CV_32S, (SSIM_WINDOW, SSIM_WINDOW), normalize=False)
        return boxes[edge:-edge, edge:-edge]

    wide_x, wide_y = x.astype(np.int32), y.astype(np.int32)
    sum_x, sum_y = sums(x), sums(y)
    cross, squares = 2 * sum_x * sum_y, sum_x * sum_x + sum_y * sum_y
    covariance = 2 * count * sums(wide_x * wide_y) - cross
    variances = count * sums(wide_x * wide_x + wide_y * wide_y) - squares
    c1, c2 = (0.01 * 255 * count) ** 2, (0.03 * 255) ** 2 * count * (count - 1)
    above = (cross.astype(np.float32) + c1) * (covariance.astype(np.float32) + c2)
    below = (squares.astype(np.float32) + c1) * (variances.astype(np.float32) + c2)
    return float((above / below).sum(dtype=np.float64))

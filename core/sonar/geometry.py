"""Where each pixel of the fan lies in the water, exactly as Fisheye has it.

The order of the arithmetic matters: one geometry in four is a pixel short through rounding, and
existing labels are fractions of that size.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .headers import Window
from .lenses import Lens

_DIDSON_WIDTH, _DIDSON_HALF_ANGLE, _DIDSON_PI = 300, 14.4, 3.14159


@dataclass(frozen=True)
class Geometry(ABC):
    """Pixel (row, column) lies at x = left_m + column × pixel_m, y = top_m − row × pixel_m."""

    window: Window
    beams: int
    width: int
    height: int
    pixel_m: float
    left_m: float
    top_m: float
    half_angle: float  # in degrees

    @abstractmethod
    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sample and the beam, from the left, of those rows' pixels; out of range outside."""


@dataclass(frozen=True)
class LensGeometry(Geometry):
    lens: Lens

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = self.left_m + np.arange(self.width) * self.pixel_m
        y = (self.top_m - rows * self.pixel_m)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            angles = np.degrees(np.arctan(x / y))
            ranges = y / np.cos(np.radians(angles))
            samples = ((ranges - self.window.start_m) / self.window.sample_m).astype(np.int64)
        beams = np.searchsorted(self.lens.left, angles, side="right") - 1
        is_inside = (self.lens.left[0] < angles) & (angles < self.lens.right[-1])
        return samples, np.where(is_inside, beams, -1)


@dataclass(frozen=True)
class DidsonGeometry(Geometry):
    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near, far, per_metre = self.window.start_m, self.window.end_m, 1 / self.pixel_m
        x = (np.arange(self.width) - self.width / 2) / per_metre
        y = (far - rows / per_metre)[:, None]
        t = np.arctan2(x, y) * 180 / _DIDSON_PI
        samples = (np.hypot(x, y) - near) * (self.window.samples - 1) / (far - near)
        if self.beams == 96:
            beams = 1.012 * (0.003 * t**3 - 0.0055 * t**2 + 2.6829 * t + 48.04)
        else:
            beams = 0.0015 * t**3 - 0.0036 * t**2 + 1.3351 * t + 24.0976
        return np.rint(samples + 1.5).astype(np.int64) - 1, np.rint(beams + 1).astype(np.int64) - 1


def didson_geometry(window: Window, beams: int) -> Geometry:
    half = _DIDSON_HALF_ANGLE * _DIDSON_PI / 180
    per_metre = float(_DIDSON_WIDTH / (2 * window.end_m * np.sin(half)))
    height = int(per_metre * (window.end_m - window.start_m * np.cos(half)) + 0.5)
    left = -_DIDSON_WIDTH / 2 / per_metre
    return DidsonGeometry(
        window, beams, _DIDSON_WIDTH, height, 1 / per_metre, left, window.end_m, _DIDSON_HALF_ANGLE
    )


def lens_geometry(window: Window, lens: Lens) -> Geometry:
    near, step, far = window.start_m, window.sample_m, window.end_m
    left, right = np.radians(lens.left), np.radians(lens.right)

    def x(angle: np.ndarray, distance: float) -> np.ndarray:
        return np.asarray(-np.sin(angle) * distance)

    def y(angle: np.ndarray, distance: float) -> np.ndarray:
        return np.asarray(np.cos(angle) * distance)

    corners = [(side, distance) for side in (left, right) for distance in (near, near + step)]
    sides = [np.ptp([axis(*corner) for corner in corners], axis=0).min() for axis in (x, y)]
    pixel = float(max(step, min(sides)))

    def axis(anchor: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[float, float, int]:
        below = anchor - (low - (pixel - (anchor - low) % pixel))
        above = (high + (pixel - (high - anchor) % pixel)) - anchor
        return float(anchor - below), float(anchor + above), int(below / pixel + above / pixel)

    first, last, low, high = left[0], right[-1], left[len(left) // 2], right[len(left) // 2]
    left_m, _, width = axis((x(high, near) + x(low, near)) / 2, x(last, far), x(first, far))
    _, top_m, height = axis(
        (y(high, near + step) + y(high, near)) / 2,
        np.minimum(y(first, near), y(last, near)),
        np.maximum(y(low, far), y(high, far)),
    )
    half = max(-lens.left[0], lens.right[-1])
    return LensGeometry(window, len(left), width, height, pixel, left_m, top_m, half, lens)

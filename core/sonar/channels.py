"""The three channels that a fish detector sees: echo, background removed, and motion.

The float32 steps keep the order of the published formula, so that every byte comes out the same.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ..base.frames import Pixels

CHANNELS = {"echo": "Echo", "foreground": "Background removed", "motion": "Motion"}
BACKGROUND_FRAMES = 1000
_WEIGHTS = np.array([1, 4, 6, 4, 1], np.float32) / 16
_STRIP_PIXELS = 40_000  # the temporaries then stay in the processor's cache

Read = Callable[[int], np.ndarray]  # from a frame's number to its uint8 values
Draw = Callable[[np.ndarray], np.ndarray]  # from those, of any type, to the grey picture


class Background(NamedTuple):
    mean: np.ndarray  # of the blurred frames, float32
    largest: float  # absolute difference from it; 0 if nothing moves


def background_of(read: Read, draw: Draw, frames: range) -> Background:
    """In two streaming passes. Drawing and blurring are linear, so the first only adds."""
    total = np.zeros(read(frames[0]).shape, np.uint32)
    for number in frames:
        total += read(number)
    exact = cv2.sepFilter2D(draw(total).astype(float), cv2.CV_64F, _WEIGHTS, _WEIGHTS)
    mean = (exact / len(frames)).astype(np.float32)
    blurred, largest = np.empty_like(mean), 0.0
    for number in frames:
        cv2.sepFilter2D(draw(read(number)), cv2.CV_32F, _WEIGHTS, _WEIGHTS, blurred)
        largest = max(largest, cv2.norm(blurred, mean, cv2.NORM_INF))
    return Background(mean, largest)


class _Prepared(NamedTuple):
    number: int
    echo: np.ndarray
    z: np.ndarray  # from −1 to 1


class ThreeChannels:
    """Frame n needs frame n + 1, which is kept: reading in order prepares each only once."""

    def __init__(self, read: Read, draw: Draw, background: Background) -> None:
        self._read, self._draw, self._background = read, draw, background
        self._last: _Prepared | None = None
        height, width = background.mean.shape
        step = max(1, _STRIP_PIXELS // width)
        self._strips = [slice(top, top + step) for top in range(0, height, step)]

    def __call__(self, number: int, out: Pixels | None = None) -> Pixels:
        last = self._last
        now = last if last and last.number == number else self._prepared(number)
        following = self._last = self._prepared(number + 1)
        pixels = np.empty((*now.echo.shape, 3), np.uint8) if out is None else out
        for rows in self._strips:
            z = now.z[rows]
            motion: np.ndarray = cv2.absdiff(following.z[rows], z)
            foreground = z + 1
            foreground *= 127.5
            motion *= 127.5
            planes = now.echo[rows], foreground.astype(np.uint8), motion.astype(np.uint8)
            cv2.merge(planes, pixels[rows])
        return pixels

    def _prepared(self, number: int) -> _Prepared:
        (mean, largest), echo = self._background, self._draw(self._read(number))
        z: np.ndarray = cv2.sepFilter2D(echo, cv2.CV_32F, _WEIGHTS, _WEIGHTS)
        for rows in self._strips:
            strip = z[rows]
            strip -= mean[rows]
            strip /= np.float32(largest or 255)
            strip.clip(-1, 1, out=strip)  # a frame beyond the background's may exceed it
        return _Prepared(number, echo, z)

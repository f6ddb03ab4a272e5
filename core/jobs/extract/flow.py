"""Dense optical flow on the CPU, how good it is, and how it is stored."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels

_LEAST_MATCHES, _LEAST_INLIERS, _RANSAC_PIXELS = 50, 25, 1.0  # as in dense_flow
_SMALLEST_SIDE = 32  # DIS crashes on some smaller pictures
_TVL1_LAMBDA = 0.15  # as in dense_flow, for levels up to 255

Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Flow(NamedTuple):
    xy: np.ndarray  # float32 [H, W, 2], in pixels
    target: np.ndarray  # the grey frame that it leads to: the second, maybe with the camera stilled


def flow_method(name: str) -> Callable[[np.ndarray, np.ndarray], Flow]:
    """From two grey frames to the flow between them."""
    solve = _dis() if name == "dis" else _tvl1()

    def flow(first: np.ndarray, second: np.ndarray) -> Flow:
        if min(first.shape) < _SMALLEST_SIDE:
            raise FramegaugeError(
                f"Flow needs {_SMALLEST_SIDE} pixels a side, not {first.shape[1]}×{first.shape[0]}."
            )
        target = stilled(first, second) if name == "warp-tvl1" else second
        return Flow(solve(first, target), target)

    return flow


def _dis() -> Solver:
    solver: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return lambda first, second: solver.calc(first, second, None)


def _tvl1() -> Solver:
    """OpenCV's is only in its contrib build, which LeRobot's and Ultralytics' builds overwrite."""
    from skimage.registration import optical_flow_tvl1  # slow to import

    solve = partial(optical_flow_tvl1, attachment=_TVL1_LAMBDA * 255, prefilter=True)
    return lambda first, second: np.dstack(solve(first, second)[::-1])


def stilled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The second frame as the first one's camera would have seen it, if enough features agree."""
    corners = cv2.goodFeaturesToTrack(first, 1000, 0.001, 5)
    if corners is None:
        return second
    track: Any = cv2.calcOpticalFlowPyrLK
    moved, is_found, _ = track(first, second, corners, None)
    back, is_found_again, _ = track(second, first, moved, None)
    is_match = (is_found & is_found_again).ravel() > 0
    is_match &= np.linalg.norm((back - corners).reshape(-1, 2), axis=1) < 1
    if is_match.sum() <= _LEAST_MATCHES:
        return second
    camera, inliers = cv2.findHomography(
        corners[is_match], moved[is_match], cv2.RANSAC, _RANSAC_PIXELS
    )
    if camera is None or inliers.sum() <= _LEAST_INLIERS:
        return second
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    # What the second frame does not show stays as in the first.
    return cv2.warpPerspective(
        second, camera, first.shape[::-1], first.copy(), flags, cv2.BORDER_TRANSPARENT
    )


def stored(component: np.ndarray, bound: float) -> Pixels:
    levels = 255 * (component.clip(-bound, bound) + bound) / (2 * bound)
    return np.asarray(np.rint(levels), np.uint8)


def warping_error(first: np.ndarray, flow: Flow) -> float:
    """The mean difference in levels that is left once the flow has moved its target back."""
    rows, columns = np.indices(first.shape, np.float32)
    x, y = columns + flow.xy[..., 0], rows + flow.xy[..., 1]
    moved = cv2.remap(flow.target, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return float(cv2.absdiff(first, moved).mean())


def coloured(xy: np.ndarray, longest: float) -> Pixels:
    """Hue is direction and strength is length; still is white."""
    length, angle = cv2.cartToPolar(xy[..., 0], xy[..., 1], angleInDegrees=True)
    hsv = np.dstack([angle / 2, (255 * length / longest).clip(0, 255), np.full_like(angle, 255)])
    return np.asarray(cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2RGB), np.uint8)

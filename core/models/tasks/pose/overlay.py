"""Draws people on an image, with lines that stay legible at any size."""

from itertools import pairwise

import cv2
import numpy as np

from ....base.frames import Pixels
from ....base.images import scaled_to
from ...options import JOINT_THRESHOLD
from .people import JOINTS, People

# Told apart by colour-blind readers too.
LEFT, RIGHT, MIDDLE = (255, 159, 28), (56, 189, 248), (245, 245, 245)
_BOX, _EDGE = (163, 230, 53), (16, 18, 24)
_LEAST_SIDE = 320
_FRACTION_BITS = 3

_ARM, _LEG = ("shoulder", "elbow", "wrist"), ("shoulder", "hip", "knee", "ankle")
LIMBS = [
    (JOINTS.index(one), JOINTS.index(other))
    for chain in (
        *([f"left_{joint}", f"right_{joint}"] for joint in ("shoulder", "hip")),
        *(["nose", f"{side}_eye", f"{side}_ear"] for side in ("left", "right")),
        *(
            [f"{side}_{joint}" for joint in limb]
            for side in ("left", "right")
            for limb in (_ARM, _LEG)
        ),
    )
    for one, other in pairwise(chain)
]


def limb_colour(*joints: int) -> tuple[int, int, int]:
    sides = {JOINTS[joint].partition("_")[0] for joint in joints} - {"nose"}
    return LEFT if sides == {"left"} else RIGHT if sides == {"right"} else MIDDLE


def draw_people(
    image: Pixels,
    people: People,
    joint_threshold: float = JOINT_THRESHOLD,
    longest_side: int | None = None,
) -> Pixels:
    """At the image's own size unless told otherwise; one too small to draw on is enlarged."""
    longest = max(image.shape[:2])
    scale = longest_side / longest if longest_side else -(-_LEAST_SIDE // longest)
    canvas = scaled_to(image, round(longest * scale))
    size_wh = canvas.shape[1::-1]
    # A strip is shown larger than a square of its length, so it needs thinner lines.
    unit = max(1.0, min(max(size_wh), 3 * min(size_wh)) / 640)
    people = people.mapped(scale)
    for box, keypoints in zip(people.boxes_xyxy[::-1], people.keypoints[::-1], strict=True):
        width = np.clip(np.hypot(*(box[2:] - box[:2])) / 130, 1.2 * unit, 3 * unit)
        _line(canvas, box[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(-1, 2), _BOX, unit)
        _skeleton(canvas, keypoints, joint_threshold, width)
    for number, (box, score) in enumerate(zip(people.boxes_xyxy, people.scores, strict=True), 1):
        _tag(canvas, f"#{number} {score:.2f}", box, unit)
    return canvas


def _skeleton(canvas: Pixels, keypoints: np.ndarray, threshold: float, width: float) -> None:
    shown = keypoints[:, 2] >= threshold
    limbs = [list(limb) for limb in LIMBS if shown[list(limb)].all()]
    for limb in limbs:
        _line(canvas, keypoints[limb, :2], _EDGE, 1.7 * width + 1)
    for limb in limbs:
        _line(canvas, keypoints[limb, :2], limb_colour(*limb), width)
    for joint in np.flatnonzero(shown).tolist():
        centre, radius = _fixed(keypoints[joint, :2]).tolist(), width * (1.0 if joint < 5 else 1.5)
        for colour, size in ((_EDGE, 1.3 * radius + 0.5), (limb_colour(joint), radius)):
            cv2.circle(canvas, centre, int(_fixed(size)), colour, -1, cv2.LINE_AA, _FRACTION_BITS)


def _line(canvas: Pixels, points: np.ndarray, colour: tuple[int, int, int], width: float) -> None:
    cv2.polylines(
        canvas, [_fixed(points)], False, colour, round(width), cv2.LINE_AA, _FRACTION_BITS
    )


def _tag(canvas: Pixels, text: str, box: np.ndarray, unit: float) -> None:
    font, size, weight = cv2.FONT_HERSHEY_SIMPLEX, 0.42 * unit, round(unit)
    (width, height), _ = cv2.getTextSize(text, font, size, weight)
    gap = round(3 * unit)
    left = int(np.clip(box[0], 0, max(0, canvas.shape[1] - width - 2 * gap)))
    top = int(np.clip(box[1] - height - 2 * gap, 0, max(0, canvas.shape[0] - height - 2 * gap)))
    canvas[top : top + height + 2 * gap, left : left + width + 2 * gap] = _BOX
    corner = left + gap, top + height + gap
    cv2.putText(canvas, text, corner, font, size, _EDGE, weight, cv2.LINE_AA)


def _fixed(values: np.ndarray | float) -> np.ndarray:
    """OpenCV's sub-pixel coordinates. A wild point is kept from overflowing them."""
    return np.asarray(np.clip(values, -1e5, 1e5) * 2**_FRACTION_BITS).round().astype(np.int32)

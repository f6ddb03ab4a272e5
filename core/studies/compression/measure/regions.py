"""Error by sonar channel, and inside labelled boxes apart from the rest."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ....base.frames import Pixels
from ....base.steps import Record
from ....sonar.channels import CHANNELS
from ..rows import EncodingRow

# For each frame its boxes in pixels, or None where it is not labelled.
FrameBoxes = Sequence[Sequence[Sequence[float]] | None]


class RegionErrors:
    """Adds up squared errors frame by frame. A pixel that a box touches is inside."""

    def __init__(self, boxes: FrameBoxes | None, by_channel: bool) -> None:
        self._boxes, self._by_channel = boxes, by_channel
        # By region: the sum of each channel, and the number of pixels.
        self._sums = {region: np.zeros(4) for region in ("", "_boxes", "_rest")}

    def add(self, index: int, original: Pixels, decoded: Pixels) -> None:
        gaps = cv2.absdiff(original, decoded)
        squares = cv2.multiply(gaps, gaps, dtype=cv2.CV_16U)
        whole = np.array([*cv2.sumElems(squares)[:3], squares[..., 0].size])
        self._sums[""] += whole
        if self._boxes is None or (boxes := self._boxes[index]) is None:
            return
        mask = np.zeros(squares.shape[:2], bool)
        for left, top, right, bottom in boxes:
            mask[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = True
        inside = np.array([*squares[mask].sum(axis=0, dtype=float), np.count_nonzero(mask)])
        self._sums["_boxes"] += inside
        self._sums["_rest"] += whole - inside

    def columns(self) -> Record:
        columns = {}
        for region, (*sums, pixels) in self._sums.items():
            if pixels and region:
                columns[f"rmse{region}"] = math.sqrt(sum(sums) / 3 / pixels)
            if pixels and self._by_channel:
                for channel, total in zip(CHANNELS, sums, strict=True):
                    columns[f"rmse_{channel}{region}"] = math.sqrt(total / pixels)
        return columns


def region_sentence(row: EncodingRow) -> str | None:
    """What an encoding does to each channel, and to the fish."""
    parts = []
    if row.rmse_echo is not None:
        parts.append(
            f"{row.rmse_echo:.1f} levels in the echo, {row.rmse_foreground:.1f} with the "
            f"background removed and {row.rmse_motion:.1f} in motion"
        )
    if None not in (row.rmse_boxes, row.rmse_rest):
        parts.append(
            f"{row.rmse_boxes:.1f} levels inside the labelled boxes against {row.rmse_rest:.1f} "
            "elsewhere"
        )
    return f"the RMSE is {'; '.join(parts)}." if parts else None

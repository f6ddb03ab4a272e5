"""Range against time: where and when something stood out from the background."""

import cv2
import numpy as np

from ..base.frames import Pixels
from .recording import Recording

_ROWS, _MOST_COLUMNS, _BACKGROUND_FRAMES = 128, 1500, 200
_LEAST_SPAN = 16  # levels; so that an empty river stays dark


def echogram(recording: Recording, frames: range) -> Pixels:
    """uint8 [range, time], far at the top: the strongest excess of any beam and frame there."""
    size_wh = recording.beams // 2, min(_ROWS, recording.samples)

    def coarse(number: int) -> np.ndarray:
        """Averaging takes the speckle out."""
        return cv2.resize(recording.polar(number), size_wh, interpolation=cv2.INTER_AREA)

    spread = frames[:: max(1, len(frames) // _BACKGROUND_FRAMES)]
    background = np.median([coarse(number) for number in spread], axis=0).astype(np.uint8)
    excess = np.zeros((min(len(frames), _MOST_COLUMNS), size_wh[1]), np.uint8)
    for index, number in enumerate(frames):
        column = excess[index * len(excess) // len(frames)]
        np.maximum(column, cv2.subtract(coarse(number), background).max(axis=1), out=column)
    low = float(np.median(excess))
    scaled = (excess.T[::-1] - low) * 255 / max(float(excess.max()) - low, _LEAST_SPAN)
    return np.asarray(scaled.clip(0, 255), np.uint8)

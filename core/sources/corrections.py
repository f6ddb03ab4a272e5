"""Stored pictures made upright and RGB: what --colours and --turn do."""

import cv2
import numpy as np

COLOURS = RGB, BGR = "rgb", "bgr"
TURNS = 0, 180
_SWAPS = {3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGBA}  # by the number of channels


def corrected(stored: np.ndarray, colours: str | None, turn: int | None) -> np.ndarray:
    """[..., H, W, C], upright and in RGB. A single channel has no order."""
    if not (stored.size and (colours == BGR or turn)):
        return stored
    swap = _SWAPS.get(stored.shape[-1]) if colours == BGR else None
    pixels = np.empty(stored.shape, stored.dtype)
    for at in np.ndindex(stored.shape[:-3]):  # OpenCV is many times as fast as a strided copy
        picture = stored[at] if swap is None else cv2.cvtColor(stored[at], swap)
        pixels[at] = (cv2.flip(picture, -1) if turn else picture).reshape(stored.shape[-3:])
    return pixels


def corrections(colours: str | None, turn: int | None) -> list[str]:
    """Why frames differ from the stored pictures, in words."""
    return (["stored as BGR"] if colours == BGR else []) + ([f"turned by {turn}°"] if turn else [])

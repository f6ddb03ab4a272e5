"""Frames at another size: colour by the antialiased bilinear filter, depth by the nearest pixel."""

import numpy as np
from PIL import Image

from ..base.frames import Pixels


def resized(frame: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """RGB [H, W, 3] or a depth map [H, W], the same on every machine and without PyTorch.

    Pillow's filter is torchvision's: about one value in a thousand is rounded the other way.
    """
    if frame.shape[1::-1] == size_wh:
        return frame
    if frame.ndim == 2:
        return nearest(frame, size_wh)
    return np.asarray(Image.fromarray(frame).resize(size_wh, Image.Resampling.BILINEAR))


def nearest(maps: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Of [..., H, W]. A blend of depths would lie in mid-air at an edge, and fill in holes."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(maps.shape[-2:], size_wh[::-1], strict=True)
    )
    return np.asarray(maps.take(rows, axis=-2).take(columns, axis=-1))


def resized_for_training(frames: Pixels, size_wh: tuple[int, int]) -> Pixels:
    """[N, H, W, 3] by torchvision's own kernel, which is five times as fast as Pillow's."""
    if frames.shape[2:0:-1] == size_wh:
        return frames
    import torch  # slow to import, and whoever trains has done so

    # Given other strides, even the 0 that `[None]` leaves, PyTorch takes nearly twice as long.
    planes = torch.from_numpy(frames.ravel().reshape(frames.shape)).permute(0, 3, 1, 2)
    result = torch.nn.functional.interpolate(planes, size_wh[::-1], mode="bilinear", antialias=True)
    return np.ascontiguousarray(result.permute(0, 2, 3, 1).numpy())

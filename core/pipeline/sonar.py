"""`sonar_loader`: a recording, or a folder of numbered frames, as YOLOv5's batches."""

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from ..base.errors import FramegaugeError
from ..base.images import resized
from .loader import start_worker, unchanged
from .shard import instance_of
from .sonar_frames import LabelledFrames, labelled_frames

_FILL = 114

# As YOLOv5's scale_boxes takes them: (height, width), ((scale y, scale x), (left, top)).
Shapes = tuple[tuple[int, int], tuple[tuple[float, float], tuple[int, int]]]


class SonarBatch(NamedTuple):
    images: Any  # uint8 [B, 3, H, W]
    labels: Any  # float32 [N, 6]: image in the batch, class, cx, cy, w, h, from 0 to 1
    paths: list[str]
    shapes: list[Shapes]


def sonar_loader(
    source: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    batch_size: int = 32,
    img_size: int = 896,
    stride: int = 64,
    pad: float = 0.5,
    workers: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    shuffle: bool = False,
    view: str | None = None,
    beams: str | os.PathLike[str] | None = None,
    background: int | str | None = None,
) -> Any:
    """A DataLoader of `SonarBatch`. Over all ranks, every frame comes exactly once.

    A recording is seen in three channels and a folder as it is stored, unless `view` says
    otherwise. A box's x in the frame is (x in the batch − left) ÷ scale x; likewise y.
    """
    if min(batch_size, img_size, stride) < 1 or min(pad, workers) < 0:
        raise FramegaugeError(
            "batch_size, img_size and stride must be 1 or more, and pad and workers 0 or more."
        )
    rank, world_size = instance_of(rank, world_size)
    parts = labelled_frames(source, labels, view=view, beams=beams, background=background)
    runs = [
        (part, part.indices[first : first + batch_size])
        for part in parts
        for first in range(0, len(part.indices), batch_size)
    ]
    batches = _Batches(runs[rank::world_size], img_size, stride, pad)
    return torch.utils.data.DataLoader(
        batches,
        batch_size=None,
        shuffle=shuffle and len(batches) > 0,
        num_workers=workers,
        collate_fn=unchanged,
        worker_init_fn=start_worker,
    )


class _Batches(torch.utils.data.Dataset):  # type: ignore[misc]
    """A batch is frames in a row, which share the work of their motion channel."""

    def __init__(
        self,
        runs: Sequence[tuple[LabelledFrames, Sequence[int]]],
        size: int,
        stride: int,
        pad: float,
    ) -> None:
        self._runs, self._size, self._stride, self._pad = runs, size, stride, pad

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, number: int) -> SonarBatch:
        part, indices = self._runs[number]
        sides = np.array(part.size_wh)
        shape = sides / sides.max()
        width, height = inner = np.maximum(1, np.rint(shape * self._size)).astype(int)
        outer = np.array(
            [
                math.ceil(side * self._size / self._stride + self._pad) * self._stride
                for side in shape
            ]
        )
        left, top = corner = (outer - inner) // 2
        method = cv2.INTER_AREA if self._size < sides.max() else cv2.INTER_LINEAR
        images = np.full((len(indices), 3, outer[1], outer[0]), _FILL, np.uint8)
        labels = []
        for place, index in enumerate(indices):
            pixels = resized(part.frame(index), inner.tolist(), method)
            images[place, :, top : top + height, left : left + width] = pixels.transpose(2, 0, 1)
            for kind, *box in part.boxes(index):
                low, high = (np.reshape(box, (2, 2)) * inner + corner) / outer
                labels.append([place, kind, *(low + high) / 2, *high - low])
        scale_x, scale_y = (inner / sides).tolist()
        shapes = (part.size_wh[1], part.size_wh[0]), ((scale_y, scale_x), (int(left), int(top)))
        return SonarBatch(
            torch.from_numpy(images),
            torch.tensor(labels, dtype=torch.float32).reshape(-1, 6),
            list(map(part.source.frame_name, indices)),
            [shapes] * len(indices),
        )

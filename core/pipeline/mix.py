"""Mixup and CutMix, as a module before the model."""

import math
from typing import Any, NamedTuple

import torch

from ..base.errors import FramegaugeError


class Mixed(NamedTuple):
    images: Any  # as they came: [B, C, H, W]
    labels: Any  # [B, K]: each image's own first; K is 1, 2 or 4
    weights: Any  # float32 [B, K]; each row adds up to 1

    def loss(self, logits: Any) -> Any:
        """The cross-entropy, weighted over the label sets."""
        return -(logits.float().log_softmax(1).gather(1, self.labels) * self.weights).sum(1).mean()


class Mix(torch.nn.Module):  # type: ignore[misc]
    """Blends and patches each image with others of its batch. In eval mode it does nothing.

    `mixup` is the α of a Beta(α, α) coefficient for each sample. `cutmix` is the range of the share
    that is kept; with the probability `cutmix_off` a batch keeps all. Either may be None.
    """

    def __init__(
        self,
        mixup: float | None = None,
        cutmix: tuple[float, float] | None = None,
        cutmix_off: float = 0.0,
    ) -> None:
        super().__init__()
        low, high = cutmix if isinstance(cutmix, tuple | list) else (0, 1 if cutmix is None else -1)
        if not ((mixup or 0) >= 0 and 0 <= low <= high <= 1 and 0 <= cutmix_off <= 1):
            raise FramegaugeError(
                f"mixup is {mixup}, cutmix {cutmix} and cutmix_off {cutmix_off}; give an α above "
                "0, a rising range within 0 to 1, and a probability."
            )
        self.mixup, self.cutmix, self.cutmix_off = mixup, cutmix, cutmix_off

    def forward(self, images: Any, labels: Any) -> Mixed:
        if images.dim() != 4 or labels.shape != images.shape[:1]:
            raise FramegaugeError(
                f"Mix takes images [B, C, H, W] and labels [B], not {list(images.shape)} and "
                f"{list(labels.shape)}."
            )
        labels = labels.to(images.device)[:, None]
        batch = Mixed(images, labels, torch.ones(labels.shape, device=images.device))
        if self.training and self.mixup:
            kept = torch.distributions.Beta(self.mixup, self.mixup).sample(labels.shape)
            kept = kept.to(images.device)
            blend = torch.lerp(images.roll(1, 0).float(), images.float(), kept[..., None, None])
            blend = blend if images.is_floating_point() else blend.round()
            batch = _joined(blend.to(images.dtype), batch, kept, 1)
        if self.training and self.cutmix:
            # Past the neighbour that Mixup took, so that four different images meet.
            batch = self._patched(batch, 2 if self.mixup and len(images) > 2 else 1)
        return batch

    def _patched(self, batch: Mixed, shift: int) -> Mixed:
        assert self.cutmix
        (low, high), (height, width) = self.cutmix, batch.images.shape[2:]
        off, share, x, y = torch.rand(4).tolist()
        side = 0 if off < self.cutmix_off else math.sqrt(1 - low - share * (high - low))
        rows, columns = round(side * height), round(side * width)
        top, left = int(y * (height - rows + 1)), int(x * (width - columns + 1))
        box = (..., slice(top, top + rows), slice(left, left + columns))
        images = batch.images.clone()
        images[box] = batch.images[box].roll(shift, 0)
        return _joined(images, batch, 1 - rows * columns / (height * width), shift)


def _joined(images: Any, before: Mixed, kept: Any, shift: int) -> Mixed:
    labels = torch.cat([before.labels, before.labels.roll(shift, 0)], 1)
    weights = torch.cat([kept * before.weights, (1 - kept) * before.weights.roll(shift, 0)], 1)
    return Mixed(images, labels, weights)

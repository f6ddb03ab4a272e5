"""How far each variant's tensors, and a model's features of them, are from the reference's."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ...metrics.sampling import evenly
from ...models.tasks.features import cosine
from ...models.tasks.model import Model
from ...pipeline import Normalized
from ...pipeline.normalize import STD
from .rows import LoaderRow
from .variants import LoaderVariant

MOST_SCORED = 100
_SAME_LEVELS = 1e-3  # rounding in float32


class Fidelity:
    def __init__(self, reference: LoaderVariant, model: Model | None) -> None:
        self._indices = evenly(range(len(reference)), MOST_SCORED)
        self.unscored = sorted(set(range(len(reference))) - set(self._indices))
        self._model = model
        self._reference, self._features = reference, dict[tuple[int, int], np.ndarray]()

    def scored(self, row: LoaderRow, variant: LoaderVariant) -> LoaderRow:
        largest, means, cosines = 0.0, [], []
        for index in self._indices:
            wanted, found = (_tensor(one, index) for one in (self._reference, variant))
            gaps = (found - wanted).abs() * 255 * torch.tensor(STD).view(3, 1, 1)
            largest = max(largest, float(gaps.max()))
            means.append(float(gaps.mean()))
            if self._model:
                is_same = gaps.max() < _SAME_LEVELS
                cosines.append(1.0 if is_same else cosine(*map(self._seen, (wanted, found))))
        agreement = float(np.mean(cosines)) if cosines else None
        mean_error = round(float(np.mean(means)), 3)
        return replace(row, max_error=round(largest), mean_error=mean_error, agreement=agreement)

    def _seen(self, tensor: Any) -> np.ndarray:
        """Variants that differ only in rounding share their features."""
        assert self._model
        key = hash((tensor * 8).round().to(torch.int8).numpy().tobytes()), tensor.numel()
        if key not in self._features:
            size_hw = self._model.size_wh[::-1]
            batch = torch.nn.functional.interpolate(tensor[None], size_hw, mode="bilinear")
            outputs = self._model.main.run(batch.contiguous().numpy())
            self._features[key] = next(iter(outputs.values())).ravel()
        return self._features[key]


def _tensor(variant: LoaderVariant, index: int) -> Any:
    torch.manual_seed(index)  # so that all take the same random crop
    image = variant[index][0]
    return Normalized()(image) if image.dtype == torch.uint8 else image

"""How far each variant's tensors, and a model's features of them, are from the reference's."""

from typing import Any

import numpy as np
import torch

from ...base.events import Record
from ...models.agreement import cosine
from ...models.families.model import Model
from ...pipeline import Normalized
from ...pipeline.normalize import STD
from .variants import Variant

MOST_SCORED = 100
_SAME_LEVELS = 1e-3  # rounding in float32


class Scorer:
    def __init__(self, reference: Variant, model: Model | None) -> None:
        count = min(len(reference), MOST_SCORED)
        self._indices = [turn * len(reference) // count for turn in range(count)]
        self.unscored = sorted(set(range(len(reference))) - set(self._indices))
        self._model = model
        self._reference, self._features = reference, dict[tuple[int, int], np.ndarray]()

    def columns(self, variant: Variant) -> Record:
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
        errors = {"max_error": round(largest), "mean_error": round(float(np.mean(means)), 3)}
        return errors | {"agreement": agreement}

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


def _tensor(variant: Variant, index: int) -> Any:
    torch.manual_seed(index)  # so that all take the same random crop
    image = variant[index][0]
    return Normalized()(image) if image.dtype == torch.uint8 else image

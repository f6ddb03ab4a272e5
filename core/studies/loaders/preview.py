"""An augmented and mixed batch, to look at."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from ...base.errors import FramegaugeError, reason
from ...base.frames import Pixels
from ...pipeline import Mix, TrainTransform


def mixed_batch(
    files: Sequence[Path], labels: Sequence[str], mix: Mix, seed: int
) -> list[tuple[Pixels, list[tuple[str, float]]]]:
    """Each picture, and its labels with their weights, the heaviest first."""
    transform = TrainTransform(mode="fast", scale=(0.3, 1), dtype=torch.uint8)
    try:
        contents = [file.read_bytes() for file in files]
    except OSError as error:
        raise FramegaugeError(f"{error.filename} cannot be read: {reason(error)}.") from error
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        order = torch.randperm(len(files))
        mixed = mix(torch.stack([transform(contents[index]) for index in order]), order)
    shown = []
    for image, indices, weights in zip(*mixed, strict=True):
        shares: Counter[str] = Counter()
        for index, weight in zip(indices.tolist(), weights.tolist(), strict=True):
            shares[labels[index]] += weight
        heaviest = [(name, float(share)) for name, share in shares.most_common() if share >= 0.005]
        shown.append((image.permute(1, 2, 0).numpy(), heaviest))
    return shown

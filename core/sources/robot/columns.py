"""What the layouts share in naming: columns of numbers, cameras and episodes."""

import re
from collections.abc import Sequence

import numpy as np

from ...base.errors import FramegaugeError


def joined(parts: Sequence[np.ndarray], label: object) -> np.ndarray | None:
    """Arrays with a row for each step as one [T, N], in a type that holds them all exactly."""
    if not parts:
        return None
    columns = [part.reshape(len(part), int(np.prod(part.shape[1:]))) for part in parts]
    whole = np.concatenate(columns, axis=1)  # which also gives this machine's byte order
    if whole.dtype.kind == "f" and any(
        part.dtype.kind in "iu" and (part.astype(whole.dtype).astype(part.dtype) != part).any()
        for part in columns
    ):
        raise FramegaugeError(f"{label} has integers too large to stand beside its other numbers.")
    return whole


def column_names(widths: dict[str, int]) -> list[str] | None:
    """From the arrays that are joined, by their paths. One alone says nothing of its columns."""
    if len(widths) < 2:
        return None
    named = zip(short_names(list(widths)), widths.values(), strict=True)
    return [name if width == 1 else f"{name}_{at}" for name, width in named for at in range(width)]


def short_names(paths: Sequence[str]) -> list[str]:
    """Their last parts, or as many of those as tell them apart."""
    for count in range(1, max((path.count("/") for path in paths), default=0) + 2):
        names = ["_".join(path.split("/")[-count:]) for path in paths]
        if len(set(names)) == len(names):
            return names
    return [f"{name}_{number}" for number, name in enumerate(names)]


def episode_numbers(names: Sequence[str]) -> list[int]:
    """The numbers that their names end in, where those rise; otherwise they are counted."""
    ends = [re.search(r"(?:^|\D)(\d{1,9})$", name, re.ASCII) for name in names]
    numbers = [int(end[1]) for end in ends if end]
    are_own = len(numbers) == len(names) and numbers == sorted(set(numbers))
    return numbers if are_own else list(range(len(names)))

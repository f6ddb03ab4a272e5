"""Where a chart's labels go, so that none covers a point, a guide or another label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .charts import STRESSED

FONT_PX = 11
_LETTER_PX, _LINE_PX, _GAP_PX = 5.8, 12, 2
_MOST_TRIES, _MOST_LABELS = 150, 30
# A chart stretches with the window, by these factors across and up. Labels must be clear in each.
_STRETCHES = np.array([(1, 1), (1.25, 1), (1.25, 1.3), (1.6, 1.3), (1.9, 1.9)])

Side = tuple[int, int]  # -1, 0 or 1, rightwards and upwards
# Tradeoff curves fall, so the first two stay off them.
_SIDES = ((1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1), (-1, 1), (1, -1))


class Mark(NamedTuple):
    """In pixels from the lower left corner, with the chart at its smallest."""

    x: float
    y: float
    diameter: float = 0
    label: str = ""
    rank: int = 0  # higher ranks are labelled first, and a STRESSED one even without room
    side: Side | None = None  # of a label that cannot move

    def shift(self, side: Side) -> tuple[float, float]:
        """From its centre to the near edge or corner of a label on that side."""
        reach = self.diameter / 2 + _GAP_PX
        return side[0] * reach, side[1] * reach * (0.3 if side[0] else 1)


def label_sides(marks: Sequence[Mark], area_wh: tuple[float, float]) -> list[Side | None]:
    """For each mark, the side on which its label has room, or None."""
    sides = [mark.side for mark in marks]
    spots = np.array([mark[:3] for mark in marks]).reshape(-1, 3)
    centres, radii = spots[:, None, :2] * _STRETCHES, spots[:, 2, None, None] / 2
    fixed = [label_box(mark, mark.side)[None] for mark in marks if mark.side]
    taken = np.concatenate([np.concatenate([centres - radii, centres + radii], axis=2), *fixed])
    for number in _candidates(marks):
        boxes = {side: label_box(marks[number], side) for side in _SIDES}
        covered = {
            side: _covered(box, taken) for side, box in boxes.items() if _is_inside(box, area_wh)
        }
        side = min(covered, key=covered.__getitem__, default=None)
        if side and (not covered[side] or marks[number].rank >= STRESSED):
            sides[number], taken = side, np.concatenate([taken, boxes[side][None]])
        if len(taken) - len(marks) >= _MOST_LABELS:
            break
    return sides


def label_box(mark: Mark, side: Side) -> NDArray[np.float64]:
    """Its left, bottom, right and top at each stretch."""
    half = np.array([_LETTER_PX * len(mark.label), _LINE_PX]) / 2
    centre = np.array(mark[:2]) * _STRETCHES + mark.shift(side) + half * side
    return np.hstack([centre - half, centre + half])


def _is_inside(box: NDArray[np.float64], area_wh: tuple[float, float]) -> bool:
    return bool((box[0, :2] >= 0).all() and (box[0, 2:] <= area_wh).all())


def _covered(box: NDArray[np.float64], others: NDArray[np.float64]) -> int:
    (left, bottom, right, top), (lefts, bottoms, rights, tops) = box.T[..., None], others.T
    return int(((left < rights) & (lefts < right) & (bottom < tops) & (bottoms < top)).sum())


def _candidates(marks: Sequence[Mark]) -> list[int]:
    """By rank. Of very many, an even sample is enough to fill what room there is."""
    wanted = [number for number, mark in enumerate(marks) if mark.label and not mark.side]
    wanted.sort(key=lambda number: -marks[number].rank)
    return wanted[:: 1 + len(wanted) // _MOST_TRIES]

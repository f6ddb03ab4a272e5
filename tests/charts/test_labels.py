from itertools import combinations

import numpy as np
import pytest

from framegauge.core.reports.charts import STRESSED
from framegauge.core.reports.labels import Mark, label_box, label_sides

AREA = 400, 200


@pytest.mark.parametrize(
    ("marks", "sides"),
    [
        ([], []),
        ([Mark(100, 100, 10)], [None]),
        ([Mark(100, 100, 10, "CRF 20")], [(1, 1)]),
        ([Mark(395, 100, 10, "CRF 20")], [(-1, -1)]),  # it stays inside
        ([Mark(100, 100, 10, "CRF 20"), Mark(120, 108, 10)], [(-1, -1), None]),
        ([Mark(100, 100, 10, "a"), Mark(100, 100, 10, "b", rank=1)], [(-1, -1), (1, 1)]),
        ([Mark(100, 100, 10, "a"), Mark(90, 100, 0, "a limit", side=(1, 1))], [(-1, -1), (1, 1)]),
        ([Mark(100, 100, 10, "a"), Mark(100, 100, 90)], [None, None]),
        ([Mark(100, 100, 10, "a", STRESSED), Mark(100, 100, 90)], [(1, 1), None]),
    ],
)
def test_a_label_takes_the_first_free_side(marks, sides):
    assert label_sides(marks, AREA) == sides


@pytest.mark.parametrize(("count", "least", "most"), [(8, 8, 8), (60, 10, 30), (2000, 0, 5)])
def test_crowded_labels_thin_out_and_cover_nothing(count, least, most):
    spots = np.random.default_rng(0).uniform((10, 10), (390, 190), (count, 2))
    marks = [Mark(x, y, 8, "CRF 30") for x, y in spots]
    placed = zip(marks, label_sides(marks, AREA), strict=True)
    boxes = [label_box(mark, side) for mark, side in placed if side]
    assert least <= len(boxes) <= most
    for one, other in combinations(boxes, 2):
        for a, b in zip(one, other, strict=True):  # at each size of the chart
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    for left, bottom, right, top in (box[0] for box in boxes):
        assert not any(left - 4 < x < right + 4 and bottom - 4 < y < top + 4 for x, y in spots)

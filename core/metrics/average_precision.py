"""COCO's keypoint AP, from 0 to 100, with an interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from ..base.steps import Record

_RESAMPLES = 200


class Scene(NamedTuple):
    """One image's people, as COCO writes them but without ids."""

    labelled: list[Record]  # keypoints, num_keypoints, bbox, area, iscrowd
    found: list[Record]  # keypoints, score


def average_precision(scenes: Sequence[Scene]) -> float | None:
    """None if nobody is labelled."""
    labelled, found = (
        [
            person | {"image_id": number, "category_id": 1}
            for number, scene in enumerate(scenes, 1)
            for person in scene[side]
        ]
        for side in range(2)
    )
    if not any(person["num_keypoints"] and not person["iscrowd"] for person in labelled):
        return None
    if not found:
        return 0.0
    truth = COCO(
        {
            "images": [{"id": number} for number in range(1, len(scenes) + 1)],
            "annotations": [person | {"id": number} for number, person in enumerate(labelled, 1)],
            "categories": [{"id": 1, "name": "person"}],
        }
    )
    evaluation = COCOeval_faster(truth, truth.loadRes(found), "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    return 100 * float(evaluation.eval["precision"][:, :, 0, 0, -1].mean())  # of all sizes


def ap_interval(scenes: Sequence[Scene]) -> tuple[float, float]:
    """95%, by resampling the images. Somebody must be labelled."""
    draws = np.random.default_rng(0).integers(len(scenes), size=(_RESAMPLES, len(scenes)))
    values = (average_precision([scenes[index] for index in draw]) for draw in draws)
    low, high = np.percentile([value for value in values if value is not None], [2.5, 97.5])
    return float(low), float(high)

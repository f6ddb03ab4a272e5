"""How far one answer of a model is from another, without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base.events import Record
from ..metrics.keypoints import AREA_OF_BOX, box_areas, similarity
from .people import JOINTS, People, Thresholds

Answer = People | np.ndarray  # people, or features
_SAME_PERSON = 0.1  # below this OKS, one was lost and another invented


class Comparison(NamedTuple):
    """One image. Over many, agreement is the sum of `earned` over the sum of `at_stake`."""

    earned: float
    at_stake: float
    lost: int = 0
    invented: int = 0
    # For each pair of matched people: [17] of pixels, [17] of weights, and two differences.
    joint_gaps: np.ndarray = np.zeros((0, len(JOINTS)))
    joint_weights: np.ndarray = np.zeros((0, len(JOINTS)))
    score_gaps: np.ndarray = np.zeros(0)
    confidence_gaps: np.ndarray = np.zeros(0)

    @property
    def agreement(self) -> float | None:
        """None where neither side found anybody."""
        return self.earned / self.at_stake if self.at_stake else None


def cosine(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one.astype(float), other.astype(float)
    lengths = np.linalg.norm(one) * np.linalg.norm(other)
    return float(np.clip(one @ other / lengths, -1, 1)) if 0 < lengths < np.inf else 0.0


def compare(reference: Answer, found: Answer) -> Comparison:
    """Each joint counts by the reference's confidence in it, and each person by `_stakes`."""
    if not (isinstance(reference, People) and isinstance(found, People)):
        return Comparison(max(0.0, cosine(np.asarray(reference), np.asarray(found))), 1.0)
    weights = reference.keypoints[..., 2].astype(float).clip(1e-3, 1)
    areas = AREA_OF_BOX * box_areas(reference.boxes_xyxy)
    oks = similarity(reference.keypoints[..., :2], weights, areas, found.keypoints[..., :2])
    theirs, ours = linear_sum_assignment(oks, maximize=True)
    is_match = oks[theirs, ours] >= _SAME_PERSON
    theirs, ours = theirs[is_match], ours[is_match]
    before, after = reference[theirs], found[ours]
    stakes = _stakes(reference)
    return Comparison(
        earned=float((stakes[theirs] * oks[theirs, ours].clip(0, 1)).sum()),
        at_stake=float(stakes.sum() + np.delete(_stakes(found), ours).sum()),
        lost=len(reference) - len(theirs),
        invented=len(found) - len(ours),
        joint_gaps=np.linalg.norm((before.keypoints - after.keypoints)[..., :2], axis=-1),
        joint_weights=weights[theirs],
        score_gaps=np.abs(before.scores - after.scores),
        confidence_gaps=np.abs(before.keypoints - after.keypoints)[..., 2].mean(axis=1),
    )


def _stakes(people: People) -> np.ndarray:
    """The score's lead over the threshold: any noise moves people across it, at little cost."""
    return np.asarray(np.maximum(people.scores - Thresholds().confidence, 0.01), float)


def overall(comparisons: Sequence[Comparison]) -> float | None:
    at_stake = sum(one.at_stake for one in comparisons)
    return min(1.0, sum(one.earned for one in comparisons) / at_stake) if at_stake else None


def drift_columns(comparisons: Sequence[Comparison]) -> Record:
    """Means over matched people; a joint's distance counts by the reference's confidence."""
    counts = {
        "people_lost": sum(one.lost for one in comparisons),
        "people_invented": sum(one.invented for one in comparisons),
    }
    gaps, weights, scores, confidences = (
        np.concatenate([one[field] for one in comparisons]) for field in range(4, 8)
    )
    if not len(gaps):
        return counts
    by_joint = np.average(gaps, axis=0, weights=weights)
    return counts | {
        "keypoint_drift": float(np.average(gaps, weights=weights)),
        "joint_drift": dict(zip(JOINTS, by_joint.tolist(), strict=True)),
        "score_drift": float(scores.mean()),
        "confidence_drift": float(confidences.mean()),
    }


def has_people(answers: Sequence[Answer]) -> bool:
    """Features always have something to compare."""
    return any(len(answer) for answer in answers)

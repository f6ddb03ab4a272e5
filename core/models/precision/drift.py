"""The limit on changes in scores and confidences, which keypoint similarity does not see."""

from ...base.events import Record

_MOST = 0.06


def excessive_drift(columns: Record, target: float) -> float | None:
    """The larger of the two drifts, if a variant with this agreement target may not have it."""
    drift = max(columns.get(name) or 0.0 for name in ("score_drift", "confidence_drift"))
    return drift if drift > max(_MOST, 1 - target) else None

"""Whether a model's answers hold: they fail a pass mark, pass it, or cannot tell."""

import math
from typing import NamedTuple

from ..base.text import counted
from ..metrics.shares import wilson
from ..models.terms import LEAST_FRAMES, MOST_POINTS_LOST, Terms
from .answer_columns import AnswerColumns

WITH_LABELS = {"accuracy": "top-1 accuracy", "ap": "AP"}
_HOPELESS = 2  # an accuracy or AP below this is that of the wrong labels, or of a model fed wrongly
_MOST_FRAMES = 5000  # worth asking for


class Doubt(NamedTuple):
    """Why a measure cannot vouch for anything."""

    brief: str  # for a table's cell
    because: str  # a clause
    remedy: str  # a sentence: what to bring


def agreement_in_words(
    terms: Terms, agreement: float, low: float | None, high: float | None
) -> str:
    return f"{terms.words} {terms.with_interval(agreement, low, high)}"


def wrong_measure(
    mark: float, cosine_distant: float | None, looks_like: str | None = None
) -> Doubt | None:
    """For a feature model. `looks_like` is its ModelSpec's."""
    if looks_like and looks_like != "classifier":  # an encoder can end as a classifier does
        return Doubt(
            "wrong family",
            f"it was added as features but is a {looks_like} model, whose answers a cosine "
            "does not see",
            f"Add it again, with the family {looks_like}.",
        )
    if cosine_distant is None or cosine_distant < mark:
        return None
    return Doubt(
        "cosine cannot tell",
        f"even unrelated frames have a cosine of {cosine_distant:.3f}, which would pass the mark "
        f"of {mark:g}",
        "Bring frames of many different scenes, or the model with its head, as a classifier or "
        "a detector.",
    )


def too_few_frames(
    terms: Terms, mark: float, frames: int, agreement: float, low: float | None
) -> Doubt | None:
    """For an agreement at or above the mark. The lower end of its interval must be there too."""
    low = agreement if low is None else low
    if frames >= LEAST_FRAMES and low >= mark:
        return None
    # An interval narrows with the root of the frames; one that ends at 1, with their number.
    shortfall = (agreement - low) / max(agreement - mark, 1e-9)
    needed = max(LEAST_FRAMES, 1.2 * frames * shortfall ** (1 if agreement == 1 else 2))
    because = f"only {counted(frames, 'frame')} {'was' if frames == 1 else 'were'} scored"
    if low < mark:
        because = (
            f"on {counted(frames, 'frame')}, {terms.words} could be as low as {terms.shown(low)}, "
            f"below the pass mark of {terms.shown(mark)}"
        )
    count = f"about {_rounded_up(needed):,}" if needed <= _MOST_FRAMES else "thousands of"
    return Doubt("too few frames", because, f"Score {count} different frames.")


def mostly_empty(frames: int, compared: int | None) -> Doubt | None:
    """`compared` of the frames have something that either side found. The rest show nothing."""
    if compared is None or compared >= min(frames, LEAST_FRAMES):
        return None
    return Doubt(
        "too few frames",
        f"only {compared} of {frames:,} frames had anything to compare",
        f"Score at least {LEAST_FRAMES} frames that show what the model finds.",
    )


def flaw_in_answers(row: AnswerColumns, frames: int) -> str | None:
    """A clause on harm that agreement alone would let pass."""
    if row.clear_flips and 100 * wilson(row.clear_flips / frames, frames)[0] > MOST_POINTS_LOST:
        return _overturns(row, frames)
    for name, words in WITH_LABELS.items():
        if _points_lost(row, name) > MOST_POINTS_LOST and row[f"{name}_change_high"] < 0:
            return f"it loses {_points_lost(row, name):.1f} points of {words} on your labels"
    return None


def doubt_from_flips(row: AnswerColumns, frames: int) -> Doubt | None:
    if not (clause := _overturns(row, frames)):
        return None
    because = f"{clause}, over the limit of {MOST_POINTS_LOST:g}%, though that may be chance"
    return Doubt("too few frames", because, f"Score about {_rounded_up(4 * frames):,} frames.")


def _overturns(row: AnswerColumns, frames: int) -> str | None:
    if 100 * (row.clear_flips or 0) <= MOST_POINTS_LOST * frames:
        return None
    return f"it overturns {row.clear_flips} of {frames:,} answers that FP32 was clear about"


def doubt_from_labels(row: AnswerColumns) -> Doubt | None:
    for name, words in WITH_LABELS.items():
        if row[name] is not None and (exact := row[name] + _points_lost(row, name)) < _HOPELESS:
            return Doubt(
                "labels do not fit",
                f"FP32's own {words} on your labels is {exact:.1f}",
                "Check that the labels are this model's classes, and the scaling that it was "
                "added with.",
            )
        if _points_lost(row, name) > MOST_POINTS_LOST:
            return Doubt(
                "too few labels",
                f"it loses {_points_lost(row, name):.1f} points of {words}, over the limit of "
                f"{MOST_POINTS_LOST:g}, though that may be chance",
                "Score more labelled frames.",
            )
    return None


def _points_lost(row: AnswerColumns, name: str) -> float:
    return -float(row[f"{name}_change"] or 0)


def _rounded_up(count: float) -> int:
    step = 10 if count <= 100 else 50 if count <= 1000 else 500
    return step * math.ceil(count / step)

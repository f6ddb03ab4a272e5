"""Scores a variant against FP32 and against labels, and keeps pictures of its worst frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..base.atomic import publishing
from ..base.events import Record, Steps
from ..base.frames import Pixels
from ..metrics.average_precision import Scene, ap_interval, average_precision
from ..models.agreement import Answer, Comparison, cosine, drift_columns, has_people, overall
from ..models.families.model import Model
from ..models.overlay import draw_people
from ..models.people import People
from ..models.precision.int8 import Frames
from .framesets import OpenFrames, contact_sheet

_WORST = 6
_PICTURE_SIDE = 640


def answers_of(model: Model, frames: Frames) -> Steps[list[Answer]]:
    answers: list[Answer] = []
    for frame in frames:
        yield len(answers) / len(frames), f"scoring frame {len(answers) + 1} of {len(frames)}"
        pixels, boxes = frame()
        answers.append(model.infer(pixels, boxes=boxes))
    return answers


def agreement_columns(reference: Sequence[Answer], comparisons: Sequence[Comparison]) -> Record:
    if not has_people(reference):
        return {"agreement": None}
    drift = drift_columns(comparisons) if isinstance(reference[0], People) else {}
    return {"agreement": overall(comparisons), **drift}


def cosine_context(features: Sequence[Answer], following: Sequence[Answer]) -> Record:
    """What frames score against their next one, and against one half the clip away."""
    if len(features) < 2 or isinstance(features[0], People):
        return {}
    distant = [*features[len(features) // 2 :], *features[: len(features) // 2]]
    return {
        f"cosine_{name}": float(
            np.mean(
                [cosine(*map(np.asarray, pair)) for pair in zip(features, others, strict=False)]
            )
        )
        for name, others in (("neighbours", following), ("distant", distant))
    }


def ap_columns(answers: Sequence[Answer], labelled: Sequence[list[Record]]) -> Record:
    scenes = [
        Scene(
            people,
            [
                {"keypoints": np.ravel(person["keypoints"]).tolist(), "score": person["score"]}
                for person in answer.records()
            ],
        )
        for answer, people in zip(answers, labelled, strict=True)
        if isinstance(answer, People)
    ]
    if (ap := average_precision(scenes)) is None:
        return {}
    low, high = ap_interval(scenes)
    return {"ap": ap, "ap_low": min(low, ap), "ap_high": max(high, ap)}


def save_worst(
    frames: OpenFrames,
    sides: tuple[Sequence[Answer], Sequence[Answer]],
    comparisons: Sequence[Comparison],
    folder: Path,
) -> list[Record]:
    """FP32's picture and the variant's, for the frames that cost the most agreement."""
    costs = np.array([one.at_stake - one.earned for one in comparisons])
    cases = []
    for number in [
        at for at in np.argsort(-costs, kind="stable")[:_WORST].tolist() if costs[at] > 0
    ]:
        pixels, pictures = frames.read(number)[0], []
        for side, answers in enumerate(sides if isinstance(sides[0][0], People) else sides[:1]):
            answer = answers[number]
            people = answer if isinstance(answer, People) else People.from_rows([])
            pictures.append(f"{number}-{side}.jpg")
            _save(draw_people(pixels, people, longest_side=_PICTURE_SIDE), folder / pictures[-1])
        one = comparisons[number]
        counts = {"agreement": one.agreement, "lost": one.lost, "invented": one.invented}
        cases.append({"image": frames.names[number], "pictures": pictures, **counts})
    return cases


def save_contact_sheet(frames: OpenFrames, path: Path) -> None:
    _save(contact_sheet(frames), path)


def _save(pixels: Pixels, path: Path) -> None:
    with publishing(path) as draft:
        Image.fromarray(pixels).save(draft, quality=90)

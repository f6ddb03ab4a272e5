"""What a sweep's model said of each scored frame, kept beside the encoding."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.atomic import publishing
from ..base.errors import FramegaugeError

_CHANGED_BELOW = 0.9


class Judgement(NamedTuple):
    frame: int  # in the window
    agreement: float | None  # None where neither side found anybody
    lost: int
    invented: int
    # For each person, 17 × (x, y, confidence): FP32's on the original, and this precision's here.
    reference: list[list[list[float]]]
    found: list[list[list[float]]]


def changed_minds(judgements: Sequence[Judgement]) -> list[Judgement]:
    """The frames with a person lost or invented or clearly another answer, the worst first."""
    changed = [
        one
        for one in judgements
        if one.agreement is not None
        and (one.lost or one.invented or one.agreement < _CHANGED_BELOW)
    ]
    return sorted(changed, key=lambda one: one.agreement or 0)


def save_judgements(by_precision: Mapping[str, list[Judgement]], encoded: Path) -> None:
    with publishing(_path(encoded)) as draft:
        draft.write_text(json.dumps(by_precision), encoding="utf-8")


def load_judgements(encoded: Path, precision: str) -> list[Judgement]:
    try:
        stored = json.loads(_path(encoded).read_text(encoding="utf-8"))
    except OSError as error:
        raise FramegaugeError(f"The model's answers for {encoded} are gone.") from error
    return [Judgement(*values) for values in stored[precision]]


def _path(encoded: Path) -> Path:
    return encoded.with_name(f"{encoded.stem}.answers.json")

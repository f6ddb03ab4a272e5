"""Runs a new model on a photo whose answer is known, to learn whether we feed it rightly."""

from collections.abc import Mapping
from itertools import product
from typing import Literal

import numpy as np

from ..metrics.keypoints import AREA_OF_BOX, box_areas, similarity
from .agreement import cosine
from .card import Check
from .families.model import Model, PoseModel
from .families.pixels import SCALINGS, Colours
from .known_photo import known_person, known_photo
from .network import Network

PASS_MARK = 0.6
_NEAR_TIE = 0.12
_ORDERS: tuple[Literal["RGB", "BGR"], ...] = ("RGB", "BGR")


def self_check(
    adapter: type[Model], networks: Mapping[str, Network], stated: Colours | None = None
) -> tuple[Colours, Check]:
    """The colours to use from now on. They are the usual ones unless only others pass."""
    usual = adapter(networks, stated)
    if not isinstance(usual, PoseModel):
        return usual.colours, _check_features(usual)
    first = _similarity(usual)
    if first >= PASS_MARK:
        message = (
            f"Passed: keypoint similarity {first:.2f} on the built-in photo, as {usual.colours}."
        )
        return usual.colours, Check(passed=True, similarity=first, message=message)
    everything = (Colours(*pair).for_input(usual.input) for pair in product(_ORDERS, SCALINGS))
    others = [colours for colours in dict.fromkeys(everything) if colours != usual.colours]
    scores = {colours: _similarity(adapter(networks, colours)) for colours in others}
    # One photo cannot tell near ties apart: the usual order, then the commoner scaling, wins them.
    least = max(PASS_MARK, max(scores.values()) - _NEAR_TIE)
    if passing := [one for one in others if scores[one] >= least]:
        best = min(passing, key=lambda one: one.order != usual.colours.order)
        message = (
            f"Passed as {best}, which is used from now on: keypoint similarity "
            f"{scores[best]:.2f} on the built-in photo, against {first:.2f} as {usual.colours}."
        )
        return best, Check(passed=True, similarity=scores[best], message=message)
    message = (
        f"Failed: keypoint similarity {first:.2f} on the built-in photo as {usual.colours}, and at "
        f"most {max(scores.values()):.2f} in any other channel order or scaling; {PASS_MARK} "
        "passes. It may be untrained, made for other pictures, or fed wrongly."
    )
    return usual.colours, Check(passed=False, similarity=first, message=message)


def _similarity(model: Model) -> float:
    known = known_person()
    found = model.infer(known_photo(), boxes=known)
    areas = AREA_OF_BOX * box_areas(known.boxes_xyxy)
    scores = similarity(
        known.keypoints[..., :2], known.keypoints[..., 2], areas, found.keypoints[..., :2]
    )
    return float(scores.max(initial=0))


def _check_features(model: Model) -> Check:
    photo = known_photo()
    noise = np.random.default_rng(0).normal(0, 4, photo.shape)
    itself = model.infer(photo)
    near = cosine(itself, model.infer((photo + noise).clip(0, 255).astype(np.uint8)))
    far = cosine(itself, model.infer(photo[300:, :212].copy()))
    passed = 1 - near < (1 - far) / 2
    message = (
        f"{'Passed' if passed else 'Failed'}: the built-in photo's features have a cosine of "
        f"{near:.3f} to a noisy copy's, and {far:.3f} to another picture's."
    )
    return Check(passed=passed, similarity=near, message=message)

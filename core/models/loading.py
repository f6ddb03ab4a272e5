"""From a card to a model that runs."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError
from .card import Card
from .families import family_named
from .families.model import Model, PoseModel
from .families.pixels import Colours
from .families.top_down import TopDown
from .network import Network
from .obtaining import obtain
from .precision.names import precision_named
from .precision.variants import variant_files
from .runtime import AUTO, Runtime

ModelName = str | os.PathLike[str]
FROM_LABELS = "labels"


def load_model(
    name: ModelName | None = None,
    precision: str = "fp32",
    *,
    one_person: bool = False,
    boxes: ModelName | None = None,
    provider: str = AUTO,
    threads: int | None = None,
    accept_licence: bool = False,
) -> Model:
    """A model by its name or its ONNX file; by default the best pose model that can be had.

    Call the result with an image file or an RGB array. A pose model returns `People`, and a
    feature model a vector. A top-down model takes its boxes from the model that `boxes` names.
    """
    runtime, precision = Runtime(provider, threads), precision_named(precision)
    card = obtain(name, accept=accept_licence).card
    finder = finder_for(card, boxes, accept=accept_licence)
    return open_model(card, precision, runtime, one_person=one_person, finder=finder)


def needs_boxes(card: Card) -> bool:
    return issubclass(family_named(card.family), TopDown)


def finder_for(
    card: Card,
    boxes: ModelName | None,
    has_labels: bool = False,
    on_progress: OnProgress = silent,
    accept: bool = False,
) -> Card | None:
    """The model that gives a top-down one its boxes; None if it needs none or labels do."""
    if boxes == FROM_LABELS and not has_labels:
        raise FramegaugeError("Boxes are to come from labels, but no label file was given.")
    if boxes == FROM_LABELS or (boxes is None and not needs_boxes(card)):
        return None
    finder = obtain(boxes, on_progress, accept=accept).card
    if needs_boxes(finder) or not finder.is_pose:
        raise FramegaugeError(f"{finder.name} ({finder.family}) cannot find boxes by itself.")
    return finder if needs_boxes(card) else None


def open_model(
    card: Card,
    precision: str = "fp32",
    runtime: Runtime | None = None,
    *,
    one_person: bool = False,
    finder: Card | None = None,
    files: Mapping[str, Path] | None = None,
) -> Model:
    """`files` replace the variant that the workspace has for that precision."""
    runtime = runtime or Runtime()
    networks = {
        role: Network(path, runtime, f"{card.name} ({path})")
        for role, path in (files or variant_files(card, precision)).items()
    }
    model = family_named(card.family)(networks, Colours(*card.colours))
    model.name, model.precision = card.name, precision
    if not card.check.passed:
        model.warnings.append(card.warning)
    model.warnings += dict.fromkeys(one.fallback for one in networks.values() if one.fallback)
    if isinstance(model, PoseModel):
        model.one_person = one_person
    if isinstance(model, TopDown) and finder:
        opened = open_model(finder, runtime=runtime, one_person=one_person)
        assert isinstance(opened, PoseModel)
        model.finder = opened
        model.warnings += opened.warnings
    return model

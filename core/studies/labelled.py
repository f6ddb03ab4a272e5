"""The labels that a study scores a model against. None is passed over without a word."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.errors import FramegaugeError
from ..base.options import Location
from ..base.paths import user_path
from ..base.steps import Record
from ..base.text import some
from ..models.options import NO_LABELS
from ..models.tasks.classification.labels import has_classes
from ..models.tasks.model import Model
from ..models.tasks.table import task_of
from ..models.tasks.task import Labels
from ..models.terms import CLASSIFICATION, FEATURES
from ..sources.source import Source

_INSTEAD = {
    FEATURES: "it gives features. Add the model with its head, as a classifier or a detector",
    CLASSIFICATION: "a classifier's labels are the source's class folders or its parquet column",
}


class UnusedLabelsError(FramegaugeError):
    """The model's task reads no file of labels."""


def labels_named(given: Location | None) -> str | None:
    """As a spec stores them: a whole path, NO_LABELS, or None for the source's own."""
    if not (text := os.fspath(given or "").strip()):
        return None
    if text.lower() == NO_LABELS:
        return NO_LABELS
    if not (path := user_path(given or "")).exists():
        raise FramegaugeError(f"{path} cannot be read: there is no such file.")
    return str(path)


def open_labels(model: Model, source: Source, named: str | None) -> Labels[Any] | None:
    """`named` comes from `labels_named`. Raises if there are labels that cannot be used."""
    if named == NO_LABELS:
        return None
    task = task_of(model.family)
    labels = task.labels(model, source, Path(named) if named else None)
    if named and labels is None:
        why = _INSTEAD.get(task.name, f"it gives {task.name}")
        raise UnusedLabelsError(f"{named} cannot be used for {model.name}: {why}.")
    if labels and task.name != CLASSIFICATION and not source.spec.labels:  # sonar turns its own
        source.require_unturned(labels.path)
    return labels


def check_labels(
    model: Model, source: Source, named: str | None, indices: Sequence[int]
) -> list[str]:
    """Before a run exists, for the frames that it will score. Returns what the user should know."""
    if (labels := open_labels(model, source, named)) is None:
        if named is None and task_of(model.family).name == FEATURES and has_classes(source):
            return [
                f"The classes of {source.name} ({some(source.classes()[0])}) are not used for "
                f"{model.name}: {_INSTEAD[FEATURES]}."
            ]
        return []
    names = list(map(source.frame_name, indices))
    if missing := [name for name in names if not labels.covers(name)]:
        more = f", nor are {len(missing) - 1} more" if len(missing) > 1 else ""
        raise FramegaugeError(f"{missing[0]} is not among the images of {labels.path}{more}.")
    return [*labels.notes, *labels.notes_on(names)]


def labels_fingerprint(labels: Labels[Any] | None, names: Sequence[str]) -> str:
    """Of what they say of these frames, so that a resumed run notices a change."""
    stated = labels and [labels.truth(name) for name in names]
    return hashlib.sha256(repr(stated).encode()).hexdigest()


def label_columns(
    labels: Labels[Any], reference: Sequence[Any], answers: Sequence[Any], names: Sequence[str]
) -> Record:
    """The reference itself has no change."""
    found = labels.accuracy(answers, names)
    return found if answers is reference else found | labels.change(reference, answers, names)

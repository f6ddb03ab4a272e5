"""From a study's stored models back to the options that name them."""

from collections.abc import Sequence
from pathlib import Path

from ..base.steps import Record
from ..models.conventions import KINDS, Convention
from ..models.options import FROM_LABELS
from ..models.store import inventory
from ..models.store.card import CARD, cached_card, read_card
from ..runs.repeating import NotRepeatableError, shared
from .model_spec import ModelSpec


def model_named(model: ModelSpec, run_folder: Path) -> str:
    """Its name, or the file that it was used from."""
    name = _named(Path(model.folder), run_folder, model.fingerprint)
    added = cached_card(inventory.added_folder(name)) if name == model.name else None
    if added and added.fingerprint != model.fingerprint:
        raise NotRepeatableError(f"the name {name} now belongs to another model")
    return name


def model_options(models: Sequence[ModelSpec], run_folder: Path) -> Record:
    """Those of `ModelOptions` that do not say where the models run."""
    finder = shared("boxes", filter(None, (model.finder_folder for model in models)))
    boxes = FROM_LABELS if any(model.boxes_from_labels for model in models) else None
    options: Record = {
        "one_person": models[0].one_person,
        "boxes": _named(Path(finder), run_folder, None) if finder else boxes,
    }
    for name in KINDS:
        # What only one model's own card gives was not asked for, and the others would refuse it.
        given = {_given(name, model.finder_conventions | model.conventions) for model in models}
        options[name] = given.pop() if len(given) == 1 else None
    return options


def _given(name: str, conventions: dict[str, Convention]) -> str | None:
    one = conventions.get(name)
    return one.value if one and one.how == "given" else None


def _named(folder: Path, run_folder: Path, fingerprint: str | None) -> str:
    """`fingerprint` is None for the model that finds boxes."""
    if folder.parent.name == "models":  # of the catalogue, or added
        return folder.name
    copies = run_folder.glob(f"model*/{'fp32' if fingerprint else 'boxes'}/{CARD}")
    cards = [cached_card(folder), *(read_card(copy.parent) for copy in copies)]
    card = next((one for one in cards if one and fingerprint in (None, one.fingerprint)), None)
    if card is None:
        raise NotRepeatableError("the cache no longer says which file its model came from")
    names = {str(path): name for name, path in inventory.folder_models().items() if "," not in name}
    return names.get(card.origin, card.origin)

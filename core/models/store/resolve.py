"""From a model's name to its card: downloading, converting or adding it where needed."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from filelock import FileLock

from ...base import workspace
from ...base.atomic import publish, remove
from ...base.downloads import announce
from ...base.errors import FramegaugeError, ProviderError, UnreachableError
from ...base.paths import escapes, user_path
from ..conventions import AS_FOUND, Conventions
from ..runtime import USUAL, Runtime
from . import inventory
from .card import Card, cached_card, read_card
from .catalogue import PREFERRED, catalogue
from .convert import install_entry, install_file, up_to_date
from .download import at_hand, fetch

_ANSWER_SECONDS = 4  # for each origin of a model that nobody asked for by name


class Resolved(NamedTuple):
    card: Card
    why: str | None = None  # where no model was named


def resolve_model(
    name: str | os.PathLike[str] | None, *, accept: bool = False, runtime: Runtime = USUAL
) -> Resolved:
    """`name` may also be an ONNX file's path. `accept` agrees to a restrictive licence.

    A model that is new is self-checked on the `runtime`. Downloads report to whoever is listening.
    """
    if name is None:
        return _best_pose_model(runtime)
    text = os.fspath(name).strip()
    if text.lower() in catalogue().models:
        return Resolved(_from_catalogue(text.lower(), accept, runtime))
    if text in inventory.added_names():
        return Resolved(up_to_date(read_card(inventory.added_folder(text)), runtime))
    listed = inventory.folder_models().get(text)
    path = listed or user_path(name)
    if not (text and os.path.isfile(path)):  # noqa: PTH113 - Path's raises on very long names
        known = ", ".join(record["name"] for record in inventory.list_models())
        raise FramegaugeError(f"There is no model or file called {text!r}. The models: {known}.")
    folder = inventory.imported_folder(path)
    with FileLock(workspace.cache_folder("imported") / f"{folder.parent.name}.lock"):
        if (card := cached_card(folder)) is None:
            announce(0, f"Checking {path.name}")
            remove(folder.parent)  # its earlier states
            card = install_file(path, path.stem, None, folder, runtime)
        card = up_to_date(card, runtime)
    return Resolved(card.model_copy(update={"name": text}) if listed else card)


def _from_catalogue(
    name: str, accept: bool, runtime: Runtime, answer_seconds: float | None = None
) -> Card:
    entry, folder = catalogue().models[name], inventory.catalogue_folder(name)
    if card := cached_card(folder):
        return up_to_date(card, runtime)
    if entry.asks_first and not accept and not all(map(at_hand, entry.networks.values())):
        raise FramegaugeError(
            f"{name} comes under {entry.licence}. If that suits you, download it with "
            "--accept-licence."
        )
    with FileLock(workspace.cache_folder("models") / f".{name}.lock"):
        if card := cached_card(folder):  # another process was quicker
            return card
        try:
            files = {role: fetch(file, answer_seconds) for role, file in entry.networks.items()}
        except UnreachableError as error:
            publish(inventory.failure_note(name), str(error))
            raise UnreachableError(
                f"{name} cannot be downloaded: {error}. You can put "
                f"{' and '.join(entry.networks.values())} in a folder of your own instead, and "
                "name that with `framegauge models folder`."
            ) from error
        announce(1, f"Converting and checking {name}")
        try:
            card = install_entry(entry, files, name, folder, runtime)
        except ProviderError:
            files.clear()  # they are sound, and wanted for the next try
            raise
        except FramegaugeError as error:
            publish(inventory.failure_note(name), str(error).rstrip("."))
            raise
        finally:
            for path in files.values():
                # BlazePose's files are small, and its models share some.
                if (
                    path.is_relative_to(workspace.cache() / "downloads")
                    and path.suffix != ".tflite"
                ):
                    remove(path)
    remove(inventory.failure_note(name))
    return card


def _best_pose_model(runtime: Runtime) -> Resolved:
    """A failure is remembered, so a model is tried again only if it is named or none else works."""
    states = {record["name"]: record["state"] for record in inventory.list_models()}
    passed_over: dict[str, str] = {}
    for name in sorted(PREFERRED, key=lambda name: states[name] == inventory.UNREACHABLE):
        try:
            card = _from_catalogue(name, False, runtime, _ANSWER_SECONDS)
        except ProviderError:
            raise
        except FramegaugeError:
            continue
        if card.check.passed:
            reasons = [_why_not(one, passed_over) for one in PREFERRED[: PREFERRED.index(name)]]
            why = f"since {' and '.join(reasons)}" if reasons else "the first choice"
            return Resolved(card, f"No model was named, so this is {name}, {why}.")
        passed_over[name] = "failed its self-check"
    reasons = [_why_not(name, passed_over) for name in PREFERRED]
    raise UnreachableError(
        f"No pose model can be had: {'; '.join(reasons)}. Add one with `framegauge models add`."
    )


def _why_not(name: str, passed_over: dict[str, str]) -> str:
    failure = inventory.last_failure(name) or "its file is not the catalogue's"
    return f"{name} {passed_over.get(name) or f'could not be had ({failure})'}"


def add_model(
    file: str | os.PathLike[str],
    name: str = "",
    family: str | None = None,
    runtime: Runtime = USUAL,
    conventions: Conventions = AS_FOUND,
    replace: bool = False,
) -> Card:
    """Copy an ONNX file into the workspace under a name.

    Adding it again changes nothing, unless conventions are given. Another model of that name
    gives way only to `replace`, and only once the new one has been read.
    """
    name = name.strip() or user_path(file).stem
    if not re.fullmatch(r"\w([\w .+()-]{0,58}[\w+)])?", name):
        raise FramegaugeError(
            f"{name!r} cannot be a model's name. Use up to 60 letters, digits, spaces and . + - _"
        )
    if name.lower() in catalogue().models:
        raise FramegaugeError(f"{name} is a name in the catalogue. Choose another.")
    with tempfile.TemporaryDirectory(dir=workspace.folder("models"), prefix=".adding-") as scratch:
        draft = Path(scratch, "model")
        card = install_file(user_path(file), name, family, draft, runtime, conventions)
        with FileLock(workspace.folder("models") / ".lock"):
            twins = [one for one in inventory.added_names() if one.casefold() == name.casefold()]
            if twins and replace:
                remove(inventory.added_folder(twins.pop()))
            if not twins:
                card.folder.rename(inventory.added_folder(name))
                return read_card(inventory.added_folder(name))
    known = read_card(inventory.added_folder(twins[0]))
    if (known.fingerprint, known.family) != (card.fingerprint, card.family):
        raise FramegaugeError(
            f"There is already another model called {twins[0]}. Choose another name, or remove it."
        )
    if conventions.given() or known.conventions is None:
        known = known.model_copy(update={"check": card.check, "conventions": card.conventions})
        known.save()
    return known


def add_uploaded_model(
    files: Sequence[tuple[str, IO[bytes]]],
    name: str,
    family: str | None = None,
    runtime: Runtime = USUAL,
    conventions: Conventions = AS_FOUND,
    replace: bool = False,
) -> Card:
    """An ONNX file or a zip of one, with whatever must lie beside it."""
    names = [file_name for file_name, _ in files]
    graphs = [one for one in names if re.search(r"(?<!-detector)\.(onnx|zip)$", one, re.I)] or names
    if len(graphs) != 1 or len(set(names)) < len(names):
        raise FramegaugeError("Upload one ONNX file, with its external weights file if it has one.")
    with tempfile.TemporaryDirectory(dir=workspace.folder("models"), prefix=".upload-") as scratch:
        for file_name, content in files:
            if escapes(file_name) or Path(file_name).name != file_name:
                raise FramegaugeError(f"The upload is refused: {file_name} is not a plain name.")
            with Path(scratch, file_name).open("wb") as saved:
                content.seek(0)
                shutil.copyfileobj(content, saved)
        try:
            card = add_model(Path(scratch, graphs[0]), name, family, runtime, conventions, replace)
        except FramegaugeError as error:
            # The user knows the file by its own name, not by where it was put.
            raise FramegaugeError(str(error).replace(f"{scratch}{os.sep}", "")) from error
    card = card.model_copy(update={"origin": graphs[0]})
    card.save()
    return card

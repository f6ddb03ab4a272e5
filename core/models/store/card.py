"""A model on disk: a folder with its networks, and a card that says how to run them."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ...base.errors import FramegaugeError, reason
from ...base.steps import Record
from ..tasks.task import Check

FORMAT_VERSION = 1
CARD = "model.json"


class Card(BaseModel, frozen=True):
    version: int = FORMAT_VERSION
    name: str
    family: str
    roles: tuple[str, ...]
    colours: tuple[Literal["RGB", "BGR"], str]
    fingerprint: str  # of the graphs
    origin: str
    check: Check
    folder: Path = Field(exclude=True)

    @property
    def files(self) -> dict[str, Path]:
        return network_files(self.folder, self.roles)

    @property
    def warning(self) -> str:
        return f"{self.name} did not pass its self-check. {self.check.message}"

    def record(self) -> Record:
        return self.model_dump(mode="json", include={"name", "family", "check", "colours"})


def network_files(folder: Path, roles: tuple[str, ...]) -> dict[str, Path]:
    return {role: folder / f"{role}.onnx" for role in roles}


def read_card(folder: Path) -> Card:
    try:
        stored = json.loads((folder / CARD).read_text(encoding="utf-8"))
        if stored["version"] > FORMAT_VERSION:
            raise FramegaugeError(f"{folder} was written by a later framegauge. Upgrade this one.")
        return Card.model_validate(stored | {"folder": folder})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FramegaugeError(f"{folder / CARD} cannot be read: {reason(error)}.") from error


def cached_card(folder: Path) -> Card | None:
    """None if anything is missing or damaged, since the cache can be filled again."""
    try:
        card = read_card(folder)
    except FramegaugeError:
        return None
    return card if all(file.exists() for file in card.files.values()) else None

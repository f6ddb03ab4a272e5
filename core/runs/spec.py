"""What a run stores of its request, once that has been checked."""

from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True, revalidate_instances="always")


def stored_as(key: str, default: Any = None) -> Any:
    """A field that stored specs, and so the commands' JSON, know by another name."""
    return Field(default, validation_alias=key, serialization_alias=key)


class Spec(Frozen):
    kind: str
    warnings: tuple[str, ...] = ()

    @property
    @abstractmethod
    def title(self) -> str: ...

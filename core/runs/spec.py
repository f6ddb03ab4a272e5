"""What a run stores of its request, once that has been checked."""

import json
import re
from abc import abstractmethod
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from ..base.errors import FramegaugeError
from ..base.text import printable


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

    def storable(self) -> Self:
        """JSON holds only valid text, which a file's name need not be."""
        spec = self.model_copy(update={"warnings": tuple(map(printable, self.warnings))})
        text = json.dumps(spec.model_dump(), default=str, ensure_ascii=False)
        if names := [one for one in text.split('"') if re.search(r"[\ud800-\udfff]", one)]:
            raise FramegaugeError(f"The name {names[-1]!a} is not valid UTF-8. Use another.")
        return spec

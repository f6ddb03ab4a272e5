"""One way to store frames: a codec and its settings."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from .codecs import CODECS, Codec, codec_named

SETTINGS = ("pix_fmt", "gop", "crf", "quality", "speed")


class Encoding(BaseModel):
    """A setting is None where the encoder's own default applies, or the codec has no such thing."""

    model_config = ConfigDict(frozen=True)

    codec: str
    pix_fmt: str | None = None
    gop: int | None = None
    crf: int | None = None
    quality: int | None = None
    speed: str | None = None

    @classmethod
    def of(cls, codec: str, **settings: Any) -> Self:
        """Resolve the codec's name, fill what is omitted, and drop what does not apply to it."""
        found = codec_named(codec)
        filled: dict[str, Any] = {"pix_fmt": "yuv420p", "gop": 2, "speed": found.usual_speed}
        filled |= settings
        return cls(codec=found.name, **{key: filled.get(key) for key in found.settings})

    @property
    def traits(self) -> Codec:
        return CODECS[self.codec]

    @property
    def label(self) -> str:
        traits = self.traits
        words = [traits.label, self.pix_fmt]
        for key, name in (("gop", "GOP"), ("crf", "CRF"), ("quality", "quality")):
            if key in traits.settings:
                value = getattr(self, key)
                words.append(f"default {name}" if value is None else f"{name} {value}")
        if self.speed != traits.usual_speed:
            words.append(f"speed {self.speed or 'default'}")
        return " · ".join(word for word in words if word)

    @property
    def slug(self) -> str:
        """A file name, and the key of this encoding within a run."""
        words = [self.codec, self.pix_fmt]
        for key, prefix in (("gop", "g"), ("crf", "crf"), ("quality", "q"), ("speed", "s")):
            value = getattr(self, key)
            words.append(None if value is None else f"{prefix}{value}")
        return re.sub(r"[^\w-]", "_", "-".join(word for word in words if word))


def grid(codecs: Iterable[str], **lists: Iterable[Any]) -> list[Encoding]:
    """The product of the lists, without the repeats that settings a codec lacks would make."""
    combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    return list(
        dict.fromkeys(
            Encoding.of(codec, **settings) for codec in codecs for settings in combinations
        )
    )

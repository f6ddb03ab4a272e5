"""One way to store frames: a codec and its settings."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ..base.options import DEFAULT
from .codecs import CODECS, Codec, codec_named
from .sizes import size_label, stored_wh

SETTINGS = ("pix_fmt", "gop", "crf", "quality", "speed", "size", "fast_decode")
ON, OFF = "on", "off"


class Encoding(BaseModel):
    """A setting is None where the encoder's own default applies, or the codec has no such thing."""

    model_config = ConfigDict(frozen=True)

    codec: str
    pix_fmt: str | None = None
    gop: int | None = None
    crf: int | None = None
    quality: int | None = None
    speed: str | None = None
    size: str | None = None  # WxH or a short side; None keeps the source's
    fast_decode: bool = False

    @classmethod
    def of(cls, codec: str, **settings: Any) -> Self:
        """Resolve the codec's name, fill what is omitted, and drop what does not apply to it."""
        found = codec_named(codec)
        filled: dict[str, Any] = {"pix_fmt": "yuv420p", "gop": 2, "speed": found.usual_speed}
        filled |= settings
        return cls(codec=found.name, **{key: filled[key] for key in found.settings & set(filled)})

    @property
    def traits(self) -> Codec:
        return CODECS[self.codec]

    def stored_wh(self, source_wh: tuple[int, int]) -> tuple[int, int]:
        return stored_wh(self.size, source_wh)

    @property
    def label(self) -> str:
        traits = self.traits
        words = [traits.label, self.size and size_label(self.size), self.pix_fmt]
        for key, name in (("gop", "GOP"), ("crf", "CRF"), ("quality", "quality")):
            if key in traits.settings:
                value = getattr(self, key)
                words.append(f"default {name}" if value is None else f"{name} {value}")
        if self.speed != traits.usual_speed:
            words.append(f"speed {self.speed or 'default'}")
        if self.fast_decode:
            words.append("fast decoding")
        return " · ".join(word for word in words if word)

    @property
    def options(self) -> dict[str, Any]:
        """What asks for exactly this, as options of `transcode`."""
        values = {key: getattr(self, key) for key in SETTINGS if key in self.traits.settings}
        stated = {"size": values.pop("size"), "fast_decode": values.pop("fast_decode", 0) and ON}
        settings = {key: DEFAULT if value is None else value for key, value in values.items()}
        return {"codec": self.codec, **settings, **{key: one for key, one in stated.items() if one}}

    @property
    def slug(self) -> str:
        """A file name, and the key of this encoding within a run."""
        words = [self.codec, self.pix_fmt]
        for key, prefix in (("gop", "g"), ("crf", "crf"), ("quality", "q"), ("speed", "s")):
            value = getattr(self, key)
            words.append(None if value is None else f"{prefix}{value}")
        words += [self.size and f"at{self.size}", "fast" if self.fast_decode else None]
        return re.sub(r"[^\w-]", "_", "-".join(word for word in words if word))

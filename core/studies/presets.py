"""Named sweeps, from data/presets.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..base.errors import FramegaugeError
from ..video.encoding import Encoding
from .options import encodings_of

DEFAULT_PRESET, DEPTH_PRESET = "quick", "depth"
_FILE = Path(__file__).parents[2] / "data" / "presets.toml"


@dataclass(frozen=True)
class Preset:
    description: str
    encodings: list[Encoding]
    patterns: list[str]
    decoders: list[str]
    tables: dict[str, list[Encoding]]


@cache
def presets() -> dict[str, Preset]:
    found = {}
    for name, entry in tomllib.loads(_FILE.read_text(encoding="utf-8")).items():
        grids = [(grid.pop("table", None), encodings_of(**grid)) for grid in entry["grids"]]
        found[name] = Preset(
            description=entry["description"],
            encodings=list(dict.fromkeys(one for _, encodings in grids for one in encodings)),
            patterns=entry.get("patterns", []),
            decoders=entry.get("decoders", []),
            tables={table: encodings for table, encodings in grids if table},
        )
    return found


def preset_named(name: str) -> Preset:
    if name not in presets():
        raise FramegaugeError(f"There is no preset {name!r}. Choose from {', '.join(presets())}.")
    return presets()[name]

"""Named sweeps from data/presets.toml, and their tables as LeRobot's 2024 study printed them."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...base.options import one_of
from ...base.text import code_span, markdown_table
from ...video.encoding import Encoding
from ...video.grid import encodings_of
from .rows import EncodingRow, by_condition

DEFAULT_PRESET, DEPTH_PRESET = "quick", "depth"
_FILE = Path(__file__).parents[3] / "data" / "presets.toml"
_COLUMNS = {"compression_factor": ".3f", "load_time_factor": ".3f", "avg_per_pixel_l2_error": ".7f"}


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
    return presets()[one_of(presets(), "preset", name)]


def factor_tables(preset: str | None, rows: list[EncodingRow]) -> str:
    """One table for each factor, pattern and decoder; empty for a preset that has none."""
    tables = presets()[preset].tables if preset in presets() and preset else {}
    sections: dict[tuple[str, str], list[list[str]]] = {}
    once = [row for row in rows if row.precision == rows[0].precision]
    for (_, pattern, decoder, _), group in by_condition(once).items():
        measured = {row.encoding: row for row in group}
        for factor, encodings in tables.items():
            lines = sections.setdefault((factor, f"{pattern}, {decoder} decoder"), [])
            for encoding in filter(measured.__contains__, encodings):
                row, value = measured[encoding], getattr(encoding, factor, encoding.label)
                lines.append(
                    [code_span(group[0].source), f"{row.width} x {row.height}"]
                    + ["default" if value is None else str(value)]
                    + [format(row[column], style) for column, style in _COLUMNS.items()]
                )
    parts = []
    for (factor, condition), lines in sections.items():
        table = markdown_table(["source", "image_size", factor, *_COLUMNS], lines)
        parts.append(f"### {factor}: {condition}\n\n{table}")
    return "\n\n".join(parts)

"""The Markdown tables of a one-factor-at-a-time preset, as LeRobot's 2024 study printed them."""

from collections.abc import Iterable, Sequence

from ..base.events import Record
from ..base.text import code_span
from .columns import encoding_of
from .presets import presets
from .verdict import by_condition

_COLUMNS = {
    "compression_factor": ".3f",
    "load_time_factor": ".3f",
    "avg_per_pixel_l2_error": ".7f",
}


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows
    )


def factor_tables(preset: str | None, rows: list[Record]) -> str:
    """One table for each factor, pattern and decoder; empty for a preset that has none."""
    tables = presets()[preset].tables if preset in presets() and preset else {}
    sections: dict[tuple[str, str], list[list[str]]] = {}
    once = [row for row in rows if row["precision"] == rows[0]["precision"]]
    for (source, pattern, decoder, _), group in by_condition(once).items():
        measured = {encoding_of(row): row for row in group}
        for factor, encodings in tables.items():
            lines = sections.setdefault((factor, f"{pattern}, {decoder} decoder"), [])
            for encoding in filter(measured.__contains__, encodings):
                row, value = measured[encoding], getattr(encoding, factor, encoding.label)
                lines.append(
                    [code_span(source), f"{row['width']} x {row['height']}"]
                    + ["default" if value is None else str(value)]
                    + [format(row[column], style) for column, style in _COLUMNS.items()]
                )
    parts = []
    for (factor, condition), lines in sections.items():
        table = markdown_table(["source", "image_size", factor, *_COLUMNS], lines)
        parts.append(f"### {factor}: {condition}\n\n{table}")
    return "\n\n".join(parts)

"""The short table for a terminal: the winner among its nearest rivals, and why each lost."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from ...reports.results import Table, table_of
from ...runs.rows import OK
from .limits import LOAD, Limits
from .pick import Present
from .rows import MEASURES, EncodingRow
from .spec import frames_in

_MOST_RIVALS = 7
_WINNER = "→"


class Standing(NamedTuple):
    name: str
    rows: Sequence[EncodingRow]
    featured: EncodingRow
    others: Sequence[EncodingRow]  # the featured encoding, read in other ways
    winner: EncodingRow | None
    keeps: bool
    present: Present
    limits: Limits
    why_not: Callable[[EncodingRow], str]
    why_kept: str = "saves too little"
    ranked_by: str = "bytes"  # a column


def short_table(standings: Sequence[Standing]) -> Table:
    lines: list[tuple[EncodingRow, dict[str, str]]] = []
    for one in standings:
        cost = attrgetter(one.ranked_by)
        nearest = sorted(one.rows, key=lambda row: abs(math.log(cost(row) / cost(one.featured))))
        shown = [one.featured, *(row for row in nearest if row is not one.featured)]
        entries = [(row, _words(one, row)) for row in shown[: 1 + _MOST_RIVALS]]
        today = round(one.featured.bytes / one.featured.size_vs_source)
        yours = _line(bytes=today, size_vs_source=1, load_ms=one.present.load_ms)
        entries.append((yours, {"": _WINNER * one.keeps, "encoding": "what you have"}))
        for row, words in sorted(entries, key=lambda entry: cost(entry[0]) or math.inf):
            lines.append((row, {"source": one.name} | words))
            for other in one.others if row is one.featured else ():
                reading = f"  {other.pattern}, {other.decoder} decoder"
                lines.append((_line(load_ms=other.load_ms), {"encoding": reading}))
    words_of = {id(row): words for row, words in lines}

    def word(heading: str) -> Callable[[EncodingRow], str]:
        return lambda row: words_of[id(row)].get(heading, "")

    headings = ["", *(["source"] if len(standings) > 1 else []), "encoding"]
    numbers = [name for name, one in MEASURES.items() if one.brief and name != "compression_factor"]
    numbers += [LOAD] if any(LOAD in one.limits for one in standings) else []
    rows, speed = [row for row, _ in lines], "speed × yours (95%)"
    table = table_of(rows, {name: word(name) for name in headings}, numbers, (speed, word("speed")))
    cells = [[*line, word("why not")(row)] for line, row in zip(table.lines, rows, strict=True)]
    header = [*table.header, "why not"]
    if any(one.featured.frames < frames_in(one.present.facts) for one in standings):
        header[header.index("size")] = "size measured"
    return table._replace(header=header, lines=cells)


def _line(**columns: Any) -> EncodingRow:
    return EncodingRow(status=OK, **columns)


def _words(standing: Standing, row: EncodingRow) -> dict[str, str]:
    is_winner = row is standing.winner and not standing.keeps
    return {
        "": _WINNER * is_winner,
        "encoding": row.label,
        "speed": str(standing.present.speed_of(row) or "–"),
        "why not": "" if is_winner else standing.why_not(row) or standing.why_kept,
    }

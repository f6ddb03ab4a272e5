"""A sweep's Pareto front, and how an encoding varies between sources."""

from collections import defaultdict

from ...metrics.tradeoffs import pareto_front
from ...runs.rows import ok_rows
from ...video.encoding import Encoding
from .rows import EncodingRow, by_condition


def front_of(rows: list[EncodingRow]) -> list[EncodingRow]:
    """The rows that none in their condition beats in size, PSNR and load speed at once."""
    front = []
    for group in by_condition(rows).values():
        is_noisy = any(row.is_noisy for row in group)  # then speed counts for nothing
        costs = [(row.bytes, -row.psnr, 0 if is_noisy else -row.load_time_factor) for row in group]
        front += [row for row, is_best in zip(group, pareto_front(costs), strict=True) if is_best]
    return front


def spreads(rows: list[EncodingRow], like: EncodingRow) -> dict[Encoding, list[EncodingRow]]:
    """Of the encodings measured on several sources, in the run and conditions of the row `like`."""
    groups = defaultdict(list)
    for row in ok_rows(rows):
        if all(row[key] == like[key] for key in ("run", "pattern", "decoder", "precision")):
            groups[row.encoding].append(row)
    return {encoding: group for encoding, group in groups.items() if len(group) > 1}

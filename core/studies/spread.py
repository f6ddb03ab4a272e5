"""How much each encoding's results vary between the sources of a sweep, such as episodes."""

from collections import defaultdict
from statistics import mean
from typing import NamedTuple

from ..base.events import Record
from ..base.text import times
from ..video.encoding import Encoding
from .columns import encoding_of, ok_rows
from .verdict import balanced


class Spread(NamedTuple):
    rows: list[Record]  # one for each source

    def span(self, measure: str) -> tuple[float, float, float]:
        """The least, the mean and the greatest."""
        values = [row[measure] for row in self.rows]
        return min(values), mean(values), max(values)


def spreads(rows: list[Record], like: Record) -> dict[Encoding, Spread]:
    """Of the encodings measured on several sources, in the run and conditions of the row `like`."""
    groups = defaultdict(list)
    for row in ok_rows(rows):
        if all(row[key] == like[key] for key in ("run", "pattern", "decoder", "precision")):
            groups[encoding_of(row)].append(row)
    return {encoding: Spread(group) for encoding, group in groups.items() if len(group) > 1}


def best_spread(rows: list[Record]) -> Spread | None:
    """For several episodes or cameras: the encoding that is best balanced on average."""
    parts = [row for row in ok_rows(rows) if row["camera"]]
    means = [
        {name: one.span(name)[1] for name in ("bytes", "psnr", "load_time_factor")}
        | {"spread": one}
        for one in (spreads(parts, parts[0]).values() if parts else [])
    ]
    return Spread(balanced(means)["spread"].rows) if means else None


def spread_verdict(rows: list[Record]) -> list[str]:
    if (best := best_spread(rows)) is None:
        return []
    size, quality, speed = map(best.span, ("compression_factor", "psnr", "load_time_factor"))
    return [
        f"Over {len(best.rows)} episodes and cameras, {encoding_of(best.rows[0]).label} is the "
        f"best balance: {times(size[0])} to {times(size[2])} smaller than PNG, at "
        f"{quality[0]:.1f} to {quality[2]:.1f} dB PSNR, loading {speed[0]:.1f}× to {speed[2]:.1f}× "
        f"as fast with the {best.rows[0]['decoder']} decoder."
    ]

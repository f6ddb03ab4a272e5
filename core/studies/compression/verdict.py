"""What a sweep's rows come to, in a sentence."""

from collections import defaultdict
from statistics import mean
from typing import NamedTuple

import numpy as np

from ...base.text import counted, human_bytes, times
from ...metrics.pixels import PSNR_CAP
from ...metrics.tradeoffs import most_balanced, pareto_front
from ...runs.rows import ok_rows
from ...video.encoding import Encoding
from ..model_spec import ModelSpec, cosine_note
from .rows import EncodingRow, by_condition
from .spec import ScoredFacts

_ROUNDING_LEVELS = 8


def front_of(rows: list[EncodingRow]) -> list[EncodingRow]:
    """The rows that none in their condition beats in size, PSNR and load speed at once."""
    return [
        row
        for group in by_condition(rows).values()
        for row, is_best in zip(group, pareto_front(_costs(group)), strict=True)
        if is_best
    ]


def balanced(rows: list[EncodingRow]) -> EncodingRow:
    return rows[most_balanced(_costs(rows))]


def _costs(rows: list[EncodingRow]) -> np.ndarray:
    return np.array([(row.bytes, -row.psnr, -row.load_time_factor) for row in rows])


def describe_row(row: EncodingRow) -> str:
    factor = row.compression_factor
    size = f"{times(factor)} smaller than" if factor > 1 else f"{times(1 / factor)} larger than"
    size = "as large as" if 0.95 < factor < 1.05 else size
    quality = "with no loss" if row.psnr >= PSNR_CAP else f"at {row.psnr:.1f} dB PSNR"
    if row.depth_rmse or row.zeros_lost:
        quality = f"with an RMSE of {row.depth_rmse:.2f} depth units"
        quality += f" and {row.zeros_lost:,} zeros lost"
    if row.agreement is not None:
        quality += f" and {row.agreement:.3f} agreement for {row.model} {row.precision}"
    return (
        f"{row.label} takes {human_bytes(row.bytes)}, {size} PNG, {quality}, and "
        f"loads {speed_phrase(row)} (pattern {row.pattern} with the {row.decoder} decoder)"
    )


def speed_phrase(row: EncodingRow) -> str:
    factor = row.load_time_factor
    if row.load_speed.side() == 0:
        return "as fast as PNG, within the noise"
    ratio = max(factor, 1 / factor)
    amount = times(ratio) if ratio >= 1.1 else f"{ratio:.2f}×"
    return f"{amount} {'faster' if factor > 1 else 'slower'} than PNG"


def sweep_verdict(rows: list[EncodingRow]) -> list[str]:
    """One sentence a source, for the first pattern and decoder in `rows`."""
    groups: dict[str, list[EncodingRow]] = {}
    for (source, *_), group in by_condition(rows).items():
        groups.setdefault(source, group)
    return [
        f"On {source}, {describe_row(balanced(group))}"
        + (f": the best balance of {counted(len(group), 'encoding')}." if len(group) > 1 else ".")
        for source, group in groups.items()
    ]


def row_warnings(rows: list[EncodingRow]) -> list[str]:
    """Peers that did not deliver the pixels that quality was scored on."""
    worst: dict[str, int] = defaultdict(int)
    for row in ok_rows(rows):
        worst[row.decoder] = max(worst[row.decoder], row.decoder_max_error)
    return [
        f"The {decoder} decoder's pixels differ by up to {gap} levels from those scored: it "
        "converts colour its own way or returns other frames (column decoder_max_error)."
        for decoder, gap in worst.items()
        if gap > _ROUNDING_LEVELS
    ]


def scoring_notes(model: ModelSpec, scored: dict[str, ScoredFacts]) -> list[str]:
    """What the model found on the original frames of each source."""
    notes = []
    for source, found in scored.items():
        if found["found_nobody"]:
            notes.append(model.blank_note(source))
        else:
            frames = counted(len(found["frames"]), "frame")
            notes.append(f"{model.name} is scored on {frames} across {source}.")
        if "cosine_distant" in found:
            notes.append(
                cosine_note(model.name, source, found["cosine_neighbours"], found["cosine_distant"])
            )
        notes += found["notes"]
    return list(dict.fromkeys(notes))


class Spread(NamedTuple):
    rows: list[EncodingRow]  # one for each source

    def span(self, measure: str) -> tuple[float, float, float]:
        """The least, the mean and the greatest."""
        values = [row[measure] for row in self.rows]
        return min(values), mean(values), max(values)


def spreads(rows: list[EncodingRow], like: EncodingRow) -> dict[Encoding, Spread]:
    """Of the encodings measured on several sources, in the run and conditions of the row `like`."""
    groups = defaultdict(list)
    for row in ok_rows(rows):
        if all(row[key] == like[key] for key in ("run", "pattern", "decoder", "precision")):
            groups[row.encoding].append(row)
    return {encoding: Spread(group) for encoding, group in groups.items() if len(group) > 1}


def best_spread(rows: list[EncodingRow]) -> Spread | None:
    """For several episodes or cameras: the encoding that is best balanced on average."""
    parts = [row for row in ok_rows(rows) if row.camera]
    if not (found := list(spreads(parts, parts[0]).values()) if parts else []):
        return None
    return found[most_balanced([_costs(one.rows).mean(axis=0) for one in found])]


def spread_verdict(rows: list[EncodingRow]) -> list[str]:
    if (best := best_spread(rows)) is None:
        return []
    size, quality, speed = map(best.span, ("compression_factor", "psnr", "load_time_factor"))
    error = f"at {quality[0]:.1f} to {quality[2]:.1f} dB PSNR"
    if best.rows[0].depth_rmse is not None:
        least, _, most = best.span("depth_rmse")
        error = f"with an RMSE of {least:.2f} to {most:.2f} depth units"
    return [
        f"Over {len(best.rows)} episodes and cameras, {best.rows[0].label} is the "
        f"best balance: {times(size[0])} to {times(size[2])} smaller than PNG, "
        f"{error}, loading {speed[0]:.1f}× to {speed[2]:.1f}× "
        f"as fast with the {best.rows[0].decoder} decoder."
    ]

"""What a sweep's rows come to, in a sentence."""

from collections import defaultdict

import numpy as np

from ..base.events import Record
from ..base.text import counted, human_bytes, times
from ..metrics.pixels import PSNR_CAP
from ..metrics.tradeoffs import most_balanced, pareto_front
from ..models.catalogue import FEATURE_MODEL
from .columns import encoding_of, ok_rows

# Load times compare only within one source, pattern and decoder.
CONDITIONS = ("source", "pattern", "decoder")
_ROUNDING_LEVELS = 8


def by_condition(rows: list[Record]) -> dict[tuple[str, ...], list[Record]]:
    groups = defaultdict(list)
    for row in ok_rows(rows):
        groups[tuple(row[key] for key in (*CONDITIONS, "precision"))].append(row)
    return groups


def front_of(rows: list[Record]) -> list[Record]:
    """The rows that none in their condition beats in size, PSNR and load speed at once."""
    return [
        row
        for group in by_condition(rows).values()
        for row, is_best in zip(group, pareto_front(_costs(group)), strict=True)
        if is_best
    ]


def balanced(rows: list[Record]) -> Record:
    return rows[most_balanced(_costs(rows))]


def _costs(rows: list[Record]) -> np.ndarray:
    return np.array([(row["bytes"], -row["psnr"], -row["load_time_factor"]) for row in rows])


def describe_row(row: Record) -> str:
    factor = row["compression_factor"]
    size = f"{times(factor)} smaller than" if factor > 1 else f"{times(1 / factor)} larger than"
    size = "as large as" if 0.95 < factor < 1.05 else size
    quality = "with no loss" if row["psnr"] >= PSNR_CAP else f"at {row['psnr']:.1f} dB PSNR"
    if row["depth_rmse"] or row["zeros_lost"]:
        quality = f"with an RMSE of {row['depth_rmse']:.2f} depth units"
        quality += f" and {row['zeros_lost']:,} zeros lost"
    if row["agreement"] is not None:
        quality += f" and {row['agreement']:.3f} agreement for {row['model']} {row['precision']}"
    return (
        f"{encoding_of(row).label} takes {human_bytes(row['bytes'])}, {size} PNG, {quality}, and "
        f"loads {speed_phrase(row)} (pattern {row['pattern']} with the {row['decoder']} decoder)"
    )


def factor_with_interval(row: Record) -> str:
    low, high = row["load_time_factor_low"], row["load_time_factor_high"]
    return f"{row['load_time_factor']:.2f} ({low:.2f}–{high:.2f})"


def speed_phrase(row: Record) -> str:
    factor = row["load_time_factor"]
    if row["load_time_factor_low"] <= 1 <= row["load_time_factor_high"]:
        return "as fast as PNG, within the noise"
    ratio = max(factor, 1 / factor)
    amount = times(ratio) if ratio >= 1.1 else f"{ratio:.2f}×"
    return f"{amount} {'faster' if factor > 1 else 'slower'} than PNG"


def sweep_verdict(rows: list[Record]) -> list[str]:
    """One sentence a source, for the first pattern and decoder in `rows`."""
    groups: dict[str, list[Record]] = {}
    for (source, *_), group in by_condition(rows).items():
        groups.setdefault(source, group)
    return [
        f"On {source}, {describe_row(balanced(group))}"
        + (f": the best balance of {counted(len(group), 'encoding')}." if len(group) > 1 else ".")
        for source, group in groups.items()
    ]


def row_warnings(rows: list[Record]) -> list[str]:
    """Peers that did not deliver the pixels that quality was scored on."""
    worst: dict[str, int] = defaultdict(int)
    for row in ok_rows(rows):
        worst[row["decoder"]] = max(worst[row["decoder"]], row["decoder_max_error"])
    return [
        f"The {decoder} decoder's pixels differ by up to {gap} levels from those scored: it "
        "converts colour its own way or returns other frames (column decoder_max_error)."
        for decoder, gap in worst.items()
        if gap > _ROUNDING_LEVELS
    ]


def nobody_note(model: str, source: str) -> str:
    return (
        f"{model} finds nobody in the original frames of {source}, so there is no agreement to "
        f"measure. For footage without people, use the feature model {FEATURE_MODEL}."
    )


def cosine_note(model: str, source: str, context: Record) -> str:
    return (
        f"For scale: in {source}, {model}'s features have a cosine of "
        f"{context['cosine_neighbours']:.3f} between neighbouring frames, and "
        f"{context['cosine_distant']:.3f} between distant ones."
    )


def judging_notes(judged: dict[str, Record]) -> list[str]:
    """What a sweep's model found on the original frames of each source."""
    notes = []
    for source, found in judged.items():
        model = found["model"]
        if found["found_nobody"]:
            notes.append(nobody_note(model, source))
        else:
            notes.append(
                f"{model} is scored on {counted(len(found['frames']), 'frame')} across {source}."
            )
        if "cosine_distant" in found:
            notes.append(cosine_note(model, source, found))
        notes += found["notes"]
    return list(dict.fromkeys(notes))

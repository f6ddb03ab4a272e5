"""Which precision to ship, in a sentence, and what else the rows say."""

from pathlib import Path

from ...metrics.contention import TOO_NOISY
from ...models.options import FP32, is_excessive, short_name
from ...runs.rows import ok_rows
from ..model_spec import cosine_note
from .rows import VariantRow, WorstCase, by_model, timed_rows
from .spec import QuantizeSpec

# The target is held on the calibration frames; others score a little lower by chance.
_SLACK = 0.02


def is_timing_trusted(rows: list[VariantRow]) -> bool:
    return not any(row.was_busy for row in timed_rows(rows))


def precision_verdict(rows: list[VariantRow], target: float) -> list[str]:
    advice = [f"For {own[0].model}, {_advice(own, target)}." for own in by_model(timed_rows(rows))]
    return advice if is_timing_trusted(rows) else [TOO_NOISY, *advice]


def winner(rows: list[VariantRow], target: float) -> VariantRow | None:
    """Of one model's timed rows: the fastest faithful one that clearly beats FP32, or else FP32."""
    faster = [row for row in faithful_rows(rows, target) if _side(row) > 0]
    if not faster or not is_timing_trusted(rows):
        return next((row for row in rows if row.precision == FP32), None)
    fastest = max(faster, key=lambda row: row.speedup)
    tied = [row for row in faster if fastest.speed.over(row.speed).side() == 0]
    return max(tied, key=lambda row: row["agreement"])


def why_not(row: VariantRow, best: VariantRow | None, target: float) -> str:
    """The limit that a row fails, in a few words. Without a `best`, FP32 stays and has no row."""
    if row is best:
        return ""
    if row.precision != FP32:
        if row.agreement is None:
            return "accuracy unknown"
        if _agrees_too_little(row, target):
            return f"agreement below {target - _SLACK:g}"
        if is_excessive(_drift(row), target):
            return "scores drift"
    if row.latency_ms is None:
        return "not timed"
    if row.was_busy or not row.speed.is_known:
        return "too noisy" if row.was_busy else "too few runs"
    if best is None or best.precision == FP32:
        return "slower" if _side(row) < 0 else "a tie"
    if row.precision == FP32 or (side := row.speed.over(best.speed).side()) < 0:
        return "slower"
    return "a tie" if side == 0 else "no clear gain over FP32"


def objections(rows: list[VariantRow], target: float) -> list[str]:
    """Each row's `why_not`, against its own model's winner."""
    best = {own[0].model: winner(timed_rows(own), target) for own in by_model(rows)}
    return [why_not(row, best[row.model], target) for row in rows]


def _advice(rows: list[VariantRow], target: float) -> str:
    def where(row: VariantRow) -> str:
        own, first = (short_name(one.provider) for one in (row, rows[0]))
        place = "on this CPU" if own == "CPU" else f"on {own}"
        return place if own == first else f"{place} (with {rows[0].name} on {first})"

    is_trusted = is_timing_trusted(rows)
    if (main := main_variant(rows)) is None:
        time = f"{rows[0].latency_ms:.1f} ms {where(rows[0])}"
        return f"FP32 takes {time}" if is_trusted else f"FP32 took {time} while it was busy"
    if (best := winner(rows, target)) and best.precision != FP32:
        return f"ship {best.name}: it is {_pace(best)} {where(best)}, {_size_and_agreement(best)}"
    if not is_trusted:
        sentence = f"the speed of {main.name} is unknown"
    elif not main.speed.is_known:
        sentence = f"{main.name} has too few timed runs to tell its speed"
    else:
        sentence = f"{main.name} is {_pace(main)} {where(main)}"
    joint = "but" if is_trusted and _side(main) > 0 else "and"
    if main.agreement is None:
        return f"{sentence}, {joint} its accuracy is unknown"
    if flaw := flaw_of(main, target):
        sentence += f", {joint} {flaw}"
    if not (faithful := faithful_rows(rows, target)):
        return f"{sentence}; keep FP32"
    smallest = min(faithful, key=lambda row: row.bytes)
    saving = f"{smallest.name} is {_size_and_agreement(smallest)}"
    return f"{sentence}; keep FP32, unless size matters: {saving}"


def main_variant(rows: list[VariantRow]) -> VariantRow | None:
    """The one that most users ask about."""
    variants = [row for row in rows if row.precision != FP32]
    return min(variants, key=lambda row: row.precision != "int8", default=None)


def faithful_rows(rows: list[VariantRow], target: float) -> list[VariantRow]:
    scored = (row for row in rows if row.precision != FP32 and row.agreement is not None)
    return [row for row in scored if not flaw_of(row, target)]


def flaw_of(row: VariantRow, target: float) -> str | None:
    if _agrees_too_little(row, target):
        return f"its agreement is only {row.agreement:.3f}"
    if is_excessive(drift := _drift(row), target):
        return f"its scores or confidences are off by {drift:.2f}"
    return None


def _agrees_too_little(row: VariantRow, target: float) -> bool:
    return row.agreement is not None and row.agreement < target - _SLACK


def _drift(row: VariantRow) -> float:
    return max(row.score_drift or 0, row.confidence_drift or 0)


def _side(row: VariantRow) -> int:
    return row.speed.side()


def _pace(row: VariantRow) -> str:
    if _side(row) == 0:
        return "as fast as FP32, within the noise,"
    factor = row.speedup
    return f"{max(factor, 1 / factor):.2f}× {'faster' if factor > 1 else 'slower'} than FP32"


def _size_and_agreement(row: VariantRow) -> str:
    share = row.bytes / row.fp32_bytes
    return f"{share:.0%} of the size, with agreement {row.agreement:.3f}"


def precision_notes(rows: list[VariantRow], spec: QuantizeSpec, shared: int) -> list[str]:
    notes, source, models = [], spec.data.name, {one.name: one for one in spec.models}
    if shared:
        notes.append(
            f"{shared} of the scored frames are also calibration frames, which flatters INT8."
        )
    for row in ok_rows(rows):
        notes += row.fallbacks
        if row.is_blank:
            notes.append(models[row.model].blank_note(source))
        if row.cosine_neighbours is not None and row.cosine_distant is not None:
            notes.append(cosine_note(row.model, source, row.cosine_neighbours, row.cosine_distant))
        if (recipe := row.recipe).get("holds") is False:
            notes.append(
                f"No choice of layers holds the target {recipe['target']:g} for {row.model}; "
                f"int8 is the nearest, with {recipe['agreement']:.3f} on the calibration frames. "
                "It does not replace an earlier int8 variant."
            )
        if row.precision == "fp16" and row.provider.startswith("CPU"):
            notes.append(
                "Most CPUs compute FP16 graphs in FP32. There FP16 only saves space, and a GPU's "
                "results will differ a little more."
            )
    return list(dict.fromkeys(notes))


def case_caption(case: WorstCase) -> str:
    """For one of a variant's worst frames."""
    counts = {"lost": case["lost"], "invented": case["invented"]}
    changes = "".join(f", {count} {what}" for what, count in counts.items() if count)
    return f"{Path(case['image']).name}: agreement {case['agreement']:.3f}{changes}"


def case_pictures(row: VariantRow, case: WorstCase) -> dict[str, Path]:
    """FP32's and the variant's; or just the frame. Empty if they are gone."""
    folder = Path(row.path).parent.with_name(f"{row.precision}-worst")
    sides = ["fp32", row.precision] if len(case["pictures"]) == 2 else ["frame"]
    pairs = zip(sides, case["pictures"], strict=True)
    return {side: folder / name for side, name in pairs if (folder / name).exists()}

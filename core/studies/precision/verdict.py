"""Which precision to ship, in a sentence, and what else the rows say."""

from pathlib import Path

from ...models.options import is_excessive, short_name
from ...runs.rows import ok_rows
from ..model_spec import cosine_note
from .rows import VariantRow, WorstCase, by_model, timed_rows
from .spec import QuantizeSpec

# The target is held on the calibration frames; others score a little lower by chance.
_SLACK = 0.02


def precision_verdict(rows: list[VariantRow], target: float) -> list[str]:
    return [f"For {own[0].model}, {_advice(own, target)}." for own in by_model(timed_rows(rows))]


def _advice(rows: list[VariantRow], target: float) -> str:
    def where(row: VariantRow) -> str:
        own, first = (short_name(one.provider) for one in (row, rows[0]))
        place = "on this CPU" if own == "CPU" else f"on {own}"
        return place if own == first else f"{place} (with {_name(rows[0])} on {first})"

    variants = [row for row in rows if row.precision != "fp32"]
    if not variants:
        return f"FP32 takes {rows[0].latency_ms:.1f} ms {where(rows[0])}"
    faithful = [row for row in variants if row.agreement is not None and not _flaw(row, target)]
    if faster := [row for row in faithful if _side(row) > 0]:
        best = max(faster, key=lambda row: row.speedup)
        return f"ship {_name(best)}: it is {_pace(best)} {where(best)}, {_size_and_agreement(best)}"
    main = next((row for row in variants if row.precision == "int8"), variants[0])
    sentence = f"{_name(main)} is {_pace(main)} {where(main)}"
    if main.agreement is None:
        return f"{sentence}, but its accuracy is unknown"
    if flaw := _flaw(main, target):
        joint = "but" if _side(main) > 0 else "and"
        sentence += f", {joint} {flaw}"
    if not faithful:
        return f"{sentence}; keep FP32"
    smallest = min(faithful, key=lambda row: row.bytes)
    saving = f"{_name(smallest)} is {_size_and_agreement(smallest)}"
    return f"{sentence}; keep FP32, unless size matters: {saving}"


def _flaw(row: VariantRow, target: float) -> str | None:
    if (row.agreement or 0) < target - _SLACK:
        return f"its agreement is only {row.agreement:.3f}"
    drift = max(row.score_drift or 0, row.confidence_drift or 0)
    return (
        f"its scores or confidences are off by {drift:.2f}" if is_excessive(drift, target) else None
    )


def _side(row: VariantRow) -> int:
    return row.interval("speedup").side()


def _name(row: VariantRow) -> str:
    return row.precision.upper().replace("PLAIN", "plain")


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

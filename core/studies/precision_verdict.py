"""Which precision to ship, in a sentence, and what else the rows say."""

from collections import defaultdict
from pathlib import Path

from ..base.events import Record
from ..models.placement import short_name
from ..models.precision.drift import excessive_drift
from .columns import ok_rows
from .verdict import cosine_note, nobody_note

# The target is held on the calibration frames; others score a little lower by chance.
_SLACK = 0.02
_TIE = 0.02  # two loads of one file can differ in speed by this much


def by_model(rows: list[Record]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for row in ok_rows(rows):
        groups[row["model"]].append(row)
    return groups


def precision_verdict(rows: list[Record], target: float) -> list[str]:
    timed = [row for row in rows if row["latency_ms"] is not None]
    return [f"For {model}, {_advice(group, target)}." for model, group in by_model(timed).items()]


def _advice(rows: list[Record], target: float) -> str:
    def where(row: Record) -> str:
        own, first = (short_name(one["provider"]) for one in (row, rows[0]))
        place = "on this CPU" if own == "CPU" else f"on {own}"
        return place if own == first else f"{place} (with {_name(rows[0])} on {first})"

    variants = [row for row in rows if row["precision"] != "fp32"]
    if not variants:
        return f"FP32 takes {rows[0]['latency_ms']:.1f} ms {where(rows[0])}"
    faithful = [row for row in variants if row["agreement"] is not None and not _flaw(row, target)]
    if faster := [row for row in faithful if row["speedup_low"] > 1 + _TIE]:
        best = max(faster, key=lambda row: row["speedup"])
        return f"ship {_name(best)}: it is {_pace(best)} {where(best)}, {_size_and_agreement(best)}"
    main = next((row for row in variants if row["precision"] == "int8"), variants[0])
    sentence = f"{_name(main)} is {_pace(main)} {where(main)}"
    if main["agreement"] is None:
        return f"{sentence}, but its accuracy is unknown"
    if flaw := _flaw(main, target):
        joint = "but" if main["speedup_low"] > 1 + _TIE else "and"
        sentence += f", {joint} {flaw}"
    if not faithful:
        return f"{sentence}; keep FP32"
    smallest = min(faithful, key=lambda row: row["bytes"])
    saving = f"{_name(smallest)} is {_size_and_agreement(smallest)}"
    return f"{sentence}; keep FP32, unless size matters: {saving}"


def _flaw(row: Record, target: float) -> str | None:
    if row["agreement"] < target - _SLACK:
        return f"its agreement is only {row['agreement']:.3f}"
    drift = excessive_drift(row, target)
    return f"its scores or confidences are off by {drift:.2f}" if drift else None


def _name(row: Record) -> str:
    return str(row["precision"]).upper().replace("PLAIN", "plain")


def _pace(row: Record) -> str:
    if row["speedup_low"] - _TIE <= 1 <= row["speedup_high"] + _TIE:
        return "as fast as FP32, within the noise,"
    factor = row["speedup"]
    return f"{max(factor, 1 / factor):.2f}× {'faster' if factor > 1 else 'slower'} than FP32"


def _size_and_agreement(row: Record) -> str:
    share = row["bytes"] / row["samples"]["fp32_bytes"]
    return f"{share:.0%} of the size, with agreement {row['agreement']:.3f}"


def precision_notes(rows: list[Record], source: str, summary: Record) -> list[str]:
    notes = []
    if shared := summary.get("frames_in_both"):
        notes.append(
            f"{shared} of the scored frames are also calibration frames, which flatters INT8."
        )
    for row in ok_rows(rows):
        samples, recipe = row["samples"], row["samples"]["recipe"]
        notes += samples["fallbacks"]
        if samples["found_nobody"]:
            notes.append(nobody_note(row["model"], source))
        if row["cosine_distant"] is not None:
            notes.append(cosine_note(row["model"], source, row))
        if recipe.get("holds") is False:
            notes.append(
                f"No choice of layers holds the target {recipe['target']:g} for {row['model']}; "
                f"int8 is the nearest, with {recipe['agreement']:.3f} on the calibration frames. "
                "It does not replace an earlier int8 variant."
            )
        if row["precision"] == "fp16" and row["provider"].startswith("CPU"):
            notes.append(
                "Most CPUs compute FP16 graphs in FP32. There FP16 only saves space, and a GPU's "
                "results will differ a little more."
            )
    return list(dict.fromkeys(notes))


def case_caption(case: Record) -> str:
    """For one of a variant's worst frames."""
    changes = "".join(f", {case[what]} {what}" for what in ("lost", "invented") if case[what])
    return f"{Path(case['image']).name}: agreement {case['agreement']:.3f}{changes}"


def case_pictures(row: Record, case: Record) -> dict[str, Path]:
    """FP32's and the variant's; for features, just the frame. Empty if they are gone."""
    folder = Path(row["path"]).parent.with_name(f"{row['precision']}-worst")
    sides = ["fp32", row["precision"]] if len(case["pictures"]) == 2 else ["frame"]
    pairs = zip(sides, case["pictures"], strict=True)
    return {side: folder / name for side, name in pairs if (folder / name).exists()}

"""Which precision to ship, at a glance."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...base.text import counted, human_bytes
from ...models.options import FP32
from ...reports.headline import Headline, KeyFigure
from ...runs.rows import OK
from .rows import FEW_FRAMES, MEASURES, VariantRow, by_model, timed_rows
from .verdict import faithful_rows, flaw_of, is_timing_trusted, main_variant, winner

_MOST_FIGURES = 4


class _Finding(NamedTuple):
    advice: str
    because: str
    row: VariantRow  # that the figures are of
    tone: Literal["good", "neutral", "caution"] = "good"


def precision_headline(
    rows: list[VariantRow], target: float, is_over: bool, doubts: Sequence[str] = ()
) -> Headline | None:
    """None until the variants have been timed. Any `doubts` about the run make it cautious."""
    failed = [row for row in rows if row.status != OK]
    if not (models := by_model(timed_rows(rows))):
        if is_over and failed and len(failed) == len(rows):
            return Headline("Nothing could be measured", failed[0].error or "", tone="bad")
        return None
    is_trusted = is_timing_trusted(rows)
    findings = [_finding(own, target, is_trusted) for own in models]
    doubts = list(doubts)
    if failed:
        doubts.append(f"{len(failed)} of {counted(len(rows), 'variant')} failed.")
    if (frames := min(own[0].frames for own in models)) < FEW_FRAMES and findings[0].row.agreement:
        doubts.append(f"Agreement on only {counted(frames, 'frame')} is a rough guide.")
    tones = {one.tone for one in findings}
    tone = findings[0].tone if len(tones) == 1 and not doubts else "caution"
    if len(findings) == 1:
        advice, because, row, _ = findings[0]
        detail, figures = f"For {row.model}, {because}.", _figures(row, is_trusted)
    else:
        advice, detail = _for_several(findings)
        figures = tuple(map(_of_model, models[:_MOST_FIGURES], findings))
    return Headline(advice, " ".join([detail, *doubts]), figures, tone)


def _finding(rows: list[VariantRow], target: float, is_trusted: bool) -> _Finding:
    if (row := main_variant(rows)) is None:
        tone: Literal["neutral", "caution"] = "neutral" if is_trusted else "caution"
        return _Finding("Keep FP32 for now", "no other precision was measured", rows[0], tone)
    if row.agreement is None:
        because = "FP32 finds nothing in these frames, so accuracy is unknown"
        return _Finding("Measure on other frames", because, row, "caution")
    if not (faithful := faithful_rows(rows, target)):
        because = f"{row.name} changes the answers too much: {flaw_of(row, target)}"
        return _Finding("Keep FP32", because, row, "good" if is_trusted else "caution")
    smallest = min(faithful, key=lambda one: one.bytes)
    if not is_trusted:
        because = f"{smallest.name} keeps the answers, but a busy machine hid its speed"
        return _Finding("Measure again when the machine is idle", because, smallest, "caution")
    if (best := winner(rows, target)) and best.precision != FP32:
        because = f"{best.name} is clearly faster here, and its answers hardly change"
        return _Finding(f"Ship {best.name}", because, best)
    if not smallest.speed.is_known:
        because = f"{smallest.name} keeps the answers, but its speed is unknown"
        return _Finding("Measure again with more timed runs", because, smallest, "caution")
    pace = "slower" if smallest.speed.side() < 0 else "no faster"
    because = f"{smallest.name} is smaller and keeps the answers, but is {pace} here"
    if row not in faithful:
        because += f"; {row.name} changes them too much"
    return _Finding("Keep FP32, unless size matters", because, smallest)


def _for_several(findings: list[_Finding]) -> tuple[str, str]:
    """The advice, and its detail."""
    models: dict[str, list[str]] = {}
    for one in findings:
        models.setdefault(one.advice, []).append(one.row.model)
    if len(models) == 1:
        return findings[0].advice, f"That goes for {' and '.join(models[findings[0].advice])}."
    detail = " ".join(f"{' and '.join(names)}: {advice}." for advice, names in models.items())
    if shipped := sum(one.advice.startswith("Ship") for one in findings):
        return f"Ship a lower precision of {shipped} of {len(findings)} models", detail
    return "Keep FP32 for now", detail


def _figures(row: VariantRow, is_trusted: bool) -> tuple[KeyFigure, ...]:
    size = f"{row.name}'s ONNX files take {human_bytes(row.bytes)}"
    figures = []
    if row.precision == FP32:
        figures.append(KeyFigure("Size", human_bytes(row.bytes), f"{size}."))
    else:
        if is_trusted and row.speed.is_known:
            meaning = f"Times FP32's, with its 95% interval: {row.speed}. Above 1 is faster."
            figures.append(KeyFigure(f"{row.name} speed", f"{row.speedup:.2f}×", meaning))
        meaning = f"{size}, and FP32's {human_bytes(row.fp32_bytes)}."
        figures.append(KeyFigure(f"{row.name} size", f"{row.bytes / row.fp32_bytes:.0%}", meaning))
        if row.agreement is not None:
            meaning = MEASURES["agreement"].help
            figures.append(KeyFigure("Agreement", f"{row.agreement:.3f}", meaning))
    if is_trusted:
        meaning = f"{row.name}: {MEASURES['latency_ms'].help}"
        figures.append(KeyFigure(f"{row.name} latency", _latency(row), meaning))
    figures.append(KeyFigure("Frames", f"{row.frames:,}", "Those that it was scored on."))
    return tuple(figures[:_MOST_FIGURES])


def _of_model(rows: list[VariantRow], finding: _Finding) -> KeyFigure:
    """Its latency at the precision to ship; its size, where the timings decide nothing."""
    row = finding.row if finding.advice.startswith("Ship") else rows[0]
    value = human_bytes(row.bytes) if row.was_busy else _latency(row)
    meaning = f"{'Size' if row.was_busy else 'Latency'} as {row.name}. Here {finding.because}."
    return KeyFigure(f"{row.model} {row.name}", value, meaning)


def _latency(row: VariantRow) -> str:
    return (
        f"{row.latency_ms:,.{0 if row.latency_ms >= 100 else 1 if row.latency_ms >= 1 else 2}f} ms"
    )

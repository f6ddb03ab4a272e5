"""What an encoding does to a model's answers, in the task's terms, and whether that is sure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...base.steps import Record
from ...base.text import counted
from ...models.terms import LEAST_FRAMES
from ...reports.headline import KeyFigure
from ..evidence import (
    WITH_LABELS,
    Doubt,
    agreement_in_words,
    mostly_empty,
    too_few_frames,
    wrong_measure,
)
from .rows import MEASURES, EncodingRow
from .spec import ScoredFacts

_OF_ANSWERS = (
    *("agreement", "clear_flips", "thin_flips", "divergence"),
    *("boxes_lost", "boxes_invented", "boxes_relabelled", "box_drift", "score_drift"),
    *("accuracy", "accuracy_change", "top5_accuracy", "ap", "ap_change"),
)


NOTHING_FOUND = Doubt(
    "nothing to compare",
    "FP32 finds nothing in the original frames",
    "Bring frames that show what the model finds.",
)


class Effect(NamedTuple):
    label: str
    value: str
    interval: str
    meaning: str


def blind_measure(mark: float, scored: Iterable[ScoredFacts]) -> Doubt | None:
    """Where no agreement, on however many frames, would show that the answers hold."""
    doubts = (
        wrong_measure(mark, one.get("cosine_distant"), one.get("looks_like")) for one in scored
    )
    return next(filter(None, doubts), None)


def empty_frames(rows: Sequence[EncodingRow]) -> Doubt | None:
    """Of the rows together. Earlier releases did not count their empty frames."""
    known = [row for row in rows if row.frames_compared is not None]
    frames = sum(row.model_frames or 0 for row in known)
    return mostly_empty(frames, sum(row.frames_compared or 0 for row in known))


def thin_evidence(row: EncodingRow, mark: float) -> Doubt | None:
    """For a row whose agreement reaches the mark."""
    frames, agreement = row.model_frames or 0, row.agreement or 0
    doubt = too_few_frames(row.terms, mark, frames, agreement, row.agreement_low)
    if doubt and frames >= LEAST_FRAMES and agreement < 1:
        return doubt._replace(remedy=f"{doubt.remedy.rstrip('.')}, or try a higher quality.")
    return doubt


def doubt_sentence(doubt: Doubt, model: str | None, encoding: str) -> str:
    return f"{model} cannot vouch for {encoding}: {doubt.because}. {doubt.remedy}"


def agreement_of(row: EncodingRow) -> str:
    return agreement_in_words(row.terms, row.agreement or 0, row.agreement_low, row.agreement_high)


def effect_sentence(row: EncodingRow, exact: Record, which: str) -> str | None:
    """`exact` has the label columns of FP32 on the originals."""
    parts = [row.changes]
    for name, words in WITH_LABELS.items():
        if row[name] is not None and name in exact:
            unit = MEASURES[name].unit
            text = f"{words} on your labels is {row[name]:.1f}{unit} ({span_of(row, name)}), "
            text += f"against FP32's {exact[name]:.1f}{unit} on the originals"
            if (change := row[f"{name}_change"]) is not None:
                text += f": {change:+.1f} points ({span_of(row, f'{name}_change')})"
            parts.append(text)
    if not any(parts):
        return None
    frames = counted(row.model_frames or 0, "frame")
    return f"On {frames} {which}, {'; '.join(filter(None, parts))}."


def span_of(row: EncodingRow, name: str) -> str | None:
    """A column's 95% interval."""
    if row[f"{name}_low"] is None:
        return None
    style = row.measure(name).format
    low, high = (format(end, style) for end in row.interval(name)[1:])
    return f"{low} to {high}" if style.startswith("+") else f"{low.removesuffix('%')}–{high}"


def effect_figures(row: EncodingRow, exact: Record) -> list[Effect]:
    """The task's own columns, and those against labels beside FP32's on the originals."""
    if not (row.terms.is_count or exact):
        return []
    figures = []
    for name in (name for name in _OF_ANSWERS if row[name] is not None):
        measure, interval = row.measure(name), span_of(row, name) or ""
        value = f"{row[name]:{measure.format}}{'%' if measure.unit == '%' else ''}"
        value += f" of {row.reference_boxes:,}" if name == "boxes_lost" else ""
        interval += f"; originals {exact[name]:{measure.format}}" if name in exact else ""
        figures.append(Effect(measure.label, value, interval, measure.help))
    return figures


def answer_figures(rows: Sequence[EncodingRow], addition: str) -> list[KeyFigure]:
    """The worst row's agreement, and its change against labels."""
    figures = []
    for name in ("agreement", "accuracy_change", "ap_change"):
        if scored := [row for row in rows if row[name] is not None]:
            row = min(scored, key=lambda row: row[name])
            measure, span = row.measure(name), span_of(row, name)
            value = (
                row.terms.shown(row[name]) if name == "agreement" else f"{row[name]:+.1f} points"
            )
            interval = f" Its 95% interval is {span}." if span else ""
            figures.append(KeyFigure(measure.label, value, measure.help + interval + addition))
    return figures

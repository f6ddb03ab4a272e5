"""The answer of a sweep or a recommendation at a glance."""

from collections.abc import Sequence
from typing import NamedTuple

from ...base.text import human_bytes, times
from ...metrics.intervals import Ratio
from ...metrics.pixels import PSNR_CAP
from ...reports.headline import Headline, KeyFigure
from ...runs.store import Run
from ...video.size_notes import SMALLER
from ...video.sizes import size_label
from ..evidence import Doubt
from .effects import agreement_of, answer_figures
from .limits import PROBE
from .pick import SIZE_MARGIN
from .probe.belief import error_in_words
from .rows import MEASURES, EncodingRow
from .verdict import pace, resizing_notes

_MOST_NAMED = 2


class Finding(NamedTuple):
    """For one dataset or camera: the encoding to take, or else the one that came nearest."""

    name: str
    row: EncodingRow
    bytes: int  # of all its frames, in that encoding
    bytes_today: int
    is_estimate: bool  # those are scaled up from some of the frames
    speed: Ratio | None  # against today
    is_advised: bool
    objection: str | None  # the limit that it misses
    cameras: int = 1
    mark: float | None = None  # that the model's agreement was held to
    doubt: Doubt | None = None  # why the model cannot vouch for the row
    is_for_speed: bool = False
    judge: str = "model"  # whose doubt that is


def unvouched(judge: str) -> str:
    return f"The {judge} cannot vouch for any encoding"


def headline_of(run: Run, findings: Sequence[Finding], doubts: Sequence[str]) -> Headline:
    if not findings:
        if run.is_active:
            return Headline(
                "Measuring…", "The best encoding so far will show here.", tone="neutral"
            )
        if run.status in ("done", "failed"):
            return Headline("Nothing could be measured", tone="bad")
        return Headline("No answer: it stopped before the first row", tone="caution")
    headline = Headline(
        _advice(findings, run.status == "done"),
        " ".join([_detail(findings), *_on_answers(findings), *_on_size(findings), *doubts]),
        _figures(findings),
        next_step=next((one.doubt.remedy for one in findings if one.doubt), ""),
    )
    if run.is_active:
        return headline._replace(tone="neutral")
    is_doubtful = (
        doubts or run.status != "done" or any(one.objection or one.doubt for one in findings)
    )
    return headline._replace(tone="caution") if is_doubtful else headline


def _advice(findings: Sequence[Finding], is_final: bool) -> str:
    advised = [one for one in findings if one.is_advised]
    if not advised:
        if not is_final:
            return "So far, nothing beats what you have"
        if all(one.objection and one.doubt for one in findings):
            return unvouched(findings[0].judge)
        if all(one.objection for one in findings):
            return "Nothing meets the limits"
        return "Keep what you have"
    codecs = " and ".join(dict.fromkeys(one.row.encoding.traits.label for one in advised))
    if len(sizes := {one.row.size for one in advised}) == 1 and (size := sizes.pop()):
        codecs += f" at {size_label(size)}"
    gain = _gain(advised)
    if not is_final:
        return f"Best so far: {codecs}" + (gain and f", {gain}")
    count = sum(max(1, one.cameras) for one in findings)
    kinds = "cameras" if all(one.row.camera for one in findings) else "datasets"
    what = "it" if count == 1 else f"both {kinds}" if count == 2 else f"all {count} {kinds}"
    if len(advised) < len(findings):
        what = advised[0].name if len(advised) == 1 else f"{len(advised)} of {count} {kinds}"
    store = "By picture alone, store" if any(one.doubt for one in advised) else "Store"
    return f"{store} {what} as {codecs}" + (gain and f": {gain}")


def _gain(findings: Sequence[Finding]) -> str:
    """An encoding that saves no space was chosen for its speed."""
    today, then = _sizes(findings)
    if today >= then * (1 + SIZE_MARGIN) and not findings[0].is_for_speed:
        return f"{times(today / then)} smaller"
    speed = _slowest(findings)
    return f"loads {pace(speed)}" if speed and speed.side() > 0 else ""


def _detail(findings: Sequence[Finding]) -> str:
    first = findings[0]
    if len(findings) > 1:
        choices = [one.row.label if one.is_advised else "keep it" for one in findings]
        if len(set(choices)) == 1:
            return f"{choices[0]}." if first.is_advised else "No encoding does better on any."
        each = [f"{one.name}: {choice}" for one, choice in zip(findings, choices, strict=True)]
        more = len(each) - _MOST_NAMED
        return "; ".join(each[:_MOST_NAMED]) + (f"; and {more} more." if more > 0 else ".")
    if first.is_advised:
        return f"{'Best' if first.doubt else 'Best within the limits'}: {first.row.label}."
    if first.objection:
        return f"Keep what you have. Nearest: {first.row.label} ({first.objection})."
    outcome = "is larger" if first.bytes > first.bytes_today else "saves too little"
    outcome = "gains too little speed" if first.is_for_speed else outcome
    return f"Even {first.row.label} {outcome}."


def _on_size(findings: Sequence[Finding]) -> list[str]:
    notes = [note for one in findings if one.is_advised for note in resizing_notes(one.row)]
    return [SMALLER] if SMALLER in notes else []


def _on_answers(findings: Sequence[Finding]) -> list[str]:
    """What keeps the model from vouching; or else, of one finding, its count against its mark."""
    if doubt := next((one.doubt for one in findings if one.doubt), None):
        return [f"But {doubt.because}."]
    row, mark = findings[0].row, findings[0].mark
    if len(findings) > 1 or mark is None or not row.terms.is_count:
        return []
    return [f"{agreement_of(row).capitalize()}; the mark is {row.terms.shown(mark)}."]


def _sizes(findings: Sequence[Finding]) -> tuple[int, int]:
    return sum(one.bytes_today for one in findings), sum(one.bytes for one in findings)


def _slowest(findings: Sequence[Finding]) -> Ratio | None:
    speeds = [one.speed for one in findings if one.speed]
    return min(speeds) if len(speeds) == len(findings) else None


def _figures(findings: Sequence[Finding]) -> tuple[KeyFigure, ...]:
    advised = [one for one in findings if one.is_advised]
    shown = advised or findings
    today, then = _sizes(shown)
    about, how = "", "."
    if any(one.is_estimate for one in shown):
        about, how = "≈ ", ", estimated from the frames that were measured."
    what = "those that are advised to change" if len(shown) < len(findings) else "all the frames"
    what += ", without the dataset's other files," if shown[0].row.camera else ""
    now = KeyFigure("Size now", about + human_bytes(today), f"What {what} take today{how}")
    size = KeyFigure(
        "New size" if advised else "Best tried",
        about + human_bytes(then),
        f"What {what} would take, against {human_bytes(today)} today{how}",
    )
    quality = _quality([one.row for one in shown])
    has_labels = any(
        one.row.accuracy_change is not None or one.row.ap_change is not None for one in shown
    )
    return (now, size, *(quality[-2:] if has_labels else quality[:2]), _loading(shown))[-4:]


def _quality(rows: Sequence[EncodingRow]) -> list[KeyFigure]:
    figures, of_several = [], " Of several, this is the worst." if len(rows) > 1 else ""
    if psnrs := [row.psnr for row in rows if row.depth_rmse is None]:
        value = "no loss" if min(psnrs) >= PSNR_CAP else f"{min(psnrs):.1f} dB"
        where = f", both at {size_label(size)}" if (size := rows[0].train_size) else ""
        meaning = f"PSNR against what you have{where}. Above 40 dB, the loss is hard to see."
        figures.append(KeyFigure("Picture", value, meaning + of_several))
    if errors := [row.depth_rmse for row in rows if row.depth_rmse is not None]:
        value = f"{max(errors):.1f} mm" if max(errors) else "none"
        meaning = "The RMSE where the original has a reading, if its values are millimetres."
        figures.append(KeyFigure("Depth error", value, meaning + of_several))
    if probed := [row for row in rows if row.probe_error is not None]:
        row, measure = max(probed, key=lambda row: row[PROBE]), MEASURES[PROBE]
        meaning = f"{measure.help} With its 95% interval: {error_in_words(row)}.{of_several}"
        figures.append(KeyFigure(measure.label, f"{row[PROBE] - 1:+.1%}", meaning))
    return figures + answer_figures(rows, of_several)


def _loading(findings: Sequence[Finding]) -> KeyFigure:
    row = findings[0].row
    how = f"in the pattern {row.pattern} with the {row.decoder} decoder."
    if speed := _slowest(findings):
        value = pace(speed) if speed.side() else "as fast"
        return KeyFigure("Loading", value, f"How fast frames load against what you have, {how}")
    if any(one.row.is_noisy for one in findings):
        return KeyFigure("Loading", "too noisy", "The machine was busy. Run again when it is idle.")
    slowest = max(one.row.load_ms for one in findings)
    return KeyFigure("Loading", f"{slowest:.2f} ms", f"The time to load one frame, {how}")

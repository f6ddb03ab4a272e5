"""Which loader to use, at a glance."""

from ...base.text import counted, times
from ...reports.headline import Headline, KeyFigure
from ...runs.rows import ok_rows, varying
from ...runs.store import ACTIVE
from . import REFERENCE, VARIANTS
from .rows import LoaderRow
from .sample_verdict import samples_headline
from .verdict import LEAST_AGREEMENT, is_timing_trusted, tied_with, winner

_MEASURES = LoaderRow.measures()


def loaders_headline(rows: list[LoaderRow], status: str, skipped: int = 0) -> Headline | None:
    if not (measured := ok_rows(rows)):
        if rows and status not in ACTIVE:
            return Headline("Nothing could be measured", rows[0].error or "", tone="bad")
        return None
    headline = (samples_headline if measured[0].is_of_samples else _of_measured)(measured)
    if status in ACTIVE:
        headline = headline._replace(
            detail=f"{headline.detail} Other settings are still to be measured.",
            tone="neutral" if headline.tone == "good" else headline.tone,
        )
    # A variant that does not suit the data, as video does not suit mixed sizes, is no failure.
    failed = dict.fromkeys(row.variant for row in rows if row.status == "failed")
    doubts = [f"{' and '.join(failed)} failed."] if failed else []
    doubts += [f"{counted(skipped, 'image')} could not be read."] if skipped else []
    doubts += [] if status in ("done", *ACTIVE) else ["The run stopped before its end."]
    if doubts:
        return headline._replace(detail=" ".join([headline.detail, *doubts]), tone="caution")
    return headline


def _of_measured(rows: list[LoaderRow]) -> Headline:
    is_trusted = is_timing_trusted(rows)
    if (best := winner(rows)) is None:
        nearest = max(rows, key=lambda row: row["agreement"])
        detail = (
            f"Each of these changes what a model sees: even {nearest.variant} stays below an "
            f"agreement of {LEAST_AGREEMENT}."
        )
        figures = _figures(nearest, is_trusted)
        return Headline("Keep the loader that you have", detail, figures, "caution")
    figures = _figures(best, is_trusted)
    if not is_trusted:
        detail = f"A busy machine hid the speeds. Until then, {best.variant} is the safe choice."
        return Headline("Measure again when the machine is idle", detail, figures, "caution")
    workers = counted(best.workers, "worker") if best.workers else "no workers"
    if varying(rows, ("batch_size", "instances")):
        workers = best.setting
    ties = tied_with(best, rows)
    tie = f" It ties with {' and '.join(ties)}." if ties else ""
    if best.variant != REFERENCE:
        detail = f"It {VARIANTS[best.variant]}.{tie}"
        return Headline(f"Use the {best.variant} loader, with {workers}", detail, figures)
    advice = f"Keep torchvision's loader, with {workers}"
    if all(row.variant == REFERENCE for row in rows):
        return Headline(advice, "No other loader was measured.", figures, "neutral")
    detail = f"No other is both clearly faster and true to its tensors.{tie}"
    return Headline(advice, detail, figures)


def _figures(row: LoaderRow, is_trusted: bool) -> tuple[KeyFigure, ...]:
    figures = []
    if is_trusted:
        meaning = f"Of {row.label}, up to a normalised batch."
        figures.append(KeyFigure("Speed", f"{row.images_per_second:,.0f} images/s", meaning))
    if is_trusted and row.speedup is not None and row.variant != REFERENCE:
        meaning = f"Times {REFERENCE}'s speed, with its 95% interval: {row.interval('speedup')}."
        figures.append(KeyFigure("Gain", times(row.speedup), meaning))
    if row.agreement is not None:
        meaning = f"{_MEASURES['agreement'].help} 1 is the same."
        figures.append(KeyFigure("Agreement", f"{row.agreement:.3f}", meaning))
    meaning = f"The mean difference from {REFERENCE}'s pixels, in levels out of 255."
    figures.append(KeyFigure("Pixel error", f"{row.mean_error:.1f} levels", meaning))
    figures.append(KeyFigure("Images", f"{row.images:,}", "Those that it was measured on."))
    return tuple(figures[:4])

"""Which loader wins, and why each other does not."""

from ...base.text import times
from ...metrics.contention import TOO_NOISY
from ...metrics.timing import ratio
from ...runs.rows import ok_rows
from . import REFERENCE
from .rows import STAGES, LoaderRow

LEAST_AGREEMENT = 0.98


def is_timing_trusted(rows: list[LoaderRow]) -> bool:
    return not any(row.was_busy for row in ok_rows(rows))


def winner(rows: list[LoaderRow]) -> LoaderRow | None:
    """The fastest faithful row that is worth a change; without timings, the most faithful."""
    faithful = [row for row in ok_rows(rows) if _is_faithful(row)]
    if not is_timing_trusted(rows):
        return min(faithful, key=lambda row: (not row.is_baseline, row.mean_error), default=None)
    worthwhile = [row for row in faithful if not _gains_nothing(row)]
    return max(worthwhile, key=lambda row: row.images_per_second, default=None)


def why_not(row: LoaderRow, best: LoaderRow | None, is_trusted: bool) -> str:
    """The limit that a row fails, in a few words."""
    if row is best:
        return ""
    if best is None or not _is_faithful(row):
        return f"agreement below {LEAST_AGREEMENT}"
    if not is_trusted:
        return "too noisy"
    baseline = "LeRobot's way" if row.is_of_samples else REFERENCE
    return {-1: "slower", 0: "a tie", 1: f"no clear gain over {baseline}"}[_side(row, best)]


def loaders_verdict(rows: list[LoaderRow]) -> list[str]:
    if not (rows := ok_rows(rows)):
        return []
    caveat = [] if is_timing_trusted(rows) else [TOO_NOISY]
    if (best := winner(rows)) is None:
        nearest = max(rows, key=lambda row: row["agreement"])
        return [
            *caveat,
            f"Keep the loader that you have: none reaches an agreement of {LEAST_AGREEMENT}. "
            f"The nearest is {nearest.variant}, with {nearest.agreement:.3f}.",
        ]
    rivals = [row for row in rows if row is not best and row.setting == best.setting]
    if caveat:
        findings = " ".join(f"{row.variant} has {_tensors(row)}." for row in rivals)
        advice = "keep" if best.variant == REFERENCE else "use"
        return [*caveat, f"Until then, {advice} {best.variant}. {findings}".strip()]
    return [_advice(best), _details(best, rows)]


def tied_with(best: LoaderRow, rows: list[LoaderRow]) -> list[str]:
    """The faithful variants that are as fast with the same setting."""
    rivals = (row for row in rows if row is not best and row.setting == best.setting)
    return [row.variant for row in rivals if _is_faithful(row) and _side(row, best) == 0]


def _is_faithful(row: LoaderRow) -> bool:
    """Without the model there is no agreement, and the verdict gives the pixels' error."""
    return row.agreement is None or row.agreement >= LEAST_AGREEMENT


def _gains_nothing(row: LoaderRow) -> bool:
    is_compared = row.speedup is not None and not row.is_baseline
    return is_compared and row.interval("speedup").side() <= 0


def _side(row: LoaderRow, other: LoaderRow) -> int:
    """1 if the first is clearly faster, −1 if clearly slower. Each pair has one comparison."""
    if row.setting == other.setting:  # they took turns, so their rounds pair up
        if other.is_baseline:
            return row.interval("speedup").side()
        if row.is_baseline:
            return -_side(other, row)
        if row.rates:
            return ratio(row.rates, other.rates).side()
    return row.interval("images_per_second").over(other.interval("images_per_second")).side()


def _advice(best: LoaderRow) -> str:
    text = f"{best.variant} with {best.setting}: {best.images_per_second:,.0f} images a second"
    if best.variant == REFERENCE:
        return f"Keep {text}."
    if best.speedup is not None:
        text += f", {times(best.speedup)} as many as {REFERENCE}"
    return f"Use {text}, with {_tensors(best)}."


def _tensors(row: LoaderRow) -> str:
    if row.max_error == 0:
        return "the same tensors"
    if row.agreement is None:
        return f"pixels {row.mean_error:.1f} levels off on average"
    return f"an agreement of {'' if _is_faithful(row) else 'only '}{row.agreement:.3f}"


def _details(best: LoaderRow, rows: list[LoaderRow]) -> str:
    spent = {label: best[name] for name, label in STAGES.items() if best[name] is not None}
    stage = max(spent, key=spent.__getitem__)
    share = spent[stage] / sum(spent.values())
    details = [f"Its slowest stage is {stage.lower()}, with {share:.0%} of the time."]
    if ties := tied_with(best, rows):
        details.append(f"Within the noise it ties with {' and '.join(ties)}.")
    if faster := [row for row in rows if not _is_faithful(row) and _side(row, best) > 0]:
        details.append(
            f"{faster[0].variant} is faster, but its agreement of {faster[0].agreement:.3f} "
            f"is below {LEAST_AGREEMENT}."
        )
    return " ".join(details)

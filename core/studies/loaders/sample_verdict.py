"""What a comparison on whole samples comes to, in words."""

from ...base.text import counted, times
from ...metrics.contention import TOO_NOISY
from ...reports.headline import Headline, KeyFigure
from ...runs.rows import ok_rows, varying
from ...video.sizes import size_label
from . import LEROBOT, ROBOT
from .rows import LoaderRow
from .spec import SampleSetFacts
from .verdict import is_timing_trusted, winner


def samples_verdict(rows: list[LoaderRow]) -> list[str]:
    if (best := winner(rows)) is None:
        return []
    if not is_timing_trusted(rows):
        return [TOO_NOISY, "Until then, keep the loader that you have."]
    rate = f"{best.setting}: {best.samples_per_second:,.0f} samples a second"
    if best.variant != ROBOT:
        return [f"Keep LeRobot's loader, with {rate}.", _why_keep(rows)]
    if best.speedup is None:
        return [f"Use RobotDataset with {rate}. LeRobot's way could not be measured."]
    gain = f"{times(best.speedup)} as many as {_baseline(rows)}"
    return [f"Use RobotDataset with {rate}, {gain}, with {_pixels(best)}."]


def storage_hint(facts: SampleSetFacts, size_wh: tuple[int, int]) -> str | None:
    """Where most of what is decoded is thrown away by resizing."""
    largest = max(facts["stored_wh"].values(), key=lambda size: size[0] * size[1])
    if largest[0] * largest[1] < 1.5 * size_wh[0] * size_wh[1]:
        return None
    return (
        f"Pictures are stored at {size_label(largest)} and resized for every sample. Stored "
        "smaller, they may load faster still."
    )


def samples_headline(rows: list[LoaderRow]) -> Headline:
    best = winner(rows)
    assert best
    if not is_timing_trusted(rows):
        detail = "A busy machine hid the speeds."
        return Headline("Measure again when the machine is idle", detail, tone="caution")
    workers = counted(best.workers, "worker") if best.workers else "no workers"
    workers = best.setting if varying(rows, ("batch_size", "instances")) else workers
    about = f"Of {best.label}: all cameras, state and actions, shuffled and collated."
    figures = [KeyFigure("Speed", f"{best.samples_per_second:,.0f} samples/s", about)]
    if best.variant != ROBOT:
        return Headline(f"Keep LeRobot's loader, with {workers}", _why_keep(rows), tuple(figures))
    detail = "LeRobot's way could not be measured."
    if best.speedup is not None:
        detail = f"It is faster than {_baseline(rows)}, with {_pixels(best)}."
        about = f"Times that loader's speed, with its 95% interval: {best.interval('speedup')}."
        figures.append(KeyFigure("Gain", times(best.speedup), about))
        about = "The mean difference from that loader's pixels, in levels out of 255."
        figures.append(KeyFigure("Pixel error", f"{best.mean_error:.1f} levels", about))
    return Headline(f"Use RobotDataset, with {workers}", detail, tuple(figures))


def _baseline(rows: list[LoaderRow]) -> str:
    is_real = any(row.variant == LEROBOT for row in rows)
    return "LeRobotDataset" if is_real else "LeRobot's way of decoding"


def _why_keep(rows: list[LoaderRow]) -> str:
    if not any(row.variant == ROBOT for row in ok_rows(rows)):
        return "RobotDataset could not be measured."
    return f"RobotDataset is not clearly faster than {_baseline(rows)} at its best."


def _pixels(row: LoaderRow) -> str:
    if row.max_error == 0:
        return "the same pixels"
    return f"pixels up to {counted(row.max_error, 'level')} off"

"""One encoding up close: its error over time, and the spread of its load times."""

from statistics import median

from ..base.events import Record
from ..studies.columns import MEASURES, encoding_of
from ..studies.quality import FrameErrors
from .records import NEUTRAL, Axis, Box, Distributions, Timeline, codec_colour

FRAME_MEASURES = ("psnr", "rmse", "max_error")


def error_timeline(
    errors: FrameErrors, codec: str, start: int, measure: str = "psnr", current: int | None = None
) -> Timeline:
    """Frames are numbered as in the whole source."""
    is_depth = "ssim" not in errors
    return Timeline(
        Axis(MEASURES[f"depth_{measure}" if is_depth and measure != "psnr" else measure].title),
        codec_colour(codec),
        frames=list(range(start, start + len(errors[measure]))),
        values=errors[measure].tolist(),
        keyframes=(errors["keyframe"].nonzero()[0] + start).tolist(),
        current=current,
    )


def worst_frames(errors: FrameErrors, count: int) -> list[int]:
    """Indices into the window, worst first."""
    return [int(index) for index in errors["psnr"].argsort(kind="stable")[:count]]


def siblings(row: Record, rows: list[Record]) -> list[Record]:
    """The same encoded file, in every pattern and with every decoder."""
    same = ("path", "precision", "status")
    return [other for other in rows if all(other[key] == row[key] for key in same)]


def latencies(rows: list[Record]) -> Distributions:
    """One box a row, named by what tells it from the others, and one for the PNG baseline."""
    facets = [
        (encoding_of(row).label, row["source"], f"run {row['run']}", row["pattern"], row["decoder"])
        for row in rows
    ]
    varies = [len(set(values)) > 1 for values in zip(*facets, strict=True)]
    shown = varies if any(varies[:3]) else [False, False, False, True, True]
    boxes = [
        Box(
            " · ".join(word for word, tells in zip(words, shown, strict=True) if tells),
            codec_colour(row["codec"]),
            row["samples"]["load_ms"],
        )
        for words, row in zip(facets, rows, strict=True)
    ]
    # Rows timed in one loop share their baseline samples.
    baselines = {tuple(row["samples"]["png_load_ms"]) for row in rows}
    png = [sample for samples in baselines for sample in samples]
    everything = png + [sample for box in boxes for sample in box.samples]
    return Distributions(
        Axis.of("load_ms", everything), median(png), [*boxes, Box("PNG baseline", NEUTRAL, png)]
    )

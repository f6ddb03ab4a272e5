"""What a sweep of a LeRobot dataset adds to the charts: landmarks, and the spread."""

from dataclasses import replace

from ..base.events import Record
from ..studies.spread import Spread
from ..video.encoding import Encoding
from .records import NEUTRAL, Axis, Box, Distributions, Plot, Point, Series, codec_colour


def with_landmarks(plot: Plot, x: str, y: str, facts: Record, default: Record | None) -> Plot:
    """A line at the dataset's present size, and a star at LeRobot's default setting."""
    size = facts["bytes"]
    present = {
        "bytes": size,
        "compression_factor": facts["png_bytes"] / size,
        "bits_per_pixel": 8 * size / (facts["frames"] * facts["width"] * facts["height"]),
        "size_vs_source": 1.0,
    }
    lines = [
        (axis, present[name], "present size")
        for axis, name in (("x", x), ("y", y))
        if name in present
    ]
    series = plot.series
    if default and default[x] is not None and default[y] is not None:
        hover = ("LeRobot's default", f"{default['psnr']:.2f} dB PSNR")
        star = Point(default[x], default[y], hover=hover)
        series = [Series("LeRobot's default", NEUTRAL, [[star]], variant=5, size=18), *series]
    return replace(plot, series=series, lines=lines)


def spread_chart(spreads: dict[Encoding, Spread], measure: str) -> Distributions:
    boxes = [
        Box(encoding.label, codec_colour(encoding.codec), [row[measure] for row in one.rows])
        for encoding, one in spreads.items()
    ]
    values = [value for box in boxes for value in box.samples if value is not None]
    return Distributions(Axis.of(measure, values), None, boxes)

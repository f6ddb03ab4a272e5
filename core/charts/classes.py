"""How a dataset's clips fall into classes."""

from .records import Axis, Bar, Bars, codec_colour

_MOST_NAMED = 30


def class_histogram(counts: dict[str, int]) -> Bars:
    bars = [Bar(name, count, "clips") for name, count in counts.items()]
    across = f"{len(bars):,} classes, the largest first" if len(bars) > _MOST_NAMED else ""
    return Bars(Axis("Clips"), bars, {"clips": codec_colour("h264")}, across=across)

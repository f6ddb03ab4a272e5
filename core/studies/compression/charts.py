"""Sweep rows as charts: any measure against another, by one factor, or on a GOP × CRF grid."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...base.text import human_bytes
from ...metrics.intervals import median_interval
from ...metrics.pixels import PSNR_CAP
from ...metrics.tradeoffs import bd_rate
from ...reports.charts import Axis, Heatmap, Plot, Point, Series, codec_colour
from ...runs.rows import grouped, measure_of
from ...video.codecs import CODECS
from ...video.encoding import OFF, ON, SETTINGS
from ...video.sizes import size_label
from .effects import agreement_of
from .limits import LOAD, PROBE
from .probe.belief import error_in_words
from .rows import CONDITIONS, MEASURES, EncodingRow

FACTORS = {
    "gop": "GOP",
    "crf": "CRF",
    "pix_fmt": "Pixel format",
    "size": "Stored size",
    "fast_decode": "Fast decoding",
}
_IDENTITY = ("run", *CONDITIONS, "precision", "codec", *SETTINGS)
_LADDER = [key for key in _IDENTITY if key not in ("crf", "quality")]
_RATIOS = LOAD, PROBE
_LONG_LADDER = 6  # a longer one is named at both ends, since one may be too crowded
_LEAST_SPREAD = 4  # of the speeds that markers span, so that noise does not look like a difference
_PREFIXES = {key: f"{key.upper()} " for key in ("gop", "crf")}
_PREFIXES |= {"quality": "quality ", "speed": "speed ", "fast_decode": "fast decoding "}


def tradeoff(
    rows: list[EncodingRow],
    x: str,
    y: str,
    log_x: bool | None = None,
    log_y: bool | None = None,
    overlaid: Mapping[str, str] = {},
) -> Plot:
    """Encodings that differ only in CRF or quality are joined, and faster ones are bigger.

    `overlaid` has the legend's name for each run that is laid over the first.
    """
    rows = [row for row in rows if row[x] is not None and row[y] is not None]
    scale, key = _speed_scale(rows)
    series = []
    for (codec, run), group in grouped(rows, ("codec", "run")).items():
        ladders = [sorted(one, key=_size) for one in grouped(group, _LADDER).values()]
        curves = [[_point(row, row[x], y, x, scale(row)) for row in one] for one in ladders]
        name, colour = CODECS[codec].label, codec_colour(codec)
        if run in overlaid:
            series.append(Series(name, colour, curves, overlay=overlaid[run]))
            continue
        for curve, ladder, words in zip(
            curves, ladders, _distinctions(ladders, _LADDER), strict=True
        ):
            curve[:] = [replace(p, label=_rung(row)) for p, row in zip(curve, ladder, strict=True)]
            for end in (0, -1) if len(curve) > _LONG_LADDER else (0,):
                label = " · ".join([*words, curve[end].label])
                curve[end] = replace(curve[end], label=label, rank=1)
        series.append(Series(name, colour, curves))
    return Plot(
        axis_of(rows, x, log_x),
        axis_of(rows, y, log_y),
        series,
        guide_x=1.0 if x in _RATIOS else None,
        guide_y=1.0 if y in _RATIOS else None,
        key=key,
    )


def axis_of(rows: list[EncodingRow], name: str, log: bool | None = None) -> Axis:
    measure = measure_of(rows, name) if rows else MEASURES[name]
    return Axis.of(measure, [row[name] for row in rows if row[name] is not None], log)


def _rung(row: EncodingRow) -> str:
    for key in ("crf", "quality"):
        if _has(row, key):
            return _PREFIXES[key] + shown_setting(row, key)
    return CODECS[row.codec].label


def _speed_scale(rows: list[EncodingRow]) -> tuple[Callable[[EncodingRow], float], str]:
    """The size of each row's marker, and what that means."""
    if not rows or any(row.is_noisy for row in rows):
        return lambda row: 1, "Load speed is not shown: too noisy"
    speeds = [row.load_time_factor for row in rows]
    low, high = min(speeds), max(speeds)
    middle, spread = math.sqrt(low * high), max(high / low, _LEAST_SPREAD)
    return (
        lambda row: 1.1 + math.log(row.load_time_factor / middle, spread),
        f"Bigger loads faster ({low:.2f} to {high:.2f}× PNG)",
    )


def one_factor(rows: list[EncodingRow], factor: str, measure: str) -> Plot:
    """One line for each set of rows that differ in `factor` alone."""
    rows = [row for row in rows if row[measure] is not None and _has(row, factor)]
    lines = [line for line in grouped(rows, _all_but(factor)).values() if len(line) > 1]
    shown = [row for line in lines for row in line]
    categories = _categories(shown, factor)

    def points(line: list[EncodingRow]) -> list[Point]:
        ordered = sorted(line, key=lambda row: categories.index(shown_setting(row, factor)))
        return [_point(row, shown_setting(row, factor), measure) for row in ordered]

    return Plot(
        Axis(FACTORS[factor], categories=categories),
        axis_of(shown, measure),
        _named_series(lines, points, _all_but(factor)),
        guide_y=1.0 if measure in _RATIOS else None,
    )


def rate_distortion(rows: list[EncodingRow], quality: str) -> Plot:
    """Bit rate against quality, one curve for each setting that was tried at several qualities."""
    rows = [row for row in rows if row[quality] is not None and row.psnr < PSNR_CAP]
    once = [
        group[0] for group in grouped(rows, _all_but("pattern", "decoder", "precision")).values()
    ]
    keys = _all_but("crf", "quality", "pattern", "decoder", "precision")
    curves = [sorted(curve, key=_size) for curve in grouped(once, keys).values() if len(curve) > 1]
    return Plot(
        Axis(MEASURES["bits_per_pixel"].title, log=True),
        Axis(MEASURES[quality].title),
        _named_series(
            curves, lambda curve: [_point(row, row.bits_per_pixel, quality) for row in curve], keys
        ),
    )


def bd_rates(curves: Plot, anchor: str) -> dict[str, float | None]:
    """Each curve of the anchor's source against the anchor: -0.2 is 20% smaller."""
    source = next(series.source for series in curves.series if series.name == anchor)
    points = {
        series.name: [(float(point.x), point.y) for point in series.curves[0]]
        for series in curves.series
        if series.source == source
    }
    return {name: bd_rate(points[anchor], own) for name, own in points.items() if name != anchor}


def gop_crf_grids(rows: list[EncodingRow]) -> dict[str, list[EncodingRow]]:
    """By name, each set of rows that spans several GOPs and several CRFs."""
    keys = _all_but("gop", "crf")
    grids = [
        grid
        for grid in grouped(rows, keys).values()
        if all(len({row[key] for row in grid}) > 1 for key in ("gop", "crf"))
    ]
    return dict(zip(_names(grids, keys), grids, strict=True))


def heatmap(grid: list[EncodingRow], measure: str) -> Heatmap:
    gops, crfs = _categories(grid, "gop"), _categories(grid, "crf")
    cells = {(shown_setting(row, "gop"), shown_setting(row, "crf")): row[measure] for row in grid}
    about = measure_of(grid, measure)
    return Heatmap(
        Axis("CRF", categories=crfs),
        Axis("GOP", categories=gops),
        about.title,
        [[cells.get((gop, crf)) for crf in crfs] for gop in gops],
        about.format,
        about.better == "higher",
    )


def _all_but(*free: str) -> list[str]:
    return [key for key in _IDENTITY if key not in free]


def _named_series(
    groups: list[list[EncodingRow]],
    points: Callable[[list[EncodingRow]], list[Point]],
    keys: list[str],
) -> list[Series]:
    seen: dict[str, int] = defaultdict(int)
    series = []
    for name, group in zip(_names(groups, keys), groups, strict=True):
        colour = codec_colour(group[0].codec)
        series.append(Series(name, colour, [points(group)], seen[colour], group[0].source))
        seen[colour] += 1
    return series


def _names(groups: list[list[EncodingRow]], keys: list[str]) -> list[str]:
    return [
        " · ".join([CODECS[group[0].codec].label, *words])
        for group, words in zip(groups, _distinctions(groups, keys), strict=True)
    ]


def _distinctions(groups: list[list[EncodingRow]], keys: list[str]) -> list[list[str]]:
    """What tells each group from the others, its codec aside."""
    firsts = [group[0] for group in groups]
    by_codec = grouped(firsts, ("codec",))

    def telling(key: str, codec: str) -> bool:
        peers = by_codec[codec,] if key in SETTINGS else firsts
        return key != "codec" and any(row[key] != peers[0][key] for row in peers)

    tells = {codec: [key for key in keys if telling(key, codec)] for (codec,) in by_codec}

    def word(row: EncodingRow, key: str) -> str:
        if key == "run":
            return "this run" if row.run == firsts[0].run else "overlay"
        return _PREFIXES.get(key, "") + shown_setting(row, key)

    return [[word(row, key) for key in tells[row.codec]] for row in firsts]


def _point(
    row: EncodingRow, x: float | str, y: str, x_measure: str = "", scale: float = 1
) -> Point:
    hover = (
        row.label,
        f"{row.source} · {row.pattern} · {row.decoder}",
        f"{human_bytes(row.bytes)}, {row.compression_factor:.1f}× smaller than PNG",
        f"PSNR {row.psnr:.2f} dB",
        f"{row.load_ms:.2f} ms a frame, {row.load_speed} × PNG",
        *filter(None, [agreement_of(row), row.changes] if row.agreement is not None else []),
        *([f"Action error {error_in_words(row)}"] if row.probe_error is not None else []),
    )
    across, up = _interval(row, x_measure), _interval(row, y)
    return Point(x, row[y], row.key, hover, x_interval=across, y_interval=up, scale=scale)


def _interval(row: EncodingRow, measure: str) -> tuple[float, float] | None:
    """The 95% interval, of a measure that has one."""
    if f"{measure}_low" in row.columns() and row[f"{measure}_low"] is not None:
        return row[f"{measure}_low"], row[f"{measure}_high"]
    if measure == "load_ms":
        return median_interval(row.load_times_ms)
    return None


def _has(row: EncodingRow, setting: str) -> bool:
    return setting in CODECS[row.codec].settings


def _size(row: EncodingRow) -> int:
    return row.bytes


def shown_setting(row: EncodingRow, key: str) -> str:
    if key == "size":
        return size_label(row.size) if row.size else "source size"
    if key == "fast_decode":
        return ON if row.fast_decode else OFF
    return "default" if row[key] is None else str(row[key])


def _categories(rows: list[EncodingRow], key: str) -> tuple[str, ...]:
    def place(row: EncodingRow) -> tuple[bool, object]:
        value = row.stored_width * row.stored_height if key == "size" and row.size else row[key]
        return value is None, value

    return tuple(dict.fromkeys(shown_setting(row, key) for row in sorted(rows, key=place)))

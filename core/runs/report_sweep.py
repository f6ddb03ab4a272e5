"""The charts and worst frames of a sweep, for the HTML report."""

import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..base.errors import FramegaugeError
from ..base.events import Record
from ..charts import agreement, details, drawing, tradeoffs
from ..charts.regions import region_heatmap
from ..studies.columns import encoding_of, ok_rows
from ..studies.quality import load_errors
from ..studies.reference import originals_of
from ..studies.verdict import by_condition, front_of
from ..video.depth import coloured
from ..video.stored import open_encoding
from .report_parts import charts, each, picture, side_by_side
from .results_sweep import SweepResults

_GAIN = 8
_CROP = 640  # larger frames are cut to this side around their worst error, never scaled
_MOST_BOXES = 30


def sweep_sections(results: SweepResults) -> Iterator[str]:
    for rows in tradeoffs.grouped(ok_rows(results.rows), ("source",)).values():
        yield from _section(results, rows)


def _section(results: SweepResults, rows: list[Record]) -> Iterator[str]:
    featured = results.featured(rows)
    first = next(iter(by_condition(rows).values()))
    yield each("h2", [featured["source"]])
    yield each("p", [f"Load times: {first[0]['pattern']}, {first[0]['decoder']} decoder."])
    yield charts(
        drawing.draw_plot(tradeoffs.tradeoff(first, "compression_factor", y), featured["key"], 380)
        for y in ("psnr", "load_time_factor")
    )
    front = sorted(front_of(first), key=lambda row: row["bytes"])
    boxes = first if len(first) <= _MOST_BOXES else front[:_MOST_BOXES]
    yield charts([drawing.draw_distributions(details.latencies(boxes))])
    if by_region := region_heatmap(first):
        yield charts([drawing.draw_heatmap(by_region)])
    if judged := agreement.judged_rows(rows, featured):
        grid = agreement.agreement_heatmap(judged, results.on_originals(featured))
        yield charts(
            [
                drawing.draw_heatmap(grid),
                drawing.draw_plot(agreement.agreement_against_size(judged)),
            ]
        )
    chosen = {row["path"]: row for row in (featured, front[0], front[-1])}
    for row in chosen.values():
        yield each("h3", [f"Worst frame of {encoding_of(row).label}"])
        try:
            yield _worst_frame(row, results.source_facts(row))
        except FramegaugeError as error:
            yield each("p", [str(error)])


def _worst_frame(row: Record, facts: Record) -> str:
    path, start = Path(row["path"]), facts["start"]
    errors = load_errors(path)
    index = details.worst_frames(errors, 1)[0]
    with open_encoding(originals_of(path)) as originals, open_encoding(path) as encoded:
        original, decoded = originals[index], encoded[index]
    gap, unit = np.atleast_3d(cv2.absdiff(original, decoded)).max(axis=2), "levels"
    if span := facts.get("depth_range"):
        original, decoded, unit = coloured(original, *span), coloured(decoded, *span), "depth units"
    heat = cv2.applyColorMap(cv2.convertScaleAbs(gap, alpha=_GAIN), cv2.COLORMAP_INFERNO)[..., ::-1]
    centre = np.unravel_index(cv2.blur(gap, (32, 32)).argmax(), gap.shape)
    top, left = (
        max(0, min(int(at) - _CROP // 2, side - _CROP))
        for at, side in zip(centre, gap.shape, strict=True)
    )
    where = f", cut from x {left}, y {top}" if max(gap.shape) > _CROP else ""
    pictures = {
        f"Original, frame {start + index}{where}": original,
        f"Decoded, {errors['psnr'][index]:.1f} dB": decoded,
        f"Difference: black is 0, yellow {256 // _GAIN} {unit} or more": heat,
    }
    figures = (
        _figure(pixels[top : top + _CROP, left : left + _CROP], caption)
        for caption, pixels in pictures.items()
    )
    timeline = details.error_timeline(errors, row["codec"], start, current=start + index)
    return side_by_side(figures) + charts([drawing.draw_timeline(timeline, 220)])


def _figure(pixels: np.ndarray, caption: str) -> str:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    return picture(png.getvalue(), "png", caption)

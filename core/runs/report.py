"""One HTML file that needs nothing else: live charts, the worst frames and every row."""

import base64
import io
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from string import Template

import cv2
import numpy as np
import plotly.graph_objects as go
from PIL import Image
from plotly.offline import get_plotlyjs

from ..base.errors import FramegaugeError
from ..base.events import Record
from ..base.frames import Pixels
from ..charts import details, drawing, tradeoffs
from ..studies.columns import MEASURES, encoding_of, ok_rows
from ..studies.quality import load_errors
from ..studies.reference import originals_of
from ..studies.verdict import by_condition, front_of
from ..video.stored import open_encoding
from .results import Results
from .summary import provenance, summary_table

_GAIN = 8
_CROP = 640  # larger frames are cut to this side around their worst error, never scaled
_MOST_BOXES = 30


def html_report(results: Results) -> str:
    by_source = tradeoffs.grouped(ok_rows(results.rows), ("source",))
    command = results.advice and results.advice.command
    header, lines = summary_table(results.rows)
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        title=escape(results.run.title),
        plotly=get_plotlyjs(),
        verdict=_each("p", [*results.verdict, *filter(None, [results.problem])]),
        command=_each("pre", [command] if command else []),
        warnings=_each("li", results.warnings),
        sources="".join(part for rows in by_source.values() for part in _section(results, rows)),
        header=_each("th", header),
        rows="".join(f"<tr>{_each('td', line)}</tr>" for line in lines),
        measures=_each("li", (f"{about.title}: {about.help}" for about in MEASURES.values())),
        provenance=_each("li", provenance(results.run)),
    )


def _section(results: Results, rows: list[Record]) -> Iterator[str]:
    featured = results.featured(rows)
    first = next(iter(by_condition(rows).values()))
    yield _each("h2", [featured["source"]])
    yield _each("p", [f"Load times: {first[0]['pattern']}, {first[0]['decoder']} decoder."])
    yield _charts(
        drawing.draw_plot(tradeoffs.tradeoff(first, "compression_factor", y), featured["key"], 380)
        for y in ("psnr", "load_time_factor")
    )
    front = sorted(front_of(first), key=lambda row: row["bytes"])
    boxes = first if len(first) <= _MOST_BOXES else front[:_MOST_BOXES]
    yield _charts([drawing.draw_distributions(details.latencies(boxes))])
    chosen = {row["path"]: row for row in (featured, front[0], front[-1])}
    for row in chosen.values():
        yield _each("h3", [f"Worst frame of {encoding_of(row).label}"])
        try:
            yield _worst_frame(row, results.source_facts(row)["start"])
        except FramegaugeError as error:
            yield _each("p", [str(error)])


def _worst_frame(row: Record, start: int) -> str:
    path = Path(row["path"])
    errors = load_errors(path)
    index = details.worst_frames(errors, 1)[0]
    with open_encoding(originals_of(path)) as originals, open_encoding(path) as encoded:
        original, decoded = originals[index], encoded[index]
    gap = cv2.absdiff(original, decoded).max(axis=2)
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
        f"Difference: black is 0, yellow {256 // _GAIN} levels or more": heat,
    }
    figures = "".join(
        _figure(pixels[top : top + _CROP, left : left + _CROP], caption)
        for caption, pixels in pictures.items()
    )
    timeline = details.error_timeline(errors, row["codec"], start, current=start + index)
    return f'<div class="row">{figures}</div>' + _charts([drawing.draw_timeline(timeline, 220)])


def _figure(pixels: Pixels, caption: str) -> str:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<figure><img src="{address}" alt="">{_each("figcaption", [caption])}</figure>'


def _charts(figures: Iterable[go.Figure]) -> str:
    options = {"displaylogo": False, "responsive": True}
    parts = (
        figure.update_layout(template="plotly_white").to_html(
            full_html=False, include_plotlyjs=False, config=options
        )
        for figure in figures
    )
    return f'<div class="row">{"".join(parts)}</div>'


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

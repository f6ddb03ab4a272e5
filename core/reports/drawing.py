"""Draws chart records with Plotly. Plotly reads tags in text, so all text is escaped here."""

import math
from html import escape
from statistics import median
from typing import Any

import plotly.graph_objects as go

from .charts import NEUTRAL, Axis, Bars, Distributions, Heatmap, Plot, Point, Series, Timeline

_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "triangle-down", "star", "cross")
_DASHES = ("solid", "dash", "dot", "dashdot")
_GUIDE = {"color": NEUTRAL, "width": 1.5, "dash": "dash"}
_LIMIT = {"color": "#d6409f", "width": 2}
_FADED = 0.3
_MOST_LEGEND_ENTRIES = 30
_CROWDED_POINTS = 150

Trace = dict[str, Any]


def draw_plot(plot: Plot, picked: str | None = None, height: int = 340) -> go.Figure:
    size = 10 if len(plot.points) < _CROWDED_POINTS else 6
    traces = [
        trace
        for series in plot.series
        for trace in _series_traces(series, series.size or size, plot.faded)
    ]
    if plot.filled_means:
        dot, name = {"color": NEUTRAL, "size": 9}, f"filled: {plot.filled_means}"
        traces.append(_scatter([None], [None], mode="markers", marker=dot, name=name))
    ring = [point for point in plot.points if point.key == picked]
    marker = {"symbol": "circle-open", "size": 22, "color": NEUTRAL, "line": {"width": 2.5}}
    traces.append(_decoration([p.x for p in ring], [p.y for p in ring], "markers", marker=marker))
    limited = {axis for axis, _, _ in plot.limits}
    guides = (("x", plot.guide_x), ("y", plot.guide_y))
    shapes = [_line(axis, at, "PNG") for axis, at in guides if at and axis not in limited]
    shapes += [_labelled(plot, *line, is_limit=False) for line in plot.lines]
    shapes += [_labelled(plot, *line, is_limit=True) for line in plot.limits]
    legend = len(plot.series) <= _MOST_LEGEND_ENTRIES
    figure = _figure(traces, plot.x, plot.y, height, shapes=shapes, showlegend=legend)
    if not plot.filled_means and len(plot.series) > 4:  # too many long names for one line
        figure.update_layout(legend={"orientation": "v", "x": 1.02, "yanchor": "top"})
    return figure


def draw_timeline(timeline: Timeline, height: int = 205) -> go.Figure:
    by_frame = dict(zip(timeline.frames, timeline.values, strict=True))
    hover = "frame %{x}: %{y:.2f}<extra></extra>"
    traces = [
        _scatter(
            *(timeline.frames, timeline.values),
            mode="lines+markers",
            line={"color": timeline.colour, "width": 1.5},
            marker={"size": 3},
            hovertemplate=hover,
            showlegend=False,
        )
    ]
    if timeline.keyframes:
        size = 7 if 8 * len(timeline.keyframes) <= len(timeline.frames) else 5
        traces.append(
            _scatter(
                *(timeline.keyframes, [by_frame[frame] for frame in timeline.keyframes]),
                mode="markers",
                marker={"symbol": "diamond", "size": size, "color": timeline.colour},
                hoverinfo="skip",
                name="keyframe",
            )
        )
    shapes = [] if timeline.current is None else [_line("x", timeline.current, "")]
    return _figure(
        traces, Axis("Frame"), timeline.axis, height, shapes=shapes, hovermode="x", showlegend=True
    )


def draw_distributions(chart: Distributions, height: int | None = None) -> go.Figure:
    traces = [
        {
            "type": "box",
            "x": box.samples,
            "name": escape(box.name),
            "marker": {"color": box.colour, "size": 4, "opacity": 0.55},
            "line": {"width": 1.5},
            "boxpoints": "all" if len(chart.boxes) <= 6 and len(box.samples) <= 300 else "outliers",
            "pointpos": 0,
            "jitter": 0.7,
            "hoveron": "boxes",
            "xhoverformat": ".2f",
        }
        for box in chart.boxes
    ]
    rows = Axis("", categories=tuple(box.name for box in reversed(chart.boxes)))
    shapes = [] if chart.baseline_ms is None else [_line("x", chart.baseline_ms, "")]
    height = height or 110 + 26 * len(chart.boxes)
    figure = _figure(traces, chart.axis, rows, height, shapes=shapes, showlegend=False)
    return figure.update_xaxes(side="top" if len(chart.boxes) > 12 else "bottom")


def draw_heatmap(chart: Heatmap) -> go.Figure:
    trace = {
        "type": "heatmap",
        "x": list(map(_lines, chart.x.categories)),
        "y": list(map(_lines, chart.y.categories)),
        "z": chart.values,
        "text": [
            ["" if v is None else format(v, chart.format) for v in row] for row in chart.values
        ],
        "texttemplate": "%{text}" if len(chart.x.categories) <= 16 else "",
        "hovertemplate": chart.y.title
        + " %{y}, "
        + chart.x.title
        + " %{x}: %{text}<extra></extra>",
        "hoverongaps": False,
        "colorscale": "Viridis",
        "reversescale": not chart.higher_is_better,
        "colorbar": {"title": {"text": chart.title, "side": "right"}, "thickness": 12},
        "xgap": 2,
        "ygap": 2,
    }
    figure = _figure([trace], chart.x, chart.y, max(300, 110 + 28 * len(chart.y.categories)))
    return figure.update_xaxes(showgrid=False).update_yaxes(showgrid=False)


def draw_bars(chart: Bars, height: int = 280) -> go.Figure:
    names, values = ("y", "x") if chart.horizontal else ("x", "y")
    groups = {group: [bar for bar in chart.bars if bar.group == group] for group in chart.colours}
    traces = [
        {
            "type": "bar",
            "orientation": "h" if chart.horizontal else "v",
            names: [_lines(bar.name) for bar in bars],
            values: [bar.value for bar in bars],
            "text": [escape(bar.label) for bar in bars],
            "name": group,
            f"error_{values}": _bars([(bar.value, bar.interval) for bar in bars], NEUTRAL),
            "marker": {"color": chart.colours[group], "line": {"width": 0}},
            "hovertemplate": f"%{{{names}}}: %{{{values}:.3g}}<extra></extra>",
        }
        for group, bars in groups.items()
        if bars
    ]
    order = tuple(dict.fromkeys(bar.name for bar in chart.bars))
    named = Axis(chart.across, categories=order[::-1] if chart.horizontal else order)
    axes = (chart.axis, named) if chart.horizontal else (named, chart.axis)
    has_legend = len(traces) > 1 and bool(chart.across or chart.arrangement != "overlay")
    figure = _figure(traces, *axes, height, showlegend=has_legend, barmode=chart.arrangement)
    figure.update_layout(legend={"traceorder": "normal"})
    return figure.update_xaxes(showticklabels=not chart.across)


def _series_traces(series: Series, size: int, faded: frozenset[str]) -> list[Trace]:
    points = [point for curve in series.curves for point in curve]
    joined: list[Point | None] = [point for curve in series.curves for point in (*curve, None)]
    symbol = _SYMBOLS[series.variant % len(_SYMBOLS)]
    line = {"color": series.colour, "width": 1.2, "dash": _DASHES[series.variant % len(_DASHES)]}
    name = escape(series.name)
    return [
        _decoration(
            *([point and point.x for point in joined], [point and point.y for point in joined]),
            mode="lines",
            line=line,
            opacity=0.55,
            legendgroup=name,
        ),
        _scatter(
            *([point.x for point in points], [point.y for point in points]),
            mode="markers+text",
            text=[escape(point.label) for point in points],
            textposition="bottom center",
            textfont={"color": series.colour, "size": 11},
            cliponaxis=False,
            name=name,
            legendgroup=name,
            marker={
                "color": series.colour,
                "size": size,
                "opacity": [_FADED if point.key in faded else 1 for point in points],
                "symbol": [symbol if point.filled else f"{symbol}-open" for point in points],
                "line": {"width": 1.5, "color": series.colour},
            },
            customdata=[[point.key] for point in points],
            hovertext=["<br>".join(map(escape, point.hover)) for point in points],
            hoverinfo="text",
            error_x=_bars([(point.x, point.x_interval) for point in points], series.colour),
            error_y=_bars([(point.y, point.y_interval) for point in points], series.colour),
        ),
    ]


def _bars(values: list[tuple[Any, tuple[float, float] | None]], colour: str) -> Trace | None:
    spans = [(value - ends[0], ends[1] - value) for value, ends in values if ends]
    if not spans:
        return None
    below, above = zip(*spans, strict=True)
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1, "width": 2}


def _scatter(x: list[Any], y: list[Any], **style: Any) -> Trace:
    # Plotly would dim everything else after a click.
    return {"type": "scatter", "x": x, "y": y, "unselected": {"marker": {"opacity": 1}}, **style}


def _decoration(x: list[Any], y: list[Any], mode: str, **style: Any) -> Trace:
    return _scatter(x, y, mode=mode, hoverinfo="skip", showlegend=False, **style)


def _line(axis: str, at: float, label: str) -> Trace:
    across = "y" if axis == "x" else "x"
    ends = {
        f"{axis}0": at,
        f"{axis}1": at,
        f"{across}0": 0,
        f"{across}1": 1,
        f"{across}ref": "paper",
    }
    text = {"text": label, "textposition": "end", "yanchor": "bottom", "font": {"color": NEUTRAL}}
    return {"type": "line", "line": _GUIDE, "label": text, **ends}


def _labelled(plot: Plot, axis: str, at: float, text: str, is_limit: bool) -> Trace:
    """The label lies level, on the side with most of the points: there the chart has room."""
    values = [getattr(point, axis) for point in plot.points]
    is_low, style = at <= median(values or [at]), _LIMIT if is_limit else _GUIDE
    label: Trace = {"text": escape(text), "textangle": 0, "font": {"color": style["color"]}}
    if axis == "x":  # limits at the top and landmarks at the foot, so that they do not collide
        label["textposition"], label["yanchor"] = (
            ("end", "top") if is_limit else ("start", "bottom")
        )
        label["xanchor"] = "left" if is_low else "right"
    else:
        label["textposition"], label["xanchor"] = (
            ("start", "left") if is_limit else ("end", "right")
        )
        label["yanchor"] = "bottom" if is_low else "top"
    return _line(axis, at, "") | {"line": style, "label": label}


def _lines(text: str) -> str:
    return escape(text).replace("\n", "<br>")


def _axis(axis: Axis, values: list[Any]) -> Trace:
    layout: Trace = {"title": {"text": axis.title}, "zeroline": False, "automargin": True}
    if axis.categories:
        return layout | {"type": "category", "categoryarray": list(map(_lines, axis.categories))}
    if axis.log and values:
        layout |= {"type": "log", "tickvals": _log_ticks(min(values), max(values))}
        layout["tickformat"] = "~s" if max(values) >= 10_000 else "~g"
    return layout | {"showgrid": True}


def _log_ticks(low: float, high: float) -> list[float]:
    """Plotly's own label the 2 and 5 of every decade alike."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1, 2, 3, 5, 7) if high < 8 * low else (1, 2, 5) if high < 2000 * low else (1,)
    return [step * 10.0**decade for decade in decades for step in steps]


def _figure(traces: list[Trace], x: Axis, y: Axis, height: int, **layout: Any) -> go.Figure:
    def values(name: str) -> list[Any]:
        return [value for trace in traces for value in trace.get(name, ()) if value is not None]

    layout |= {
        "xaxis": _axis(x, values("x")),
        "yaxis": _axis(y, values("y")),
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "tracegroupgap": 0},
    }
    return go.Figure(traces, layout)

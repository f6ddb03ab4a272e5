"""Mounts the frame viewer, whose scripts lie beside this file."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.models.options import FP32, JOINT_THRESHOLD
from framegauge.core.reports.charts import NEUTRAL, codec_colour
from framegauge.core.sonar.channels import CHANNELS
from framegauge.core.sources.source import THREE_CHANNEL
from framegauge.core.studies.compression.measure.answers import (
    FrameAnswer,
    disagreements,
    load_answers,
)
from framegauge.core.studies.compression.measure.quality import FrameErrors, load_errors
from framegauge.core.studies.compression.measure.reference import originals_of, seen_boxes
from framegauge.core.studies.compression.results import CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.spec import seen_wh
from framegauge.core.video.sizes import size_label

from . import server

# They share one scope, in this order: components take a single script.
_SCRIPTS = (
    "frames.js",
    "difference.js",
    "depth.js",
    "skeletons.js",
    "answers.js",
    "tracks.js",
    "sonar.js",
    "stage.js",
    "timeline.js",
    "address.js",
    "viewer.js",
)


class Pane(NamedTuple):
    label: str
    address: str
    colour: str = NEUTRAL
    errors: FrameErrors | None = None  # against the first pane
    answers: Sequence[FrameAnswer] = ()  # of a model, on some of the frames
    channel: int | None = None  # shown alone, as grey


def run_viewer(
    results: CompressionResults[Any],
    rows: Sequence[EncodingRow],
    layout: Literal["compare", "panel"],
    frame: int | None = None,
) -> None:
    """The original beside each row's encoding."""
    facts, first = results.source_facts(rows[0]), Path(rows[0].path)
    size_wh = seen_wh(facts)
    is_resized = size_wh != (facts["width"], facts["height"])
    offer = partial(server.offer, depth_range=facts.get("depth_range", ()), size_wh=size_wh)
    label = f"Original at {size_label(size_wh)}" if is_resized else "Original"
    panes = [Pane(label, offer(originals_of(first)))]
    for row in rows:
        path, is_scored = Path(row.path), row.agreement is not None
        answers = load_answers(path, row.precision or FP32) if is_scored else ()
        panes.append(
            Pane(row.label, offer(path), codec_colour(row.codec), load_errors(path), answers)
        )
    sonar = None
    if "scale" in facts:
        channels = list(CHANNELS.values()) if facts["view"] == THREE_CHANNEL else None
        # A stretched or turned fan has no ruler.
        scale = None if is_resized or facts.get("turn") else facts["scale"]
        sonar = {"scale": scale, "boxes": seen_boxes(first.parent, facts), "channels": channels}
    is_drawn = layout == "compare" and any(
        one.reference or one.found for pane in panes for one in pane.answers
    )
    frame_viewer(
        panes,
        layout=layout,
        start=facts["start"],
        count=facts["frames"],
        fps=facts["fps"],
        frame=frame,
        sonar=sonar,
        lines=results.spec.scoring.model.load_task().lines if is_drawn else (),
    )


def frame_viewer(
    panes: Sequence[Pane],
    *,
    layout: Literal["compare", "panel", "preview", "clip"],
    start: int,
    count: int,
    fps: float | None,
    frame: int | None = None,
    sonar: Record | None = None,
    lines: Sequence[tuple[int, int, str]] = (),
    people: Record | None = None,
) -> None:
    """A `panel` shows the `frame` that it is told to; the others step by themselves.

    `sonar` may have the `scale`, `boxes` by frame, `channels` by name and an `echogram`.
    `lines` join the points of a model's answers. A `clip`'s `people` have an `address`, the
    frames in a `piece` of it, and a `skeleton` unless they are in the frames already.
    """
    data = {
        "layout": layout,
        "start": start,
        "count": count,
        "fps": fps or 10,
        "frame": frame,
        "sonar": sonar,
        "people": people,
        "panes": [_pane_data(pane) for pane in panes],
        "skeleton": {"limbs": lines, "threshold": JOINT_THRESHOLD},
    }
    st.components.v2.component("frame_viewer", **_code())(data=data, key=f"viewer-{layout}")


def _pane_data(pane: Pane) -> Record:
    data: Record = {key: getattr(pane, key) for key in ("label", "address", "colour", "channel")}
    if pane.errors is not None:
        data["psnr"] = pane.errors["psnr"].round(3).tolist()
        data["keyframes"] = pane.errors["keyframe"].nonzero()[0].tolist()
    if pane.answers:
        data["scored"] = {
            one.frame: one._asdict() | {"caption": one.caption} for one in pane.answers
        }
        data["changed"] = [one.frame for one in disagreements(pane.answers)]
    return data


@cache
def _code() -> Record:
    def read(name: str) -> str:
        return (Path(__file__).parent / name).read_text(encoding="utf-8")

    scripts = "\n".join(map(read, _SCRIPTS))
    return {"html": read("viewer.html"), "css": read("viewer.css"), "js": scripts}

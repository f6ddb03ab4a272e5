"""Mounts the frame viewer, whose code is in viewer/."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.charts.records import NEUTRAL, codec_colour
from framegauge.core.models.overlay import JOINT_THRESHOLD, LIMBS, MIDDLE, limb_colour
from framegauge.core.sonar.channels import CHANNELS
from framegauge.core.sources.source import THREE_CHANNEL
from framegauge.core.studies.columns import encoding_of
from framegauge.core.studies.judgements import Judgement, changed_minds, load_judgements
from framegauge.core.studies.quality import FrameErrors, load_errors
from framegauge.core.studies.reference import originals_of, saved_boxes

from . import frame_server

# They share one scope, in this order: components take a single script.
_SCRIPTS = (
    "frames.js",
    "difference.js",
    "depth.js",
    "skeletons.js",
    "sonar.js",
    "stage.js",
    "timeline.js",
    "address.js",
    "viewer.js",
)

# White is the reference's, so the limbs across the body take another colour here.
_LIMBS = [
    (*limb, "#f472b6" if (rgb := limb_colour(*limb)) == MIDDLE else f"rgb{rgb}") for limb in LIMBS
]


class Pane(NamedTuple):
    label: str
    address: str
    colour: str = NEUTRAL
    errors: FrameErrors | None = None  # against the first pane
    judgements: Sequence[Judgement] = ()  # of a model, on some of the frames
    channel: int | None = None  # shown alone, as grey


def run_panes(rows: Sequence[Record], facts: Record) -> list[Pane]:
    """The original, then each row's encoding."""
    paths = [Path(row["path"]) for row in rows]
    offer = partial(frame_server.offer, depth_range=facts.get("depth_range", ()))
    return [Pane("Original", offer(originals_of(paths[0])))] + [
        Pane(
            encoding_of(row).label,
            offer(path),
            codec_colour(row["codec"]),
            load_errors(path),
            () if row["agreement"] is None else load_judgements(path, row["precision"]),
        )
        for row, path in zip(rows, paths, strict=True)
    ]


def run_sonar(row: Record, facts: Record) -> Record | None:
    if "scale" not in facts:
        return None
    return {
        "scale": facts["scale"],
        "boxes": saved_boxes(Path(row["path"]).parent),
        "channels": list(CHANNELS.values()) if facts["view"] == THREE_CHANNEL else None,
    }


def frame_viewer(
    panes: Sequence[Pane],
    *,
    layout: Literal["compare", "panel", "preview"],
    start: int,
    count: int,
    fps: float | None,
    frame: int | None = None,
    sonar: Record | None = None,
) -> None:
    """A `panel` shows the `frame` that it is told to; the others step by themselves.

    `sonar` has the `scale`, and may have `boxes` by frame, `channels` by name and an `echogram`.
    """
    data = {
        "layout": layout,
        "start": start,
        "count": count,
        "fps": fps or 10,
        "frame": frame,
        "sonar": sonar,
        "panes": [_pane_data(pane) for pane in panes],
        "skeleton": {"limbs": _LIMBS, "threshold": JOINT_THRESHOLD},
    }
    st.components.v2.component("frame_viewer", **_code())(data=data, key=f"viewer-{layout}")


def _pane_data(pane: Pane) -> Record:
    data: Record = {key: getattr(pane, key) for key in ("label", "address", "colour", "channel")}
    if pane.errors is not None:
        data["psnr"] = pane.errors["psnr"].round(3).tolist()
        data["keyframes"] = pane.errors["keyframe"].nonzero()[0].tolist()
    if pane.judgements:
        data["judged"] = {one.frame: one._asdict() for one in pane.judgements}
        data["changed"] = [one.frame for one in changed_minds(pane.judgements)]
    return data


@cache
def _code() -> Record:
    def read(name: str) -> str:
        return (Path(__file__).parent / "viewer" / name).read_text(encoding="utf-8")

    scripts = "\n".join(map(read, _SCRIPTS))
    return {"html": read("viewer.html"), "css": read("viewer.css"), "js": scripts}

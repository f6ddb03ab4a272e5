"""What a source says of itself, and that in words."""

from typing import Any, NotRequired, TypedDict

from ..base.text import counted, human_bytes, printable
from .corrections import corrections


class Columns(TypedDict):
    """The numbers that a recording has for each step."""

    count: int
    dtype: str
    names: list[str] | None


class SourceFacts(TypedDict):
    """What `inspect` prints, and what a run records of its input."""

    name: str
    kind: str
    path: str
    location: str
    revision: NotRequired[str | None]  # the first release's runs lack it
    frames: int
    start: int
    total_frames: int
    width: int
    height: int
    fps: float | None
    fps_fraction: str | None
    bytes: int
    lossy: str | None
    depth: bool
    camera: str | None
    episode: int | None
    warnings: list[str]
    colours: NotRequired[str]  # the stored order, and the turn, that it is read with
    turn: NotRequired[int]
    fingerprint: NotRequired[str]  # of the frames that a run has read
    # Of a dataset with cameras and episodes:
    format: NotRequired[str]
    version: NotRequired[str]
    episodes: NotRequired[int]
    has_actions: NotRequired[bool]
    episode_range: NotRequired[list[int]]
    dataset_frames: NotRequired[int]
    cameras: NotRequired[list[str]]
    settings: NotRequired[dict[str, str]]
    shapes: NotRequired[dict[str, list[int] | None]]
    # Of a robot recording:
    keys: NotRequired[str | None]
    layout_colours: NotRequired[str]  # what holds unless the user says otherwise
    layout_turn: NotRequired[int]
    action: NotRequired[Columns | None]
    state: NotRequired[Columns | None]
    task: NotRequired[str | None]  # of the window's first episode
    # Of a sonar recording:
    view: NotRequired[str]
    labels: NotRequired[str | None]
    beams: NotRequired[str | None]
    background: NotRequired[int | str | None]
    sonar: NotRequired[dict[str, Any]]
    scale: NotRequired[dict[str, float]]
    parts: NotRequired[list[list[int]]]


def step_lines(facts: SourceFacts) -> list[str]:
    """What a robot recording holds beside its pictures."""
    if "action" not in facts:
        return []
    lines = [f"action: {_in_words(facts['action'])}", f"state: {_in_words(facts['state'])}"]
    lines += [f"task: {printable(facts['task'])}"] if facts["task"] else []
    return lines


def _in_words(columns: Columns | None) -> str:
    if columns is None:
        return "none"
    names = columns["names"] or []
    span = f" ({' to '.join(dict.fromkeys([names[0], names[-1]]))})" if names else ""
    return f"{columns['count']} × {columns['dtype']}{span}"


def format_of(facts: SourceFacts) -> str:
    """A recording's layout has no version."""
    return f"{facts['format']} {facts['version']}".strip()


def summary_line(facts: SourceFacts) -> str:
    """`Source.describe` in a few words."""
    length = counted(facts["total_frames"], "frame")
    if facts["frames"] != facts["total_frames"]:
        length = f"{facts['frames']:,} of {length}"
    rate = f", {facts['fps']:.4g} fps" if facts["fps"] else ""
    rate = rate or (", no rate stated" if "action" in facts else "")
    size = f"{facts['width']}×{facts['height']}"
    kind = facts["kind"] + (" depth" if facts["depth"] else "")
    kind += f", {facts['view']} view" if facts.get("view") else ""
    corrected = corrections(facts.get("colours"), facts.get("turn"))
    return ", ".join([kind, size, length + rate, human_bytes(facts["bytes"]), *corrected])

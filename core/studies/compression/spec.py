"""What a sweep and a recommendation store: what they are to do, and what they found."""

from typing import Any, Literal, NotRequired, TypedDict

from ...base.steps import Record
from ...base.text import counted
from ...models.options import AUTO, Placement
from ...runs.spec import Frozen, Spec, stored_as
from ...sources.source import SourceFacts, SourceSpec
from ...video.encoding import Encoding
from ..model_spec import ModelSpec


class Protocol(Frozen):
    """How each encoding is measured."""

    patterns: tuple[str, ...]
    decoders: tuple[str, ...]
    vmaf: bool = False
    seed: int = 0


class Scoring(Frozen):
    """The model that the encodings are shown to."""

    model: ModelSpec
    precisions: tuple[str, ...]
    frames: int  # how many of each window
    provider: str = AUTO
    threads: int | None = None


class Subject(Frozen):
    """A source, checked, under a name that is unique within its study."""

    name: str
    source: SourceSpec
    pixels: int  # in the whole window: a guide to how long it takes
    as_depth: bool = False


class CompressionSpec(Spec):
    subjects: tuple[Subject, ...]
    protocol: Protocol
    scoring: Scoring | None = stored_as("judging")


class SweepSpec(CompressionSpec):
    kind: Literal["sweep"] = "sweep"
    encodings: tuple[Encoding, ...]
    preset: str | None = None

    @property
    def title(self) -> str:
        count, names = len(self.encodings), [subject.name for subject in self.subjects]
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{self.preset or counted(count, 'encoding')} on {', '.join(names[:3])}{more}"


class RecommendSpec(CompressionSpec):
    kind: Literal["recommend"] = "recommend"
    ladders: tuple[Encoding, ...]  # each without its CRF or quality
    limits: dict[str, float]
    ffmpeg_inputs: list[str] | None

    @property
    def title(self) -> str:
        return f"recommendation for {self.subjects[0].name}"


class ReferenceFacts(SourceFacts):
    png_bytes: int
    # Where the frames are measured as depth:
    depth_scale: NotRequired[list[Any]]
    depth_blank: NotRequired[int]
    depth_range: NotRequired[list[int]]


class ScoredFacts(Placement):
    """What the model found on a source's original frames."""

    model: str
    frames: list[int]
    found_nobody: bool
    notes: list[str]
    on_originals: NotRequired[dict[str, float]]  # its agreement there, by precision
    cosine_neighbours: NotRequired[float]
    cosine_distant: NotRequired[float]


class Summary(TypedDict, total=False):
    """The tables are by source."""

    sources: dict[str, ReferenceFacts]
    judged: dict[str, ScoredFacts]
    lerobot_default: dict[str, list[Record]]  # its rows, which are a landmark for the charts
    # Of a recommendation, the slug of one of these:
    best: str | None
    nearest: str | None
    grid_size: int

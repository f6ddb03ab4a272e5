"""What a sweep and a recommendation store: what they are to do, and what they found."""

from typing import Any, Literal, NotRequired, Self, TypedDict

from ...base.steps import Record
from ...base.text import counted
from ...models.options import AUTO, NO_LABELS, Placement
from ...runs.spec import Frozen, Spec, stored_as
from ...sources.facts import SourceFacts
from ...sources.source import SourceSpec
from ...video.depth import DepthScale
from ...video.encoding import Encoding
from ..model_spec import ModelSpec
from . import FASTEST, SMALLEST

TODAY = "source"  # in place of an encoding's slug


class Protocol(Frozen):
    """How each encoding is measured."""

    patterns: tuple[str, ...]
    decoders: tuple[str, ...]
    vmaf: bool = False
    seed: int = 0
    train_wh: tuple[int, int] | None = None
    probe: bool = False


class Training(Frozen):
    """The loop that the data is to feed."""

    step_ms: float
    batch_size: int
    workers: int


class Scoring(Frozen):
    """The model that the encodings are shown to."""

    model: ModelSpec
    precisions: tuple[str, ...]
    variants: dict[str, str] = {}  # noqa: RUF012 - ids by precision; other INT8 is calibrated
    frames: int  # how many of each window
    provider: str = AUTO
    threads: int | None = None
    labels: str | None = None  # as they were asked for, unless they are a sonar recording's


class Subject(Frozen):
    """A source, checked, under a name that is unique within its study."""

    name: str
    source: SourceSpec
    pixels: int  # in the whole window: a guide to how long it takes
    size_wh: tuple[int, int] = (1, 1)  # which the first releases did not store
    as_depth: bool = False
    as_lerobot: bool = False  # whether LeRobot's decoders are used in LeRobot's own way
    labels: str | None = NO_LABELS  # for the model: a path, or None for the source's own
    is_probed: bool = False


class CompressionSpec(Spec):
    subjects: tuple[Subject, ...]
    protocol: Protocol
    scoring: Scoring | None = stored_as("judging")
    limits: dict[str, float] = {}  # noqa: RUF012 - pydantic copies it


class SweepSpec(CompressionSpec):
    kind: Literal["sweep"] = "sweep"
    encodings: tuple[Encoding, ...]
    preset: str | None = None

    @property
    def title(self) -> str:
        count = len(self.encodings)
        names = [subject.name for subject in self.subjects]
        if len(names) > 1:  # a camera is named once, however many of its episodes are measured
            names = list(dict.fromkeys(name.partition(" · episode ")[0] for name in names))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{self.preset or counted(count, 'encoding')} on {', '.join(names[:3])}{more}"


class RecommendSpec(CompressionSpec):
    kind: Literal["recommend"] = "recommend"
    ladders: tuple[Encoding, ...]  # each without its CRF or quality
    ffmpeg_inputs: list[str] | None
    cameras: tuple[str, ...] = ()  # that the answer is for; the search sees the first
    goal: str = SMALLEST
    is_psnr_as_today: bool = False  # then the run measures that limit
    training: Training | None = None

    def with_findings(self, summary: "Summary") -> Self:
        """With the limit that the run has measured."""
        if "psnr_today" not in summary:
            return self
        return self.model_copy(update={"limits": {"psnr": summary["psnr_today"], **self.limits}})

    @property
    def wants_speed(self) -> bool:
        return self.goal == FASTEST

    @property
    def title(self) -> str:
        return f"recommendation for {self.subjects[0].name}"


class ReferenceFacts(SourceFacts):
    png_bytes: int
    is_png: NotRequired[bool]
    train_wh: NotRequired[list[int]]
    gop: NotRequired[int]  # of a lossy video; 0 if it has only one keyframe
    sample_format: NotRequired[Record]  # of videos, where encodings were made from their samples
    # Where the frames are measured as depth:
    depth_scale: NotRequired[list[Any]]
    depth_blank: NotRequired[int]
    depth_range: NotRequired[list[int]]


def seen_wh(facts: ReferenceFacts) -> tuple[int, int]:
    """The size at which frames are scored, timed and shown."""
    width, height = facts.get("train_wh") or (facts["width"], facts["height"])
    return width, height


def frames_in(facts: ReferenceFacts) -> int:
    """The whole source's, or those of all episodes of the camera."""
    return facts.get("dataset_frames", facts["total_frames"])


def beyond_codes(facts: ReferenceFacts) -> str | None:
    """A sentence, if there is depth that 12-bit codes would clip, which `transcode` refuses."""
    if "depth_scale" not in facts:
        return None
    farthest, reach = facts["depth_range"][1], 1000 * DepthScale(*facts["depth_scale"]).depth_max
    if farthest <= reach:
        return None
    return f"{facts['name']} has a depth of {farthest:,} mm, and 12-bit codes end at {reach:,.0f}."


class LabelFacts(TypedDict):
    path: str
    fingerprint: str  # of what they say of the frames that are scored


class ScoredFacts(Placement):
    """What the model found on a source's original frames."""

    model: str
    frames: list[int]
    found_nobody: bool
    notes: list[str]
    on_originals: NotRequired[dict[str, float]]  # its agreement there, by precision
    variants: NotRequired[dict[str, Record]]  # those at INT8, by precision
    cosine_neighbours: NotRequired[float]
    cosine_distant: NotRequired[float]
    looks_like: NotRequired[str | None]  # as in its ModelSpec
    labels: NotRequired[LabelFacts]
    against_labels: NotRequired[Record]  # FP32's accuracy or AP


class ProbeFacts(TypedDict):
    """The probe of one camera, trained on its originals."""

    path: str
    fingerprint: NotRequired[str]  # of the frames and actions that it learnt from
    episodes: int
    frames: int
    size_wh: list[int]
    is_shrunk: bool  # for want of a training size
    explained: float | None  # of the actions' variance; None if there were too few episodes
    left_out: list[str]  # why, for each such episode


class Check(TypedDict, total=False):
    """An encoding on one whole camera. It has only a row if that failed."""

    row: Record  # of the frames tried that the search never saw; failing those, of all
    windows: list[list[int]]  # the frames tried, as start and stop
    unseen_frames: int
    assured: dict[str, float]  # by limit, the worse of the row's value and the whole's bound
    limits: dict[str, float]  # those that are this camera's own
    has_setting: bool  # from which they were measured
    whole: Record  # what transcode is expected to write
    problems: list[str]  # clips that could not be read
    is_all_scored: bool  # the model saw every frame, so its agreement is no estimate
    frames_compared: int  # those in which either side found anything
    probe: ProbeFacts | None


class Final(TypedDict):
    """The fastest encodings and the source, timed in one loop. By decoder and then by slug."""

    slugs: list[str]  # also those that could not be read
    load_ms: dict[str, dict[str, list[float]]]  # per frame, one for each request
    is_noisy: bool
    cores: int


class Summary(TypedDict, total=False):
    """The tables are by source."""

    sources: dict[str, ReferenceFacts]
    judged: dict[str, ScoredFacts]
    probes: dict[str, ProbeFacts]
    lerobot_default: dict[str, list[Record]]  # its rows, which are a landmark for the charts
    present: dict[str, list[Record]]  # how fast it loads as it is, by pattern and decoder
    # Of a recommendation:
    checks: dict[str, list[Check]]  # by the encoding's slug
    psnr_today: float  # of the frames searched, written again in the setting that they have
    final: Final
    best: str | None  # a slug
    nearest: str | None
    grid_size: int
    doubt: list[str]  # the fields of a Doubt, where the model or the probe cannot vouch

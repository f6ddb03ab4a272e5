"""The options for a model, and words for them. Nothing here imports ONNX Runtime, which is slow."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

from ..base.options import Listed, Location, Option, Options, listed, one_of
from ..base.text import counted
from .conventions import Conventions

AUTO = "auto"
FP32 = "fp32"
PRECISIONS = (FP32, "fp16", "int8", "int8-plain")
METHODS = ("minmax", "percentile", "entropy")
FROM_LABELS = "labels"
FEATURE_MODEL = "resnet18"  # for footage without people
JOINT_THRESHOLD = 0.3
_MOST_DRIFT = 0.06

CocoLabels = Annotated[Location | None, Option("COCO keypoint labels.", "COCO.json")]


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions(Options):
    provider: Annotated[
        str, Option("Where the model runs, such as cpu, cuda or coreml.", "NAME")
    ] = AUTO
    threads: Annotated[
        int | None,
        Option("For the model; default: one on each core.", within=(1, 1024), needs="model"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class AtPrecision(Options):
    precision: Annotated[str, Option("fp32, fp16, int8 or int8-plain.", "P")] = FP32


@dataclass(frozen=True, kw_only=True)
class Licence(Options):
    accept_licence: Annotated[bool, Option("Agree to a model's restrictive licence.")] = False


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Conventions, RuntimeOptions):
    one_person: Annotated[bool, Option("Only the most prominent; much faster for BlazePose.")] = (
        False
    )
    boxes: Annotated[
        Location | None, Option("Where a top-down model gets its boxes.", "M|labels")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Thresholds(Options):
    confidence: Annotated[float, Option("The least score of a person.", within=(0, 1))] = 0.15
    nms: Annotated[
        float, Option("Of two boxes that overlap more than this, the weaker goes.", within=(0, 1))
    ] = 0.2
    candidates: Annotated[
        int, Option("How many of the network's best proposals enter NMS.", within=(1, 100_000))
    ] = 1000
    people: Annotated[int, Option("The most people in one image.", within=(1, 100_000))] = 10


@dataclass(frozen=True, kw_only=True)
class Quantizing(Options):
    method: Annotated[
        str,
        Option(
            "How int8 is calibrated. minmax covers every value seen; the others drop rare ones for "
            "finer steps.",
            "|".join(METHODS),
        ),
    ] = METHODS[0]
    target: Annotated[
        float,
        Option(
            "Sensitive layers stay in float until int8 agrees this well with FP32.", within=(0, 1)
        ),
    ] = 0.97

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(METHODS, "calibration method", self.method)


def is_excessive(score_drift: float, target: float) -> bool:
    """The limit on changes in scores and confidences, which agreement does not see."""
    return score_drift > max(_MOST_DRIFT, 1 - target)


def precision_named(word: str) -> str:
    return one_of(PRECISIONS, "precision", word.strip().lower())


def precisions_in(given: Listed) -> tuple[str, ...]:
    return tuple(sorted(listed("precision", given, precision_named), key=PRECISIONS.index))


class Placement(TypedDict):
    """Where a model ran. The first release's runs have only the provider."""

    provider: str
    threads: int | None
    provider_why: str | None


def short_name(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


def runs_on(facts: Placement) -> str:
    threads = f" with {counted(count, 'thread')}" if (count := facts.get("threads")) else ""
    why = f" {facts['provider_why']}" if facts.get("provider_why") else ""
    return f"The model ran on {short_name(facts['provider'])}{threads}.{why}"


class LayerChoice(TypedDict):
    network: str
    layer: str
    kind: str
    sensitivity: float
    int8: bool


class VariantRecipe(TypedDict, total=False):
    """How a variant was made, and what was learned."""

    decoding: str
    old_operators: str
    calibrated_on: str  # a source's name
    calibration_frames: int
    method: str
    target: float
    agreement: float  # on the calibration frames
    holds: bool
    layers: list[LayerChoice]  # most sensitive first


def calibration_of(recipe: VariantRecipe) -> str | None:
    """The name stands in quotes, since one such as “15 images” would read as the count."""
    if not (source := recipe.get("calibrated_on")):
        return None
    count = recipe.get("calibration_frames")
    return f"calibrated on {counted(count, 'frame') if count else 'frames'} of “{source}”"

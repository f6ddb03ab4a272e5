"""What a comparison of loaders is asked to do, checked before it is launched."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict

from ...base.errors import FramegaugeError, UnreachableError
from ...base.machine import usable_cores
from ...base.options import Listed, listed, one_of
from ...models.options import FEATURE_MODEL, Placement, RuntimeOptions
from ...runs.spec import Spec
from ...sources.corrections import corrections
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import locate, open_source
from ...sources.options import Selection
from ...sources.robot.source import RobotSource
from ...sources.source import SourceSpec
from ...video.sizes import exact_size
from . import GENERATED, TRANSFORMS, VARIANTS, LoadersRequest

_GENERATED_WH, _MOST_SETTINGS = (640, 480), 200
IMAGES, CLIP = "images", "clip.mp4"  # in the run's folder


class LoadersSpec(Spec):
    kind: Literal["loaders"] = "loaders"
    name: str
    source: SourceSpec | None  # without one, photos are generated
    generated_wh: tuple[int, int] = _GENERATED_WH
    images: int | None  # the most to use, spread over the source
    variants: tuple[str, ...]
    workers: tuple[int, ...]
    batch_sizes: tuple[int, ...]
    instances: tuple[int, ...]
    task: str
    size: int
    rounds: int
    has_model: bool
    provider: str = "auto"  # of that model, like the threads
    threads: int | None = None
    train_wh: tuple[int, int] | None = None  # with it, whole samples are timed, and no variants

    @property
    def title(self) -> str:
        return f"loaders on {self.name}"


def torchrun_place() -> tuple[int, int] | None:
    """This process's rank and their number, if torchrun started several."""
    count = int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1
    return (int(os.environ["RANK"]), count) if count > 1 else None


def plan(request: LoadersRequest) -> LoadersSpec:
    variants = listed("variant", request.variant, partial(one_of, VARIANTS, "variant")) or VARIANTS
    workers = _numbers("workers", request.workers, 0, 256) or sorted({0, min(usable_cores(), 8)})
    batch_sizes = _numbers("batch-size", request.batch_size, 1, 4096) or [32]
    instances = _numbers("instances", request.instances, 1, 64) or [1]
    if place := torchrun_place():
        if request.instances is not None:
            raise FramegaugeError("Under torchrun its processes are the instances; leave that out.")
        instances = [place[1]]
    if (count := len(workers) * len(batch_sizes) * len(instances)) > _MOST_SETTINGS:
        raise FramegaugeError(f"That is {count:,} settings; the limit is {_MOST_SETTINGS}.")
    task, location = one_of(TRANSFORMS, "task", request.task), os.fspath(request.source)
    train_wh = None if request.train_size is None else _size_of_samples(request)
    data = _data(location, request.values(Selection) | {"frames": None})
    images = SourceSpec.model_validate({"location": location, "frames": request.frames}).frames
    no_model = None if train_wh else _why_no_model(request)
    warnings = [no_model] if no_model else []
    if max(workers) * max(instances) > usable_cores() and not place:
        warnings.append(f"There are more workers than this machine's {usable_cores()} cores.")
    return LoadersSpec(
        images=images,
        variants=tuple(name for name in VARIANTS if name in variants),
        workers=tuple(workers),
        batch_sizes=tuple(batch_sizes),
        instances=tuple(instances),
        task=task,
        size=request.size,
        rounds=request.rounds,
        has_model=not (no_model or train_wh),
        train_wh=train_wh,
        warnings=tuple(warnings),
        **data,
        **request.values(RuntimeOptions),
    )


def _size_of_samples(request: LoadersRequest) -> tuple[int, int]:
    size_wh = exact_size("train-size", request.train_size or "")
    location = os.fspath(request.source)
    is_generated = location.partition(":")[0] == GENERATED and not Path(location).exists()
    if is_generated or not LeRobotSource.accepts((place := locate(location)).path):
        is_recording = not is_generated and RobotSource.accepts(place.path)
        hint = " LeRobot cannot load it until it is converted." if is_recording else ""
        raise FramegaugeError(
            f"{location} is no LeRobot dataset, whose whole samples --train-size times.{hint}"
        )
    with open_source(location, **request.values(Selection)) as source:
        if changes := corrections(source.colours, source.turn):
            raise FramegaugeError(
                f"{source.name} is {' and '.join(changes)}, but LeRobot loads pictures as they "
                "are stored, so its whole samples cannot be compared with ours."
            )
    for name in ("variant", "camera", "task", "size"):
        if getattr(request, name) != getattr(LoadersRequest, name):
            raise FramegaugeError(
                f"With --train-size whole samples are timed, so leave {name} out."
            )
    return size_wh


def _data(location: str, narrowing: dict[str, Any]) -> dict[str, Any]:
    generated = re.fullmatch(rf"{GENERATED}(?::(.*))?", location.strip())
    if not generated or os.path.exists(location):  # noqa: PTH110
        with open_source(location, **narrowing) as opened:
            return {"name": opened.name, "source": opened.spec}
    sides = re.fullmatch(r"(\d{2,4})[x×](\d{2,4})", generated[1] or "{}x{}".format(*_GENERATED_WH))
    if not sides or min(size_wh := (int(sides[1]), int(sides[2]))) < 32:
        raise FramegaugeError(f"{location} needs sides from 32 to 9999, as in generated:4000x3000.")
    name = f"generated photos of {size_wh[0]}×{size_wh[1]}"
    return {"name": name, "source": None, "generated_wh": size_wh}


def _why_no_model(options: RuntimeOptions) -> str | None:
    from ...models.runtime import Runtime  # ONNX Runtime is slow to import
    from ...models.store.resolve import resolve_model

    try:
        resolve_model(FEATURE_MODEL, runtime=Runtime.of(options))
    except UnreachableError as error:
        return f"There is no agreement, since {FEATURE_MODEL} cannot be had. {error}"
    return None


def _numbers(name: str, given: Listed, least: int, most: int) -> list[int]:
    def parse(word: str) -> int:
        if not word.isdecimal() or not least <= int(word) <= most:
            raise FramegaugeError(f"{name} is {word}; it must be from {least} to {most:,}.")
        return int(word)

    return listed(name, given, parse)


class ImageSetFacts(TypedDict):
    images: int
    notes: list[str]
    skipped: list[str]
    fingerprint: str
    are_own_files: bool
    preview: list[str]  # some of the files, relative to the run's folder if they lie in it
    preview_labels: list[str]


class SampleSetFacts(TypedDict):
    samples: int
    stored_wh: dict[str, list[int]]  # by camera
    baseline: str  # the variant
    root: str
    notes: list[str]
    fingerprint: str


class ModelFacts(Placement):
    notes: list[str]


class Summary(TypedDict, total=False):
    material: ImageSetFacts
    sample_set: SampleSetFacts  # in its place, with a training size
    model: ModelFacts

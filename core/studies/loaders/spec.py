"""What a comparison of loaders is asked to do, checked before it is launched."""

import os
import re
from typing import Any, Literal

from ...base.downloads import OnProgress, silent
from ...base.errors import FramegaugeError, UnreachableError
from ...base.machine import usable_cores
from ...models.catalogue import FEATURE_MODEL
from ...sources.opening import open_source
from ...sources.source import SourceSpec
from ..options import Listed, listed
from ..specs import DEFAULT_WINDOW, Frozen, Location, counted_from
from .columns import VARIANTS

GENERATED = "generated"
TASKS = ("eval", "train")
_GENERATED_WH, _MOST_SETTINGS = (640, 480), 200


class LoadersSpec(Frozen):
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
    warnings: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"loaders on {self.name}"


def torchrun_place() -> tuple[int, int] | None:
    """This process's rank and their number, if torchrun started several."""
    count = int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1
    return (int(os.environ["RANK"]), count) if count > 1 else None


def loaders_spec(
    source: Location,
    *,
    variant: Listed = None,
    workers: Listed = None,
    batch_size: Listed = None,
    instances: Listed = None,
    task: str = TASKS[0],
    size: int = 224,
    rounds: int = 7,
    provider: str = "auto",
    threads: int | None = None,
    frames: int | str | None = DEFAULT_WINDOW,
    on_progress: OnProgress = silent,
    **narrowing: Any,
) -> LoadersSpec:
    variants = listed("variant", variant, _variant) or list(VARIANTS)
    lists = {
        "workers": _numbers("workers", workers, 0, 256) or sorted({0, min(usable_cores(), 8)}),
        "batch_sizes": _numbers("batch-size", batch_size, 1, 4096) or [32],
        "instances": _numbers("instances", instances, 1, 64) or [1],
    }
    if place := torchrun_place():
        if instances is not None:
            raise FramegaugeError("Under torchrun its processes are the instances; leave that out.")
        lists["instances"] = [place[1]]
    if (count := len(lists["workers"]) * len(lists["batch_sizes"]) * len(lists["instances"])) > (
        _MOST_SETTINGS
    ):
        raise FramegaugeError(f"That is {count:,} settings; the limit is {_MOST_SETTINGS}.")
    if task not in TASKS:
        raise FramegaugeError(f"There is no task {task!r}. Choose from {', '.join(TASKS)}.")
    counted_from(16, "size", size, 2048)
    counted_from(3, "rounds", rounds, 1000)
    location = os.fspath(source)
    data = _data(location, narrowing)
    images = SourceSpec.model_validate({"location": location, "frames": frames}).frames
    warnings = _model_problem(provider, threads, on_progress)
    if max(lists["workers"]) * max(lists["instances"]) > usable_cores() and not place:
        warnings.append(f"There are more workers than this machine's {usable_cores()} cores.")
    return LoadersSpec.model_validate(
        {**data, **lists, "images": images, "variants": sorted(variants, key=list(VARIANTS).index)}
        | {"task": task, "size": size, "rounds": rounds, "warnings": warnings}
        | {"provider": provider, "threads": threads}
        | {"has_model": not any(FEATURE_MODEL in text for text in warnings)}
    )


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


def _model_problem(provider: str, threads: int | None, on_progress: OnProgress) -> list[str]:
    from ...models.obtaining import obtain  # ONNX Runtime is slow to import
    from ...models.runtime import Runtime

    try:
        obtain(FEATURE_MODEL, on_progress, runtime=Runtime(provider, threads))
    except UnreachableError as error:
        return [f"There is no agreement, since {FEATURE_MODEL} cannot be had. {error}"]
    return []


def _variant(word: str) -> str:
    if word not in VARIANTS:
        raise FramegaugeError(f"There is no variant {word!r}. Choose from {', '.join(VARIANTS)}.")
    return word


def _numbers(name: str, given: Listed, least: int, most: int) -> list[int]:
    def parse(word: str) -> int:
        if not word.isdecimal() or not least <= int(word) <= most:
            raise FramegaugeError(f"{name} is {word}; it must be from {least} to {most:,}.")
        return int(word)

    return listed(name, given, parse)

"""`transcode`: a new dataset in another encoding. The source is only read."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import Literal

import av
from pydantic import BaseModel

from ..base.atomic import remove
from ..base.errors import FramegaugeError
from ..base.events import Event, ItemDone
from ..base.machine import usable_cores
from ..base.paths import user_path
from ..base.text import counted, human_bytes, human_duration
from ..base.workspace import disk_bytes
from ..sources import hub
from ..sources.lerobot.source import LeRobotSource
from ..sources.opening import locate
from ..sources.parquet import ParquetSource
from ..sources.source import SourceSpec
from ..video.depth import for_depth
from ..video.encoder import encoder_options, pixel_layout
from ..video.encoding import Encoding
from ..video.stored import stored_name, write_encoding
from .output import Output
from .plan import Plan
from .runner import run_items
from .tree_plan import plan_tree

_TRIAL_CLIPS, _TRIAL_FRAMES = 2, 24


class Estimate(BaseModel, frozen=True):
    clips: int
    source_bytes: int
    bytes: int
    seconds: float
    free_bytes: int

    def __str__(self) -> str:
        room = "only " if self.bytes > self.free_bytes else ""
        return (
            f"Encoding {counted(self.clips, 'clip')} takes roughly {human_duration(self.seconds)}, "
            f"and turns {human_bytes(self.source_bytes)} into roughly {human_bytes(self.bytes)}; "
            f"{room}{human_bytes(self.free_bytes)} is free."
        )


class TranscodeSpec(BaseModel, frozen=True):
    kind: Literal["transcode"] = "transcode"
    name: str
    source: Path
    out: Path
    encoding: Encoding
    cameras: tuple[str, ...]
    fps: Fraction | None
    workers: int
    estimate: Estimate | None = None
    warnings: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.name} to {self.encoding.label}"

    @property
    def output(self) -> Output:
        job = self.model_dump(mode="json", include={"kind", "encoding", "cameras", "fps"})
        return Output(self.out, job | {"source": str(self.source.resolve())})

    def plan(self) -> Plan:
        plan = Plan(
            self.encoding, threads=max(1, usable_cores() // self.workers) * (self.workers > 1)
        )
        if LeRobotSource.accepts(self.source):
            from .lerobot_plan import plan_lerobot  # pyarrow is slow to import

            plan_lerobot(plan, self.source, self.cameras)
        elif self.cameras or (self.source.is_dir() and ParquetSource.accepts(self.source)):
            raise FramegaugeError(
                f"{self.source} is not a LeRobot dataset with cameras, nor a tree of clips."
            )
        else:
            plan_tree(plan, self.source, self.fps)
        seen: dict[str, Path] = {}
        for item in plan.items:
            if (first := seen.setdefault(item.name.casefold(), item.inputs[0])) != item.inputs[0]:
                raise FramegaugeError(
                    f"{first} and {item.inputs[0]} would both become {item.name}. Rename one."
                )
        for item in plan.items:  # a folder of stills is published whole, over whatever is in it
            for parent in PurePosixPath(item.name.casefold()).parents:
                if other := seen.get(str(parent)):
                    raise FramegaugeError(
                        f"{other} would become a folder of stills where {item.inputs[0]} belongs. "
                        "Rename one."
                    )
        return plan


def transcode_spec(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    encoding: Encoding,
    *,
    cameras: tuple[str, ...] = (),
    fps: Fraction | float | str | None = None,
    workers: int | None = None,
) -> TranscodeSpec:
    """Checks everything that can be known before a run exists, and writes nothing to `out`."""
    if not os.fspath(out).strip():
        raise FramegaugeError("Name a folder to write to.")
    if workers is not None and not 1 <= workers <= 512:
        raise FramegaugeError(f"workers is {workers}; it must be from 1 to 512.")
    if (encoding.pix_fmt or "").startswith("gray1"):
        encoding = for_depth(encoding) or encoding
    if not encoding.traits.is_still:
        encoder_options(encoding)
        pixel_layout(encoding)
    checked = SourceSpec.model_validate({"location": os.fspath(source), "fps": fps})
    path, name, _ = locate(checked.location)
    spec = TranscodeSpec(
        name=name,
        source=path,
        out=user_path(out),
        encoding=encoding,
        cameras=cameras,
        fps=checked.fps,
        workers=1,
    )
    spec.output.check([path.resolve()])
    hub.fetch_all(path)
    plan = spec.plan()
    spec.output.check(_linked_places(path, plan))
    workers = min(workers or usable_cores(), len(plan.clips))
    estimate = _estimate(plan, spec.out, workers)
    return spec.model_copy(
        update={"workers": workers, "estimate": estimate, "warnings": tuple(plan.notes)}
    )


def _linked_places(root: Path, plan: Plan) -> list[Path]:
    """Where the source's links to files and folders really lead."""
    files = {file for item in plan.items for file in item.inputs}
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    return [path.resolve() for path in files | folders if path.is_symlink()]


def run_transcode(spec: TranscodeSpec, reported: Mapping[str, ItemDone]) -> Iterator[Event]:
    plan, output, has_failed = spec.plan(), spec.output, False
    with output.claimed():
        for item in plan.last:  # until this attempt has succeeded too
            remove(output.folder / item.name)
        for event in run_items(plan.items, output, spec.workers, reported):
            has_failed |= isinstance(event, ItemDone) and event.rows[0]["status"] != "ok"
            yield event
        if plan.last and not has_failed:
            yield from run_items(plan.last, output, 1, reported)


def _estimate(plan: Plan, out: Path, workers: int) -> Estimate:
    """From the start of the first and the middle clip, scaled by the size of the sources."""
    sized = [(item, item.survey()[1]) for item in plan.items]
    encodes = [size for item, size in sized if not item.is_chore]
    tried = written = seconds = 0.0
    for number in {len(encodes) * turn // _TRIAL_CLIPS for turn in range(_TRIAL_CLIPS)}:
        # A clip that cannot be converted fails in the run, by name, and the others go on.
        with suppress(FramegaugeError, av.FFmpegError), tempfile.TemporaryDirectory() as folder:
            clip, path = plan.clips[number](), Path(folder, stored_name(plan.encoding))
            count, start = (
                min(clip.length, max(_TRIAL_FRAMES, min(plan.encoding.gop or 1, 100))),
                time.perf_counter(),
            )
            write_encoding(
                map(clip.read, range(count)),
                clip.size_wh,
                clip.fps,
                plan.encoding,
                path,
                clip.depth,
            )
            seconds, written = seconds + time.perf_counter() - start, written + disk_bytes(path)
            tried += encodes[number] * count / clip.length
    scale = sum(encodes) / max(tried, 1)
    sizes = {item.inputs[0]: size for item, size in sized}
    # A table that is an encode's input too loses its images, and with them nearly all its size.
    copied = sum(sizes.values()) - sum(
        sizes[one] for one in {item.inputs[0] for item, _ in sized if not item.is_chore}
    )
    return Estimate(
        clips=len(encodes),
        source_bytes=sum(sizes.values()),
        bytes=round(written * scale) + copied,
        seconds=seconds * scale / workers**0.5,  # the trial had all cores to itself
        free_bytes=shutil.disk_usage(next(one for one in (out, *out.parents) if one.exists())).free,
    )

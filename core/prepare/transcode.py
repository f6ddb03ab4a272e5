"""`transcode`: a new dataset in another encoding. The source is only read."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import av

from ..base.atomic import remove
from ..base.errors import FramegaugeError
from ..base.events import Batch, Event, ItemDone
from ..base.machine import usable_cores
from ..base.paths import out_folder
from ..base.workspace import disk_bytes
from ..sources import hub
from ..sources.hub_location import commit_in
from ..sources.lerobot.source import LeRobotSource
from ..sources.opening import Place, locate
from ..sources.parquet import ParquetSource
from ..sources.source import SourceSpec
from ..video.depth import for_depth
from ..video.encoder import encoder_options, pixel_layout
from ..video.encoding import Encoding
from ..video.stored import stored_name, write_encoding
from .crews import Crew, crew_of
from .job import WORTH_AN_ESTIMATE_BYTES, Estimate, JobSpec, free_bytes
from .output import Output, job_in
from .plan import Plan
from .runner import run_items
from .tree_plan import plan_tree

_TRIAL_CLIPS, _TRIAL_FRAMES = 2, 24


class TranscodeSpec(JobSpec, frozen=True):
    kind: Literal["transcode"] = "transcode"
    source: SourceSpec  # with its path as the location
    encoding: Encoding
    cameras: tuple[str, ...]
    revision: str | None = None  # of a dataset on the hub

    @property
    def title(self) -> str:
        return f"{self.name} to {self.encoding.label}"

    @property
    def output(self) -> Output:
        job = self.model_dump(mode="json", include={"kind", "encoding", "cameras", "source"})
        job["source"]["location"] = str(Path(self.source.location).resolve())
        return Output(self.out, job)

    def plan(self) -> Plan:
        workers, path = self.crew.workers, Path(self.source.location)
        threads = 1 if self.crew.scheduler else max(1, usable_cores() // workers) * (workers > 1)
        plan = Plan(self.encoding, threads)
        if LeRobotSource.accepts(path):
            from .lerobot_plan import plan_lerobot  # pyarrow is slow to import

            plan_lerobot(plan, path, self.cameras)
        elif self.cameras or (path.is_dir() and ParquetSource.accepts(path)):
            raise FramegaugeError(
                f"{path} is not a LeRobot dataset with cameras, nor a tree of clips."
            )
        else:
            plan_tree(plan, self.source)
        seen: dict[str, str | Path] = {}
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
    crew: Crew | None = None,
    with_costs: bool = False,
    **reading: Any,
) -> TranscodeSpec:
    """Checks all that can be known before a run exists, and writes nothing to `out`.

    `reading` is fps, and for sonar view, beams and background.
    """
    folder, crew = out_folder(out), crew or crew_of()
    if (encoding.pix_fmt or "").startswith("gray1"):
        encoding = for_depth(encoding) or encoding
    if not encoding.traits.is_still:
        encoder_options(encoding)
        pixel_layout(encoding)
    path, name, location, kept = _place_of(os.fspath(source), folder)
    reading["beams"] = reading.get("beams") or kept.get("beams")
    checked = SourceSpec.model_validate({"location": str(path), **reading})
    spec = TranscodeSpec(
        name=name,
        source=checked,
        revision=commit_in(location),
        out=folder,
        encoding=encoding,
        cameras=cameras,
    )
    spec.output.check([path.resolve()])
    hub.fetch_all(path)
    plan = spec.plan()
    spec.output.check(_linked_places(path, plan))
    crew = crew.model_copy(update={"workers": min(crew.workers, len(plan.clips))})
    is_large = sum(item.survey()[1] for item in plan.items) > WORTH_AN_ESTIMATE_BYTES
    estimate = _estimate(plan, folder, crew) if with_costs or is_large else None
    return spec.model_copy(
        update={"crew": crew, "estimate": estimate, "warnings": tuple(plan.notes)}
    )


def _place_of(source: str, out: Path) -> Place:
    """A job that the first release began on a hub dataset goes on with the files that it had."""
    unpinned = hub.unpinned_folder(source)
    job = job_in(out) if unpinned else {}
    begun_on = job["source"]["location"] if job.get("kind") == "transcode" else None
    if unpinned and begun_on == str(unpinned.resolve()):
        return Place(unpinned, source, hub.location_of(unpinned) or source)
    return locate(source)


def _linked_places(root: Path, plan: Plan) -> list[Path]:
    """Where the source's links to files and folders really lead."""
    files = {Path(file) for item in plan.items for file in item.inputs}
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    return [path.resolve() for path in files | folders if path.is_symlink()]


def run_transcode(spec: TranscodeSpec, reported: Mapping[str, ItemDone]) -> Iterator[Event]:
    hub.fetch_all(Path(spec.source.location))  # a cache may have been cleared since the launch
    plan, output, has_failed = spec.plan(), spec.output, False
    with output.claimed():
        for item in plan.last:  # until this attempt has succeeded too
            remove(output.folder / item.name)
        for event in run_items(plan.items, output, spec.crew, reported):
            has_failed |= isinstance(event, Batch) and any(
                item.rows[0]["status"] != "ok" for item in event.items
            )
            yield event
        if plan.last and not has_failed:
            yield from run_items(plan.last, output, spec.crew, reported)


def _estimate(plan: Plan, out: Path, crew: Crew) -> Estimate:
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
        seconds=seconds * scale / _gain(crew),
        free_bytes=free_bytes(out),
    )


def _gain(crew: Crew) -> float:
    """Over the trial, which had all cores to itself, though an encoder cannot use them fully."""
    return float(crew.workers / (usable_cores() if crew.scheduler else crew.workers) ** 0.5)

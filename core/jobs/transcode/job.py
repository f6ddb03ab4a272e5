"""Checks a transcode, estimates it, and runs it."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

import av

from ...base.atomic import remove
from ...base.errors import FramegaugeError
from ...base.machine import usable_cores
from ...base.options import words_of
from ...base.paths import out_folder
from ...base.tree import real_path
from ...base.workspace import disk_bytes
from ...metrics.sampling import evenly
from ...runs.events import Attempt, Batch, Event
from ...runs.rows import OK
from ...sources import hub
from ...sources.hub_location import commit_in
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import Place, contents_of, locate
from ...sources.options import Sonar
from ...sources.parquet import ParquetSource
from ...sources.source import SourceSpec
from ...video.depth import for_depth
from ...video.encode.encoder import encoder_options, pixel_layout
from ...video.encoding import SETTINGS, Encoding
from ...video.grid import encodings_of, unused_settings
from ...video.stored import stored_name, write_encoding
from ..runner.items import run_items
from ..runner.output import Output, job_in
from ..runner.pools import Pool, pool_of
from ..runner.results import JobResults
from ..runner.rows import ClipRow
from ..runner.spec import WORTH_AN_ESTIMATE_BYTES, Estimate, JobSpec, free_bytes
from . import TranscodeRequest
from .plan import Plan, plan_tree

_TRIAL_CLIPS, _TRIAL_FRAMES = 2, 24


class TranscodeSpec(JobSpec):
    kind: Literal["transcode"] = "transcode"
    source: SourceSpec  # with its path as the location
    encoding: Encoding
    cameras: tuple[str, ...]
    revision: str | None = None  # of a dataset on the hub

    @property
    def title(self) -> str:
        return f"{self.name} to {self.encoding.label}"

    @property
    def source_paths(self) -> list[Path]:
        return [Path(self.source.location)]

    @property
    def commit(self) -> str | None:
        return self.revision

    @property
    def output(self) -> Output:
        job = self.model_dump(mode="json", include={"kind", "encoding", "cameras", "source"})
        job["source"]["location"] = str(Path(self.source.location).resolve())
        return Output(self.out, job)

    def plan(self) -> Plan:
        workers, path = self.pool.workers, Path(self.source.location)
        threads = 1 if self.pool.scheduler else max(1, usable_cores() // workers)
        plan = Plan(self.encoding, threads if self.pool.scheduler or workers > 1 else 0)
        if LeRobotSource.accepts(path):
            from .lerobot import plan_lerobot  # pyarrow is slow to import

            plan_lerobot(plan, path, self.cameras)
        elif self.cameras or contents_of(path) or (path.is_dir() and ParquetSource.accepts(path)):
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


class TranscodeResults(JobResults[TranscodeSpec]):
    spec_type = TranscodeSpec


def plan(request: TranscodeRequest, with_costs: bool = False) -> TranscodeSpec:
    folder, pool = out_folder(request.out), pool_of(request)
    settings = {name: getattr(request, name) for name in ("codec", *SETTINGS)}
    encoding, *others = encodings_of(**settings)
    if others:
        raise FramegaugeError("transcode takes one value for each setting.")
    if (encoding.pix_fmt or "").startswith("gray1"):
        encoding = for_depth(encoding) or encoding
    if not encoding.traits.is_still:
        encoder_options(encoding)
        pixel_layout(encoding)
    path, name, location, kept = _place_of(os.fspath(request.source), folder)
    reading = request.values(Sonar) | {"beams": request.beams or kept.get("beams")}
    spec = TranscodeSpec(
        name=name,
        source=SourceSpec.model_validate({"location": str(path), "fps": request.fps, **reading}),
        revision=commit_in(location),
        out=folder,
        encoding=encoding,
        cameras=tuple(words_of(request.camera)),
    )
    spec.output.check([path])
    hub.fetch_all(path)
    work = spec.plan()
    spec.output.check(_linked_places(path, work))
    pool = pool.at_most(len(work.clips))
    is_large = sum(item.survey()[1] for item in work.items) > WORTH_AN_ESTIMATE_BYTES
    estimate = _estimate(work, folder, pool) if with_costs or is_large else None
    warnings = (*work.notes, *unused_settings([encoding], **settings))
    return spec.model_copy(update={"pool": pool, "estimate": estimate, "warnings": warnings})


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
    return [real_path(path) for path in files | folders if path.is_symlink()]


def run(spec: TranscodeSpec, attempt: Attempt[ClipRow]) -> Iterator[Event]:
    hub.fetch_all(Path(spec.source.location))  # a cache may have been cleared since the launch
    plan, output, has_failed = spec.plan(), spec.output, False
    with output.claimed():
        if plan.last:
            output.refuse_leftovers(item.name for item in (*plan.items, *plan.last))
        for item in plan.last:  # until this attempt has succeeded too
            remove(output.folder / item.name)
        for event in run_items(plan.items, output, spec.pool, attempt.finished):
            has_failed |= isinstance(event, Batch) and any(
                item.rows[0].status != OK for item in event.items
            )
            yield event
        if plan.last and not has_failed:
            yield from run_items(plan.last, output, spec.pool, attempt.finished)


def _estimate(plan: Plan, out: Path, pool: Pool) -> Estimate:
    """From the start of the first and the middle clip, scaled by the size of the sources."""
    sized = [(item, item.survey()[1]) for item in plan.items]
    encodes = [size for item, size in sized if not item.is_inline]
    tried = written = seconds = 0.0
    for number in evenly(range(len(encodes)), _TRIAL_CLIPS):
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
        sizes[one] for one in {item.inputs[0] for item, _ in sized if not item.is_inline}
    )
    return Estimate(
        clips=len(encodes),
        source_bytes=sum(sizes.values()),
        bytes=round(written * scale) + copied,
        seconds=seconds * scale / _gain(pool),
        free_bytes=free_bytes(out),
    )


def _gain(pool: Pool) -> float:
    """Over the trial, which had all cores to itself, though an encoder cannot use them fully."""
    return float(pool.workers / (usable_cores() if pool.scheduler else pool.workers) ** 0.5)

"""Checks a transcode, estimates it, and runs it."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field

from ...base.atomic import remove
from ...base.errors import FramegaugeError
from ...base.options import declared, listed, one_of, words_of
from ...base.paths import out_folder
from ...base.steps import Record
from ...base.text import counted, human_bytes, printable
from ...base.tree import real_path
from ...reports.headline import Headline, KeyFigure
from ...runs.events import Attempt, Batch, Event, Finding
from ...runs.rows import OK
from ...sources import hub
from ...sources.episodes import short_camera
from ...sources.hub_location import commit_in
from ...sources.lerobot.layout import Layout
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import Place, contents_of, locate
from ...sources.options import Interpretation, Sonar
from ...sources.parquet import ParquetSource
from ...sources.source import SourceSpec
from ...video.encoding import Encoding
from ...video.grid import unused_settings
from ...video.sizes import exact_size, size_label
from ..runner.items import run_items, stamps_of
from ..runner.output import Output, job_in
from ..runner.pools import pool_of
from ..runner.results import JobResults
from ..runner.rows import ClipRow, of_each_camera
from ..runner.spec import JobSpec
from . import LEROBOT, TranscodeRequest
from .by_camera import word_of
from .estimate import estimate_of
from .plan import Plan, episodes_by_cameras, noun_for, plan_tree, size_notes_of
from .promises import Promise, deliveries, described, falls_short, promises_of, rate_note
from .scoring import Scoring
from .settings import KEYS, encoding_of, is_robot_recording, own_encodings


class TranscodeSpec(JobSpec):
    kind: Literal["transcode"] = "transcode"
    source: SourceSpec  # with its path as the location
    encoding: Encoding
    cameras: tuple[str, ...]
    revision: str | None = None  # of a dataset on the hub
    per_camera: dict[str, Encoding] = Field(default_factory=dict)  # by each camera's whole key
    uses_main_encoding: bool = True  # else every camera that is written has its own
    promised: tuple[Promise, ...] = ()
    train_size: tuple[int, int] | None = None  # width and height at which the output is scored
    episodes: int | None = None  # of a dataset with cameras
    to: str | None = None
    is_recording: bool = False  # a robot's, which becomes a LeRobot dataset
    chosen_episodes: tuple[int, ...] = ()
    task: str | None = None  # another one rewrites the data files, and is the same job

    @property
    def title(self) -> str:
        labels = [self.encoding.label] * self.uses_main_encoding + [
            f"{one.label} for {short_camera(key)}" for key, one in self.per_camera.items()
        ]
        return f"{self.name} to {'LeRobot in ' * self.is_recording}{'; '.join(labels)}"

    @property
    def source_paths(self) -> list[Path]:
        return [Path(self.source.location)]

    @property
    def commit(self) -> str | None:
        return self.revision

    @property
    def output(self) -> Output:
        names = {"kind", "encoding", "cameras", "source"}
        if self.per_camera:  # the folders of releases without it must stay their jobs' own
            names.add("per_camera")
        if self.chosen_episodes:
            names.add("chosen_episodes")
        job = self.model_dump(mode="json", include=names)
        for encoding in (job["encoding"], *job.get("per_camera", {}).values()):
            for name in ("size", "fast_decode"):  # and so must those of releases without these
                if not encoding[name]:
                    del encoding[name]
        for name in declared(Interpretation):  # or these
            if job["source"][name] is None:
                del job["source"][name]
        job["source"]["location"] = str(Path(self.source.location).resolve())
        return Output(self.out, job)

    def plan(self) -> Plan:
        threads, path = self.pool.threads, Path(self.source.location)
        plan = Plan(self.encoding, threads, Scoring(bool(self.promised), self.train_size, threads))
        if self.is_recording:
            from .recording import Choice, plan_recording  # pyarrow is slow to import

            choice = Choice(self.cameras, self.per_camera, self.chosen_episodes, self.task)
            plan_recording(plan, self.source, choice, self.out)
        elif LeRobotSource.accepts(path):
            from .lerobot import plan_lerobot

            plan_lerobot(plan, self.source, self.cameras, self.per_camera)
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

    def amount(self, rows: list[ClipRow]) -> str:
        if self.spec.episodes and self.is_whole and len(rows) == len(self.made):
            return episodes_by_cameras(self.spec.episodes, len(self._cameras))
        return counted(len(rows), self.noun)

    def counts(self) -> tuple[KeyFigure, ...]:
        before = KeyFigure("Size before", human_bytes(self.sizes[0]), "Of the same data.")
        if self.spec.episodes and self.is_whole:
            which = "Those chosen." if self.spec.chosen_episodes else "All of the dataset's."
            others = f"Any other is {'left out' if self.spec.is_recording else 'copied'}."
            return (
                KeyFigure("Episodes", f"{self.spec.episodes:,}", which),
                KeyFigure("Cameras encoded", f"{len(self._cameras):,}", others),
                before,
            )
        frames = sum(row.frames or 0 for row in self.made)
        return (
            KeyFigure(f"{self.noun.capitalize()}s", f"{len(self.made):,}", "Written and checked."),
            KeyFigure("Frames", f"{frames:,}", "In all of them."),
            before,
        )

    def outcome(self) -> Headline:
        where = f"In {self.spec.out}"
        if self.is_whole and falls_short(self.rows, self.spec.promised):
            return Headline("Written, but not as promised", where, tone="caution")
        ready = f"The {'LeRobot dataset' if self.spec.is_recording else 'copy'} is ready"
        if self.sizes[1] > self.sizes[0]:
            return Headline(f"{ready}, and larger", where, tone="neutral")
        return Headline(ready, where)

    @property
    def remarks(self) -> list[str]:
        lines, promises, is_whole = [], self._promises, self.is_whole
        for got in deliveries(self.rows):
            line = described(got, promises.get(got.camera), is_whole)
            if promises and got.camera not in promises:
                line += " Nothing was promised for it: it was not measured."
            lines.append(line)
        if lines and (scored := self._scored_at):
            lines.append(scored)
        if self.spec.promised and not is_whole:
            lines.append("The promise is for the whole, and is compared once the job is complete.")
        return lines

    def findings(self) -> Record:
        promises = self._promises
        delivered = [got.record(promises.get(got.camera)) for got in deliveries(self.rows)]
        return super().findings() | {"delivered": delivered}

    @property
    def _scored_at(self) -> str | None:
        if self.spec.train_size:
            return f"Output and original were both scored at {size_label(self.spec.train_size)}."
        if any(row.size for row in self.made):
            return (
                "It was scored against the original at the stored size, so what resizing loses is "
                "not counted. --train-size scores it as the model is fed."
            )
        return None

    @property
    def _cameras(self) -> set[str]:
        return {row.camera for row in of_each_camera(self.made) if row.camera}

    @property
    def noun(self) -> str:
        return noun_for(self.spec.encoding, bool(self._cameras))

    @property
    def _promises(self) -> dict[str | None, Promise]:
        return {one.camera: one for one in self.spec.promised} if self.is_whole else {}


def plan(request: TranscodeRequest, with_costs: bool = False) -> TranscodeSpec:
    folder, pool = out_folder(request.out), pool_of(request)
    settings = {name: word_of(name, getattr(request, name)) for name in KEYS}
    train_size = request.train_size
    encoding = encoding_of(settings)
    place = _place_of(os.fspath(request.source), folder)
    source, path = _source_of(request, place), place.path
    per_camera, notes = own_encodings(request.per_camera, settings, source)
    notes += _target_notes(request, source)
    episodes = listed("episode", request.episode, _episode_number)
    spec = TranscodeSpec(
        name=place.name,
        source=source,
        revision=commit_in(place.location),
        to=request.to and LEROBOT,
        is_recording=is_robot_recording(path),
        chosen_episodes=tuple(sorted(episodes)),
        task=request.task and printable(request.task.strip()),
        out=folder,
        encoding=encoding,
        cameras=tuple(words_of(request.camera)),
        per_camera=per_camera,
        promised=promises_of(request.promised, source),
        train_size=None if train_size is None else exact_size("train-size", train_size),
    )
    spec.output.check([path])
    hub.fetch_all(path)
    work = spec.plan()
    promised = _promises_for(spec, work, notes)
    spec.output.check([*_linked_places(path, work), *work.places])
    if encoding.size and not work.cameras:
        notes += size_notes_of(work)
    pool = pool.at_most(sum(not item.is_inline for item in work.items))
    is_large = work.is_worth_an_estimate(size := work.source_bytes())
    estimate = estimate_of(work, folder, pool) if with_costs or is_large else None
    found = {
        "pool": pool,
        "promised": promised,
        "estimate": estimate,
        "source_bytes": size,
        "episodes": work.episodes,
        "replaces": spec.output.replaced(
            stamps_of(work.items), lambda rows: counted(len(rows), work.noun)
        ),
        "warnings": (*work.notes, *unused_settings([encoding], **settings), *dict.fromkeys(notes)),
        "uses_main_encoding": not per_camera or work.cameras.keys() != per_camera.keys(),
    }
    return spec.model_copy(update=found)


def _source_of(request: TranscodeRequest, place: Place) -> SourceSpec:
    """With what a dataset's name brings, but for its labels."""
    given = request.values(Sonar) | request.values(Interpretation) | {"fps": request.fps}
    source = place.completed(SourceSpec.model_validate({"location": str(place.path), **given}))
    return source.model_copy(update={"labels": None})


def _episode_number(word: str) -> int:
    if not word.isdecimal():
        raise FramegaugeError(f"episode is {word}; give whole numbers, such as 0,3,4.")
    return int(word)


def _target_notes(request: TranscodeRequest, source: SourceSpec) -> list[str]:
    """Refuses a `to` that does not fit the source, and what only a recording takes."""
    path, to = Path(source.location), request.to
    if to is not None:
        one_of([LEROBOT], "target", to.strip().lower())
    if is_robot_recording(path):
        if to is None:
            raise FramegaugeError(
                f"{path} is a robot recording, which is not written back in its own format. Add "
                "--to lerobot to get a LeRobot dataset of it."
            )
        return []
    given = {"episode": request.episode, "task": request.task, "keys": source.keys}
    if name := next((name for name, value in given.items() if value is not None), None):
        raise FramegaugeError(f"{path} is no robot recording, which --{name} is for.")
    if to is None:
        return []
    if not LeRobotSource.accepts(path):
        raise FramegaugeError(
            f"{path} is no robot recording (HDF5, Zarr, RLDS or NumPy), which --to lerobot is "
            "for. Without it, you get a copy with the same layout."
        )
    if (layout := Layout(path)).is_shared:
        return []
    return [
        f"{path} is a LeRobot dataset already, and its copy stays {layout.version}. LeRobot's own "
        "convert_dataset_v21_to_v30 upgrades that."
    ]


def _promises_for(spec: TranscodeSpec, work: Plan, notes: list[str]) -> tuple[Promise, ...]:
    """Of one that was measured at another rate, only the user's limits are left."""
    promises = []
    for promise in (one for one in spec.promised if one.camera not in work.fillers):
        if promise.camera is not None and promise.camera not in work.cameras:
            fate = "leaves out" if spec.is_recording else "only copies"
            raise FramegaugeError(f"promised names {promise.camera}, which this job {fate}.")
        encoding = work.cameras.get(promise.camera or "", spec.encoding)
        if note := rate_note(encoding, promise.fps, spec.source.fps):
            notes.append(note)
            promise = promise.model_copy(update=dict.fromkeys(("psnr", "depth_rmse", "bytes")))
        promises.append(promise)
    return tuple(promises)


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
        # The very last, which makes a folder a dataset, waits for the other last ones too.
        for items in filter(None, (plan.items, plan.last[:-1], plan.last[-1:])):
            for event in run_items(items, output, spec.pool, attempt.finished, plan.noun):
                has_failed |= isinstance(event, Batch) and any(
                    item.rows[0].status != OK for item in event.items
                )
                yield event
            if has_failed:
                break
            plan.written = plan.written or list(output.current().values())
        is_short = not has_failed and falls_short(plan.written, spec.promised)
        yield Finding({"caveat": "not as promised" if is_short else None})

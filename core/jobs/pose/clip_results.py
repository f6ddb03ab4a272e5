"""What a run that poses clips comes to. Keypoints stay on disk until they are asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ...base.errors import FramegaugeError
from ...base.options import one_of
from ...base.steps import Record
from ...base.text import counted, printable
from ...models.options import Placement, runs_on
from ...models.tasks.pose.people import JOINTS
from ...reports.headline import Headline
from ...reports.results import Results, Table, table_of
from ...sources.facts import SourceFacts
from ...sources.source import SourceSpec
from .clip_headline import clip_finding, clip_headline, next_step
from .clip_spec import PoseSpec
from .clip_store import STAGES, ClipStore
from .files import RESULTS, Found
from .rows import PosedRow

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from ...models.tasks.pose.tracking import Tracked

_CHARTED_JOINTS = ("nose", "left_wrist", "right_wrist")
_CHARTED_CLIPS, _CHARTED_TRACKS = 4, 6


class Track(NamedTuple):
    number: int
    # By their numbers in the source:
    first_frame: int
    last_frame: int
    frames: int  # in how many it was seen


class FramePeople(NamedTuple):
    seconds: float
    tracked: "Tracked"


class JointSeries(NamedTuple):
    """A value for each frame in which the track was seen."""

    frame: np.ndarray  # its number in the source
    seconds: np.ndarray
    x: np.ndarray
    y: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class PosedClip:
    name: str
    source: SourceSpec
    facts: SourceFacts
    tracks: list[Track]
    video: Path | None  # until it is whole
    store: ClipStore

    @property
    def frames_done(self) -> int:
        return self.store.length

    def people(self, first: int, count: int) -> list[FramePeople]:
        """Of those frames that are done, counted from the window's start."""
        from ...models.tasks.pose.tracking import Tracked  # ONNX Runtime is slow to import

        frames = self.store.read(first, count)
        return [FramePeople(one.seconds, Tracked(one.people, one.tracks)) for one in frames]

    def joint_series(self, joint: str, track: int) -> JointSeries:
        place, start = JOINTS.index(one_of(JOINTS, "joint", joint)), self.source.start
        if (found := next((one for one in self.tracks if one.number == track), None)) is None:
            raise FramegaugeError(f"{self.name} has no track {track}.")
        span = found.first_frame - start, found.last_frame + 1 - start
        index, *values = self.store.joint(place, track, *span).T
        return JointSeries(start + index.astype(int), *values)

    def longest_tracks(self, most: int = _CHARTED_TRACKS) -> list[int]:
        longest = sorted(self.tracks, key=lambda track: -track.frames)[:most]
        return sorted(track.number for track in longest)


class ClipResults(Results[PoseSpec, PosedRow]):
    spec_type, row_type = PoseSpec, PosedRow

    @cached_property
    def clips(self) -> list[PosedClip]:
        """All of them, begun or not."""
        clips = []
        for number, clip in enumerate(self.spec.clips):
            row = self.rows[number] if number < len(self.rows) else None
            facts = clip.facts | {"fingerprint": row.fingerprint if row else "none"}
            posed = PosedClip(
                clip.name,
                clip.source,
                cast(SourceFacts, facts),
                [Track(*span) for span in sorted(row.spans)] if row else [],
                Path(row.path) if row and row.path else None,
                ClipStore(self.run.folder, number, row.frames_done if row else 0),
            )
            clips.append(posed)
        return clips

    def keypoints_file(self, kind: str) -> Path:
        """`csv` or `json`, of all clips."""
        path = self.run.folder / f"people.{one_of(('csv', 'json'), 'format', kind)}"
        if not path.exists():
            raise FramegaugeError(f"Run {self.run.id} has not written its keypoints yet.")
        return path

    def joint_figure(
        self, clip: PosedClip, joint: str, tracks: Sequence[int] | None = None
    ) -> "Figure":
        """The joint's x and y over time; by default of the longest tracks."""
        from .clip_charts import draw_joint  # Plotly is slow to import

        numbers = clip.longest_tracks() if tracks is None else tracks
        series = {track: clip.joint_series(joint, track) for track in numbers}
        return draw_joint(series, self.spec.joint_threshold)

    def found(self) -> Iterator[Found]:
        for clip in self.clips:
            yield from clip.store.found(clip.name, clip.source.start, self.spec.maker)

    @property
    def files(self) -> list[Path]:
        """Once it is done: the copies that were asked for, or else the run's own."""
        if self.run.status != "done":
            return []
        own = [clip.video for clip in self.clips if clip.video]
        own += [self.run.folder / name for name in RESULTS]
        return [self.spec.copy_to / file.name for file in own] if self.spec.copy_to else own

    @property
    def headline(self) -> Headline:
        return clip_headline(self.run, self.spec, self.rows)

    @property
    def verdict(self) -> list[str]:
        return [f"{clip_finding(self.spec, self.rows)} Model: {self.spec.maker.title}."]

    @property
    def warnings(self) -> list[str]:
        errors = [one["error"] for one in self.errors[:3]]
        return list(filter(None, [self.spec.about_model["why"], *self.spec.warnings, *errors]))

    @property
    def errors(self) -> list[dict[str, str]]:
        """The first few of each clip."""
        return [error for row in self.rows for error in row.errors]

    @property
    def has_failures(self) -> bool:
        return any(row.frames_failed for row in self.rows)

    @property
    def tip(self) -> str | None:
        if not (files := self.files):
            return None
        first = files[0].relative_to(self.spec.copy_to or self.run.folder)
        videos = first if len(self.clips) == 1 else counted(len(self.clips), "MP4")
        names = f"{videos}, {' and '.join(RESULTS)}"
        out, step = self.spec.copy_to, next_step(self.spec, self.rows)
        where = f"Wrote {names} to {out}" if out else f"The run keeps {names} in {self.run.folder}"
        return printable(where) + (f"\nNext: {step}" if step else "")

    @property
    def sources(self) -> Mapping[str, SourceFacts]:
        return {clip.name: clip.facts for clip in self.clips}

    def summary_table(self, brief: bool = False) -> Table:
        return table_of(
            self.rows,
            {"clip": lambda row: row.clip},
            PosedRow.measures(),
            ("status", lambda row: "whole" if row.is_final else "unfinished"),
        )

    def conditions(self) -> list[str]:
        summary, smoothed = self.run.summary, ", smoothed" if self.spec.smooth else ""
        where = [runs_on(cast(Placement, summary))] if "provider" in summary else []
        return [*where, f"Run {self.run.id}, by {self.spec.maker.title}{smoothed}"]

    def figures(self) -> dict[str, "Figure"]:
        clips = [clip for clip in self.clips if clip.tracks][:_CHARTED_CLIPS]
        return {
            joint if len(self.clips) == 1 else f"{clip.name}: {joint}": self.joint_figure(
                clip, joint
            )
            for clip in clips
            for joint in _CHARTED_JOINTS
        }

    def sections(self) -> Iterable[str]:
        from ...reports.html import charts, each  # Plotly is slow to import

        for name, figure in self.figures().items():
            yield each("h2", [name]) + charts([figure])

    def findings(self) -> Record:
        failed = sum(row.frames_failed for row in self.rows)
        clips = [
            {
                "name": clip.name,
                "video": clip.video and str(clip.video),
                "tracks": [track._asdict() for track in clip.tracks],
            }
            for clip in self.clips
        ]
        return self.spec.about_model | {
            "sources": self.sources,
            "clips": clips,
            "done": sum(row.frames_done for row in self.rows) - failed,
            "failed": failed,
            "errors": self.errors,
            "files": list(map(str, self.files)),
        }

    def record(self) -> Record:
        """Its verdict is one sentence, as that on photos is."""
        return super().record() | {"verdict": clip_finding(self.spec, self.rows)}

    def long_lists(self) -> dict[str, Iterable[Record]]:
        for clip in self.clips:
            clip.store.require_whole()  # before anything is printed
        images = (
            {"image": one.name, "width": one.size_wh[0], "height": one.size_wh[1]}
            | {"latency_ms": dict(zip(STAGES, one.latency_ms, strict=True))}
            | {"people": len(one.people)}
            for clip in self.clips
            for one in clip.store
            if one.is_read
        )
        people = (person for one in self.found() for person in one.records())
        return {"people": people, "images": images}

    def table(self) -> "pd.DataFrame":
        """A row for each person in each frame."""
        from .table import people_table  # pandas is slow to import

        return people_table(self.found())

"""Trains the probe on one camera's originals, and then on each encoding of them."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....base.atomic import remove
from ....base.errors import FramegaugeError
from ....base.frames import Pixels
from ....base.steps import Record, Steps, part
from ....runs.rows import OK
from ....runs.store import SCRATCH_SUFFIX
from ....sources.episodes import EpisodeSource
from ....sources.opening import open_spec
from ....sources.robot.source import RobotSource
from ....sources.source import FALLBACK_FPS, SourceSpec
from ....video.encoding import Encoding
from ....video.resize import resized
from ....video.stored import open_encoding, stored_name, write_encoding
from ..limits import PROBE
from ..rows import EncodingRow
from ..spec import ProbeFacts, Protocol
from .backbone import Backbone
from .belief import LEAST_EPISODES, doubt_of
from .ridge import Baseline
from .sample import Sample, probe_wh, runs_by_episode

_FRAMES_PER_STEP = 50


class Probe:
    def __init__(self, source: SourceSpec, protocol: Protocol, folder: Path) -> None:
        """Whatever window or episode `source` names, all of its camera is sampled."""
        self.source = source.model_copy(update={"episode": None, "start": 0, "frames": None})
        self._protocol, self._folder = protocol, folder / f"probe{SCRATCH_SUFFIX}"
        self._facts: ProbeFacts | None = None
        self._baseline: Baseline | None = None
        self._columns: dict[Encoding, Record] = {}

    @property
    def facts(self) -> ProbeFacts:
        assert self._facts, "prepare comes first"
        return self._facts

    def for_camera(self, camera: str | None) -> "Probe":
        source = self.source.model_copy(update={"camera": camera})
        return Probe(source, self._protocol, self._folder.parent)

    def prepare(self) -> Steps[ProbeFacts]:
        if self._facts is None:
            with self._opened() as source:
                self._facts = yield from self._on_originals(source)
        return self._facts

    def probed(self, rows: list[EncodingRow]) -> Steps[list[EncodingRow]]:
        """The rows of one encoding. Where the probe can give no verdict, it gives no number."""
        if not any(row.status == OK for row in rows):
            return rows
        try:
            columns = yield from self.columns(rows[0].encoding)
        except Exception as error:
            return [row.failed(error) if row.status == OK else row for row in rows]
        return [replace(row, **columns) if row.status == OK else row for row in rows]

    def columns(self, encoding: Encoding) -> Steps[Record]:
        facts = yield from self.prepare()
        if self._baseline is None or doubt_of(facts):
            return {}
        if encoding not in self._columns:
            path = self._folder / stored_name(encoding)
            try:
                yield 0.0, "encoding the probe's episodes"
                self._write(encoding, path)
                features = yield from part(self._features_in(path), 0.2, 0.95)
            finally:
                remove(self._folder)
            ratio = self._baseline.error_ratio(features, self._protocol.seed)
            names = PROBE, f"{PROBE}_low", f"{PROBE}_high"
            self._columns[encoding] = dict(zip(names, ratio, strict=True))
        return self._columns[encoding]

    def _opened(self) -> EpisodeSource:
        source = open_spec(self.source)
        assert isinstance(source, EpisodeSource)
        return source

    def _on_originals(self, source: EpisodeSource) -> Steps[ProbeFacts]:
        self._seen_wh = probe_wh((source.width, source.height), self._protocol.train_wh)
        runs, actions, problems = _usable(source, runs_by_episode(source, self._seen_wh))
        facts = ProbeFacts(
            path=str(source.path),
            episodes=len(runs),
            frames=0,
            size_wh=list(self._seen_wh),
            is_shrunk=not self._protocol.train_wh and self._seen_wh[0] < source.width,
            explained=None,
            left_out=problems,
        )
        if len(runs) < LEAST_EPISODES:
            return facts
        self._backbone = Backbone()
        self._sample = Sample.of([run for one in runs.values() for run in one], self._protocol.seed)
        frames = np.take(self._sample.frames, self._sample.places).tolist()
        fingerprint, jittered, features, targets, episodes = hashlib.sha256(), [], [], [], []
        for number, frame in enumerate(frames):
            if number % _FRAMES_PER_STEP == 0:
                yield number / len(frames), "Training the probe on the originals"
            episode, within = source.episode_of(frame)
            pixels, action = source[frame], actions[episode][frame - within.start]
            fingerprint.update(pixels.tobytes() + action.tobytes())
            jittered.append(self._to_train_on(number, seen := resized(pixels, self._seen_wh)))
            features.append(self._backbone.features(seen))
            targets.append(action)
            episodes.append(episode)
        facts |= {"frames": len(frames), "fingerprint": fingerprint.hexdigest(), "explained": 0.0}
        if np.ptp(targets, axis=0).any():
            self._baseline = Baseline.fitted(
                *map(np.array, (jittered, features, targets, episodes))
            )
            facts["explained"] = round(self._baseline.explained, 4)
        return facts

    def _write(self, encoding: Encoding, path: Path) -> None:
        with self._opened() as source:
            frames = (pixels for run in self._sample.runs for pixels in source.read(run))
            size_wh, fps = (source.width, source.height), source.fps or FALLBACK_FPS
            samples = source.samples(self._sample.frames)
            write_encoding(frames, size_wh, fps, encoding, path, samples=samples)

    def _features_in(self, path: Path) -> Steps[np.ndarray]:
        features, places = [], self._sample.places.tolist()
        with open_encoding(path) as decoded:
            for number, place in enumerate(places):
                if number % _FRAMES_PER_STEP == 0:
                    yield number / len(places), "training the probe"
                features.append(self._to_train_on(number, resized(decoded[place], self._seen_wh)))
        return np.stack(features)

    def _to_train_on(self, number: int, frame: Pixels) -> np.ndarray:
        return self._backbone.features(self._sample.jittered(number, frame))


def _usable(
    source: EpisodeSource, runs: dict[int, list[range]]
) -> tuple[dict[int, list[range]], dict[int, np.ndarray], list[str]]:
    """The runs that can be read and have all their actions; the actions; why others are not."""
    kept, actions, problems = {}, dict[int, np.ndarray](), []
    for episode, own in runs.items():
        try:
            if isinstance(source, RobotSource) and not source.recording.has_camera(
                source.camera_key, episode
            ):
                raise FramegaugeError(f"The pictures of episode {episode} are only filler.")
            if (numbers := source.actions(episode)) is None:
                raise FramegaugeError(f"Episode {episode} has no actions.")
            numbers = numbers.reshape(len(numbers), -1).astype(np.float64)
            if actions and numbers.shape[1] != next(iter(actions.values())).shape[1]:
                raise FramegaugeError(f"The actions of episode {episode} have another length.")
            first, is_known = source.first_frame_of(episode), np.isfinite(numbers).all(1)
            if not (whole := [run for run in own if is_known[np.subtract(run, first)].all()]):
                raise FramegaugeError(f"The actions of episode {episode} are not all numbers.")
            for run in whole:
                source.read(run)
        except FramegaugeError as error:
            problems.append(str(error))
        else:
            kept[episode], actions[episode] = whole, numbers
    return kept, actions, problems

"""A robot recording as a source."""

from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from ...base.frames import Pixels
from ...base.text import some
from .. import hub
from ..episodes import Contents, EpisodeSource
from ..facts import Columns, SourceFacts
from ..lerobot.sharing import shared_files
from ..robot_files import ZARR_FILES, names_under, zarr_nodes_under
from ..source import Source, SourceSpec
from .opening import is_recording, open_recording


class RobotSource(EpisodeSource):
    kind = "robot"

    def __init__(self, path: Path, spec: SourceSpec) -> None:
        self.recording = recording = open_recording(path, spec.keys)
        super().__init__(recording.contents, spec)
        self.format, self.fps = recording.format, spec.fps or recording.fps
        self.layout_colours, self.layout_turn = recording.colours, recording.turn
        self.width, self.height = recording.size_wh(self.camera_key)

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return is_recording(path)

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        return cls(path, spec)

    @classmethod
    def contents(cls, path: Path, keys: str | None = None) -> Contents:
        with closing(open_recording(path, keys)) as recording:
            return recording.contents

    @classmethod
    def changed_ns(cls, path: Path) -> int:
        """A Zarr has too many chunks to look at, and a hub dataset's come as they are read."""
        if not path.is_dir() or hub.is_cached(path):
            return path.stat().st_mtime_ns
        files = [path / name for name in names_under(path, [])]
        for top in [file.parent for file in files if file.name in ZARR_FILES]:
            files += [top / node for node in zarr_nodes_under(top, [])]
        paths = {path, *files, *(file.parent for file in files)}
        return max(one.stat().st_mtime_ns for one in paths if one.exists())

    @cached_property
    def stored_bytes(self) -> int:
        lengths, total = self.recording.lengths, 0
        for episode, frames in self._parts():
            whole = self.recording.stored_bytes(self.camera_key, episode)
            total += whole * len(frames) // lengths[episode]
        return max(1, total)

    @property
    def lossy_format(self) -> str | None:
        return self.recording.lossy_format(self.camera_key)

    def clips(self) -> list[range]:
        """Episodes share a file in the LeRobot dataset that it becomes."""
        episodes = super().clips()
        files = shared_files(map(len, episodes), self.width * self.height)
        return [range(episodes[one[0]].start, episodes[one[-1]].stop) for one in files]

    def actions(self, episode: int) -> np.ndarray | None:
        return self.recording.steps(episode).action

    def notes(self) -> list[str]:
        doubts = () if self.spec.colours else self.recording.colour_notes
        return [*self.left_out_notes(), *doubts, *self.recording.notes()]

    def left_out_notes(self) -> list[str]:
        camera, has_camera = self.camera_key, self.recording.has_camera
        filler = [episode for episode, _ in self._parts() if not has_camera(camera, episode)]
        notes = [f"{camera} holds only blank filler in episode {some(filler)}."] if filler else []
        return [*self.recording.left_out, *notes, *self.recording.gaps([camera])]

    def real_paths(self) -> list[Path]:
        return [*super().real_paths(), *self.recording.places]

    def describe(self) -> SourceFacts:
        recording = self.recording
        steps = recording.steps(self.episode_of(0)[0])
        return {
            **super().describe(),
            "keys": self.spec.keys,
            "layout_colours": self.layout_colours,
            "layout_turn": self.layout_turn,
            "action": _columns(steps.action, recording.action_names),
            "state": _columns(steps.state, recording.state_names),
            "task": steps.task,
        }

    def close(self) -> None:
        self.recording.close()

    def _frames(self, indices: list[int]) -> Pixels:
        parts = [self.recording.frames(self.camera_key, *piece) for piece in self.pieces(indices)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _parts(self) -> list[tuple[int, range]]:
        """The window's episodes, and their frames in it."""
        return [self.episode_of(frames.start) for frames in self.episode_frames()]


def _columns(values: np.ndarray | None, names: list[str] | None) -> Columns | None:
    if values is None:
        return None
    return {"count": values.shape[1], "dtype": values.dtype.name, "names": names}

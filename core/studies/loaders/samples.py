"""Whole samples of a LeRobot dataset: which are loaded, and each way of loading them."""

import hashlib
import random
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.data import default_collate
from torchvision.transforms.v2 import Resize

from ...base.errors import FramegaugeError, reason
from ...metrics.sampling import evenly
from ...pipeline.robot import RobotDataset
from ...sources import hub
from ...sources.lerobot.layout import Layout
from ...sources.opening import locate
from ...video.decoders import why_unavailable
from ...video.lerobot_decoding import frames_by_pyav, frames_by_torchcodec
from ...video.read.pool import ReaderPool
from . import LEROBOT, LEROBOT_LIKE, ROBOT
from .spec import LoadersSpec, SampleSetFacts

_HUB_EPISODES = 8  # so that a large dataset is not downloaded whole
_OPEN_DECODERS = 100  # as in LeRobot
_LANGUAGE = ("language_persistent", "language_events")


@dataclass(frozen=True)
class SampleSet:
    root: Path
    episodes: list[int] | None
    size_wh: tuple[int, int]
    indices: Sequence[int]
    backend: str  # LeRobot's

    def dataset(self, variant: str) -> Any:
        """Each gives uint8 for videos, as LeRobot's training asks."""
        if variant == ROBOT:
            return self.ours()
        return _lerobots(self) if variant == LEROBOT else LeRobotLike(self)

    @staticmethod
    def collate(samples: list[dict[str, Any]]) -> Any:
        """PyTorch's default, which cannot take the messages of language columns."""
        for sample, key in product(samples, _LANGUAGE):
            sample.pop(key, None)
        return default_collate(samples)

    def ours(self, cameras: list[str] | None = None) -> RobotDataset:
        return RobotDataset(
            self.root, episodes=self.episodes, cameras=cameras, size=self.size_wh, return_uint8=True
        )


class Batches:
    """New random ones in each pass, and the same for every variant. None holds a sample twice."""

    def __init__(self, indices: Sequence[int], batch_size: int, count: int, seed: int) -> None:
        self._indices, self._batch_size, self._count = indices, batch_size, count
        self._random = random.Random(seed)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[list[int]]:
        for _ in range(self._count):
            yield self._random.sample(self._indices, self._batch_size)


def prepare_samples(spec: LoadersSpec) -> tuple[SampleSet, SampleSetFacts]:
    assert spec.source
    assert spec.train_wh
    layout = Layout(root := locate(spec.source.location).path)
    episodes = None if spec.source.episode is None else [spec.source.episode]
    notes = []
    if episodes is None and hub.is_cached(root) and len(layout.episodes) > _HUB_EPISODES:
        episodes = list(layout.episodes)[:_HUB_EPISODES]
        notes.append(
            f"Only the first {_HUB_EPISODES} episodes are used, to keep the download small."
        )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        dataset = RobotDataset(root, episodes=episodes, size=spec.train_wh)
    notes += [str(one.message) for one in caught if one.category is UserWarning]
    rows = range(len(dataset))[spec.source.start :]
    count, largest = min(spec.images or len(rows), len(rows)), max(spec.batch_sizes)
    if count < largest:
        raise FramegaugeError(
            f"{spec.name} gives {count:,} samples, too few for a batch of {largest:,}."
        )
    indices = list(evenly(rows, count))
    if len(indices) < len(dataset):
        notes.append(f"{len(indices):,} of {len(dataset):,} samples are used, spread over all.")
    backend = "pyav" if why_unavailable("torchcodec") else "torchcodec"
    samples = SampleSet(root, episodes, spec.train_wh, indices, backend)
    digest = hashlib.sha256(repr(indices).encode())
    for sample in map(dataset.__getitem__, evenly(indices, 8)):
        for value in sample.values():
            digest.update(value.numpy().tobytes() if torch.is_tensor(value) else b"")
    if why_not := _why_not_lerobot(samples, layout, dataset):
        notes.append(
            f"LeRobot's own class is not timed: {why_not}. {LEROBOT_LIKE} decodes and resizes "
            f"colour videos as it does, with {backend}, and takes all else from RobotDataset."
        )
    else:
        notes.append(
            f"{LEROBOT} is LeRobotDataset {version('lerobot')}, with {backend} and torchvision's "
            "Resize."
        )
    stored = RobotDataset(root, episodes=episodes)[indices[0]]
    return samples, {
        "samples": len(indices),
        "stored_wh": {key: list(stored[key].shape[:0:-1]) for key in dataset.meta.camera_keys},
        "baseline": LEROBOT_LIKE if why_not else LEROBOT,
        "root": str(root),
        "notes": notes,
        "fingerprint": digest.hexdigest(),
    }


def _why_not_lerobot(samples: SampleSet, layout: Layout, ours: RobotDataset) -> str | None:
    if not find_spec("lerobot"):
        return "it is not installed"
    if not layout.is_shared:
        return f"it does not read the format {layout.version}"
    # It takes only a dataset of which all is here.
    _ = ours.meta.stats
    for episode in samples.episodes or layout.episodes:
        for key in ours.meta.video_keys:
            hub.fetched(layout.root, layout.video_file(layout.cameras[key], episode))
    try:
        _lerobots(samples)
    except Exception as error:
        return f"it cannot open this dataset ({reason(error).rstrip('.')})"
    return None


def _lerobots(samples: SampleSet) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise FileNotFoundError("it finds files or episodes missing")

    module = import_module("lerobot.datasets.lerobot_dataset")
    # Whatever it misses, it would download into the user's folder.
    with (
        patch.object(module.LeRobotDatasetMetadata, "_resolve_revision", refuse),
        patch.object(module.LeRobotDataset, "_download", refuse),
    ):
        return module.LeRobotDataset(
            "local/dataset",
            samples.root,
            samples.episodes,
            image_transforms=Resize(samples.size_wh[::-1]),
            video_backend=samples.backend,
            return_uint8=True,
        )


class LeRobotLike:
    """LeRobot's work on colour videos: sample by sample, with a thread for each camera."""

    def __init__(self, samples: SampleSet) -> None:
        self._layout, self._backend = Layout(samples.root), samples.backend
        meta = samples.ours().meta
        self._keys = [key for key in meta.video_keys if key not in meta.depth_keys]
        self._rest = samples.ours([key for key in meta.camera_keys if key not in self._keys])
        self._resize = Resize(samples.size_wh[::-1])
        self._decoders: ReaderPool[_Decoder] = ReaderPool(_OPEN_DECODERS)

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        samples = [dict(sample) for sample in self._rest.__getitems__(indices)]
        for sample in samples:
            with ThreadPoolExecutor(max(1, len(self._keys))) as threads:
                each = threads.map if len(self._keys) > 1 else map
                frames = list(each(self._frame, self._keys, [sample] * len(self._keys)))
            sample |= zip(self._keys, map(self._resize, frames), strict=True)
        return samples

    def _frame(self, key: str, sample: dict[str, Any]) -> torch.Tensor:
        layout, camera, episode = self._layout, self._layout.cameras[key], sample["episode_index"]
        path = layout.file(layout.video_file(camera, int(episode)))
        own = (
            sample["timestamp"] if "timestamp" in sample else sample["frame_index"] / self._rest.fps
        )
        times = [(layout.start(camera, int(episode)) or 0) + float(own)]
        if self._backend == "pyav":
            frames = frames_by_pyav(path, times)
        else:
            frames = frames_by_torchcodec(self._decoders.get(path, lambda: _Decoder(path))(), times)
        return torch.from_numpy(frames[0]).permute(2, 0, 1)


class _Decoder:
    """torchcodec's, on a file of Python's, as LeRobot opens it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: tuple[Any, Any] | None = None

    def __call__(self) -> Any:
        if self._opened is None:
            from torchcodec.decoders import VideoDecoder

            file = self._path.open("rb")
            self._opened = file, VideoDecoder(file, seek_mode="approximate")
        return self._opened[1]

    def close(self) -> None:
        if self._opened:
            self._opened[0].close()
        self._opened = None

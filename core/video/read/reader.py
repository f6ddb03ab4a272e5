"""`VideoReader`: any frame of a video file, by number, fast and never the wrong one."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, SupportsIndex

import av
import numpy as np

from ...base import forks
from ...base.errors import FramegaugeError
from ...base.frames import FrameSequence, Pixels
from ...base.paths import user_path
from ..picture import RgbConverter
from ..resize import resized_for_training
from ..sizes import exact_size
from .checked_cursor import CheckedCursor, damaged_frame
from .facts import video_facts, with_true_rate
from .index import (
    LOST,
    DecodedIndex,
    HeaderIndex,
    build_index,
    index_by_decoding,
    refuse_other_size,
)
from .planned_cursor import PlannedCursor, SurpriseError

_Take = Callable[[int, av.VideoFrame], None]


class VideoReader(FrameSequence):
    """Frame `i` is the `i`-th that a decode from the start shows: uint8 [H, W, 3], RGB, upright.

    In a damaged file, frames keep the numbers that they had, and reading a lost one raises.

    A reader may be shared by threads, inherited through a fork, or pickled. `threads` is the
    number that the decoder may use; one suits a DataLoader worker. With `size`, as (width,
    height), frames are resized as torchvision's antialiased bilinear filter does it.
    """

    _cursor: PlannedCursor | CheckedCursor | None
    _convert: RgbConverter
    _lock: threading.Lock

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int = 1,
        size: tuple[int, int] | None = None,
    ) -> None:
        if threads < 1:
            raise FramegaugeError(f"threads is {threads}; it must be 1 or more.")
        size_wh = None if size is None else exact_size("size", size)
        self.path = user_path(path)
        self.name = str(self.path)
        self._threads = threads
        self._index = build_index(self.path)
        self._rescan: DecodedIndex | None = None
        self.facts = with_true_rate(video_facts(self.path), self._index.frame_seconds)
        geometry = self.facts.geometry
        self.width, self.height = size_wh or geometry.size_wh
        self._is_plain = geometry.is_plain and (self.width, self.height) == geometry.size_wh
        self._start_afresh()

    def __len__(self) -> int:
        return len(self._index.frame_packets)

    @property
    def fps(self) -> Fraction | None:
        return self.facts.fps

    @property
    def keyframes(self) -> list[int]:
        return list(self._index.keyframes)

    @property
    def frame_bytes(self) -> list[int]:
        """What each frame's packet takes in the file."""
        sizes = self._index.packets.sizes
        return [0 if packet == LOST else sizes[packet] for packet in self._index.frame_packets]

    @property
    def frame_seconds(self) -> list[float] | None:
        """When each frame is shown; None where the file's timestamps are not to be trusted."""
        return list(self._index.frame_seconds) or None

    @property
    def index_kind(self) -> str:
        """`headers`, or `decoded` for a file that had to be decoded once to be trusted."""
        return "headers" if isinstance(self._index, HeaderIndex) else "decoded"

    @property
    def damaged_frames(self) -> list[int]:
        """Those known to be damaged. Reading one raises an error."""
        if isinstance(self._index, HeaderIndex):
            return []
        return [frame for frame, packet in enumerate(self._index.frame_packets) if packet == LOST]

    @property
    def unplaced_from(self) -> int | None:
        """The frame from which all are damaged, since nothing tells how many were lost there."""
        return self._index.unplaced_from if isinstance(self._index, DecodedIndex) else None

    def read(self, indices: Iterable[SupportsIndex], *, out: Pixels | None = None) -> Pixels:
        """uint8 [N, H, W, 3], in the order asked; repeats are allowed. It is `out`, if given."""
        checked = [self._checked(index) for index in indices]
        if out is None:
            return self._frames(checked)
        self._refuse_unfit(out, len(checked))
        return self._fill(out, checked)

    def samples(self, index: int) -> av.VideoFrame:
        """A frame as the decoder gives it: not in RGB, and neither turned nor cropped."""
        found: dict[int, av.VideoFrame] = {}
        self._decode([self._checked(index)], found.__setitem__)
        return found.popitem()[1]

    def close(self) -> None:
        with self._lock:
            self._drop_cursor()
            self._convert = self._new_converter()  # a used one holds ten times what the index does

    def _frame(self, index: int) -> Pixels:
        pixels: Pixels = self._frames([index])[0]
        return pixels

    def _frames(self, indices: list[int]) -> Pixels:
        return self._fill(self._new_batch(len(indices)), indices)

    def _fill(self, batch: Pixels, indices: list[int]) -> Pixels:
        places = {index: place for place, index in enumerate(indices)}

        def convert(index: int, frame: av.VideoFrame) -> None:
            if self._is_plain:
                self._convert(frame, batch[places[index]])
            else:
                upright = self.facts.geometry.upright(self._convert(frame))
                batch[places[index]] = self._resized(upright)

        if places:
            self._decode(sorted(places), convert)
        if len(places) < len(indices):
            for place, index in enumerate(indices):
                batch[place] = batch[places[index]]
        return batch

    def _refuse_unfit(self, out: Pixels, count: int) -> None:
        like = self._new_batch(0)
        shape = (count, *like.shape[1:])
        if not isinstance(out, np.ndarray):
            problem = f"a {type(out).__name__}"
        elif (out.shape, out.dtype) != (shape, like.dtype):
            problem = f"{out.dtype} {list(out.shape)}"
        elif not (out.flags.c_contiguous and out.flags.writeable):
            problem = "not contiguous" if out.flags.writeable else "read-only"
        else:
            return
        raise FramegaugeError(
            f"out is {problem}; for these frames of {self.path} it must be a contiguous, writable "
            f"NumPy array, {like.dtype} {list(shape)}."
        )

    def _resized(self, frame: Pixels) -> Pixels:
        frames = np.ascontiguousarray(frame)[None]
        pixels: Pixels = resized_for_training(frames, (self.width, self.height))[0]
        return pixels

    def _new_batch(self, count: int) -> Pixels:
        return np.empty((count, self.height, self.width, 3), np.uint8)

    def _new_converter(self) -> RgbConverter:
        return RgbConverter()

    def _decode(self, indices: list[int], take: _Take) -> None:
        with self._lock:
            try:
                self._follow_cursor(indices, take)
            except SurpriseError:
                self._distrust_headers(indices[0])
                self._follow_cursor(indices, take)

    def _follow_cursor(self, indices: list[int], take: _Take) -> None:
        if self._cursor is None:
            self._cursor = (
                PlannedCursor(self.path, self._index, self._threads)
                if isinstance(self._index, HeaderIndex)
                else CheckedCursor(self.path, self._index)
            )
        try:
            for index, frame in self._cursor.frames(indices):
                refuse_other_size(self.path, frame, index, self.facts.geometry.coded_wh)
                take(index, frame)
        except BaseException:
            self._drop_cursor()  # it stopped somewhere unknown
            raise

    def _distrust_headers(self, index: int) -> None:
        self._rescan = self._rescan or index_by_decoding(self.path)
        # Frames already handed out must keep their numbers.
        found, promised = self._rescan.frame_packets, self._index.frame_packets
        if len(found) != len(promised) or any(
            packet not in (other, LOST) for packet, other in zip(found, promised, strict=True)
        ):
            raise damaged_frame(self.path, index) from None
        self._index = self._rescan

    def _drop_cursor(self) -> None:
        if self._cursor is not None:
            self._cursor.close()
        self._cursor = None

    def _start_afresh(self) -> None:
        self._cursor = None
        self._convert = self._new_converter()
        self._lock = threading.Lock()
        forks.watch(self)

    def _after_fork(self) -> None:
        if self._cursor is not None:
            # Freeing it would wait for ever for decoder threads that the child does not have.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._cursor))
        self._start_afresh()

    def __getstate__(self) -> dict[str, Any]:
        live = ("_cursor", "_convert", "_lock")
        return {key: value for key, value in vars(self).items() if key not in live}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

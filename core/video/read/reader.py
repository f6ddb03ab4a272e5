"""`VideoReader`: any frame of a video file, by number, fast and never the wrong one."""

import ctypes
import operator
import os
import threading
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, SupportsIndex

import av
import numpy as np

from ...base import forks
from ...base.errors import FramegaugeError
from ...base.frames import FrameSequence, Pixels
from ...base.paths import user_path
from ..container import open_decoder
from ..picture import kind_of, rgb_converter
from ..resize import resized_for_training
from ..sizes import exact_size
from ..swscale import Convert
from .chain_cursor import ChainCursor
from .checked_cursor import CheckedCursor, damaged_frame
from .index import LOST, DecodedIndex, refuse_other_size
from .index_file import Index
from .kept_index import FRAMES, PACKETS, TABLE, KeptIndex
from .packets import ChangedError, PacketReader
from .planned_cursor import PlannedCursor, SurpriseError
from .table import TableIndex, TablePackets

_Cursor = ChainCursor | PlannedCursor | CheckedCursor


class VideoReader(FrameSequence):
    """Frame `i` is the `i`-th that a decode from the start shows: uint8 [H, W, 3], RGB, upright.

    In a damaged file, frames keep the numbers that they had, and reading a lost one raises.

    A reader may be shared by threads, inherited through a fork, or pickled. `threads` is the
    number that the decoder may use; one suits a DataLoader worker. With `size`, as (width,
    height), frames are resized as torchvision's antialiased bilinear filter does it.
    """

    _cursor: _Cursor | None
    _write: Convert | None  # for frames of `_kind`
    _kind: object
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
        self._kept = KeptIndex(self.path)
        self.facts = self._kept.facts
        self.width, self.height = size_wh or self.facts.geometry.size_wh
        self._start_afresh()

    def __len__(self) -> int:
        return self._kept.frames

    @property
    def fps(self) -> Fraction | None:
        return self.facts.fps

    @property
    def keyframes(self) -> list[int]:
        return list(self._index().keyframes)

    @property
    def frame_bytes(self) -> list[int]:
        """What each frame's packet takes in the file."""
        index = self._index()
        return [0 if one == LOST else index.packets.sizes[one] for one in index.frame_packets]

    @property
    def frame_seconds(self) -> list[float] | None:
        """When each frame is shown; None where the file's timestamps are not to be trusted."""
        return list(self._index().frame_seconds) or None

    @property
    def index_kind(self) -> str:
        """`headers`, or `decoded` for a file that had to be decoded once to be trusted."""
        return "decoded" if isinstance(self._surveyed(), DecodedIndex) else "headers"

    @property
    def damaged_frames(self) -> list[int]:
        """Those known to be damaged. Reading one raises an error."""
        if not isinstance(index := self._surveyed(), DecodedIndex):
            return []
        return [frame for frame, packet in enumerate(index.frame_packets) if packet == LOST]

    @property
    def unplaced_from(self) -> int | None:
        """The frame from which all are damaged, since nothing tells how many were lost there."""
        return index.unplaced_from if isinstance(index := self._surveyed(), DecodedIndex) else None

    def read(self, indices: Iterable[SupportsIndex], *, out: Pixels | None = None) -> Pixels:
        """uint8 [N, H, W, 3], in the order asked; repeats are allowed. It is `out`, if given."""
        checked = list(map(operator.index, indices))
        if checked and not 0 <= min(checked) <= max(checked) < self._kept.frames:
            checked = list(map(self._checked, checked))
        if out is None:
            out = self._new_batch(len(checked))
        else:
            self._refuse_unfit(out, len(checked))
        if len(checked) == 1:
            self._decode(checked, out)
        elif checked:
            self._fill(out, checked)
        return out

    def samples(self, index: int) -> av.VideoFrame:
        """A frame as the decoder gives it: not in RGB, and neither turned nor cropped."""
        return self._decode([self._checked(index)], None)

    def close(self) -> None:
        with self._lock:
            self._drop_cursor()
            self._kept.release()
            self._write = self._kind = None  # it holds ten times what a short index does

    def _frame(self, index: int) -> Pixels:
        batch = self._new_batch(1)
        self._decode([index], batch)
        pixels: Pixels = batch[0]
        return pixels

    def _frames(self, indices: list[int]) -> Pixels:
        return self.read(indices)

    def _fill(self, batch: Pixels, indices: list[int]) -> None:
        targets = dict(zip(indices, batch, strict=True))
        wanted = sorted(targets)
        self._decode(wanted, [targets[index] for index in wanted])
        if len(wanted) < len(indices):
            for index, target in zip(indices, batch, strict=True):
                target[:] = targets[index]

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

    def _decode(self, wanted: list[int], targets: Pixels | list[Pixels] | None) -> av.VideoFrame:
        """Writes the distinct, ascending `wanted` to their `targets`, and returns the last."""
        with self._lock:
            while True:
                try:
                    cursor = self._cursor = self._cursor or self._new_cursor()
                    for place, frame in cursor.frames(wanted):
                        if kind_of(frame) != self._kind:
                            self._write = self._writer(wanted[place], frame)
                            self._kind = kind_of(frame)
                        if targets is not None and self._write:
                            self._write(frame, targets[place])
                except SurpriseError:
                    self._deepen(wanted[0])
                except BaseException as error:
                    self._drop_cursor()  # it stopped somewhere unknown
                    if isinstance(error, ChangedError):
                        self._kept.forget()
                    raise
                else:
                    return frame

    def _writer(self, index: int, like: av.VideoFrame) -> Convert:
        geometry, size_wh = self.facts.geometry, (self.width, self.height)
        refuse_other_size(self.path, like, index, geometry.coded_wh)
        convert, stored = self._converter(like)
        if geometry.is_plain and size_wh == geometry.size_wh:
            return convert
        upright, resized = geometry.upright(stored), self._resized

        def write(frame: av.VideoFrame, out: Pixels) -> None:
            convert(frame, stored)
            out[:] = upright if size_wh == geometry.size_wh else resized(upright, size_wh)

        return write

    def _converter(self, like: av.VideoFrame) -> tuple[Convert, Pixels]:
        """With room for a frame as it is stored."""
        return rgb_converter(like), np.empty((like.height, like.width, 3), np.uint8)

    @staticmethod
    def _resized(frame: Pixels, size_wh: tuple[int, int]) -> Pixels:
        pixels: Pixels = resized_for_training(frame[None], size_wh)[0]
        return pixels

    def _new_batch(self, count: int) -> Pixels:
        return np.empty((count, self.height, self.width, 3), np.uint8)

    def _new_cursor(self) -> _Cursor:
        path, index = self.path, self._kept.index
        if isinstance(index, DecodedIndex):
            return CheckedCursor(path, index)
        if not isinstance(index, TableIndex) and not index.is_chain:
            return PlannedCursor(path, index, self._threads)
        decoder = open_decoder(path, self._threads)
        packets = (
            TablePackets(path, index.packets, self._kept.stamp)
            if isinstance(index, TableIndex)
            else PacketReader(path, index.packets)
        )
        return ChainCursor(decoder, packets, index.reads)

    def _index(self) -> Index:
        with self._lock:
            return self._kept.index

    def _surveyed(self) -> Index:
        """An index for which every packet was looked at."""
        with self._lock:
            if self._kept.kind == TABLE:
                self._deepen(0)
            return self._kept.index

    def _deepen(self, index: int) -> None:
        self._drop_cursor()
        if self._kept.kind != TABLE:
            if not self._kept.deepen(FRAMES):
                raise damaged_frame(self.path, index) from None
        elif not self._kept.deepen(PACKETS):
            raise FramegaugeError(
                f"{self.path} does not hold the {len(self):,} frames that its header lists. "
                "Open it again to have them counted."
            ) from None

    def _drop_cursor(self) -> None:
        if self._cursor is not None:
            self._cursor.close()
        self._cursor = None

    def _start_afresh(self) -> None:
        self._cursor = self._write = self._kind = None
        self._lock = threading.Lock()
        forks.watch(self)

    def _after_fork(self) -> None:
        if self._cursor is not None:
            # Freeing it would wait for ever for decoder threads that the child does not have.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._cursor))
        self._start_afresh()

    def __getstate__(self) -> dict[str, Any]:
        live = ("_cursor", "_write", "_kind", "_lock")
        return {key: value for key, value in vars(self).items() if key not in live}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

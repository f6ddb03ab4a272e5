"""The work that LeRobot 0.7.1 does for the frames of one camera while it trains.

Its detours and its small operations on tensors are kept, since a user waits for them too. Training
asks for uint8, so nothing becomes float. Both ways return a view of LeRobot's [N, 3, H, W], and
fail where its seeking does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import numpy as np

from ..base.errors import UnsupportedError
from ..base.frames import Pixels
from .pyav import ANY_TAGS, ONE_THREAD

if TYPE_CHECKING:
    from torch import Tensor

_TOLERANCE_S = 1e-4  # LeRobot's default


def frame_times(path: Path) -> list[float]:
    """In seconds, by frame number. Episodes joined into one file need not keep a steady rate."""
    with av.open(str(path), **ANY_TAGS) as container:
        return sorted(
            float(packet.pts * packet.time_base)
            for packet in container.demux(video=0)
            if packet.pts is not None and not packet.is_discard
        )


@contextmanager
def as_in_a_worker() -> Iterator[None]:
    """A DataLoader's worker has one thread for PyTorch."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def frames_by_pyav(path: Path, times: list[float]) -> Pixels:
    import torch  # the same steps in NumPy take up to a fifth less on small frames

    # A dataset's times are float32. Where the last was rounded up, one more frame is decoded.
    end = float(np.float32(max(times)))
    passed = {}
    with av.open(str(path), **ANY_TAGS) as container:
        stream = container.streams.video[0]
        tick = stream.time_base
        assert tick is not None
        # A tick early, so a keyframe costs the whole GOP before it.
        container.seek(round(min(times) / tick) - 1, stream=stream)
        for frame in container.decode(stream):
            # Wanted or not. One thread is all that LeRobot's PyAV has for converting.
            rgb = torch.from_numpy(frame.to_ndarray(format="rgb24", **ONE_THREAD))
            time = float((frame.pts or 0) * tick)
            passed[time] = rgb.movedim(-1, 0).contiguous()
            if time >= end:
                break
    if not passed:
        raise _missed(times[0])
    found, pictures = torch.tensor(list(passed), dtype=torch.float64), list(passed.values())
    nearest = torch.cdist(found.new_tensor(times)[:, None], found[:, None], p=1).argmin(1)
    return _checked(torch.stack([pictures[place] for place in nearest]), found[nearest], times)


def frames_by_torchcodec(decoder: Any, times: list[float]) -> Pixels:
    rate = decoder.metadata.average_fps
    try:
        batch = decoder.get_frames_at([round(time * rate) for time in times])
    except IndexError as error:  # after a gap in time, the number lies past the end
        raise _missed(max(times)) from error
    return _checked(batch.data, batch.pts_seconds.double(), times)


def _checked(frames: "Tensor", found: "Tensor", times: list[float]) -> Pixels:
    is_near = (found - found.new_tensor(times)).abs() <= _TOLERANCE_S
    if not is_near.all():
        raise _missed(times[is_near.tolist().index(False)])
    return np.asarray(frames.numpy()).transpose(0, 2, 3, 1)


def _missed(time: float) -> UnsupportedError:
    return UnsupportedError(f"LeRobot's way of seeking misses the frame at {time:.3f} s.")

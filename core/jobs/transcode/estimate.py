"""What a transcode will take, by trial."""

import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import av

from ...base.errors import FramegaugeError
from ...base.memory import release_memory
from ...base.workspace import disk_bytes
from ...metrics.sampling import evenly
from ...video.encode.samples import samples_in
from ...video.stored import stored_name, write_encoding
from ..runner.pools import Pool
from ..runner.spec import Estimate, free_bytes
from .plan import Conversion, Plan
from .scoring import scored

_TRIAL_CLIPS, _TRIAL_FRAMES = 2, 24


def estimate_of(plan: Plan, out: Path, pool: Pool) -> Estimate:
    """From the start of each camera's first and middle clip, scaled by the size of the sources."""
    encodes, copied = _sizes(plan)
    cameras = defaultdict(list)
    for conversion, size in zip(plan.clips, encodes, strict=True):
        cameras[conversion.camera].append((conversion, size))
    costs = [_costs(clips, pool.threads) for clips in cameras.values()]
    release_memory()  # this process lives as long as the job
    return Estimate(
        clips=sum(not item.is_inline for item in plan.items),
        amount=plan.amount,
        source_bytes=plan.source_bytes(),
        bytes=round(sum(written for written, _ in costs)) + copied,
        seconds=sum(seconds for _, seconds in costs) / pool.workers,
        free_bytes=free_bytes(out),
    )


def _sizes(plan: Plan) -> tuple[list[int], int]:
    """Of each clip's source, and of all that is written as it is."""
    if plan.whole_bytes is not None:
        return [clip.weight for clip in plan.clips], plan.added_bytes
    sized = [(item, item.survey()[1]) for item in plan.items]
    sizes = {item.inputs[0]: size for item, size in sized}
    # A table that is an encode's input too loses its images, and with them nearly all its size.
    encoded = {item.inputs[0] for item, _ in sized if not item.is_inline}
    copied = sum(sizes.values()) - sum(sizes[one] for one in encoded)
    return [size for item, size in sized if not item.is_inline], copied


def _costs(clips: list[tuple[Conversion, int]], threads: int) -> tuple[float, float]:
    """The bytes and one worker's seconds for all these clips, each with the size of its source."""
    tried = written = seconds = 0.0
    for conversion, size in evenly(clips, _TRIAL_CLIPS):
        # A clip that cannot be converted fails in the run, by name, and the others go on.
        with suppress(FramegaugeError, av.FFmpegError), tempfile.TemporaryDirectory() as folder:
            clip, encoding = conversion.opener(), conversion.encoding
            path = Path(folder, stored_name(encoding))
            count = min(clip.length, max(_TRIAL_FRAMES, min(encoding.gop or 1, 100)))
            frames, video, start = list(range(count)), clip.video, time.perf_counter()
            write_encoding(
                map(clip.read, frames),
                clip.size_wh,
                clip.fps,
                encoding,
                path,
                clip.depth,
                threads,
                samples=samples_in([(video, frames)]) if video and not clip.correct else None,
            )
            if conversion.scoring.takes_all:
                start_only = clip._replace(length=count, episodes=None)
                scored(start_only, encoding, path, conversion.scoring)
            seconds, written = seconds + time.perf_counter() - start, written + disk_bytes(path)
            tried += size * count / clip.length
    scale = sum(size for _, size in clips) / max(tried, 1)
    return written * scale, seconds * scale

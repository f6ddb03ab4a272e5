"""A request's locations: photos or clips whose people are tracked, and the folder for them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.text import printable
from ...sources.episodes import short_camera
from ...sources.images import ImageSource
from ...sources.opening import open_source, open_spec
from ...sources.options import Selection
from ...sources.robot.source import RobotSource
from ...sources.source import FALLBACK_FPS, Source
from ...sources.videos import VideosSource
from . import PoseRequest


def opened(request: PoseRequest, location: str) -> Source:
    with open_source(location, fps=request.fps, **request.values(Selection)) as source:
        if isinstance(source, RobotSource) and not source.has_times:
            raise FramegaugeError(
                f"{source.name} states no frame rate, which tracks and their times need. Give it "
                "with --fps."
            )
        if request.labels:
            source.require_unturned(request.labels)
    return source


def is_clip(source: Source) -> bool:
    """Images are photos, unless they are posed as a video."""
    return not isinstance(source, ImageSource)


def clips_in(source: Source) -> Iterator[Source]:
    """Each video of a folder is a clip, with its own frame numbers and times."""
    if not isinstance(source, VideosSource):
        yield source
        return
    for name, spec in source.each_video().items():
        with closing(open_spec(spec, name)) as video:
            yield video


def clip_names(clips: Sequence[Source]) -> list[str]:
    """Namesakes go by their paths."""
    count = Counter(clip.name for clip in clips)
    names = (clip.name if count[clip.name] == 1 else clip.spec.location for clip in clips)
    return [
        printable(" · ".join([name, *camera_and_episode(clip)]))
        for name, clip in zip(names, clips, strict=True)
    ]


def camera_and_episode(clip: Source) -> list[str]:
    camera, episode = clip.spec.camera, clip.spec.episode
    words = [short_camera(camera)] if camera else []
    return words if episode is None else [*words, f"episode-{episode}"]


def starts_episode(source: Source, index: int) -> bool:
    """Other than the first. No track goes on across that."""
    return index > 0 and source.episode_of(index)[1].start == index


def rate_notes(clip: Source) -> list[str]:
    if clip.has_times:
        return []
    return [f"{clip.name} has no frame rate, so {FALLBACK_FPS} a second is assumed; --fps sets it."]


def require_writable(out: Path) -> None:
    """Now, and not when the work is done."""
    there = next(one for one in (out, *out.parents) if os.path.lexists(one))
    if not there.is_dir():
        raise FramegaugeError(f"{out} cannot be written: {there} is not a folder.")
    if not os.access(there, os.W_OK | os.X_OK):
        raise FramegaugeError(f"{out} cannot be written: you may not write to {there}.")

"""Photos to pose, read only when asked for: one that is broken does not stop the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..sources.opening import open_source


class Photo(NamedTuple):
    name: str
    load: Callable[[], Pixels]  # raises if it cannot be read


class Album:
    """The frames of several locations, each of which is a photo or any other source."""

    def __init__(self, locations: Sequence[str], **narrowing: Any) -> None:
        self.photos: list[Photo] = []
        self.paths: list[Path] = []  # what must never be written to
        self.notes: list[str] = []
        for location in dict.fromkeys(locations):
            try:
                with open_source(location, **narrowing) as source:
                    self.paths += source.real_paths()
                    self.notes += source.reading_notes()
            except FramegaugeError as error:
                self.photos.append(Photo(location, partial(_fail, error)))
                continue
            self.photos += [
                Photo(source.frame_name(index), partial(source.__getitem__, index))
                for index in range(len(source))
            ]


def _fail(error: FramegaugeError) -> Pixels:
    raise error

"""Writes one video's frames and flow."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import simplejpeg

from ...base.events import Record
from .flow import flow_method, stored
from .pictures import Picture, pictures_of
from .recipe import FLOW_X, FLOW_Y, IMG, KINDS, Recipe


def extract_clip(video: str, recipe: Recipe, folder: Path) -> Record:
    return write_pictures(pictures_of(Path(video), recipe), recipe, folder)


def write_pictures(pictures: Iterator[Picture], recipe: Recipe, folder: Path) -> Record:
    cv2.setNumThreads(1)  # each core has a clip of its own
    folder.mkdir()
    method, previous, count = recipe.flow and flow_method(recipe.flow), None, 0
    with ExitStack() as stack:
        kinds = KINDS if method else (IMG,)
        write = {kind: _writer(kind, recipe, folder, stack) for kind in kinds}
        for picture in pictures:
            write[IMG](count, picture.jpeg(recipe.quality))
            if method:
                grey = picture.grey
                if previous is not None:
                    xy = method(previous, grey).xy
                    for axis, kind in enumerate((FLOW_X, FLOW_Y)):
                        levels = stored(xy[..., axis], recipe.bound)[..., None]
                        jpeg = simplejpeg.encode_jpeg(levels, recipe.quality, "GRAY", "Gray")
                        write[kind](count - 1, jpeg)
                previous = grey
            count += 1
    return {"frames": count, "flow_frames": count - 1 if method else None}


def _writer(
    kind: str, recipe: Recipe, folder: Path, stack: ExitStack
) -> Callable[[int, bytes], None]:
    archive = recipe.zip and stack.enter_context(zipfile.ZipFile(folder / f"{kind}.zip", "w"))
    prefix = recipe.prefix(kind)

    def write(index: int, content: bytes) -> None:
        name = f"{prefix}{index + recipe.first_number:05d}.jpg"
        if archive:
            entry = zipfile.ZipInfo(name)  # without a date, so that every run gives the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
        else:
            # pathlib and a buffer would double the cost of a small file.
            with open(f"{folder}/{name}", "wb", buffering=0) as file:  # noqa: PTH123
                while content:
                    content = content[file.write(content) :]

    return write

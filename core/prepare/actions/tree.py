"""Finds the videos of a tree. Names are plain strings: there may be hundreds of thousands."""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError, reason
from ...base.paths import is_litter_name
from ...sources.video import VIDEO_SUFFIXES

Entries = list[os.DirEntry[str]]


class Videos(NamedTuple):
    root: Path
    names: list[str]  # relative, with forward slashes, sorted
    sizes: list[int]
    places: list[Path]  # where they really lie: the root, and its linked folders
    notes: list[str]

    def classes(self) -> dict[str, int]:
        """How many videos lie in folders of each name."""
        folders = (name.rpartition("/")[0].rpartition("/")[2] for name in self.names)
        return dict(Counter(folder or self.root.name for folder in folders).most_common())


def walk(
    root: Path, places: list[Path], enters: Callable[[str, os.DirEntry[str]], bool] | None = None
) -> Iterator[tuple[str, Entries]]:
    """Each folder's relative name and its files. Links are followed once, and added to `places`."""
    if not root.is_dir():
        raise FramegaugeError(
            f"{root} is not a folder." if root.exists() else f"{root} does not exist."
        )
    places.append(root.resolve())
    waiting = [("", str(root))]
    while waiting:
        relative, path = waiting.pop()
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if not is_litter_name(entry.name)]
        except OSError as error:
            raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
        files = []
        for entry in entries:
            if not entry.is_dir():
                files.append(entry)
                continue
            if entry.is_symlink():
                real = Path(entry.path).resolve()
                if Path(path).resolve().is_relative_to(real) or real in places:
                    continue
                places.append(real)
            name = posixpath.join(relative, entry.name)
            if enters is None or enters(name, entry):
                waiting.append((name, entry.path))
        yield relative, files


def videos_in(root: Path) -> Videos:
    places, found, others = list[Path](), list[tuple[str, int]](), list[str]()
    if root.is_file():
        return Videos(root.parent, [root.name], [root.stat().st_size], [root.resolve()], [])
    for folder, files in walk(root, places):
        for file in files:
            name = f"{folder}/{file.name}" if folder else file.name
            if posixpath.splitext(name)[1].lower() in VIDEO_SUFFIXES:
                found.append((name, _size(file)))
            else:
                others.append(name)
    if not found:
        holds = f"only other files, such as {min(others)}" if others else "it is empty"
        raise FramegaugeError(f"{root} holds no videos: {holds}.")
    found.sort()
    more = f" and {len(others) - 1:,} more" * (len(others) > 1)
    notes = [f"{min(others)}{more}: not read, since only videos are."] if others else []
    return Videos(root, [name for name, _ in found], [size for _, size in found], places, notes)


def stem_of(name: str) -> str:
    return posixpath.splitext(name)[0]


def _size(file: os.DirEntry[str]) -> int:
    try:
        return file.stat().st_size
    except OSError:  # a broken link, which fails by name in the job
        return 0

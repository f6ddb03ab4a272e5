"""Finds the videos of a tree. Names are plain strings: there may be hundreds of thousands."""

import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError
from ...base.text import some
from ...base.tree import real_path, walk
from ...sources.video import VIDEO_SUFFIXES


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


def videos_in(root: Path) -> Videos:
    places, found, others = [real_path(root)], list[tuple[str, int]](), list[str]()
    if root.is_file():
        return Videos(root.parent, [root.name], [root.stat().st_size], places, [])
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
    notes = [f"{some(sorted(others))}: not read, since only videos are."] if others else []
    return Videos(root, [name for name, _ in found], [size for _, size in found], places, notes)


def stem_of(name: str) -> str:
    return posixpath.splitext(name)[0]


def _size(file: os.DirEntry[str]) -> int:
    try:
        return file.stat().st_size
    except OSError:  # a broken link, which fails by name in the job
        return 0

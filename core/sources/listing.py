"""What a folder holds for a source: its files, through links, and their order."""

import bisect
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.paths import in_natural_order
from ..base.text import some
from ..base.tree import leads_in_a_circle, real_path, walk


class Listing(NamedTuple):
    names: list[str]  # relative, with forward slashes
    tops: list[str]  # the folders at the top, empty ones too
    places: list[Path]  # where its linked folders really lie
    notes: list[str]  # on links that lead to nothing, or to what is read already


def listing_of(root: Path) -> Listing:
    listing, linked = Listing([], [], [], []), dict[Path, str]()
    circles, broken, twice = list[str](), list[str](), list[str]()
    real_root = real_path(root)

    def enters(name: str, entry: os.DirEntry[str]) -> bool:
        if "/" not in name:
            listing.tops.append(name)
        if entry.is_symlink():
            real = real_path(entry.path)
            if real.is_relative_to(real_root) or linked.setdefault(real, name) != name:
                twice.append(name)
        return True

    for folder, files in walk(root, listing.places, enters):
        for file in files:
            name = f"{folder}/{file.name}" if folder else file.name
            if leads_in_a_circle(file):
                circles.append(name)
                continue
            if file.is_symlink() and not Path(file).exists():
                broken.append(name)
            listing.names.append(name)
    causes = {
        "a link that leads in a circle, which is left out": circles,
        "a link to something that is not there": broken,
        "a second way to one folder, whose files are read twice": twice,
    }
    listing.notes.extend(f"{some(sorted(names))}: {why}." for why, names in causes.items() if names)
    return listing


def with_suffix(names: Iterable[str], suffixes: Collection[str]) -> list[str]:
    return [name for name in names if name[name.rfind(".") :].lower() in suffixes]


def lerobot_roots(names: Collection[str]) -> list[str]:
    """The folders, each with its slash, that have a LeRobot dataset's meta/info.json and tables."""
    info, tables = "meta/info.json", with_suffix(names, [".parquet"])
    roots = [name.removesuffix(info) for name in names if f"/{name}".endswith(f"/{info}")]
    return [root for root in roots if any(one.startswith(f"{root}data/") for one in tables)]


def unread_notes(listing: Listing, suffixes: Collection[str], what: str) -> list[str]:
    """On files that may have been meant for training, beside those that are read."""
    notes, tables = [], with_suffix(listing.names, [".parquet"])
    if others := sorted(with_suffix(listing.names, suffixes)):
        notes.append(f"{some(others)}: not read, since this is taken as a folder of {what}.")
    if tables and not listing.tops:
        notes.append(f"{some(sorted(tables))}: no labels are read from a table beside {what}.")
    return notes


def folder_by_folder(names: Iterable[str]) -> list[str]:
    """In natural order, but never mixing folders, not even take1 and take01."""
    folders = defaultdict(list)
    for name in names:
        folders[posixpath.dirname(name)].append(name)
    by_first = {files[0]: files for files in map(in_natural_order, folders.values())}
    return [name for first in in_natural_order(list(by_first)) for name in by_first[first]]


def span_of(starts: Sequence[int], window: range, index: int) -> tuple[int, range]:
    """As `Source.episode_of`, from each episode's first frame and the last one's end."""
    episode = bisect.bisect_right(starts, window[index]) - 1
    first, stop = (number - window.start for number in starts[episode : episode + 2])
    return episode, range(max(0, first), min(len(window), stop))

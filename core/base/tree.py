"""Trees of files: what they hold, and that nothing is written into a user's."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .errors import FramegaugeError, reason
from .paths import is_litter_name

Entries = list[os.DirEntry[str]]


def walk(
    root: Path,
    places: list[Path] | None = None,
    enters: Callable[[str, os.DirEntry[str]], bool] | None = None,
) -> Iterator[tuple[str, Entries]]:
    """Each folder's relative name and its files, without hidden ones and litter.

    A linked folder counts as a file. With `places` it is entered, unless it has been already or
    leads in a circle, and where it really lies is added to them.
    """
    if not root.is_dir():
        raise FramegaugeError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}.")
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
            name = posixpath.join(relative, entry.name)
            if not _is_folder(entry) or (entry.is_symlink() and places is None):
                files.append(entry)
            elif _is_new(entry, places) and (enters is None or enters(name, entry)):
                waiting.append((name, entry.path))
        yield relative, files


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _is_new(folder: os.DirEntry[str], places: list[Path] | None) -> bool:
    if places is not None and folder.is_symlink():
        real = Path(folder.path).resolve()
        if real in places or Path(folder.path).parent.resolve().is_relative_to(real):
            return False
        places.append(real)
    return True


def names_in(root: Path) -> list[str]:
    """The relative path of every file that `walk` finds, with forward slashes."""
    return [posixpath.join(folder, file.name) for folder, files in walk(root) for file in files]


def refuse_overlap(out: Path, sources: Iterable[Path], names: Iterable[str] | None = None) -> None:
    """Raises if `out` lies in a source, or holds one that is among the `names` written there.

    Without `names`, anything in `out` may be replaced.
    """
    real = out.resolve()
    touched = {real, *real.parents, *(real / name for name in names or ())}
    for source in map(Path.resolve, sources):
        if source in touched or (names is None and source.is_relative_to(real)):
            raise FramegaugeError(f"{out} overlaps the source {source}. Choose another place.")

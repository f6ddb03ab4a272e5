"""Trees of files: what they hold, and that nothing is written into a user's."""

import errno
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .errors import FramegaugeError, reason, refuse_loop
from .paths import is_litter_name

Entries = list[os.DirEntry[str]]


def walk(
    root: Path,
    places: list[Path] | None = None,
    enters: Callable[[str, os.DirEntry[str]], bool] | None = None,
) -> Iterator[tuple[str, Entries]]:
    """Each folder's relative name and its files, without hidden ones and litter.

    A linked folder counts as a file. With `places` it is entered, unless it leads in a circle,
    and where it really lies is added to them.
    """
    refuse_loop(root)
    if not root.is_dir():
        raise FramegaugeError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}.")
    noted = set(places or ())
    # With each folder, the real ones whose links led to it.
    waiting: list[tuple[str, str, tuple[Path, ...]]] = [("", str(root), ())]
    while waiting:
        relative, path, trail = waiting.pop()
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if not is_litter_name(entry.name)]
        except OSError as error:
            raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
        files = []
        for entry in entries:
            name, onward = posixpath.join(relative, entry.name), trail
            if not _is_folder(entry) or (entry.is_symlink() and places is None):
                files.append(entry)
                continue
            if entry.is_symlink() and places is not None:
                real, onward = real_path(entry.path), (*trail, real_path(path))
                if any(folder.is_relative_to(real) for folder in onward):
                    files.append(entry)
                    continue
                if real not in noted:
                    noted.add(real)
                    places.append(real)
            if enters is None or enters(name, entry):
                waiting.append((name, entry.path, onward))
        yield relative, files


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def real_path(path: Path | str) -> Path:
    """As `Path.resolve`, which before Python 3.13 raises on a link to itself."""
    return Path(os.path.realpath(path))


def leads_in_a_circle(file: os.DirEntry[str]) -> bool:
    """For one of the files of a `walk` that enters links."""
    try:
        return file.is_dir()
    except OSError as error:
        return error.errno == errno.ELOOP


def names_in(root: Path, places: list[Path] | None = None) -> list[str]:
    """The relative path of every file that `walk` finds, with forward slashes."""
    found = walk(root, places)
    return [posixpath.join(folder, file.name) for folder, files in found for file in files]


def refuse_overlap(out: Path, sources: Iterable[Path], names: Iterable[str] | None = None) -> None:
    """Raises if `out` lies in a source, or holds one that is among the `names` written there.

    Without `names`, anything in `out` may be replaced.
    """
    refuse_loop(out)
    real = real_path(out)
    touched = {real, *real.parents, *(real / name for name in names or ())}
    for source in map(real_path, sources):
        if source in touched or (names is None and source.is_relative_to(real)):
            raise FramegaugeError(f"{out} overlaps the source {source}. Choose another place.")

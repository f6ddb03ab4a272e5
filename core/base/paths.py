"""Paths and file names as people type, paste and save them."""

import os
import posixpath
import re
import unicodedata
from decimal import Decimal
from pathlib import Path, PurePosixPath
from urllib.parse import urlparse

from .confinement import require_allowed
from .errors import FramegaugeError, refuse_loop

_QUOTES = {'"': '"', "'": "'", "“": "”", "\u2018": "’"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def user_path(text: str | os.PathLike[str]) -> Path:
    """The absolute path meant by `text`: maybe quoted, escaped, a file URL, or starting with ~."""
    literal = os.fspath(text)
    if "\0" in literal:
        raise FramegaugeError(f"{literal!a} is not a path.")
    bare = literal.strip()
    if len(bare) > 1 and _QUOTES.get(bare[0]) == bare[-1]:
        bare = bare[1:-1]
    if bare.startswith("file://"):
        from urllib.request import url2pathname  # slow to import, rarely needed

        bare = url2pathname(urlparse(bare).path)
    bare = os.path.expanduser(bare)  # noqa: PTH111 - Path's raises on an unknown ~user
    spellings = [literal, bare, re.sub(r"\\(\W)", r"\1", bare)]
    spellings += [unicodedata.normalize(form, bare) for form in ("NFC", "NFD")]
    found = next((name for name in spellings if os.path.exists(name)), bare)  # noqa: PTH110
    path = Path(os.path.realpath(found) if ".." in Path(found).parts else found).absolute()
    refuse_loop(require_allowed(path))
    return path


def out_folder(text: str | os.PathLike[str]) -> Path:
    if not os.fspath(text).strip():
        raise FramegaugeError("Name a folder to write to.")
    return require_allowed(user_path(text), to_write=True)


def in_natural_order(names: list[str]) -> list[str]:
    """Relative paths sorted with frame2 before frame10, and folder by folder."""

    def key(name: str) -> tuple[list[list[tuple[str, int]]], str]:
        stem = posixpath.splitext(unicodedata.normalize("NFC", name).casefold())[0]
        return [_words_and_numbers(part) for part in stem.split("/")], name

    if times := _time_stamps(names):
        return [name for _, name in sorted(zip(times, names, strict=True))]
    return sorted(names, key=key)


def _time_stamps(names: list[str]) -> list[Decimal] | None:
    """17.25.png before 17.5.png, where the names cannot be two counters such as take1.10.png."""
    stamps = [match for name in names if (match := re.fullmatch(r"(.*?)(\d+)\.(\d+)\.\w+", name))]
    if len(stamps) < len(names) or len({stamp[1] for stamp in stamps}) != 1:
        return None
    padded = any(len(stamp[3]) > 1 and stamp[3].startswith("0") for stamp in stamps)
    counts_by_ten = any(int(stamp[3]) and stamp[3].endswith("0") for stamp in stamps)
    if padded or (len({stamp[2] for stamp in stamps}) > 1 and not counts_by_ten):
        return [Decimal(f"{stamp[2]}.{stamp[3]}") for stamp in stamps]
    return None


def _words_and_numbers(text: str) -> list[tuple[str, int]]:
    pieces = re.split(r"(\d+)", text)
    return list(zip(pieces[::2], [*map(int, pieces[1::2]), -1], strict=True))


def is_litter(relative: str) -> bool:
    """Whether a path is hidden, or something that a file manager left."""
    return any(map(is_litter_name, PurePosixPath(relative).parts))


def is_litter_name(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _LITTER


def escapes(relative: str) -> bool:
    """Whether a name from an archive or upload points outside of it, on any system."""
    name = relative.replace("\\", "/")
    return name.startswith("/") or ".." in name.split("/") or bool(re.match(r"[A-Za-z]:", name))


def refuse_lfs_pointer(path: Path) -> None:
    if (
        path.is_file()
        and path.stat().st_size < 1024
        and path.read_bytes().startswith(b"version https://git-lfs")
    ):
        raise FramegaugeError(
            f"{path} is a Git LFS pointer, not the file itself. Fetch it with git lfs pull."
        )

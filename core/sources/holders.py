"""Where image files lie: in a folder or in a zip, which is read in place."""

import io
import stat
import threading
import zipfile
from pathlib import Path
from shutil import copyfileobj, disk_usage
from typing import IO, Any, Protocol

from ..base import forks
from ..base.errors import FramegaugeError, reason
from ..base.images import MAX_FILE_BYTES
from ..base.paths import escapes
from ..base.tree import names_in


class Holder(Protocol):
    def names(self) -> list[str]:
        """Every file's path within it, with forward slashes."""

    def file(self, name: str) -> Path | IO[bytes]: ...

    def size(self, name: str) -> int: ...

    def close(self) -> None: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def names(self) -> list[str]:
        return names_in(self._path)

    def file(self, name: str) -> Path:
        return self._path / name

    def size(self, name: str) -> int:
        path = self._path / name
        return path.stat().st_size if path.exists() else 0

    def close(self) -> None:
        pass


class Zip:
    _archive: zipfile.ZipFile | None
    _lock: threading.Lock

    def __init__(self, path: Path) -> None:
        self._path = path
        self._after_fork()
        self._entries: dict[str, zipfile.ZipInfo] = {}
        for entry in self._opened().infolist():
            name = entry.filename.replace("\\", "/").removeprefix("./")
            if escapes(name) or stat.S_ISLNK(entry.external_attr >> 16):
                raise FramegaugeError(f"{path} is refused: its entry {name} points outside it.")
            if name in self._entries:
                raise FramegaugeError(f"{path} holds two files called {name}.")
            if not name.endswith("/"):
                self._entries[name] = entry

    def names(self) -> list[str]:
        return list(self._entries)

    def file(self, name: str) -> io.BytesIO:
        entry, label = self._entries[name], self._path / name
        if entry.flag_bits & 1:
            raise FramegaugeError(f"{label} is protected by a password. Unpack the zip first.")
        if entry.file_size > MAX_FILE_BYTES:
            raise FramegaugeError(f"{label} unpacks to more than 1 GiB, the limit for one image.")
        try:
            with self._lock, self._opened().open(entry) as member:
                return io.BytesIO(member.read(entry.file_size))
        except FramegaugeError:
            raise
        except Exception as error:  # each compression method has errors of its own
            raise FramegaugeError(f"{label} cannot be unpacked: {reason(error)}.") from error

    def unpack(self, names: list[str], folder: Path) -> None:
        if sum(self._entries[name].file_size for name in names) > disk_usage(folder.parent).free:
            raise FramegaugeError(f"{self._path} unpacks to more than the disk has room for.")
        try:
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                entry = self._entries[name]
                with self._opened().open(entry) as member, (folder / name).open("xb") as file:
                    copyfileobj(member, file)
        except Exception as error:  # each compression method has errors of its own
            raise FramegaugeError(f"{self._path} cannot be unpacked: {reason(error)}.") from error

    def size(self, name: str) -> int:
        return self._entries[name].compress_size

    def close(self) -> None:
        with self._lock:
            if self._archive is not None:
                self._archive.close()
            self._archive = None

    def _opened(self) -> zipfile.ZipFile:
        if self._archive is None:
            try:
                self._archive = zipfile.ZipFile(self._path)
            except Exception as error:
                raise FramegaugeError(
                    f"{self._path} is cut off, damaged or not a zip: {reason(error)}."
                ) from error
        return self._archive

    def _after_fork(self) -> None:
        self._archive = None  # the parent's shares its file offset
        self._lock = threading.Lock()
        forks.watch(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"_path": self._path, "_entries": self._entries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._after_fork()

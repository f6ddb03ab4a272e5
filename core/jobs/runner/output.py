"""The folder that a job writes to, and its ledger of what is finished."""

import json
import os
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ...base.atomic import publishing, remove
from ...base.errors import FramegaugeError, reason
from ...base.ledger import DRAFTS, LEDGER, LOCK, clear_drafts
from ...base.paths import is_litter
from ...base.replacing import REPLACED, FolderTakenError
from ...base.steps import Record
from ...base.text import counted, human_bytes, some
from ...base.tree import real_path, refuse_overlap
from ...base.workspace import disk_bytes
from ...runs.rows import OK
from ...video.encoding import Encoding
from .rows import ClipRow

FORMAT_VERSION = 1
_DONE = "done.jsonl"


class Output:
    """Belongs to one job: the same job may go on in it, and no other may touch it."""

    def __init__(self, folder: Path, job: Record, settings: Record | None = None) -> None:
        """Unlike the `job`, its `settings` may change, and then everything is made again."""
        self.folder, self._ledger = folder, folder / LEDGER
        self.drafts = self._ledger / DRAFTS / uuid.uuid4().hex[:8]
        self._job, self._settings = json.loads(
            json.dumps([{"version": FORMAT_VERSION, **job}, settings or {}])
        )
        self._entries: dict[str, bytes] = {}  # unparsed, which takes a third of the memory
        self._asked: set[str] = set()

    def changed_settings(self) -> dict[str, tuple[object, object]]:
        """By name, what the last job here had and what this one has."""
        before = (self._owner() or {}).get("settings", self._settings)
        pairs = {name: (before.get(name), value) for name, value in self._settings.items()}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def change_notes(self, effect: str = "it is made again") -> list[str]:
        changes = self._changes()
        note = f"{self.folder} was written with other settings ({changes}), so {effect}."
        return [note] if changes else []

    def replaced(
        self, stamps: Iterable[tuple[str, str]], amount: Callable[[list[ClipRow]], str]
    ) -> str | None:
        """In words, the finished outputs that those of these names and stamps would replace."""
        self._read_entries()
        changed = (
            name
            for name, stamp in (stamps if self._entries else ())
            if self.has_made(name) and self._stamp_of(name) != [stamp, self._settings_stamp]
        )
        outdated = list(self.made(changed).values())
        if not (rows := [row for row in outdated if row.frames] or outdated):
            return None
        what = amount(rows) if rows[0].frames else some([row.item for row in rows])
        changes, size = self._changes(), human_bytes(sum(row.bytes for row in outdated))
        cause = f"with other settings ({changes})" if changes else "from other input or settings"
        return f"{self.folder} holds {what}, {size} in all, made {cause}. They would be replaced."

    def made(self, names: Iterable[str] | None = None) -> dict[str, ClipRow]:
        """By name, the outputs that are there, whatever they were made from."""
        names = self._entries if names is None else names
        rows = ((name, json.loads(self._entries[name]).get("row")) for name in names)
        return {
            name: ClipRow.from_records(row, row)
            for name, row in rows
            if row and os.path.lexists(self.folder / name)
        }

    def current(self) -> dict[str, ClipRow]:
        """Those of them that were made with these settings, edited since or not."""
        rows = self.made().items()
        return {name: row for name, row in rows if self._stamp_of(name)[1] == self._settings_stamp}

    def written_bytes(self) -> int:
        """Of the outputs that this job has asked for, with what it only copied."""
        entries = (json.loads(self._entries[name]) for name in self._asked & self._entries.keys())
        return sum(entry["row"]["bytes"] for entry in entries if "row" in entry)

    def _stamp_of(self, name: str) -> list[Any]:
        return list(json.loads(self._entries[name])["stamp"])

    def _changes(self) -> str:
        return ", ".join(
            f"{name.replace('_', ' ')} was {_in_words(old)}"
            for name, (old, _) in self.changed_settings().items()
        )

    def check(self, sources: Sequence[Path]) -> None:
        refuse_overlap(self.folder, sources)
        real = real_path(self.folder)
        nearest = next(one for one in (real, *real.parents) if os.path.exists(one))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise FramegaugeError(
                f"{self.folder} cannot be made: {nearest} is no folder that you can write to."
            )
        try:
            held = [one.name for one in self.folder.iterdir()] if self.folder.exists() else []
        except OSError as error:
            raise FramegaugeError(f"{self.folder} cannot be used: {reason(error)}.") from error
        if (owner := self._owner()) and owner["job"] != self._job:
            raise FolderTakenError(
                f"{self.folder} holds the output of another job or settings: "
                f"{self._owners_work(owner['job'])}. Choose a new folder."
            )
        if owner is None and (
            others := [name for name in held if name == ".git" or not is_litter(name)]
        ):
            raise FolderTakenError(
                f"{self.folder} already holds {some(sorted(others))}. Choose a new or empty folder."
            )

    def _owners_work(self, job: Record) -> str:
        self._read_entries()
        rows = self.made().values()
        frames, size = sum(row.frames or 0 for row in rows), sum(row.bytes for row in rows)
        words = f"{counted(frames, 'frame')} in {human_bytes(size)}"
        with suppress(KeyError, TypeError, ValueError):  # not every kind of job names these
            source = job["source"]
            words += f", from {source if isinstance(source, str) else source['location']}"
            words += f" as {Encoding(**job['encoding']).label}"
        return words

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self._ledger.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._ledger / LOCK).acquire(timeout=5)
        except Timeout as error:
            raise FramegaugeError(f"Another job is writing to {self.folder}.") from error
        with lock:
            self.check([])
            clear_drafts(self.folder)
            with publishing(self._ledger / "job.json") as draft:
                record = {"job": self._job, "settings": self._settings}
                draft.write_text(json.dumps(record), encoding="utf-8")
            self._read_entries()
            self.drafts.mkdir(parents=True)
            try:
                yield
            finally:
                clear_drafts(self.folder)

    def finished(self, name: str, stamp: str) -> ClipRow | None:
        """Its row, if it was made from the same input and is still whole."""
        self._asked.add(name)
        with suppress(OSError, KeyError):
            entry, path = json.loads(self._entries[name]), self.folder / name
            is_whole = path.exists() and disk_bytes(path) == entry["row"]["bytes"]
            if is_whole and entry["stamp"] == [stamp, self._settings_stamp]:
                return ClipRow.from_records(entry["row"], entry["row"])
        return None

    def publish(self, draft: Path, name: str, stamp: str, row: ClipRow) -> list[str]:
        """Returns what the user should know."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        notes = self.withdraw(name)
        draft.replace(path)
        draft.parent.rmdir()
        seal = {"stamp": [stamp, self._settings_stamp], "changed_ns": path.stat().st_mtime_ns}
        self._append({"name": name, **seal, "newest_ns": _newest_ns(path), "row": row.known()})
        return notes

    def amend(self, name: str, row: ClipRow) -> None:
        """Gives a finished output a new row. With one that has failed, it is finished no more."""
        entry = json.loads(self._entries[name])
        unfinished = {"name": name, "newest_ns": entry.get("newest_ns", 0)}
        self._append(entry | {"row": row.known()} if row.status == OK else unfinished)

    def is_edited(self, name: str) -> bool:
        """Whether somebody has changed an output since it was published."""
        path, entry = self.folder / name, json.loads(self._entries.get(name, b"{}"))
        return "row" in entry and path.exists() and _newest_ns(path) > entry.get("newest_ns", 0)

    def has_made(self, name: str) -> bool:
        return name in self._entries and "row" in json.loads(self._entries[name])

    def leftovers(self, names: Iterable[str] = ()) -> list[str]:
        """Outputs of files that the job's source has lost: not asked for, nor among `names`."""
        if "source" not in self._job:  # it may be given other inputs each time
            return []
        others = sorted(self._entries.keys() - self._asked - set(names))
        return [name for name in others if os.path.lexists(self.folder / name)]

    def refuse_leftovers(self, names: Iterable[str]) -> None:
        """For a dataset whose loader reads every file that it finds."""
        if found := self.leftovers(names):
            raise FolderTakenError(
                f"The source has changed, and {self.folder} holds {found[0]} from before. Choose "
                "a new folder."
            )

    def set_aside_outdated(self, name: str, stamp: str) -> list[str]:
        """Where an input has changed and now fails, its old output must not pass for its new."""
        made_from = json.loads(self._entries.get(name, b"{}")).get("stamp", [stamp])[0]
        if made_from == stamp or not os.path.lexists(path := self.folder / name):
            return []
        self._append({"name": name})
        return [f"{path} was made before its source changed. It is kept in {self._keep(name)}."]

    def withdraw(self, name: str) -> list[str]:
        """An output goes at once, never file by file. One that somebody added to is only moved."""
        path, entry = self.folder / name, json.loads(self._entries.get(name, b"{}"))
        if not os.path.lexists(path):
            return []
        if entry:  # a kill from here on must not leave it standing
            self._append({"name": name, "newest_ns": entry.get("newest_ns", 0)})
        if _newest_ns(path) <= entry.get("newest_ns", 0):
            remove(path.replace(self.drafts / uuid.uuid4().hex))
            return []
        kept = self._keep(name)
        if not entry:
            return [f"The earlier {path} is kept in {kept}."]
        return [f"{path} had changes that this job did not make. They are kept in {kept}."]

    def _keep(self, name: str) -> Path:
        kept = self._ledger / REPLACED / self.drafts.name / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        return (self.folder / name).replace(kept)

    @property
    def _settings_stamp(self) -> int:
        return zlib.crc32(json.dumps(self._settings, sort_keys=True).encode())

    def _owner(self) -> Record | None:
        path = self._ledger / "job.json"
        try:
            record = json.loads(path.read_bytes())
            return {"job": dict(record["job"]), "settings": dict(record["settings"])}
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise FramegaugeError(f"{path} is damaged: {reason(error)}.") from error

    def _append(self, entry: Record) -> None:
        line = json.dumps(entry, separators=(",", ":")).encode()
        with (self._ledger / _DONE).open("ab") as file:
            file.write(b"\n" + line)  # the break comes first, in case the last line was cut off
        self._entries[entry["name"]] = line

    def _read_entries(self) -> None:
        self._entries = {entry["name"]: line for entry, line in _entries_in(self.folder)}


class Made(NamedTuple):
    changed_ns: int  # a folder that still has this time has neither gained nor lost a file
    is_current: bool  # else it was made with earlier settings
    values: tuple[Any, ...]


def job_in(folder: Path) -> Record:
    """What says which job wrote to the folder; empty if none did."""
    return dict((Output(folder, {})._owner() or {}).get("job", {}))


def made_in(folder: Path, kind: str, columns: Sequence[str]) -> tuple[Record, dict[str, Made]]:
    """The settings of that kind of job in `folder`, and those columns of its outputs."""
    owner = Output(folder, {})._owner()
    if not owner or owner["job"].get("kind") != kind:
        return {}, {}
    current, made = Output(folder, {}, owner["settings"])._settings_stamp, {}
    for entry, _ in _entries_in(folder):
        if row := entry.get("row"):
            values = tuple(map(row.get, columns))
            made[entry["name"]] = Made(entry["changed_ns"], entry["stamp"][1] == current, values)
        else:
            made.pop(entry["name"], None)
    return owner["settings"], made


def _in_words(setting: object) -> str:
    match setting:
        case None:
            return "not set"
        case bool():
            return "on" if setting else "off"
        case list():
            return "x".join(map(str, setting))
    return str(setting) or "empty"


def _newest_ns(path: Path) -> int:
    if not path.is_dir():
        return path.lstat().st_mtime_ns
    with os.scandir(path) as files:
        return max((file.stat(follow_symlinks=False).st_mtime_ns for file in files), default=0)


def _entries_in(folder: Path) -> Iterator[tuple[Record, bytes]]:
    """Oldest first. A line that is cut off or damaged counts for nothing."""
    with suppress(FileNotFoundError), (folder / LEDGER / _DONE).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if _is_entry(entry := json.loads(line)):
                    yield entry, line


def _is_entry(stored: Any) -> bool:
    match stored:
        case {"name": str(), "row": {"bytes": int()}, "stamp": [_, _], "changed_ns": int()}:
            is_whole = True
        case {"name": str(), **rest}:  # of an output that was withdrawn
            is_whole = rest.keys() <= {"newest_ns"}
        case _:
            is_whole = False
    return is_whole and isinstance(stored.get("newest_ns", 0), int)

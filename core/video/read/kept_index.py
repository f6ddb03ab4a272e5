"""A reader's hold on its index: the cheapest that serves, and a more thorough one on demand."""

from functools import partial
from pathlib import Path
from typing import Any

from ...base.errors import FramegaugeError, reason
from .facts import video_facts, with_true_rate
from .index import LOST, build_index, index_by_decoding
from .index_cache import Slot
from .index_file import Entry, Index, packed, unpacked
from .packets import changed
from .stamp import Stamp
from .table import index_from_table

TABLE, PACKETS, FRAMES = "table", "packets", "frames"  # what was read to build it
BUILDERS = {TABLE: index_from_table, PACKETS: build_index, FRAMES: index_by_decoding}


class KeptIndex:
    """A large one is mapped from the cache. It is let go when idle, and is not pickled."""

    _entry: Entry | None

    def __init__(self, path: Path) -> None:
        self._path, stamp = path, Stamp.of(path)
        self.kind, entry = PACKETS, Slot(path, PACKETS).found(stamp)
        if entry is None and (entry := _entry(path, TABLE, stamp)):
            self.kind = TABLE
        entry = entry or _entry(path, PACKETS, stamp)
        assert entry is not None
        self.facts, self.frames = entry.facts, len(entry.of_frames.frame_packets)
        self._hold(entry)

    @property
    def index(self) -> Index:
        if (entry := self._entry) is None:
            entry = Slot(self._path, self.kind).found(self.stamp) or self._made_again(self.kind)
            if entry.digest != self._digest:
                raise changed(self._path)
            self._hold(entry)
        return entry.of_frames

    def deepen(self, kind: str) -> bool:
        """False if frames would get other numbers than those that were already handed out."""
        entry = self._made_again(kind)
        found, promised = entry.of_frames.frame_packets, self.index.frame_packets
        if found != promised and (
            len(found) != len(promised)
            or any(one not in (other, LOST) for one, other in zip(found, promised, strict=True))
        ):
            return False
        self.kind = kind
        self._hold(entry)
        return True

    def release(self) -> None:
        if self._entry and not isinstance(self._entry.content, bytes):
            self._entry = None

    def forget(self) -> None:
        """For a file whose packets have changed, perhaps under the same stamp."""
        for kind in BUILDERS:
            if (slot := Slot(self._path, kind)).found(self.stamp):
                slot.empty()

    def _made_again(self, kind: str) -> Entry:
        stamp = Stamp.of(self._path)
        entry = _entry(self._path, kind, stamp) if stamp.has_content_of(self.stamp) else None
        if entry is None:
            raise changed(self._path)
        return entry

    def _hold(self, entry: Entry) -> None:
        self._entry = entry
        self.stamp, self._digest = entry.stamp, entry.digest

    def __getstate__(self) -> dict[str, Any]:
        content = self._entry and self._entry.content
        return vars(self) | {"_entry": content if isinstance(content, bytes) else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _entry=state["_entry"] and unpacked(state["_entry"]))


def _entry(path: Path, kind: str, stamp: Stamp) -> Entry | None:
    slot = Slot(path, kind)
    return slot.found(stamp) or slot.filled(stamp, partial(_built, path, kind, stamp))


def _built(path: Path, kind: str, stamp: Stamp) -> bytes | None:
    """Under the stamp from before: if the file changes meanwhile, no later opening matches it."""
    try:
        index = BUILDERS[kind](path)
    except OSError as error:
        raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
    if index is None:
        return None
    return packed(stamp, with_true_rate(video_facts(path), index.frame_seconds), index)

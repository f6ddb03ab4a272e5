"""Tells whether a file is still the one that was indexed, without reading all of it."""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError, reason
from ..container import refuse_unless_file

_END_BYTES = 1 << 16


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    ends: int  # a checksum of both, where containers keep their tables
    changed_ns: int  # which no program can set back, but which a new link or mode moves too

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        try:
            refuse_unless_file(path)
            with path.open("rb", buffering=0) as file:
                state, head = os.fstat(file.fileno()), file.read(_END_BYTES)
                file.seek(max(state.st_size - _END_BYTES, len(head)))
                ends = zlib.crc32(file.read(_END_BYTES), zlib.crc32(head))
        except OSError as error:
            raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
        return cls(state.st_size, state.st_mtime_ns, ends, state.st_ctime_ns)

    def fits(self, state: os.stat_result) -> bool:
        found = state.st_size, state.st_mtime_ns, state.st_ctime_ns
        return found == (self.size, self.modified_ns, self.changed_ns)

    def has_content_of(self, other: "Stamp") -> bool:
        return self[:3] == other[:3]

"""Where a Zarr's files lie, in a folder, on the hub or in a zip, and a store that reads them."""

import os
import posixpath
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Protocol

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from ...base.errors import FramegaugeError
from .. import hub
from .arrays import MAX_BYTES, require_file
from .zips import ZipEntries, entries_of

ALL = slice(None)


class Files(Protocol):
    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    def read(self, name: str, part: slice = ALL) -> bytes: ...


class InFolder:
    def __init__(self, root: Path, top: str) -> None:
        self._root, self._top, self._is_on_hub = root, top, hub.is_cached(root)
        self._prefix = f"{root / top}{os.sep}"

    def size(self, name: str) -> int | None:
        try:
            return os.stat(self._prefix + name).st_size  # noqa: PTH116 - thrice as fast as Path's
        except OSError:
            return self._on_hub.get(posixpath.join(self._top, name))

    def read(self, name: str, part: slice = ALL) -> bytes:
        if self._is_on_hub:
            hub.fetched(self._root, posixpath.join(self._top, name))
        path = require_file(Path(self._prefix + name))
        wanted = range(path.stat().st_size)[part]
        if len(wanted) > MAX_BYTES:
            raise FramegaugeError(f"{path} is over 1 GiB, the limit for one chunk.")
        with path.open("rb") as file:
            file.seek(wanted.start)
            return file.read(len(wanted))

    @cached_property
    def _on_hub(self) -> dict[str, int]:
        return hub.sizes_in(self._root, self._top)


class InZip:
    def __init__(self, path: Path, top: str) -> None:
        self._path, self._top, self._prefix = path, top, f"{top}/" if top else ""

    def size(self, name: str) -> int | None:
        return self._entries.size(self._prefix + name)

    def read(self, name: str, part: slice = ALL) -> bytes:
        return self._entries.read(self._prefix + name)[part]

    @cached_property
    def _entries(self) -> ZipEntries:
        return entries_of(self._path)

    def __reduce__(self) -> tuple[Any, ...]:
        return InZip, (self._path, self._top)


class ChunkStore(Store):
    """Unlike Zarr's own stores it raises for a cut-off chunk."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, files: Files, last_codec: str) -> None:
        super().__init__(read_only=True)
        self._files, self._last_codec = files, last_codec

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if self._files.size(key) is None:
            return None
        content = self._files.read(key, _part(byte_range))
        if byte_range is None and not _is_whole(content, self._last_codec):
            raise ValueError(f"its chunk {key} is not whole")
        return prototype.buffer.from_bytes(content)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    async def exists(self, key: str) -> bool:
        return self._files.size(key) is not None

    def __eq__(self, other: object) -> bool:
        return other is self

    async def set(self, *_: Any) -> NoReturn:
        raise PermissionError("a recording is only read")

    def list(self, *_: Any) -> AsyncIterator[str]:
        raise NotImplementedError

    delete, list_dir, list_prefix = set, list, list  # type: ignore[assignment]


def _is_whole(chunk: bytes, codec: str) -> bool:
    """Blosc would read past the end of a cut-off chunk, and JPEG fill it with grey."""
    if codec == "blosc":
        unpacked, stored = (int.from_bytes(chunk[at : at + 4], "little") for at in (4, 12))
        return 16 <= stored == len(chunk) and unpacked <= MAX_BYTES
    return codec != "jpeg" or chunk.rstrip(b"\0").endswith(b"\xff\xd9")


def _part(request: ByteRequest | None) -> slice:
    if request is None:
        return ALL
    if isinstance(request, RangeByteRequest):
        return slice(request.start, request.end)
    return slice(
        request.offset if isinstance(request, OffsetByteRequest) else -request.suffix, None
    )

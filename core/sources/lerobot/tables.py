"""Any row of a data file at once, which parquet cannot give: it is unpacked by whole row groups.

A small file is read into memory. A large one is unpacked once, into an Arrow file in the cache,
which all workers map.
"""

import hashlib
import json
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock

from ...base.atomic import publishing
from ...base.errors import FramegaugeError, reason
from ...base.steps import Record
from ...base.workspace import CACHE_VARIABLE, cache_folder
from .rows import explained, opened, stamp

_SMALL_BYTES = 2_000_000
_MOST_BYTES, _MOST_FILES = 200_000_000, 10_000  # that a process keeps; the system limits mappings
_UNUSED_SECONDS = 14 * 24 * 3600


def is_numeric(feature: Record) -> bool:
    return str(feature["dtype"]).startswith(("bool", "int", "uint", "float", "double"))


class Table:
    def __init__(self, path: Path, features: Mapping[str, Record]) -> None:
        self.path, self._features = path, features
        with opened(path) as file:
            if missing := [name for name in features if name not in file.schema_arrow.names]:
                raise FramegaugeError(f"{path} has no column {missing[0]}, which meta lists.")
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            is_small = sum(group.total_byte_size for group in groups) < _SMALL_BYTES
        self._columns = self._read() if is_small else self._mapped()
        self.held_bytes: int = self._columns.nbytes if is_small else 0
        with explained(path):
            self.numbers = {
                name: _array(self._columns[name], name, feature)
                for name, feature in features.items()
                if is_numeric(feature)
            }

    def value(self, name: str, row: int) -> Any:
        """Of a column that holds no numbers."""
        value = self._columns[name][row].as_py()
        if self._features[name]["dtype"] == "language":
            with explained(self.path):
                for message in value or ():
                    if calls := message.get("tool_calls"):
                        message["tool_calls"] = list(map(json.loads, calls))
        return value

    def _read(self) -> pa.Table:
        with opened(self.path) as file:
            table = file.read(list(self._features), use_threads=False)
            # In one piece numbers need no copy, but a piece holds only 2 GB of images.
            return table.combine_chunks() if table.nbytes < 1 << 31 else table

    def _mapped(self) -> pa.Table:
        key = json.dumps([str(self.path.resolve()), stamp(self.path), list(self._features)])
        folder = cache_folder("rows")
        unpacked = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.arrow"
        with _caching(self.path, folder), FileLock(unpacked.with_suffix(".lock")):
            with suppress(FileNotFoundError, pa.ArrowInvalid):
                return _map(unpacked)
            _remove_unused(folder)
            table = self._read()
            with publishing(unpacked) as draft, pa.ipc.new_file(draft, table.schema) as writer:
                writer.write_table(table)
            return _map(unpacked)


class Tables:
    """The data files that were used last. None of them stays open."""

    def __init__(self, root: Path, features: Mapping[str, Record]) -> None:
        self._root, self._features = root, features
        self._known: OrderedDict[str, Table] = OrderedDict()
        self._bytes = 0

    def get(self, name: str) -> Table:
        if (table := self._known.pop(name, None)) is None:
            table = Table(self._root / name, self._features)
            self._bytes += table.held_bytes
            while self._known and (self._bytes > _MOST_BYTES or len(self._known) >= _MOST_FILES):
                self._bytes -= self._known.popitem(last=False)[1].held_bytes
        self._known[name] = table
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return Tables, (self._root, self._features)


def _array(column: pa.ChunkedArray, name: str, feature: Record) -> np.ndarray:
    """[rows, ...] from nested lists. A feature of shape (1,) is a plain number."""
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    values, shape = getattr(values, "storage", values), [len(values)]
    while values.type.num_fields and not values.null_count:
        lengths = np.asarray(values.value_lengths())
        if lengths.min() != lengths.max():
            raise ValueError(f"its rows of {name} differ in length")
        values = values.flatten()
        shape.append(int(lengths[0]))
    if values.null_count:
        raise ValueError(f"a row has no {name}")
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {values.type}, where meta lists {feature['dtype']}")
    if shape[1:] == [1] and list(feature.get("shape") or [1]) == [1]:
        shape.pop()
    return numbers.reshape(shape)


def delivered_type(feature: Record) -> type:
    """LeRobot makes tensors of Python's numbers, so only three types reach a policy."""
    name = str(feature["dtype"])
    return np.bool_ if name == "bool" else np.int64 if "int" in name else np.float32


@contextmanager
def _caching(path: Path, folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FramegaugeError(
            f"{path} cannot be unpacked into {folder}: {reason(error).rstrip('.')}. Make room, or "
            f"set {CACHE_VARIABLE} to another folder."
        ) from error


def _map(unpacked: Path) -> pa.Table:
    with pa.memory_map(str(unpacked)) as file:
        table = pa.ipc.open_file(file).read_all()
    unpacked.touch()
    return table


def _remove_unused(folder: Path) -> None:
    """By age: under a limit in bytes, a dataset above it would be unpacked for every sample."""
    for path in folder.iterdir():
        with suppress(OSError):  # another process may be at it too
            used = path.with_suffix(".arrow")
            if (used if used.exists() else path).stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()

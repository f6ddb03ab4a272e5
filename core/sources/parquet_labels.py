"""The classes of images in parquet files."""

import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..base.errors import FramegaugeError, reason

_COLUMNS = ("label", "labels")
_MOST_CLASSES = 1_000_000


def classes_in(files: Sequence[Path]) -> tuple[list[str], list[int]] | None:
    """The classes' names and each row's label, −1 if it has none. None without any classes.

    Numbers stay as they are. Files that name their classes in another order are matched by name.
    """
    columns = {file: _label_column(file) for file in files}
    if all(column is None for column, _ in columns.values()):
        _warn_of_other_columns(files[0])
        return None
    stated = list(next((names for _, names in columns.values() if names), []))
    values: list[int | str | None] = []
    for file, (column, names) in columns.items():
        try:
            labels = [_label(value) for value in column_of(file, column)]
        except ValueError:
            note = f"{file}: its column {column} holds no single classes, so every label is 0."
            warnings.warn(note, stacklevel=2)
            return None
        most = max((one for one in labels if isinstance(one, int)), default=-1)
        if most >= (count := len(names or stated)) > 0:
            raise FramegaugeError(
                f"{file}#{labels.index(most)} has the label {most}, but only {count} classes "
                "are named."
            )
        if names and names != stated:
            labels = [names[one] if isinstance(one, int) else one for one in labels]
        values += labels
    words = {one for one in values if isinstance(one, str)}
    if not stated and all(re.fullmatch(r"0|[1-9][0-9]{0,3}", word) for word in words):
        values, words = [int(one) if isinstance(one, str) else one for one in values], set()
    numbers = {one for one in values if isinstance(one, int)}
    if words and numbers and not stated:
        raise FramegaugeError(f"{files[0].parent} has labels both as numbers and as names.")
    others = [name for _, names in columns.values() for name in names] + sorted(words)
    known = set(stated)
    classes = stated + [name for name in dict.fromkeys(others) if name not in known]
    classes = classes or [str(number) for number in range(max(numbers, default=-1) + 1)]
    places: dict[int | str | None, int] = {name: at for at, name in enumerate(classes)}
    return classes, [one if isinstance(one, int) else places.get(one, -1) for one in values]


def column_of(file: Path, name: str | None) -> list[Any]:
    """A value for each row; all None where the file has no such column."""
    import pyarrow.parquet as pq  # slow to import

    try:
        with pq.ParquetFile(file) as table:
            if name not in table.schema_arrow.names:
                return [None] * int(table.metadata.num_rows)
            return list(table.read([name], use_threads=False).column(0).to_pylist())
    except Exception as error:
        raise FramegaugeError(f"{file} is damaged in its column {name}: {reason(error)}") from error


def _warn_of_other_columns(file: Path) -> None:
    import pyarrow.parquet as pq

    for name in pq.read_schema(file).names:
        if re.search("label|class|target|categor", name, re.IGNORECASE):
            note = f"{file} has no column label, so {name} gives no classes unless it is renamed."
            warnings.warn(note, stacklevel=3)
            return


def _label_column(file: Path) -> tuple[str | None, list[str]]:
    """Its name, and the names of its classes if it is a ClassLabel of the datasets library."""
    import pyarrow.parquet as pq

    schema, named = pq.read_schema(file), {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # written by something else
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        named = {
            name: list(map(str, feature["names"]))
            for name, feature in features.items()
            if "names" in feature and name in schema.names
        }
    usual = (name for wanted in _COLUMNS for name in schema.names if name.lower() == wanted)
    column = next(usual, next(iter(named), None))
    return column, named.get(column, [])


def _label(value: Any) -> int | str | None:
    """pandas stores whole numbers as floats once one is missing."""
    if value is None or isinstance(value, str):
        return value or None
    if not isinstance(value, int | float) or value >= _MOST_CLASSES:
        raise ValueError
    if value != value:
        return None
    if not float(value).is_integer():
        raise ValueError
    return int(value) if value >= 0 else None

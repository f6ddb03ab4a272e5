"""The data files of a converted recording: a row for each step, with its numbers as they were."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq

from ...base import progress
from ...base.steps import Record
from ...base.workspace import disk_bytes
from ...runs.rows import OK
from ...sources.robot.as_lerobot import Episode, Schema, numbers_of
from ...sources.robot.recording import Recording
from ...video.stills import still_name
from ..runner.rows import ClipRow
from .plan import Conversion

DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_GROUP_BYTES = 32_000_000


def write_data(
    recording: Recording,
    schema: Schema,
    episodes: list[Episode],
    images: Mapping[str, Conversion],
    threads: int,
    path: Path,
) -> ClipRow | None:
    """`images` are the cameras that are stored as PNG, by their features."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folders = {key: Path(scratch, key) for key in images}
        rows = [
            replace(
                one.write(threads, folders[key]),
                status=OK,
                bytes=disk_bytes(folders[key]),
                source_bytes=one.weight,
            )
            for key, one in images.items()
        ]
        tables = (
            part
            for one in episodes
            for part in _with_images(_table(recording, schema, one), folders, episodes[0].first)
        )
        # Without this, the `datasets` library would take the images for bytes.
        described = {"info": {"features": {key: {"_type": "Image"} for key in images}}}
        write_tables(tables, path, {"huggingface": json.dumps(described)} if images else None)
    if not rows:
        return None
    return ClipRow(
        frames=rows[0].frames,
        psnr=fmean(row.psnr or 0 for row in rows),
        scored_frames=rows[0].scored_frames,
        train_size=rows[0].train_size,
        size=next(filter(None, (row.size for row in rows)), None),
        cameras=[row.known() for row in rows],
    )


def write_tables(tables: Iterator[pa.Table], path: Path, metadata: Record | None = None) -> None:
    """Each as one row group."""
    first = next(tables)
    with pq.ParquetWriter(path, first.schema.with_metadata(metadata or {})) as writer:
        for table in chain([first], tables):
            progress.advance()
            writer.write_table(table, table.num_rows)


def _table(recording: Recording, schema: Schema, episode: Episode) -> pa.Table:
    columns = {}
    for name, numbers in numbers_of(recording, schema, episode).items():
        flat, width = pa.array(numbers.ravel()), numbers.shape[1]
        columns[name] = flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)
    return pa.table(columns)


def _with_images(table: pa.Table, folders: Mapping[str, Path], first: int) -> Iterator[pa.Table]:
    """An episode is one row group, as in LeRobot's own files, unless its images are too many.

    `first` is the index of the row whose images are the folders' first.
    """
    if not folders:
        yield table
        return
    held: dict[str, list[Record]] = {key: [] for key in folders}
    start = size = 0
    for row, index in enumerate(table["index"].to_pylist()):
        for key, folder in folders.items():
            content = (folder / still_name(index - first)).read_bytes()
            held[key].append({"bytes": content, "path": f"frame-{row:06d}.png"})
            size += len(content)
        if size > _GROUP_BYTES or row == len(table) - 1:
            part = table.slice(start, row + 1 - start)
            for key, files in held.items():
                part = part.append_column(key, pa.array(files, _IMAGE))
                files.clear()
            yield part
            start, size = row + 1, 0

"""The workspace's named datasets: one small record each, and the files of those uploaded."""

import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from filelock import FileLock

from ..base import workspace
from ..base.atomic import publish, remove
from ..base.errors import FramegaugeError, reason
from ..base.paths import escapes, is_litter
from .robot_files import is_zarr_metadata

FORMAT_VERSION = 1
PREFIX = "dataset:"
STATED = ("colours", "turn", "keys", "fps")  # the options that a dataset remembers


@dataclass(frozen=True)
class Dataset:
    id: str
    name: str
    path: Path
    uploaded: bool
    kept: dict[str, Path] = field(default_factory=dict)  # a recording's labels and beams
    stated: dict[str, str] = field(default_factory=dict)  # what the user said of `STATED`


def list_datasets() -> list[Dataset]:
    """Without those that `damage_notes` tells of."""
    return sorted(_records()[0], key=lambda dataset: dataset.name.casefold())


def damage_notes() -> list[str]:
    return _records()[1]


def _records() -> tuple[list[Dataset], list[str]]:
    datasets, notes = [], []
    for file in sorted((workspace.home() / "datasets").glob("[0-9a-f]*.json")):
        try:
            datasets.append(_dataset_in(file))
        except FileNotFoundError:  # removed meanwhile
            continue
        except (OSError, ValueError) as error:
            notes.append(
                f"{file} is damaged: {reason(error)}. Delete it, and add its dataset again."
            )
    return datasets, notes


def _dataset_in(file: Path) -> Dataset:
    match record := json.loads(file.read_bytes()):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise FramegaugeError(f"{file} was written by a later framegauge. Upgrade this one.")
        case {"name": str(name), "path": str(path), "uploaded": bool(uploaded)}:
            kept, stated = record.get("kept", {}), record.get("stated", {})
            if _are_texts(kept) and _are_texts(stated) and stated.keys() <= set(STATED):
                paths = {key: Path(value) for key, value in kept.items()}
                # An upload's path is relative, so that the workspace can move.
                return Dataset(file.stem, name, workspace.home() / path, uploaded, paths, stated)
    raise ValueError("it does not describe a dataset")


def _are_texts(values: object) -> bool:
    return isinstance(values, dict) and all(isinstance(one, str) for one in values.values())


def find_dataset(name: str) -> Dataset | None:
    return next((dataset for dataset in list_datasets() if dataset.name == name), None)


def register(path: Path, name: str, upload_id: str | None = None) -> Dataset:
    """Remember `path` under `name`, numbered if that is taken. A known path keeps its name."""
    with FileLock(workspace.folder("datasets") / ".lock"):
        known = list_datasets()
        if same := [dataset for dataset in known if dataset.path == path]:
            return same[0]
        taken = {dataset.name for dataset in known}
        numbered = (f"{name} ({number})" for number in range(2, len(taken) + 3))
        free = name if name not in taken else next(new for new in numbered if new not in taken)
        dataset = Dataset(upload_id or uuid.uuid4().hex[:12], free, path, upload_id is not None)
        save(dataset)
    return dataset


def save(dataset: Dataset) -> None:
    path = dataset.path
    record = {
        "version": FORMAT_VERSION,
        "name": dataset.name,
        "path": path.relative_to(workspace.home()).as_posix() if dataset.uploaded else str(path),
        "uploaded": dataset.uploaded,
        "kept": {key: str(value) for key, value in dataset.kept.items()},
        "stated": dataset.stated,
    }
    publish(_record_path(dataset), json.dumps(record))


def remove_dataset(dataset: Dataset) -> None:
    """Forget it. Only an upload's files are deleted, never those added by path."""
    _record_path(dataset).unlink(missing_ok=True)
    if dataset.uploaded:
        remove(workspace.home() / "uploads" / dataset.id)


@contextmanager
def saved_upload(files: Sequence[tuple[str, IO[bytes]]]) -> Iterator[tuple[str, Path]]:
    """Save (name, content) pairs; yield the upload's id and path, and delete it on an error."""
    for name, _ in files:
        if escapes(name):
            raise FramegaugeError(f"The upload is refused: {name} points outside it.")
    upload_id = uuid.uuid4().hex[:12]
    root = workspace.folder("uploads", upload_id)
    try:
        kept = [file for file in files if not is_litter(file[0]) or is_zarr_metadata(file[0])]
        yield upload_id, _save(kept, root)
    except BaseException:
        remove(root)
        raise


def _save(files: Sequence[tuple[str, IO[bytes]]], root: Path) -> Path:
    if not files:
        raise FramegaugeError("The upload holds no files, hidden ones aside.")
    tops = {name.partition("/")[0] for name, _ in files}
    top = tops.pop() if len(tops) == 1 else None
    # Never a count, which would be read as the number of frames in "calibrated on …".
    folder = root if top else root / f"{Path(files[0][0]).stem[:60]} and others"
    for name, content in files:
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as saved:
                content.seek(0)
                shutil.copyfileobj(content, saved)
        except FileExistsError as error:
            raise FramegaugeError(f"The upload holds two files called {name}.") from error
        except OSError as error:
            raise FramegaugeError(f"{name} cannot be saved: {reason(error)}.") from error
    return root / top if top else folder


def _record_path(dataset: Dataset) -> Path:
    return workspace.home() / "datasets" / f"{dataset.id}.json"

"""`hf:owner/name`: a dataset on the Hugging Face hub, kept in the cache once downloaded.

A LeRobot dataset is fetched file by file, as its frames are read; one of images, at once.
"""

import os
import re
from pathlib import Path

from filelock import FileLock

from ..base import downloads, workspace
from ..base.atomic import publishing, remove_drafts
from ..base.errors import FramegaugeError, RefusedError, UnreachableError, reason
from ..base.paths import escapes, is_litter
from .parquet import PARTIAL_NOTE

PREFIX = "hf:"
_MOST_BYTES = 1_000_000_000  # further files of a larger image dataset are left on the hub
_LEROBOT, _LEROBOT_INFO = "lerobot", "meta/info.json"
_COMPLETE = ".complete"


def hub_folder(location: str) -> Path:
    """For images, `hf:owner/name:test` picks a split; else it is train, or whatever there is."""
    match = re.fullmatch(rf"{PREFIX}((?:\w[\w.-]*/)?\w[\w.-]*)(?::(\w+))?", location, re.ASCII)
    if match is None or "--" in location:
        raise FramegaugeError(
            f"{location} is not of the form hf:owner/name or hf:owner/name:split."
        )
    repository, split = match.groups()
    parent = workspace.cache_folder("datasets", repository.replace("/", "--"))
    folder = parent / f"split-{split or ''}"
    if not (split or folder.exists()) and fetched(parent / _LEROBOT, _LEROBOT_INFO).exists():
        return parent / _LEROBOT
    with FileLock(parent / ".lock"):
        if not folder.exists():
            remove_drafts(parent)
            _download_images(repository, _parquet_files(repository, split), folder)
    return folder


def location_of(path: Path) -> str | None:
    """What to call a LeRobot dataset in the cache, so that its other files can be fetched."""
    is_ours = path.name == _LEROBOT and path.parent.parent == workspace.cache() / "datasets"
    return PREFIX + path.parent.name.replace("--", "/") if is_ours else None


def fetched(root: Path, relative: str) -> Path:
    """`root / relative`, downloaded first if it belongs to a hub dataset. It may not exist."""
    path = root / relative
    if not path.exists() and (location := location_of(root)):
        with FileLock(root.parent / ".lock"):
            if not path.exists():
                _download(location.removeprefix(PREFIX), relative, path)
    return path


def fetch_all(root: Path) -> None:
    if (location := location_of(root)) and not (root / _COMPLETE).exists():
        for relative in _listing(location.removeprefix(PREFIX)):
            if not (escapes(relative) or is_litter(relative)):
                fetched(root, relative)
        (root / _COMPLETE).touch()


def _download(repository: str, relative: str, target: Path) -> None:
    """Leaves no file if the dataset has none of that name."""
    url, headers = downloads.hub_address(repository, relative, "dataset")
    try:
        downloads.download(url, target, headers=headers, on_progress=downloads.listener.get())
    except UnreachableError as error:
        if not (isinstance(error, RefusedError) and error.status == 404):
            raise _explained(repository, error) from error


def _listing(repository: str) -> dict[str, int]:
    """Every file, with its size."""
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.hf_api import HfApi, RepoFile

    api = HfApi(os.environ.get("HF_ENDPOINT"))
    try:
        entries = list(api.list_repo_tree(repository, repo_type="dataset", recursive=True))
    except HfHubHTTPError as error:
        status, code = error.response.status_code, error.response.headers.get("X-Error-Code", "")
        raise _explained(
            repository, RefusedError(f"the hub answered {status}", status, code)
        ) from error
    except Exception as error:
        raise _explained(repository, UnreachableError(reason(error).rstrip("."))) from error
    return dict(sorted((one.path, one.size) for one in entries if isinstance(one, RepoFile)))


def _explained(repository: str, error: UnreachableError) -> FramegaugeError:
    status, code = (error.status, error.code) if isinstance(error, RefusedError) else (0, "")
    if code == "GatedRepo":
        return FramegaugeError(
            f"The dataset {repository} is gated. Ask for access on its page on the hub, and log in "
            "with `hf auth login`."
        )
    if status in (401, 404):  # the hub does not tell private from missing
        return FramegaugeError(
            f"The hub has no dataset {repository}: it was not found. If it is private, log in with "
            "`hf auth login`."
        )
    return UnreachableError(
        f"{PREFIX}{repository} cannot be downloaded: {error}. "
        "Offline, only what was fetched before can be opened."
    )


def _parquet_files(repository: str, split: str | None) -> dict[str, int]:
    files = {path: size for path, size in _listing(repository).items() if path.endswith(".parquet")}
    chosen = {path: files[path] for path in files if (split or "train") in re.split(r"[/.-]", path)}
    if not files or (split and not chosen):
        found = f"only such as {next(iter(files))}" if files else f"and no {_LEROBOT_INFO}"
        raise FramegaugeError(f"{repository} has no parquet files of {split or 'images'}, {found}.")
    return chosen or files


def _download_images(repository: str, files: dict[str, int], folder: Path) -> None:
    with publishing(folder) as draft:
        draft.mkdir()
        total = 0
        for number, (path, size) in enumerate(files.items()):
            total += size
            if number and total > _MOST_BYTES:
                note = f"Only the first {number} of {repository}'s {len(files)} files are used."
                (draft / PARTIAL_NOTE).write_text(note, encoding="utf-8")
                break
            _download(
                repository, path, target := draft / re.sub(r"[^\w.-]", "--", path).lstrip(".")
            )
            if not target.exists():
                raise UnreachableError(
                    f"The hub lists {path} in {repository}, but does not send it."
                )

"""`hf:owner/name`: an image dataset on the Hugging Face hub, downloaded into the cache once."""

import os
import re
from pathlib import Path

from filelock import FileLock

from ..base import downloads, workspace
from ..base.atomic import publishing, remove_drafts
from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError, UnreachableError, reason
from .parquet import PARTIAL_NOTE

PREFIX = "hf:"
_MOST_BYTES = 1_000_000_000  # further files of a larger dataset are left on the hub


def hub_folder(location: str, on_progress: OnProgress = silent) -> Path:
    """`hf:owner/name:test` picks a split; otherwise it is train, or whatever there is."""
    match = re.fullmatch(rf"{PREFIX}((?:\w[\w.-]*/)?\w[\w.-]*)(?::(\w+))?", location, re.ASCII)
    if match is None:
        raise FramegaugeError(
            f"{location} is not of the form hf:owner/name or hf:owner/name:split."
        )
    repository, split = match.groups()
    parent = workspace.cache_folder("datasets", repository.replace("/", "--"))
    folder = parent / (split or "default")
    with FileLock(parent / ".lock"):
        if not folder.exists():
            remove_drafts(parent)
            try:
                _download(repository, _files(repository, split), folder, on_progress)
            except UnreachableError as error:
                raise UnreachableError(f"{location} cannot be downloaded: {error}.") from error
    return folder


def _files(repository: str, split: str | None) -> dict[str, int]:
    """The split's parquet files and their sizes."""
    from huggingface_hub import HfApi, RepoFile
    from huggingface_hub.errors import RepositoryNotFoundError

    api = HfApi(os.environ.get("HF_ENDPOINT"))
    try:
        entries = list(api.list_repo_tree(repository, repo_type="dataset", recursive=True))
    except RepositoryNotFoundError as error:
        raise FramegaugeError(
            f"The hub has no dataset {repository} that you may read. If it is private or gated, "
            "log in with `hf auth login`."
        ) from error
    except Exception as error:
        raise UnreachableError(reason(error).rstrip(".")) from error
    sizes = {one.path: one.size for one in entries if isinstance(one, RepoFile)}
    files = {path: sizes[path] for path in sorted(sizes) if path.endswith(".parquet")}
    chosen = {path: files[path] for path in files if (split or "train") in re.split(r"[/.-]", path)}
    if not files or (split and not chosen):
        found = f"only such as {next(iter(files))}" if files else "and no others are read"
        raise FramegaugeError(f"{repository} has no parquet files of {split or 'images'}, {found}.")
    return chosen or files


def _download(
    repository: str, files: dict[str, int], folder: Path, on_progress: OnProgress
) -> None:
    with publishing(folder) as draft:
        draft.mkdir()
        total = 0
        for number, (path, size) in enumerate(files.items()):
            total += size
            if number and total > _MOST_BYTES:
                note = f"Only the first {number} of {repository}'s {len(files)} files are used."
                (draft / PARTIAL_NOTE).write_text(note, encoding="utf-8")
                break
            url, headers = downloads.hub_address(repository, path, "dataset")
            target = draft / re.sub(r"[^\w.-]", "--", path).lstrip(".")
            downloads.download(url, target, headers=headers, on_progress=on_progress)

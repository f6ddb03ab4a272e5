"""`hf:owner/name`: a dataset on the Hugging Face hub, read at one commit.

The files lie in the hub client's cache. A folder of ours for each commit links to them:
`datasets/OWNER--NAME/COMMIT/lerobot`, filled as frames are read, `split-NAME`, filled at once,
or `recording-NAME`, filled at once but for a Zarr's chunks.
Those without `COMMIT` are from the first release, which took what `main` held and noted nothing.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from posixpath import join
from urllib.parse import quote

from filelock import FileLock

from ..base import downloads, workspace
from ..base.atomic import publish, publishing
from ..base.errors import FramegaugeError, RefusedError, UnreachableError
from ..base.paths import escapes, is_litter
from .holders import Folder
from .hub_client import HubFile, Repository, link_to
from .hub_location import PREFIX, HubLocation, names_split
from .hub_recordings import HubRecording, choose_recording
from .parquet import PARTIAL_NOTE

_MOST_BYTES = 1_000_000_000  # further files of a larger dataset are left on the hub
_LEROBOT, _SPLIT, _LEROBOT_INFO = "lerobot", "split-", "meta/info.json"
_RECORDING, _COMPLETE = "recording-", ".complete"
_FOLDERS = _LEROBOT, _SPLIT, _RECORDING
# LeRobot loads the tag of its format, and each earlier release that of its own.
_LEROBOT_TAGS, _MAIN = ("v3.0", "v2.1", "v2.0"), "main"
_NOTHING_ELSE = f"and no {_LEROBOT_INFO} or robot recording"
_ANSWER_SECONDS = 5  # after which what is in the cache is used


def hub_folder(text: str) -> tuple[Path, str]:
    """The dataset's folder, and the location that always gives this same content."""
    asked = HubLocation.parse(text)
    unpinned = unpinned_folder(text)
    try:
        with _explained(asked):
            at = asked._replace(revision=asked.commit or _commit_for(asked, bool(unpinned)))
            folder = _folder_at(at)
    except FramegaugeError:
        if unpinned is None:
            raise
        return unpinned, location_of(unpinned) or text
    if not asked.commit and _read_note(_last_seen(asked)) != at.commit:
        _write_note(_last_seen(asked), at)
    return folder, str(at)


def unpinned_folder(text: str) -> Path | None:
    """What that location meant to the first release, if it is in the cache."""
    asked = HubLocation.parse(text) if text.startswith(PREFIX) else None
    return _unpinned_folder(asked) if asked and not asked.revision else None


def location_of(folder: Path) -> str | None:
    """What to call a folder of the cache, with its commit where that is known."""
    where = _location_of(folder)
    return None if where is None else str(where)


def fetched(root: Path, relative: str) -> Path:
    """`root / relative`, downloaded first if it belongs to a hub dataset. It may not exist."""
    if not (root / relative).exists() and (where := _location_of(root)):
        with _explained(where):
            _fetch(_pinned(where, root), root, relative)
    return root / relative


def is_cached(root: Path) -> bool:
    """Whether the folder is a hub dataset's, and so may hold only some of its files."""
    return _location_of(root) is not None


def may_hold(root: Path, relative: str) -> bool:
    """Whether the hub may have a file that the folder lacks. Nothing is downloaded."""
    if (where := _location_of(root)) is None:
        return False
    repository = Repository(where.repository, "dataset")
    return not where.commit or repository.may_hold(relative, where.commit, _ANSWER_SECONDS)


def sizes_in(root: Path, folder: str) -> dict[str, int]:
    """The bytes of each file that the hub has under `folder`; none for a dataset from elsewhere."""
    if (where := _location_of(root)) is None:
        return {}
    note = root / f".listing-{_flat(folder)}.json"  # a commit's files never change
    if not note.exists():
        with _explained(where):
            at, repository = _pinned(where, root), Repository(where.repository, "dataset")
            if not repository.cached_files(str(at.commit)):
                repository.require_answer(_LEROBOT_INFO, _ANSWER_SECONDS)
            files = _files(at).items()
        sizes = {name: file.size for name, file in files if name.startswith(join(folder, ""))}
        publish(note, json.dumps(sizes))
    return dict(json.loads(note.read_bytes()))


def fetch_all(root: Path) -> None:
    if root.name.startswith(_SPLIT) or (where := _location_of(root)) is None:
        return
    if not ((root / _COMPLETE).exists() and _has_its_files(root)):
        with _explained(where):
            at = _pinned(where, root)
            for relative in _files(at) if root.name == _LEROBOT else _recording(at).used:
                _fetch(at, root, relative)
        (root / _COMPLETE).touch()


def _commit_for(asked: HubLocation, has_unpinned: bool) -> str:
    repository = Repository(asked.repository, "dataset")
    tags = () if asked.revision or asked.split else _LEROBOT_TAGS
    last = asked.revision or _MAIN
    known = repository.cached_commit(
        next((tag for tag in tags if repository.cached(_LEROBOT_INFO, tag)), last)
    )
    # Fetching one file moves the client's tag, maybe to a commit of which nothing else is here.
    if not (known and repository.cached_files(known)):
        known = _read_note(_last_seen(asked)) or known
    try:
        if known or has_unpinned:
            repository.require_answer(_LEROBOT_INFO, _ANSWER_SECONDS)
        for tag in tags:
            if found := _download(asked._replace(revision=tag), _LEROBOT_INFO, "RevisionNotFound"):
                return found.parents[1].name
        _download(asked._replace(revision=last), _LEROBOT_INFO)  # even a 404 names the commit
    except UnreachableError as error:
        if known is None or (isinstance(error, RefusedError) and error.code == "RevisionNotFound"):
            raise
        return known
    if (commit := repository.cached_commit(last)) is None:
        raise UnreachableError(f"the hub does not say which commit {last} is")
    return commit


def _folder_at(at: HubLocation) -> Path:
    parent = workspace.cache_folder("datasets", _home(at).name)
    images, robots = (parent / str(at.commit) / name for name in (_split_name(at), _LEROBOT))
    recording = images.with_name(_RECORDING + (at.split or ""))
    with FileLock(parent / ".lock"):
        if recording.exists() and _has_its_files(recording):
            return recording
        if not (images.exists() or robots.exists()) and (unpinned := _unpinned_folder(at)):
            if _is_of(unpinned, at):
                return unpinned
            if unpinned.name == _LEROBOT:  # what has not changed stays at hand, offline too
                for name, file in _files(at).items():
                    if file.is_content_of(unpinned / name):
                        link_to(unpinned / name, robots / name)
        if not (at.split or images.exists()) and _is_lerobot(at, robots):
            return robots
        if not images.exists() and (chosen := _recording(at)).used:
            _download_all(at, recording, {name: name for name in chosen.at_once}, chosen.note)
            return recording
        if not (images.exists() and _has_its_files(images)):
            _download_images(at, images)
    return images


def _is_lerobot(at: HubLocation, root: Path) -> bool:
    if not root.exists():  # offline, only a listing can tell that a file is not there
        listed = Repository(at.repository, "dataset").cached_files(str(at.commit))
        if listed and _LEROBOT_INFO not in listed:
            return False
    return _fetch(at, root, _LEROBOT_INFO)


def _fetch(at: HubLocation, root: Path, relative: str) -> bool:
    """Whether the dataset has that file."""
    path = root / relative
    if not path.exists() and (cached := _download(at, relative)):
        link_to(cached, path)
    return path.exists()


def _download(at: HubLocation, relative: str, *also_absent: str) -> Path | None:
    """None if the dataset has no such file."""
    try:
        return Repository(at.repository, "dataset").download(
            relative, at.revision, on_progress=downloads.listener.get()
        )
    except RefusedError as error:
        if error.code not in ("EntryNotFound", *also_absent):
            raise
        return None


def _files(at: HubLocation) -> dict[str, HubFile]:
    files = Repository(at.repository, "dataset").files(str(at.commit))
    return {name: file for name, file in files.items() if not (escapes(name) or is_litter(name))}


def _has_its_files(folder: Path) -> bool:
    """The hub client's cache may have been cleared."""
    return all((folder / name).exists() for name in Folder(folder).names())


def _parquet_files(at: HubLocation) -> tuple[dict[str, HubFile], int]:
    """Those to use, and how many the split has."""
    files = {name: one for name, one in _files(at).items() if name.endswith(".parquet")}
    chosen = [name for name in files if names_split(name, at.split or "train")]
    if not files or (at.split and not chosen):
        found = f"only such as {next(iter(files))}" if files else _NOTHING_ELSE
        raise FramegaugeError(
            f"{at.repository} has no parquet files of {at.split or 'images'}, {found}."
        )
    names = chosen or list(files)
    fitting = sum(total <= _MOST_BYTES for total in accumulate(files[one].size for one in names))
    return {name: files[name] for name in names[: max(1, fitting)]}, len(names)


def _download_images(at: HubLocation, folder: Path) -> None:
    files, count = _parquet_files(at)
    note = f"Only the first {len(files)} of {at.repository}'s {count} files are used."
    names = {name: _flat(name) for name in files}
    _download_all(at, folder, names, note if len(files) < count else None)


def _download_all(at: HubLocation, folder: Path, names: dict[str, str], note: str | None) -> None:
    """The `names` are those on the hub, and those in the folder."""
    with publishing(folder) as draft:
        draft.mkdir()
        if note:
            (draft / PARTIAL_NOTE).write_text(note, encoding="utf-8")
        for name, ours in names.items():
            if (cached := _download(at, name)) is None:
                raise UnreachableError(f"the hub lists {name}, but does not send it")
            link_to(cached, draft / ours)


def _recording(at: HubLocation) -> HubRecording:
    files = Repository(at.repository, "dataset").files(str(at.commit))
    sizes = {name: file.size for name, file in files.items() if not escapes(name)}
    return choose_recording(at, sizes, _MOST_BYTES)


def _flat(name: str) -> str:
    return re.sub(r"[^\w.-]", "--", name).lstrip(".")


def _home(where: HubLocation) -> Path:
    return workspace.cache() / "datasets" / where.repository.replace("/", "--")


def _split_name(where: HubLocation) -> str:
    return _SPLIT + (where.split or "")


def _location_of(folder: Path) -> HubLocation | None:
    datasets = workspace.cache() / "datasets"
    if datasets not in folder.parents[1:3] or not folder.name.startswith(_FOLDERS):
        return None
    name, *commit = folder.parent.relative_to(datasets).parts
    split = folder.name.partition("-")[2]
    revision = commit[0] if commit else _noted_commit(folder)
    return HubLocation(name.replace("--", "/"), revision, split or None)


def _unpinned_folder(where: HubLocation) -> Path | None:
    parent = _home(where)
    if (images := parent / _split_name(where)).exists():
        return images
    is_robots = not where.split and (parent / _LEROBOT / _LEROBOT_INFO).exists()
    return parent / _LEROBOT if is_robots else None


def _pinned(where: HubLocation, folder: Path) -> HubLocation:
    """An unpinned folder takes further files only from a commit that it is known to be of."""
    if where.commit:
        return where
    for revision in (None, _MAIN):
        at = where._replace(revision=_commit_for(where._replace(revision=revision), True))
        if _is_of(folder, at):
            return at
    raise FramegaugeError(
        f"{folder} is part of {where} as it once was, and the hub has changed since, so the rest "
        f"cannot be fetched. Open {where} to read it as it is now."
    )


def _is_of(unpinned: Path, at: HubLocation) -> bool:
    """Whether all that the folder holds is as in that commit, which is then noted beside it."""
    if noted := _noted_commit(unpinned):
        return noted == at.commit
    if is_robots := unpinned.name == _LEROBOT:
        files = _files(at)
    else:
        files = {_flat(name): file for name, file in _parquet_files(at)[0].items()}
    held = {name for name in Folder(unpinned).names() if not is_litter(name)}
    is_whole = not is_robots or (unpinned / _COMPLETE).exists()
    if not (held == files.keys() if is_whole else held <= files.keys()):
        return False
    if not all(files[name].is_content_of(unpinned / name) for name in held):
        return False
    _write_note(_commit_note(unpinned), at)
    return True


def _commit_note(unpinned: Path) -> Path:
    return unpinned.with_name(f"{unpinned.name}.commit")


def _noted_commit(unpinned: Path) -> str | None:
    return _read_note(_commit_note(unpinned)) if unpinned.exists() else None


def _last_seen(asked: HubLocation) -> Path:
    """The note of the commit that this location last gave."""
    return _home(asked) / "seen" / quote(str(asked), safe="")


def _read_note(note: Path) -> str | None:
    return note.read_text(encoding="utf-8") if note.exists() else None


def _write_note(note: Path, at: HubLocation) -> None:
    publish(note, str(at.commit))


@contextmanager
def _explained(where: HubLocation) -> Iterator[None]:
    try:
        yield
    except UnreachableError as error:
        status, code = (error.status, error.code) if isinstance(error, RefusedError) else (0, "")
        if code == "GatedRepo":
            raise FramegaugeError(
                f"The dataset {where.repository} is gated. Ask for access on its page on the hub, "
                "and log in with `hf auth login`."
            ) from error
        if code == "RevisionNotFound":
            raise FramegaugeError(
                f"The dataset {where.repository} has no branch, tag or commit {where.revision}."
            ) from error
        if status in (401, 404):  # the hub does not tell private from missing
            raise FramegaugeError(
                f"The hub has no dataset {where.repository}: it was not found. If it is private, "
                "log in with `hf auth login`."
            ) from error
        raise UnreachableError(
            f"{where} cannot be downloaded: {error}. "
            "Offline, only what was fetched before can be opened."
        ) from error

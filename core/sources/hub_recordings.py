"""Which files of a repository on the hub are needed to open the robot recording in it."""

import posixpath
from itertools import accumulate
from typing import NamedTuple

from ..base.images import IMAGE_SUFFIXES
from .hub_location import HubLocation, names_split
from .listing import with_suffix
from .robot_files import RLDS, RLDS_FEATURES, RLDS_INFO, ZARR, ZIPPED_ZARR, found_in, zarr_nodes
from .video import VIDEO_SUFFIXES

_HOW = "Add :NAME to its location, with a name that only one of them has"


class HubRecording(NamedTuple):
    used: list[str]  # none if the repository has no recording
    at_once: list[str]  # the others come as they are read
    note: str | None = None  # on episodes that are left on the hub


def choose_recording(at: HubLocation, sizes: dict[str, int], most_bytes: int) -> HubRecording:
    """A split is the name of a folder or file, or one of an RLDS dataset's own splits."""
    previews = set(with_suffix(sizes, IMAGE_SUFFIXES | VIDEO_SUFFIXES))
    names = [name for name in sizes if name not in previews]
    chosen = [name for name in names if not at.split or names_split(name, at.split)]
    described = [name for name in names if posixpath.basename(name) in (RLDS_FEATURES, RLDS_INFO)]
    found = found_in(chosen) or found_in([*chosen, *described])
    if found is None or not chosen or with_suffix(chosen, [".parquet"]):
        return HubRecording([], [])
    files, always = list(found.names), []
    if found.kind in (ZARR, ZIPPED_ZARR, RLDS):
        prefix = posixpath.join(top := found.only(at.repository, _HOW), "")
        files = [name for name in chosen if name == top or name.startswith(prefix)]
    if found.kind == ZARR:
        return HubRecording(files, zarr_nodes(files))
    count = len(files)
    if found.kind == RLDS:
        always = [prefix + name for name in (RLDS_FEATURES, RLDS_INFO) if prefix + name in sizes]
        files = sorted((name for name in files if ".tfrecord" in name), key=_train_first)
        count = sum(name.startswith(prefix) and ".tfrecord" in name for name in names)
    # Only a whole file tells how long its episodes are, so none can come later.
    totals = accumulate(sizes[name] for name in files)
    files = files[: max(1, sum(total <= most_bytes for total in totals))]
    note = (
        f"Only {len(files):,} of {at.repository}'s {count:,} files are used. For all of them, run "
        f"`hf download {at.repository} --repo-type=dataset` and open the folder that it names."
    )
    return HubRecording(always + files, always + files, note if len(files) < count else None)


def _train_first(name: str) -> tuple[bool, str]:
    return "-train." not in name, name

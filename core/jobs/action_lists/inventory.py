"""What a tree of videos, or of their frames, holds for each clip."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...base.downloads import announce
from ...base.errors import FramegaugeError
from ...base.machine import usable_cores
from ...base.tree import walk
from ...base.workspace import disk_bytes
from ...video.container import opened_video, refuse_if_cut_off
from ...video.read.reader import VideoReader
from ..extract import FLOW_X, FLOW_Y, IMG, KINDS, Recipe
from ..extract.videos import Videos, stem_of
from ..runner.output import made_in
from . import HEADERS

_NUMBERED = re.compile(r"(.*?)(\d+)\.(?:jpe?g|png)", re.IGNORECASE)
_AT_A_TIME = 64  # videos between reports of progress


class Held(NamedTuple):
    path: str  # relative, as a list gives it
    frames: int  # for a video, 1 unless its file is empty
    flow: int = 0
    frames_fault: str = ""
    flow_fault: str = ""
    suffix: str = ""  # of a video


def held_videos(videos: Videos) -> list[Held]:
    return [
        Held(stem, int(size > 0 or not (videos.root / name).exists()), suffix=name[len(stem) :])
        for name, size in zip(videos.names, videos.sizes, strict=True)
        for stem in [stem_of(name)]
    ]


def damage_in(root: Path, videos: Sequence[Held], check: str) -> dict[Held, str]:
    """The videos that cannot be read to their end, and why."""
    found: dict[Held, str] = {}
    with ThreadPoolExecutor(usable_cores()) as pool:
        for done in range(0, len(videos), _AT_A_TIME):
            announce(done / len(videos), f"Checking video {done + 1:,} of {len(videos):,}")
            batch = videos[done : done + _AT_A_TIME]
            paths = (root / (one.path + one.suffix) for one in batch)
            causes = pool.map(partial(_damage, check), paths)
            found |= {one: cause for one, cause in zip(batch, causes, strict=True) if cause}
    return found


def _damage(check: str, path: Path) -> str:
    try:
        if check == HEADERS:
            with opened_video(path) as (_, stream):
                refuse_if_cut_off(path, stream)
            return ""
        with VideoReader(path) as reader:
            lost = reader.damaged_frames
            return f"{len(lost):,} of its {len(reader):,} frames cannot be read" if lost else ""
    except FramegaugeError as error:
        return str(error).replace(str(path), path.name)


def held_frames(root: Path, prefixes: dict[str, str], places: list[Path]) -> list[Held]:
    """Every innermost folder. What `extract` wrote and nobody touched need not be counted.

    Where its linked folders really lie is added to `places`.
    """
    settings, known = made_in(root, "extract", ("frames", "flow_frames", "bytes"))
    recipe = Recipe(**{name: value for name, value in settings.items() if name.endswith("_prefix")})
    wanted = {kind: prefixes.get(kind, recipe.prefix(kind)) for kind in KINDS}
    held, parents = list[Held](), set[str]()

    def enters(name: str, entry: os.DirEntry[str]) -> bool:
        parents.add(name.rpartition("/")[0])
        if (made := known.get(name)) is None:
            return True
        frames, flow, size = made.values
        is_whole = made.changed_ns == entry.stat().st_mtime_ns
        if made.is_current and not (
            is_whole and (not settings["zip"] or disk_bytes(entry) == size)
        ):
            return True
        fault = "" if made.is_current else "made with earlier settings"
        held.append(Held(name, frames, (flow or 0) if settings["flow"] else 0, fault, fault))
        return False

    for folder, files in walk(root, places, enters):
        clip = _counted(folder, files, wanted)
        if folder and (clip.frames or clip.flow or folder not in parents):
            held.append(clip)
    if not any(clip.frames or clip.flow for clip in held):
        raise FramegaugeError(
            f"{root} holds no folders of frames such as {wanted['img']}00001.jpg. Give the folder "
            "above the clips' folders, or their --img-prefix. Videos are listed as videos."
        )
    return sorted(held)


def _counted(folder: str, files: list[os.DirEntry[str]], prefixes: dict[str, str]) -> Held:
    by_prefix, zips = _numbers(file.name for file in files), {file.name: file for file in files}
    numbers, damaged = [], {}
    for kind in KINDS:
        found = by_prefix[prefixes[kind]]
        if not found and (archive := zips.get(f"{kind}.zip")):
            try:
                with zipfile.ZipFile(archive.path) as opened:
                    found = [n for some in _numbers(opened.namelist()).values() for n in some]
            except (OSError, zipfile.BadZipFile):
                found, damaged[kind] = [1], f"{archive.name} is damaged"
        numbers.append(found)
    (frames, x, y), gaps = map(len, numbers), list(map(_gap, KINDS, numbers))
    fault = gaps[1] or gaps[2]
    if x != y:
        fault = f"{x} x and {y} y flow pictures"
    elif x and frames and frames - x not in (0, 1):  # dense_flow drops the first frame
        fault = f"{frames} frames and {x} flow pairs"
    fault = damaged.get(FLOW_X) or damaged.get(FLOW_Y) or fault
    return Held(folder, frames, max(x, y), damaged.get(IMG, gaps[0]), fault)


def _numbers(names: Iterable[str]) -> dict[str, list[int]]:
    by_prefix = defaultdict(list)
    for name in names:
        if numbered := _NUMBERED.fullmatch(name):
            by_prefix[numbered[1]].append(int(numbered[2]))
    return by_prefix


def _gap(kind: str, numbers: list[int]) -> str:
    if not numbers or (min(numbers) <= 1 and max(numbers) - min(numbers) + 1 == len(numbers)):
        return ""
    return f"{len(numbers)} {kind} pictures, numbered {min(numbers)} to {max(numbers)}"

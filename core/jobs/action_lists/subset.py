"""`subset`: a few classes and clips of a tree, copied for trials."""

import random
import shutil
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

from ...base.atomic import publishing
from ...base.errors import FramegaugeError
from ...base.replacing import FolderTakenError
from ...base.text import counted, some
from ...base.tree import refuse_overlap
from ..extract.videos import stem_of, videos_in
from . import UCF
from .annotations import Annotations, read_annotations
from .inventory import Held
from .lists import Finder

ANNOTATIONS = "annotations"


def cut_subset(
    root: Path,
    out: Path,
    classes: int,
    clips: int,
    seed: int = 0,
    dataset: str | None = None,
    annotations: Path | None = None,
) -> list[Path]:
    """With annotations, each split gets some of the clips, and `out` annotations of its own."""
    if min(classes, clips) < 1 or (dataset is None) != (annotations is None):
        raise FramegaugeError(
            "A subset needs 1 class and 1 clip or more, and dataset and annotations together."
        )
    videos = videos_in(root)
    refuse_overlap(out, videos.places, names=())
    if held := sorted(one.name for one in out.iterdir()) if out.is_dir() else []:
        raise FolderTakenError(f"{out} is not empty: it holds {some(held)}. Choose a new folder.")
    if out.exists() and not out.is_dir():
        raise FolderTakenError(f"{out} is a file. Choose a new folder.")
    known = read_annotations(dataset, annotations) if dataset and annotations else None
    files = {stem_of(name): name for name in videos.names}
    find = Finder(dataset or "", [Held(stem, 1) for stem in files])
    members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for split, annotated in known.splits.items() if known else ():
        for clip in annotated:
            if clip.folder and (found := find(clip)):
                members[clip.folder][split].append(files[found.path])
    for name in () if known else (name for name in videos.names if "/" in name):
        members[name.split("/")[-2]][""].append(name)
    if len(members) < classes:
        raise FramegaugeError(
            f"{root} has videos of {counted(len(members), 'class folder')}, not {classes}. A tree "
            "without class folders needs its dataset and annotations."
        )
    shuffler, chosen = random.Random(seed), list[str]()
    names = sorted(shuffler.sample(sorted(members), classes))
    for name in names:
        shuffled = (shuffler.sample(split, len(split)) for split in members[name].values())
        in_turn = filter(None, chain.from_iterable(zip_longest(*shuffled)))
        chosen += list(dict.fromkeys(in_turn))[:clips]
    with publishing(out) as draft:
        for name in chosen:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(videos.root / name, draft / name)
        if known and dataset:
            kept = Finder(dataset, [Held(stem_of(name), 1) for name in chosen])
            _write_annotations(known, dataset, names, kept, draft / ANNOTATIONS)
    return [out / name for name in sorted(chosen)]


def _write_annotations(
    known: Annotations, dataset: str, classes: list[str], kept: Finder, folder: Path
) -> None:
    texts = {}
    if dataset == UCF:
        texts["classInd.txt"] = [f"{at} {name}" for at, name in enumerate(classes, 1)]
    for split, annotated in known.splits.items():
        clips, stem = [clip for clip in annotated if kept(clip)], known.files[split].stem
        if clips and dataset == UCF:
            texts[f"{stem}.txt"] = [f"{clip.folder}/{clip.clip}.avi" for clip in clips]
        elif clips:
            rows = ([f'"{clip.folder}"', *clip.clip.rsplit("_", 2)] for clip in clips)
            texts[f"{stem}.csv"] = ["label,youtube_id,time_start,time_end", *map(",".join, rows)]
    folder.mkdir(exist_ok=True)
    for name, lines in texts.items():
        (folder / name).write_text("\n".join([*lines, ""]), encoding="utf-8")

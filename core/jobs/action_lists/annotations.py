"""UCF101's and Kinetics-400's annotation files, as their makers or a spreadsheet saved them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError
from ...base.options import one_of
from ...base.paths import is_litter_name
from ...base.tables import number, read_rows, read_text
from ...base.text import counted, some
from . import DATASETS, KINETICS, UCF

KINETICS_SPLITS = ("train", "val", "test")
_DEEPEST = 2  # folders below the one given; UCF101's zip has one of its own
_KINETICS_CLASSES = 400
_RARE = 0.1  # of the mean class's clips
# What spreadsheets, pandas and R write for an empty cell.
_NO_LABEL = re.compile(r"#.*|n/?a|<na>|nan|null|none|-1(\.0)?|[\W_]*", re.IGNORECASE)


class AnnotatedClip(NamedTuple):
    clip: str  # its file's name without the suffix
    folder: str  # of its class; empty if it has no label
    line: int


class Annotations(NamedTuple):
    classes: list[str]  # folder names, in the order of their labels
    splits: dict[str, list[AnnotatedClip]]  # by the start of their list's name
    files: dict[str, Path]  # likewise
    notes: list[str]


def read_annotations(dataset: str, folder: Path) -> Annotations:
    one_of(DATASETS, "dataset", dataset)
    if not folder.is_dir():
        raise FramegaugeError(f"{folder} is not a folder of annotation files.")
    annotations = (_ucf if dataset == UCF else _kinetics)(folder)
    known = {*annotations.classes, ""}
    for name, clips in annotations.splits.items():
        if not clips:
            raise FramegaugeError(f"{annotations.files[name]} lists no clips.")
        if odd := next((clip for clip in clips if clip.folder not in known), None):
            raise FramegaugeError(
                f"{annotations.files[name]}, line {odd.line}: {odd.folder} is not among the "
                f"{len(known) - 1} classes."
            )
    return annotations


def _find(folder: Path, pattern: str) -> Path | None:
    """The nearest file of that name, in any letter case."""
    level = [folder]
    for _ in range(_DEEPEST + 1):
        entries = [
            entry for one in level for entry in os.scandir(one) if not is_litter_name(entry.name)
        ]
        found = sorted(one.path for one in entries if re.fullmatch(pattern, one.name, re.I))
        if len(found) > 1:
            raise FramegaugeError(f"{found[0]} and {found[1]} are the same list. Keep only one.")
        if found:
            return Path(found[0])
        level = [Path(entry.path) for entry in entries if Path(entry).is_dir()]
    return None


def _split_files(folder: Path, patterns: dict[str, list[str]]) -> tuple[dict[str, Path], list[str]]:
    """For each list, the file that the first of its patterns finds."""
    found = {
        name: next(filter(None, (_find(folder, pattern) for pattern in choices)), None)
        for name, choices in patterns.items()
    }
    notes = [f"{folder} has no annotations for {name}." for name in found if not found[name]]
    return {name: path for name, path in found.items() if path}, notes


def _words(path: Path) -> Iterator[tuple[int, list[str]]]:
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if words := re.findall(r'[^\s,;"]+', text):
            yield line, words


def _ucf(folder: Path) -> Annotations:
    patterns = {
        f"{UCF}_{split}_split_{n}": [rf"{stem}list0{n}\.(txt|csv)"]
        for n in "123"
        for split, stem in (("train", "train"), ("val", "test"))
    }
    index, (files, notes) = _find(folder, r"classInd\.(txt|csv)"), _split_files(folder, patterns)
    if not (index and files):
        raise FramegaugeError(
            f"{folder} has no {'trainlist01' if index else 'classInd'}.txt. Fetch the annotations "
            "of UCF101 into it."
        )
    numbered = []
    for line, words in _words(index):
        if len(words) != 2 or not words[0].isdecimal():
            raise FramegaugeError(f"{index}, line {line}: expected a number and a class.")
        numbered.append((int(words[0]), words[1]))
    if not numbered or [at for at, _ in sorted(numbered)] != list(range(1, len(numbered) + 1)):
        raise FramegaugeError(f"{index} must number its classes from 1, each once.")
    classes = [name for _, name in sorted(numbered)]
    spelt = {name.casefold(): name for name in classes}

    def clips(path: Path) -> Iterator[AnnotatedClip]:
        for line, words in _words(path):
            if not (named := re.fullmatch(r"([^/\\]+)[/\\]([^/\\]+)\.\w{3,4}", words[0])):
                raise FramegaugeError(f"{path}, line {line}: expected Class/video.avi.")
            yield AnnotatedClip(named[2], spelt.get(named[1].casefold(), named[1]), line)

    return Annotations(classes, {name: list(clips(files[name])) for name in files}, files, notes)


def _kinetics(folder: Path) -> Annotations:
    patterns = {
        f"{KINETICS}_{split}_list": [
            rf"(kinetics[-_]?(400[-_])?)?{stem}\.csv" for stem in (split, f"{split}{longer}")
        ]
        # DeepMind's archive has validate.csv.
        for split, longer in zip(KINETICS_SPLITS, ("ing", "id(ate|ation)?", "ing"), strict=True)
    }
    files, notes = _split_files(folder, patterns)
    if not files:
        raise FramegaugeError(
            f"{folder} has no train.csv, val.csv or test.csv. Fetch the annotations of "
            "Kinetics-400 into it."
        )
    splits = {name: list(kinetics_clips(path)) for name, path in files.items()}
    spelt = _spellings(clip.folder for clips in splits.values() for clip in clips)
    for name, clips in splits.items():
        splits[name] = [
            clip if spelt[clip.folder] == clip.folder else clip._replace(folder=spelt[clip.folder])
            for clip in clips
        ]
        if not any(clip.folder for clip in clips) and "_test_" not in name:
            notes.append(f"{files[name]} has no labels, so each of its clips gets −1.")
    if odd := [f"{one} as {usual}" for one, usual in spelt.items() if one != usual]:
        notes.append(f"Labels are read as one class however they are spelt: {some(odd)}.")
    named = ({clip.folder for clip in clips} - {""} for clips in splits.values())
    classes = _in_order(next(filter(None, named), set()))
    counts = Counter(clip.folder for clips in splits.values() for clip in clips if clip.folder)
    for rarest, count in counts.most_common()[-1:]:
        if len(classes) > _KINETICS_CLASSES or count < _RARE * counts.total() / len(counts):
            notes.append(
                f"Of the {len(classes)} classes, {rarest} has only {counted(count, 'clip')}. If it "
                "is misspelt, it shifts every later label."
            )
    return Annotations(classes, splits, files, notes)


def _spellings(labels: Iterable[str]) -> dict[str, str]:
    """The one spelling of each label. Kinetics' own start in lower case."""
    counts, usual = Counter(labels), dict[str, str]()
    ranked = sorted(counts, key=lambda one: (not one[:1].islower(), -counts[one], one.swapcase()))
    return {one: usual.setdefault(_bare(one), one) for one in ranked}


def _bare(label: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", label).casefold())


def _in_order(classes: set[str]) -> list[str]:
    """Labels that are numbers already stay those numbers."""
    if classes and all(re.fullmatch(r"0|[1-9][0-9]{0,3}", name) for name in classes):
        return list(map(str, range(max(map(int, classes)) + 1)))
    # Among labels in lower case, a capital is a spreadsheet's doing and must not move the class.
    return sorted(classes, key=str.casefold if any(one[0].islower() for one in classes) else None)


@lru_cache(maxsize=4096)  # there are few labels, on hundreds of thousands of lines
def _folder_of(cell: str) -> str:
    label = "_".join(re.sub(r"^(\d+)\.0$", r"\1", cell.strip("'\"")).split())
    return "" if _NO_LABEL.fullmatch(label) else label


def kinetics_clips(path: Path) -> Iterator[AnnotatedClip]:
    rows, needed = read_rows(path), ("youtube_id", "time_start", "time_end")
    headings = ([re.sub(r"[\s-]+", "_", cell.casefold()) for cell in cells] for _, cells in rows)
    if (titles := next((one for one in headings if set(needed) <= set(one)), None)) is None:
        raise FramegaugeError(f"{path} lacks the columns {', '.join(needed)}.")
    for line, cells in rows:
        row = dict(zip(titles, cells, strict=False))
        try:
            # A spreadsheet takes an id that starts with - for a formula, or guards it as text.
            video, times = row[needed[0]].lstrip("='").strip('"'), [row[key] for key in needed[1:]]
            start, end = map(number, times)
            if not (video and 0 <= start < end and start.is_integer() and end.is_integer()):
                raise ValueError
        except (KeyError, ValueError) as error:
            raise FramegaugeError(
                f"{path}, line {line}: expected an id, and its start and end in whole seconds."
            ) from error
        if not re.fullmatch(r"[\w-]+", video):
            raise FramegaugeError(
                f"{path}, line {line}: the id is {video}, as a spreadsheet leaves one that starts "
                "with a minus. Fetch the file again, or import that column as text."
            )
        label = _folder_of(row.get("label", ""))
        yield AnnotatedClip(f"{video}_{start:06.0f}_{end:06.0f}", label, line)

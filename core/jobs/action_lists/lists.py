"""`lists`: the file lists that training code reads, and a report of what does not fit."""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ...base.atomic import publish, publishing
from ...base.errors import FramegaugeError, reason
from ...base.ledger import LEDGER
from ...base.options import one_of
from ...base.paths import out_folder, user_path
from ...base.replacing import Confirm
from ...base.steps import Record
from ...base.text import counted, some, spreadsheet_text
from ...base.tree import real_path, refuse_overlap
from ...reports.headline import Headline, KeyFigure
from ..extract import KINDS
from ..extract.videos import videos_in
from . import CHECKS, FORMATS, NAMES, PACKETS, RAWFRAMES, UCF, VIDEOS, ListsRequest
from .annotations import AnnotatedClip, Annotations, read_annotations
from .inventory import Held, damage_in, held_frames, held_videos

PROBLEMS = ("missing", "empty", "uneven", "unannotated", "damaged", "unlabelled")
_FAULTS = ("empty", "uneven", "damaged", "unlabelled")


class Lists(NamedTuple):
    files: dict[Path, int]  # with their number of lines
    report: Path
    problems: dict[str, dict[str, str]]  # by kind, each clip and a word on it
    warnings: list[str]
    clips: int  # that are in a list
    is_checked: bool = True  # for damage

    @property
    def headline(self) -> Headline:
        missing = len(self.problems["missing"])
        others = {kind: len(self.problems[kind]) for kind in PROBLEMS if kind != "missing"}
        faults = ", ".join(f"{count:,} {kind}" for kind, count in others.items() if count)
        figures = (
            KeyFigure("Lists", f"{len(self.files):,}", "One for each split, and for its flow."),
            KeyFigure("Listed", f"{self.clips:,}", "Clips that are in at least one list."),
            KeyFigure("Missing", f"{missing:,}", "Clips that are annotated, but not here."),
            KeyFigure("Unfit", f"{sum(others.values()):,}", f"Other clips: {faults or 'none'}."),
        )
        where = f"In {self.report.parent}"
        if not any(self.problems.values()):
            return Headline("The lists are ready", where, figures)
        advice = "The lists leave clips out" if self.clips else "No clip could be listed"
        detail = f"{where}, where {self.report.name} names each clip that does not fit."
        return Headline(advice, detail, figures, "caution" if self.clips else "bad")

    @property
    def verdict(self) -> str:
        counts = [f"{len(clips):,} {kind}" for kind, clips in self.problems.items() if clips]
        found = f"Clips: {', '.join(counts)}; {self.report.name} names them."
        fine = f"Every clip is there{' and whole' if self.is_checked else ''}."
        return (
            f"Wrote {counted(len(self.files), 'list')} with {sum(self.files.values()):,} lines to "
            f"{self.report.parent}. {found if counts else fine}"
        )

    def record(self) -> Record:
        return {
            "files": list(map(str, self.files)),
            "lines": list(self.files.values()),
            "report": str(self.report),
            **{kind: list(clips) for kind, clips in self.problems.items()},
            "verdict": [self.verdict],
            "warnings": self.warnings,
        }


class Finder:
    """Goes by a clip's name, so that the tree may have any depth, and any spelling of a class."""

    def __init__(self, dataset: str, held: list[Held]) -> None:
        self._is_ucf, self._by_name = dataset == UCF, defaultdict[str, list[Held]](list)
        for clip in held:
            self._by_name[self._key(clip.path.rpartition("/")[2])].append(clip)

    def __call__(self, clip: AnnotatedClip) -> Held | None:
        if len(found := self.namesakes(clip)) < 2:
            return found[0] if found else None
        folder = f"/{clip.folder}/".casefold()
        return max(
            found,
            key=lambda one: (
                folder in f"/{one.path}".casefold(),
                one.frames > 0,
                not one.frames_fault,
            ),
        )

    def namesakes(self, clip: AnnotatedClip) -> list[Held]:
        found = self._by_name.get(self._key(clip.clip))
        if not found and not self._is_ucf:  # some copies are named by the id alone
            found = self._by_name.get(clip.clip[: -len("_000000_000000")])
        return found or []

    def _key(self, name: str) -> str:
        return name.casefold() if self._is_ucf else name  # YouTube's ids differ by case


def write_lists(request: ListsRequest, confirm: Confirm | None = None) -> Lists:
    """With nobody to ask, earlier lists are replaced with a note."""
    dataset, form = request.dataset, one_of(FORMATS, "format", request.format)
    check, root = one_of(CHECKS, "check", request.check), user_path(request.root)
    if request.keep_suffix and form != VIDEOS:
        raise FramegaugeError(f"keep_suffix is for the format {VIDEOS}: folders have no suffix.")
    out = out_folder(request.out)
    known = read_annotations(dataset, user_path(request.annotations))
    # The lists may go into a folder below the annotations, or among frames that `extract` wrote.
    sources = {real_path(path.parent) for path in known.files.values()} & {real_path(out)}
    refuse_overlap(out, sources if (root / LEDGER).exists() else {*sources, root}, names=())
    given = {kind: getattr(request, f"{kind}_prefix") for kind in KINDS}
    prefixes = {kind: prefix for kind, prefix in given.items() if prefix is not None}
    if form == VIDEOS:
        videos = videos_in(root)
        refuse_overlap(out, videos.places[1:], names=())
        held = held_videos(videos)
        if check != NAMES:
            held = _checked(videos.root, held, known, dataset, check)
    else:
        held = held_frames(root, prefixes, linked := list[Path]())
        refuse_overlap(out, linked, names=())
    problems: dict[str, dict[str, str]] = {kind: {} for kind in PROBLEMS}
    listed: set[str] = set()
    lines = dict(_lines(known, Finder(dataset, held), held, request, problems, listed))
    if not any(lines.values()) and not any(problems[kind] for kind in _FAULTS):
        raise FramegaugeError(
            f"None of the clips in {root}, such as {held[0].path}, is named by the annotations, "
            f"such as {next(iter(problems['missing']))}."
        )
    report = out / f"{dataset}_report_{form}.csv"
    names = [f"{split}_{form}{ending}.txt" for split in known.splits for ending in ("", "_flow")]
    contents = {name: "".join(one).encode(errors="surrogateescape") for name, one in lines.items()}
    try:
        if (earlier := _earlier_lists(out, names, contents)) and confirm:
            confirm(f"{out} holds {earlier}. They would be replaced.")
        for stale in set(names) - set(contents):  # an earlier tree's would pass for this one's
            (out / stale).unlink(missing_ok=True)
        for name, content in contents.items():
            publish(out / name, content)
        _write_report(problems, report)
    except OSError as error:
        raise FramegaugeError(f"{out} cannot be written to: {reason(error)}.") from error
    spaced = next((clip.path for clip in held if clip.frames and " " in clip.path), None)
    warnings = [*known.notes, *([f"These lists replace {earlier}."] if earlier else [])]
    if spaced:
        warnings.append(f"{spaced} has a space in its path, where training code splits a line.")
    if form == VIDEOS and not request.keep_suffix and len({one.suffix for one in held}) > 1:
        warnings.append(
            "The videos have several suffixes, and the lists give none. --keep-suffix keeps them."
        )
    counts = {out / name: len(texts) for name, texts in lines.items()}
    return Lists(
        counts, report, problems, warnings, len(listed), form != VIDEOS or check == PACKETS
    )


def _earlier_lists(out: Path, names: list[str], contents: dict[str, bytes]) -> str | None:
    """In words, those that would change or go."""
    there = {name: (out / name).read_bytes() for name in names if (out / name).is_file()}
    if not (changed := [name for name in there if there[name] != contents.get(name)]):
        return None
    lines = sum(len(there[name].splitlines()) for name in changed)
    written = datetime.fromtimestamp(max((out / name).stat().st_mtime for name in changed))
    return (
        f"{counted(len(changed), 'other list')} with {counted(lines, 'line')} ({some(changed)}), "
        f"written on {written:%d %b %Y at %H:%M}"
    )


def _checked(
    root: Path, held: list[Held], known: Annotations, dataset: str, check: str
) -> list[Held]:
    """With the damage in those videos that the annotations name."""
    find = Finder(dataset, held)
    named = {
        one for clips in known.splits.values() for clip in clips for one in find.namesakes(clip)
    }
    damage = damage_in(root, sorted(one for one in named if one.frames), check)
    return [one._replace(frames_fault=damage[one]) if one in damage else one for one in held]


def _lines(
    known: Annotations,
    find: Finder,
    held: list[Held],
    request: ListsRequest,
    problems: dict[str, dict[str, str]],
    listed: set[str],
) -> Iterator[tuple[str, list[str]]]:
    """Each list's name and lines. Clips are added to `listed`, or to `problems`, or to both."""
    labels = {name: label for label, name in enumerate(known.classes)} | {"": -1}
    has_frames, has_flow = any(one.frames for one in held), any(one.flow for one in held)
    named, form = set(), request.format
    for name, clips in known.splits.items():
        if request.shuffle and "_train_" in name:
            clips = random.Random(request.seed).sample(clips, len(clips))
        plain, flow, has_labels = [], [], any(clip.folder for clip in clips)
        for clip in clips:
            if (found := find(clip)) is None:
                problems["missing"].setdefault(f"{clip.folder}/{clip.clip}".lstrip("/"), name)
                continue
            named.add(found.path)
            if has_labels and not clip.folder:
                problems["unlabelled"][found.path] = f"{known.files[name].name}, line {clip.line}"
                if "_test_" not in name:  # −1 would be trained on, or scored
                    continue
            if not (found.frames or found.flow):
                problems["empty"][found.path] = name
                continue
            frames_fault = found.frames_fault or ("" if found.frames else "no frames")
            flow_fault = found.flow_fault or ("" if found.flow else "no flow")
            if fault := (has_frames and frames_fault) or (has_flow and flow_fault):
                problems["damaged" if form == VIDEOS else "uneven"][found.path] = fault
            if not (frames_fault and flow_fault):
                listed.add(found.path)
            if not frames_fault:
                count = f" {found.frames}" if form == RAWFRAMES else ""
                suffix = found.suffix if request.keep_suffix else ""
                plain.append(f"{found.path}{suffix}{count} {labels[clip.folder]}\n")
            if not flow_fault:
                flow.append(f"{found.path} {found.flow} {labels[clip.folder]}\n")
        if has_frames or not has_flow:
            yield f"{name}_{form}.txt", plain
        if has_flow:
            yield f"{name}_{form}_flow.txt", flow
    problems["unannotated"] |= {
        one.path: "" for one in held if (one.frames or one.flow) and one.path not in named
    }


def _write_report(problems: dict[str, dict[str, str]], path: Path) -> None:
    with (
        publishing(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["problem", "clip", "detail"])
        for kind, clips in problems.items():
            writer.writerows([kind, spreadsheet_text(clip), why] for clip, why in clips.items())


def annotated_classes(dataset: str, annotations: Path, root: Path) -> dict[str, int]:
    """How many of the tree's videos each class has, which a flat tree does not show."""
    find = Finder(dataset, held_videos(videos_in(root)))
    splits = read_annotations(dataset, annotations).splits.values()
    classes = {found.path: clip.folder for one in splits for clip in one if (found := find(clip))}
    return dict(Counter(name or "no label" for name in classes.values()).most_common())

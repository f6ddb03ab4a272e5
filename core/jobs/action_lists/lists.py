"""`lists`: the file lists that training code reads, and a report of what does not fit."""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...base.atomic import publish, publishing
from ...base.errors import FramegaugeError
from ...base.options import one_of
from ...base.paths import out_folder, user_path
from ...base.steps import Record
from ...base.text import counted, spreadsheet_text
from ...base.tree import refuse_overlap
from ..extract import KINDS
from ..runner.output import LEDGER
from . import FORMATS, RAWFRAMES, UCF, VIDEOS, ListsRequest
from .annotations import AnnotatedClip, Annotations, read_annotations
from .inventory import Held, held_frames, held_videos

PROBLEMS = ("missing", "empty", "uneven", "unannotated")


class Lists(NamedTuple):
    files: dict[Path, int]  # with their number of lines
    report: Path
    problems: dict[str, dict[str, str]]  # by kind, each clip and a word on it
    warnings: list[str]

    @property
    def verdict(self) -> str:
        counts = [f"{len(clips):,} {kind}" for kind, clips in self.problems.items() if clips]
        found = f"Clips: {', '.join(counts)}; {self.report.name} names them."
        return (
            f"Wrote {counted(len(self.files), 'list')} with {sum(self.files.values()):,} lines to "
            f"{self.report.parent}. {found if counts else 'Every clip is there and whole.'}"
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
        found = self._by_name.get(self._key(clip.clip))
        if not found and not self._is_ucf:  # some copies are named by the id alone
            found = self._by_name.get(clip.clip[: -len("_000000_000000")])
        if found and len(found) > 1:
            return max(
                found, key=lambda one: (f"/{clip.folder}/" in f"/{one.path}", one.frames > 0)
            )
        return found[0] if found else None

    def _key(self, name: str) -> str:
        return name.casefold() if self._is_ucf else name  # YouTube's ids differ by case


def write_lists(request: ListsRequest) -> Lists:
    dataset, form = request.dataset, one_of(FORMATS, "format", request.format)
    root, out = user_path(request.root), out_folder(request.out)
    known = read_annotations(dataset, user_path(request.annotations))
    # The lists may go into a folder below the annotations, or among frames that `extract` wrote.
    sources = {path.parent.resolve() for path in known.files.values()} & {out.resolve()}
    refuse_overlap(out, sources if (root / LEDGER).exists() else {*sources, root}, names=())
    given = {kind: getattr(request, f"{kind}_prefix") for kind in KINDS}
    prefixes = {kind: prefix for kind, prefix in given.items() if prefix is not None}
    held = held_videos(root) if form == VIDEOS else held_frames(root, prefixes)
    seed = request.seed if request.shuffle else None
    problems: dict[str, dict[str, str]] = {kind: {} for kind in PROBLEMS}
    lines = dict(_lines(known, Finder(dataset, held), held, form, seed, problems))
    if not any(lines.values()) and not (problems["empty"] or problems["uneven"]):
        raise FramegaugeError(
            f"None of the clips in {root}, such as {held[0].path}, is named by the annotations, "
            f"such as {next(iter(problems['missing']))}."
        )
    report = out / f"{dataset}_report_{form}.csv"
    for name in known.splits:  # an earlier tree's would pass for this one's
        for stale in {f"{name}_{form}.txt", f"{name}_{form}_flow.txt"} - set(lines):
            (out / stale).unlink(missing_ok=True)
    for name, texts in lines.items():
        publish(out / name, "".join(texts).encode(errors="surrogateescape"))
    _write_report(problems, report)
    spaced = next((clip.path for clip in held if clip.frames and " " in clip.path), None)
    warnings = [*known.notes]
    if spaced:
        warnings.append(f"{spaced} has a space in its path, where training code splits a line.")
    return Lists(
        {out / name: len(texts) for name, texts in lines.items()}, report, problems, warnings
    )


def _lines(
    known: Annotations,
    find: Finder,
    held: list[Held],
    form: str,
    seed: int | None,
    problems: dict[str, dict[str, str]],
) -> Iterator[tuple[str, list[str]]]:
    """Each list's name and lines. What is left out goes into `problems`."""
    labels = {name: label for label, name in enumerate(known.classes)} | {"": -1}
    has_frames, has_flow = any(one.frames for one in held), any(one.flow for one in held)
    named = set()
    for name, clips in known.splits.items():
        if seed is not None and "_train_" in name:
            clips = random.Random(seed).sample(clips, len(clips))
        plain, flow = [], []
        for clip in clips:
            if (found := find(clip)) is None:
                problems["missing"].setdefault(f"{clip.folder}/{clip.clip}".lstrip("/"), name)
                continue
            named.add(found.path)
            if not (found.frames or found.flow):
                problems["empty"][found.path] = name
                continue
            frames_fault = found.frames_fault or ("" if found.frames else "no frames")
            flow_fault = found.flow_fault or ("" if found.flow else "no flow")
            if fault := (has_frames and frames_fault) or (has_flow and flow_fault):
                problems["uneven"][found.path] = fault
            if not frames_fault:
                count = f" {found.frames}" if form == RAWFRAMES else ""
                plain.append(f"{found.path}{count} {labels[clip.folder]}\n")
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
    find = Finder(dataset, held_videos(root))
    splits = read_annotations(dataset, annotations).splits.values()
    classes = {found.path: clip.folder for one in splits for clip in one if (found := find(clip))}
    return dict(Counter(name or "no label" for name in classes.values()).most_common())

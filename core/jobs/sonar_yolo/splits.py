"""Which images are trained on, and which are held out.

Neighbouring frames are nearly the same, so whole recordings are held out wherever there are two.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.paths import in_natural_order, is_litter_name
from ...base.text import counted, some
from ...base.tree import real_path
from ..runner.output import Output
from .files import Clip

_IMAGE = re.compile(r"[0-9]+\.(png|jpg)")  # a trainer may keep its caches beside them
_VAL_SHARE = 0.2
_GAP_SHARE = 0.05  # of a lone recording is left out between train and val


class Member(NamedTuple):
    """A clip that is in the dataset's folder."""

    name: str  # images/CLIP
    recording: str  # its real path
    images: list[str]  # their files' names, in order
    boxes: int | None  # None without labels

    @property
    def frames(self) -> set[int]:
        return {int(Path(name).stem) for name in self.images}


class Dataset(NamedTuple):
    """What data.yaml lists, as a run records it."""

    train_images: int
    val_images: int
    test_images: int
    boxes: int
    held_out: list[str]  # whole recordings
    sentence: str
    caveat: str | None  # in a few words, why its scores should not be trusted


class Split(NamedTuple):
    # Relative to the dataset's folder: clips, or else single images.
    train: list[str]
    val: list[str]
    test: list[str]
    is_by_image: bool
    dataset: Dataset


def members_of(output: Output, clips: Sequence[Clip]) -> tuple[list[Member], list[str]]:
    """Those of earlier exports and then this one's; and the names of what is there besides."""
    rows = output.current()

    def member(name: str) -> Member:
        files = (file.name for file in (output.folder / name).iterdir())
        images = in_natural_order(list(filter(_IMAGE.fullmatch, files)))
        return Member(name, rows[name].source or name, images, rows[name].boxes)

    asked = {item.name for clip in clips for item in clip.items()}
    own = [
        member(f"images/{clip.name}")._replace(recording=str(real_path(clip.spec.location)))
        for clip in clips
        if all(output.finished(item.name, item.survey()[0]) for item in clip.items())
    ]
    earlier = [
        member(name)
        for name in in_natural_order(list(rows.keys() - asked))
        if name.startswith("images/")
        and (rows[name].boxes is None or name.replace("images", "labels", 1) in rows)
    ]
    members = [one for one in earlier if not any(_supersedes(new, one) for new in own)] + own
    there = (output.folder / "images").glob("*")
    names = {f"images/{one.name}" for one in there if not is_litter_name(one.name)}
    others = sorted(names - asked - {one.name for one in members})
    return [one for one in members if one.images], others


def _supersedes(new: Member, old: Member) -> bool:
    """No frame may be in train or val twice."""
    is_rival = new.recording == old.recording and (new.boxes is not None or old.boxes is None)
    return is_rival and not new.frames.isdisjoint(old.frames)


def split_of(
    members: Sequence[Member], named: Sequence[str], share: float | None, before: Collection[str]
) -> Split:
    """`named` are the recordings that the user holds out; `before`, the clips that were val."""
    labelled = [one for one in members if one.boxes is not None]
    test = [one for one in members if one.boxes is None]
    if not labelled:
        sentence = (
            "No recording has labels, so train and val are empty. The images are listed under "
            "test, for a detector to run on."
        )
        dataset = Dataset(0, 0, _images(test), 0, [], sentence, "no labels")
        return Split([], [], [one.name for one in test], False, dataset)
    if len({one.recording for one in labelled}) == 1:
        split = _by_time(labelled, share or _VAL_SHARE)
    else:
        split = _by_recording(labelled, named, share, before)
    if not test:
        return split
    sentence = (
        f"{split.dataset.sentence} Without labels, and so under test: "
        f"{counted(_images(test), 'image')}, which are not known to be empty water."
    )
    dataset = split.dataset._replace(test_images=_images(test), sentence=sentence)
    return split._replace(test=[one.name for one in test], dataset=dataset)


def _by_recording(
    labelled: list[Member], named: Sequence[str], share: float | None, before: Collection[str]
) -> Split:
    recordings = list(dict.fromkeys(one.recording for one in labelled))
    held = [one for one in recordings if one in named]
    if not 0 < len(held) < len(recordings):  # none is named, or some have failed
        # What was held out stays so, since scores compare only on the same val.
        kept = {one.recording for one in labelled if one.name in before}
        count = max(1, round((share or _VAL_SHARE) * len(recordings)), 0 if share else len(kept))
        in_turn = sorted(recordings, key=kept.__contains__)[::-1]  # those first, then the last
        held = sorted(in_turn[: min(count, len(recordings) - 1)], key=recordings.index)
    train = [one for one in labelled if one.recording not in held]
    val = [one for one in labelled if one.recording in held]
    sentence = (
        f"Train has {counted(_images(train), 'image')} of "
        f"{counted(len(recordings) - len(held), 'recording')}. Val has {_images(val):,}, of "
        f"{some([Path(one).name for one in held])}."
    )
    empty = [name for name, side in (("train", train), ("val", val)) if not _boxes(side)]
    caveat = f"{' and '.join(empty)} without fish" if empty else None
    dataset = Dataset(_images(train), _images(val), 0, _boxes(labelled), held, sentence, caveat)
    return Split([one.name for one in train], [one.name for one in val], [], False, dataset)


def _by_time(labelled: list[Member], share: float) -> Split:
    """The end of the recording is held out, after a gap that a fish needs to move on."""
    by_frame = {
        int(Path(name).stem): f"{one.name}/{name}" for one in labelled for name in one.images
    }
    images = [by_frame[frame] for frame in sorted(by_frame)]
    first = max(1, len(images) - max(1, round(share * len(images))))
    gap = min(first - 1, max(1, round(_GAP_SHARE * len(images))))
    train, val = images[: first - gap], images[first:] or images
    sentence = (
        f"Only one recording is labelled, so its end is held out: train has its first "
        f"{counted(len(train), 'image')} and val its last {len(val):,}, with {gap:,} left out "
        "between them. Both show the same water, so scores will be too good. Export a second "
        "labelled recording to the same folder, and a whole one is held out."
        if len(images) > 1
        else "Only one image is labelled, so train and val are that image."
    )
    dataset = Dataset(len(train), len(val), 0, _boxes(labelled), [], sentence, "one recording")
    return Split(train, val, [], True, dataset)


def _images(members: Sequence[Member]) -> int:
    return sum(len(one.images) for one in members)


def _boxes(members: Sequence[Member]) -> int:
    return sum(one.boxes or 0 for one in members)

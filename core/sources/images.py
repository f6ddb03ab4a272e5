"""A folder of images, a zip of them, or a single one, as a source."""

import posixpath
import re
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from ..base.errors import FramegaugeError, reason
from ..base.frames import Pixels
from ..base.images import (
    IMAGE_SUFFIXES,
    MAX_FILE_BYTES,
    ImageFacts,
    image_facts,
    is_still_image,
    load_depth,
    load_image,
)
from ..base.paths import is_litter
from ..base.text import some
from ..base.tree import real_path
from ..video.depth import DepthScale
from .holders import Folder, Holder, Zip
from .listing import (
    Listing,
    folder_by_folder,
    lerobot_roots,
    listing_of,
    span_of,
    unread_notes,
    with_suffix,
)
from .source import Source, SourceSpec
from .video import VIDEO_SUFFIXES


class ImageSource(Source):
    kind = "images"

    def __init__(
        self,
        path: Path,
        spec: SourceSpec,
        root: Path,
        holder: Holder,
        names: list[str],
        notes: list[str],
        listing: Listing | None = None,
    ) -> None:
        """Messages call an image `root / name`."""
        super().__init__(path, spec, len(names))
        self._root, self._holder, self._listing_notes = root, holder, notes
        self._all_names, self._listing = names, listing or Listing([], [], [], [])
        self._names = names[self.window.start : self.window.stop]
        self.fps = spec.fps
        self._first, (self.width, self.height) = self._first_readable()

    def _first_readable(self) -> tuple[str, tuple[int, int]]:
        """A broken image fails when it is read, wherever in the folder it stands."""
        for name in self._names:
            with suppress(FramegaugeError):
                return name, self._facts(name).size_wh
        return self._names[0], self._facts(self._names[0]).size_wh

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return path.is_dir() or _is_zip(path) or is_still_image(path)

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        if path.is_dir():
            listing = listing_of(path)
            names, notes = _choose_images(path, listing.names, listing.notes)
            left_out = listing.notes + unread_notes(listing, VIDEO_SUFFIXES, "images")
            listing = listing._replace(names=[], notes=left_out)
            return cls(path, spec, path, Folder(path), names, notes, listing)
        if _is_zip(path):
            archive = Zip(path)
            return cls(path, spec, path, archive, *_choose_images(path, archive.names(), []))
        return cls(path, spec, path.parent, Folder(path.parent), [path.name], [])

    @property
    def stored_bytes(self) -> int:
        return sum(map(self._holder.size, self._names))

    @property
    def lossy_format(self) -> str | None:
        return next(
            (facts.lossy_format for facts in self._survey[0].values() if facts.lossy_format), None
        )

    def real_paths(self) -> list[Path]:
        files = [self.path / name for name in self._all_names] if self.path.is_dir() else []
        return [
            *map(real_path, (self.path, *filter(Path.is_symlink, files))),
            *self._listing.places,
        ]

    def ffmpeg_inputs(self, fps: Fraction) -> list[str] | None:
        """Only for consecutively numbered PNGs; ffmpeg would order or decode others differently."""
        first = re.fullmatch(r"([^/]*?)(\d+)(\.png)", self._all_names[0], re.IGNORECASE)
        if first is None or not (self.path.is_dir() and self.is_as_stored):
            return None
        stem = str(self.path / f"{first[1]}0")[:-1].replace("%", "%%")
        pattern, start = f"{stem}%0{len(first[2])}d{first[3]}", int(first[2])
        for number, name in enumerate(self._all_names, start):
            if pattern % number != str(self.path / name):
                return None
        return ["-framerate", str(fps), "-start_number", str(start), "-i", pattern]

    def require_uniform(self) -> None:
        if problems := self._problems():
            raise FramegaugeError(problems[0])

    def close(self) -> None:
        self._holder.close()

    def notes(self) -> list[str]:
        return self._problems() + self.reading_notes()

    @property
    def names(self) -> list[str]:
        """Of the window's images, within the source."""
        return self._names

    def content(self, index: int) -> bytes:
        """The file as it is: the frame only if `is_as_stored`."""
        file = self._holder.file(self._names[index])
        if self._holder.size(self._names[index]) > MAX_FILE_BYTES:
            raise FramegaugeError(f"{file} is over 1 GiB, the limit for one image.")
        try:
            return file.read_bytes() if isinstance(file, Path) else file.read()
        except OSError as error:
            raise FramegaugeError(f"{file} cannot be read: {reason(error)}.") from error

    def classes(self) -> tuple[list[str], list[int]]:
        """The top folders, empty ones too. An image beside them has the label −1."""
        names, outer = self._all_names, ""
        if isinstance(self._holder, Zip):  # it often wraps all in one folder
            outer = posixpath.commonpath(list({posixpath.dirname(name) for name in names}))
        parts = {name: name[len(outer) :].lstrip("/").partition("/") for name in names}
        tops = {top for top, slash, _ in parts.values() if slash}
        if not tops:
            return super().classes()
        tops.update(self._listing.tops)
        labels = {top: label for label, top in enumerate(sorted(tops))}
        return list(labels), [labels.get(parts[name][0], -1) for name in self._names]

    def episode_of(self, index: int) -> tuple[int, range]:
        return span_of(self._episode_starts, self.window, index)

    def clips(self) -> list[range]:
        return super().clips() if self.path.is_dir() else [range(len(self))]

    @cached_property
    def _episode_starts(self) -> list[int]:
        """Each folder is an episode."""
        folders = groupby(self._all_names, posixpath.dirname)
        return [0, *accumulate(len(list(names)) for _, names in folders)]

    def each_folder(self) -> dict[str, "ImageSource"]:
        """The window's images, as a source for each folder, by its relative name."""
        whole = self.spec.model_copy(update={"start": 0, "frames": None})
        return {
            name: ImageSource(self.path / name, whole, self._root, self._holder, list(files), [])
            for name, files in groupby(self._names, posixpath.dirname)
        }

    def left_out_notes(self) -> list[str]:
        return self._listing.notes

    def frame_name(self, index: int) -> str:
        return str(self._root / self._names[index])

    @cached_property
    def depth_scale(self) -> DepthScale | None:
        """Images of one 16-bit channel may be depth. They are taken as millimetres."""
        is_depth = self._facts(self._first).is_depth and all(
            one.is_depth for one in self._survey[0].values()
        )
        return DepthScale() if is_depth else None

    @property
    def mixes_depth(self) -> bool:
        return len({one.is_depth for one in self._survey[0].values()}) > 1

    def _depth(self, index: int) -> np.ndarray:
        return load_depth(self._holder.file(self._names[index]), self.frame_name(index))

    def reading_notes(self) -> list[str]:
        notes, facts = list(self._listing_notes), self._survey[0]
        if deep := [name for name in facts if facts[name].deep]:
            notes.append(
                f"{some(deep)}: 16-bit values are scaled to 8 bits (65535 becomes 255), "
                "so finer steps are lost. A sweep in png, ffv1 or hevc keeps those of depth maps."
            )
        if alpha := [name for name in facts if facts[name].has_alpha]:
            notes.append(f"{some(alpha)}: transparency is dropped and the colours are kept.")
        return notes

    def _problems(self) -> list[str]:
        facts, unreadable = self._survey
        problems = unreadable[:5]
        if len(unreadable) > 5:
            problems.append(f"{len(unreadable) - 5} more images cannot be read.")
        odd = [name for name in facts if facts[name].size_wh != (self.width, self.height)]
        if odd:
            problems.append(self._mixed_sizes(odd[0], facts[odd[0]].size_wh, self._first))
        return problems

    def _mixed_sizes(self, odd: str, size_wh: tuple[int, int], first: str) -> str:
        width, height = self._facts(first).size_wh
        return (
            f"{self._root / odd} is {size_wh[0]}×{size_wh[1]} but {first} is {width}×{height}. "
            "Encoding, and reading several frames at once, need images of one size."
        )

    @cached_property
    def _survey(self) -> tuple[dict[str, ImageFacts], list[str]]:
        """Every header in the window, and the errors of those that cannot be read."""
        facts, errors = {}, []
        for name in self._names:
            try:
                facts[name] = self._facts(name)
            except FramegaugeError as error:
                errors.append(str(error))
        return facts, errors

    def _facts(self, name: str) -> ImageFacts:
        return image_facts(self._holder.file(name), str(self._root / name))

    def _frame(self, index: int) -> Pixels:
        name = self._names[index]
        return load_image(self._holder.file(name), str(self._root / name))

    def _frames(self, indices: list[int]) -> Pixels:
        frames = [self._frame(index) for index in indices]
        for index, frame in zip(indices, frames, strict=True):
            if frame.shape != frames[0].shape:
                size_wh, first = (frame.shape[1], frame.shape[0]), self._names[indices[0]]
                raise FramegaugeError(self._mixed_sizes(self._names[index], size_wh, first))
        return np.stack(frames)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _choose_images(
    path: Path, names: list[str], link_notes: list[str]
) -> tuple[list[str], list[str]]:
    """The frames in order, and a note on whatever else is there."""
    visible = [name for name in names if not is_litter(name)]
    images = [name for name in visible if posixpath.splitext(name)[1].lower() in IMAGE_SUFFIXES]
    others = sorted(set(visible) - set(images))
    if _is_zip(path) and lerobot_roots(others):
        raise FramegaugeError(f"{path} is a zipped LeRobot dataset. Unpack it first.")
    if not images:
        holds = f"only other files, such as {others[0]}" if others else "it is empty"
        hint = ""
        if with_suffix(others, VIDEO_SUFFIXES) and _is_zip(path):
            hint = " Unpack its videos first."
        raise FramegaugeError(" ".join([f"{path} holds no images: {holds}.{hint}", *link_notes]))
    notes = list(link_notes)
    if others:
        notes.append(f"{some(others)}: not read as frames, since only images are.")
    flow = {name for name in images if posixpath.basename(name).startswith(("flow_x_", "flow_y_"))}
    if 0 < len(flow) < len(images):
        images = [name for name in images if name not in flow]
        notes.append(f"{some(sorted(flow))}: optical flow, which is not read with the frames.")
    folders = {posixpath.dirname(name) for name in images}
    if len(folders) > 1:
        notes.append(
            f"{path.name} has images in {len(folders)} folders. They are read one folder after "
            "another, each as an episode."
        )
    return folder_by_folder(images), notes

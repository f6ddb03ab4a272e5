"""What a transcode has to write. In a tree, videos and folders of images become clips."""

import posixpath
import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError
from ...base.images import IMAGE_SUFFIXES
from ...base.paths import in_natural_order
from ...base.text import counted
from ...base.tree import names_in
from ...base.workspace import disk_bytes
from ...sonar.recording import SONAR_SUFFIXES, is_recording
from ...sources.holders import Folder
from ...sources.images import ImageSource
from ...sources.lerobot.layout import INFO
from ...sources.lerobot.sharing import VIDEO_PIXELS
from ...sources.opening import open_spec
from ...sources.source import FALLBACK_FPS, Source, SourceSpec
from ...sources.video import VIDEO_SUFFIXES, VideoSource
from ...video.depth import CODES, WHOLE, for_depth
from ...video.encoding import Encoding
from ...video.size_notes import size_notes
from ..runner.items import Item, Review
from ..runner.rows import ClipRow
from ..runner.spec import WORTH_AN_ESTIMATE_BYTES
from .clip import Clip, correction
from .convert import convert
from .scoring import Scoring, scored

Opener = Callable[[], Clip]  # picklable: it runs in the process that does the work


class Conversion(NamedTuple):
    """One clip to encode."""

    opener: Opener
    encoding: Encoding
    camera: str | None
    scoring: Scoring
    weight: int = 0  # its bytes in the source, if it is only a part of its files

    def write(self, threads: int, path: Path) -> ClipRow:
        row = convert(self.opener(), self.encoding, path, threads, self.scoring)
        return replace(row, camera=self.camera)

    def score(self, path: Path) -> ClipRow:
        row = scored(self.opener(), self.encoding, path, self.scoring)
        return replace(row, camera=self.camera)


@dataclass
class Plan:
    encoding: Encoding  # of whatever has none of its own
    threads: int = 0  # for each encoder; 0 leaves it to the encoder
    scoring: Scoring = field(default_factory=Scoring)
    items: list[Item] = field(default_factory=list)
    # Written once all else is, so that a half-made dataset cannot be mistaken for a whole one.
    last: list[Item] = field(default_factory=list)
    written: list[ClipRow] = field(default_factory=list)  # of the items, by the time of the last
    clips: list[Conversion] = field(default_factory=list)
    cameras: dict[str, Encoding] = field(default_factory=dict)  # those that are written
    episodes: int | None = None  # of a dataset with cameras
    notes: list[str] = field(default_factory=list)
    # Of a robot recording, whose files hold more than is read of them:
    whole_bytes: int | None = None  # of what is converted
    added_bytes: int = 0  # of its numbers
    pixels: int | None = None  # in all frames
    places: list[Path] = field(default_factory=list)  # where its links lead
    fillers: list[str] = field(default_factory=list)  # cameras that hold no pictures

    @property
    def noun(self) -> str:
        return noun_for(self.encoding, bool(self.cameras))

    @property
    def amount(self) -> str:
        if self.episodes:
            return episodes_by_cameras(self.episodes, len(self.cameras))
        return counted(len(self.clips), self.noun)

    def is_worth_an_estimate(self, source_bytes: int) -> bool:
        """A recording may be uncompressed, and a gigabyte of it is then done in seconds."""
        is_quick = self.pixels is not None and self.pixels <= VIDEO_PIXELS
        return source_bytes > WORTH_AN_ESTIMATE_BYTES and not is_quick

    def source_bytes(self) -> int:
        """Each file counts once, though several outputs may be made from it."""
        if self.whole_bytes is not None:
            return self.whole_bytes
        inputs = {Path(file) for item in (*self.items, *self.last) for file in item.inputs}
        return sum(map(disk_bytes, inputs))

    def encode(
        self,
        name: str,
        opener: Opener,
        inputs: list[Path],
        camera: str | None = None,
        recipe: str = "",
    ) -> None:
        encoding = self.encoding if camera is None else self.cameras[camera]
        self.convert(name, Conversion(opener, encoding, camera, self.scoring), inputs, recipe)

    def convert(self, name: str, conversion: Conversion, inputs: list[Path], recipe: str) -> None:
        self.clips.append(conversion)
        review = Review(self.scoring.is_due, conversion.score)
        make, size = partial(conversion.write, self.threads), conversion.weight or None
        self.items.append(Item(name, make, inputs, recipe=recipe, review=review, size=size))

    def copy(self, name: str, path: Path) -> None:
        self.items.append(Item(name, partial(_copied, path), [path], is_inline=True))


def noun_for(encoding: Encoding, has_cameras: bool) -> str:
    """What one clip is to its user. A camera's file may hold any number of episodes."""
    if encoding.traits.is_still:
        return "data file" if has_cameras else "image folder"
    return "video file" if has_cameras else "video"


def episodes_by_cameras(episodes: int, cameras: int) -> str:
    return f"{counted(episodes, 'episode')} × {counted(cameras, 'camera')}"


def _copied(source: Path, path: Path) -> None:
    shutil.copyfile(source, path)


def size_notes_of(plan: Plan) -> list[str]:
    """By the first clip of a tree, before anything is written. Each row has its own."""
    with suppress(FramegaugeError):  # it fails in the run, by name
        size_wh = plan.clips[0].opener().size_wh
        return size_notes(size_wh, plan.encoding.stored_wh(size_wh))
    return []


def plan_tree(plan: Plan, spec: SourceSpec) -> None:
    root = Path(spec.location)
    suffix = "" if plan.encoding.traits.is_still else plan.encoding.traits.suffix
    if root.is_file():
        plan.encode(root.stem + suffix, partial(_clip, root, None, spec, plan.encoding), [root])
        return
    folders: dict[str, list[str]] = defaultdict(list)
    for name in in_natural_order(names_in(root, [])):
        if name.endswith(f"/{INFO}"):
            dataset = root / name.removesuffix(INFO)
            raise FramegaugeError(f"{dataset} is a LeRobot dataset. Transcode it by itself.")
        folders[posixpath.dirname(name)].append(name)
    for folder, names in folders.items():
        videos, images = (
            [name for name in names if Path(name).suffix.lower() in suffixes]
            for suffixes in (VIDEO_SUFFIXES | SONAR_SUFFIXES, IMAGE_SUFFIXES)
        )
        # Beside videos they are thumbnails, and one alone is no clip.
        images = [] if videos or (len(images) == 1 and len(folders) > 1) else images
        for name in videos:
            opener = partial(_clip, root / name, None, spec, plan.encoding)
            plan.encode(posixpath.splitext(name)[0] + suffix, opener, [root / name])
        if images:
            files = in_natural_order([posixpath.basename(name) for name in images])
            opener = partial(_clip, root / folder, files, spec, plan.encoding)
            plan.encode(
                (folder or root.name) + (suffix or "-frames"),
                opener,
                [root / name for name in images],
            )
        for name in sorted(set(names) - {*videos, *images}):
            if (root / name).is_file():
                plan.copy(name, root / name)
            else:
                plan.notes.append(
                    f"{root / name} is left out: it is no file, or a link that leads to none."
                )
    if not plan.clips:
        raise FramegaugeError(f"{root} holds no videos and no images.")


def _clip(path: Path, images: list[str] | None, tree: SourceSpec, encoding: Encoding) -> Clip:
    is_fitting = is_recording(path) or str(path) == tree.location  # a tree may hold other clips
    general = SourceSpec(location="", fps=tree.fps, colours=tree.colours, turn=tree.turn)
    spec = (tree if is_fitting else general).model_copy(update={"location": str(path)})
    source: Source = (
        ImageSource(path, spec, path, Folder(path), images, []) if images else open_spec(spec)
    )
    source.require_uniform()
    depth = source.depth_scale
    if depth and for_depth(encoding) != encoding:
        raise FramegaugeError(
            f"{path} holds 16-bit depth maps, of which {encoding.label} would keep 8 bits. Use "
            "png, ffv1 in gray16le, or hevc in gray12le."
        )
    if isinstance(source, ImageSource) and source.mixes_depth:
        raise FramegaugeError(f"{path} mixes depth maps and colour images. Give each a folder.")
    is_grey = isinstance(source, VideoSource) and source.reader.facts.pix_fmt.startswith("gray")
    if encoding.pix_fmt in (CODES, WHOLE) and not (depth or is_grey):
        raise FramegaugeError(f"{path} is not depth, and {encoding.pix_fmt} would drop its colour.")
    return Clip(
        str(path),
        len(source),
        source.depth if depth else source.__getitem__,
        (source.width, source.height),
        source.fps or FALLBACK_FPS,
        depth,
        source.reader if isinstance(source, VideoSource) else None,
        [] if depth else source.reading_notes(),
        source.depth_blank,
        correct=correction(source.colours, source.turn),
    )

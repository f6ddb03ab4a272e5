"""Transcoding a tree: each video or folder of images becomes a clip, and the rest is copied."""

import posixpath
from collections import defaultdict
from functools import partial
from pathlib import Path

from ..base.errors import FramegaugeError
from ..base.images import IMAGE_SUFFIXES
from ..base.paths import in_natural_order, is_litter
from ..sonar.recording import SONAR_SUFFIXES, is_recording
from ..sources.holders import Folder
from ..sources.images import ImageSource
from ..sources.lerobot.layout import INFO
from ..sources.opening import open_spec
from ..sources.source import FALLBACK_FPS, Source, SourceSpec
from ..sources.video import VIDEO_SUFFIXES, VideoSource
from ..video.depth import CODES, WHOLE, for_depth
from ..video.encoding import Encoding
from .converting import Clip
from .plan import Plan


def plan_tree(plan: Plan, spec: SourceSpec) -> None:
    root = Path(spec.location)
    suffix = "" if plan.encoding.traits.is_still else plan.encoding.traits.suffix
    if root.is_file():
        plan.encode(root.stem + suffix, partial(_clip, root, None, spec, plan.encoding), [root])
        return
    folders: dict[str, list[str]] = defaultdict(list)
    for name in in_natural_order([name for name in Folder(root).names() if not is_litter(name)]):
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
                plan.notes.append(f"{root / name} is left out: links to folders are not followed.")
    if not plan.clips:
        raise FramegaugeError(f"{root} holds no videos and no images.")


def _clip(path: Path, images: list[str] | None, tree: SourceSpec, encoding: Encoding) -> Clip:
    is_fitting = is_recording(path) or str(path) == tree.location  # a tree may hold other clips
    spec = (tree if is_fitting else SourceSpec(location="", fps=tree.fps)).model_copy(
        update={"location": str(path)}
    )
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
    )

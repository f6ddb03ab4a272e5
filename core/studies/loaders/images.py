"""The image files, and the video, that the variants read."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

from ...base.atomic import publish
from ...base.errors import FramegaugeError, reason
from ...base.frames import Pixels
from ...base.images import image_facts, load_image
from ...base.steps import Steps
from ...base.text import counted, printable
from ...metrics.sampling import evenly
from ...sources.images import ImageSource
from ...sources.opening import open_spec
from ...sources.source import FALLBACK_FPS, Source, SourceSpec
from ...video.encoding import Encoding
from ...video.stored import write_encoding
from . import VIDEO
from .spec import CLIP, LoadersSpec

_QUALITY, _MOST_TOLD = 95, 5
_GENERATED_PIXELS, _MOST_GENERATED = 100_000_000, 64
_AS_VIDEO = Encoding.of("h264", gop=2, crf=18)


@dataclass
class ImageSet:
    files: list[Path]
    labels: list[int]
    classes: list[str]
    is_uniform: bool = True  # in size
    video: SourceSpec | None = None
    frames: Sequence[int] = ()  # each file's frame in the video
    why_no_video: str = ""
    are_own_files: bool = False  # as opposed to JPEGs made here
    fingerprint: str = ""
    notes: list[str] = field(default_factory=list)
    skipped: Sequence[str] = ()


def prepare_images(spec: LoadersSpec, folder: Path) -> Steps[ImageSet]:
    """Unreadable images are named and left out."""
    if spec.source is None:
        images = yield from _generated(spec, folder)
    else:
        with open_spec(spec.source, spec.name) as source:
            images = yield from _taken(source, spec.images, folder)
    digest = hashlib.sha256()
    for file in images.files:
        digest.update(file.read_bytes())
    images.fingerprint = digest.hexdigest()
    if VIDEO in spec.variants and not images.video:
        yield 0.9, "Encoding the images as video"
        try:
            images.video = _as_video(images, folder.with_name(CLIP))
            images.frames = range(len(images.files))
            images.notes.append(f"{VIDEO} reads the images as {_AS_VIDEO.label}.")
        except FramegaugeError as error:
            images.why_no_video = reason(error)
    return images


def _taken(source: Source, most: int | None, folder: Path) -> Steps[ImageSet]:
    count, (classes, labels) = min(most or len(source), len(source)), source.classes()
    are_files = isinstance(source, ImageSource) and source.is_as_stored
    files, sizes, skipped = dict[int, Path](), set[tuple[int, ...]](), list[str]()
    for turn, index in enumerate(evenly(range(len(source)), count)):
        yield 0.9 * turn / count, f"Reading image {turn + 1:,} of {count:,}"
        name = source.frame_name(index)
        try:
            pixels = source[index]
            if (
                isinstance(source, ImageSource)
                and image_facts(io.BytesIO(source.content(index)), name).is_depth
            ):
                raise FramegaugeError(f"{name} is 16-bit grey, which torchvision would clip.")
            sizes.add(pixels.shape)
        except FramegaugeError as error:
            skipped.append(printable(str(error)))
            continue
        if not (isinstance(source, ImageSource) and are_files):
            files[index] = publish(folder / f"{index:06d}.jpg", _jpeg(pixels))
        elif Path(name).is_file() and printable(name) == name:
            files[index] = Path(name)
        else:  # in a zip or a table
            files[index] = publish(folder / f"{index:06d}", source.content(index))
    if not files:
        raise FramegaugeError(f"No image of {source.name} can be read. {skipped[0]}")
    notes = [f"{text} It is skipped." for text in skipped[:_MOST_TOLD]]
    if len(skipped) > _MOST_TOLD:
        notes.append(f"{len(skipped) - _MOST_TOLD:,} more are skipped; the run's JSON names all.")
    if count < len(source):
        notes.append(f"{count:,} of {counted(len(source), 'image')} are used, spread over all.")
    images = ImageSet(list(files.values()), [labels[at] for at in files], classes, len(sizes) == 1)
    if are_files:
        return replace(images, notes=notes, skipped=skipped, are_own_files=True)
    notes.append(f"{VIDEO} reads {source.name} itself; the others, its frames as JPEG {_QUALITY}.")
    return replace(images, notes=notes, skipped=skipped, video=source.spec, frames=list(files))


def _generated(spec: LoadersSpec, folder: Path) -> Steps[ImageSet]:
    """Views of photos that ship with scikit-image, with a sensor's noise."""
    (width, height), random = spec.generated_wh, np.random.default_rng(0)
    count = min(spec.images or _MOST_GENERATED, _MOST_GENERATED)
    count = min(count, max(8, _GENERATED_PIXELS // (width * height)))
    photos = {"astronaut": data.astronaut(), "cat": data.chelsea(), "coffee": data.coffee()}
    noise, files = random.normal(0, 3, (height, width, 1)).astype(np.int16), []
    for number in range(count):
        yield 0.9 * number / count, f"Generating photo {number + 1} of {count}"
        photo = list(photos.values())[number % len(photos)]
        top, left = random.integers(80, size=2)
        view = cv2.resize(photo[top:, left:], (width, height), interpolation=cv2.INTER_CUBIC)
        pixels = (view + np.roll(noise, number, axis=0)).clip(0, 255).astype(np.uint8)
        files.append(publish(folder / f"{number:06d}.jpg", _jpeg(pixels)))
    labels = [number % len(photos) for number in range(count)]
    return ImageSet(files, labels, list(photos))


def _jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=_QUALITY)
    return content.getvalue()


def _as_video(images: ImageSet, path: Path) -> SourceSpec:
    if not images.is_uniform:
        raise FramegaugeError("The images differ in size, so they cannot be one video.")
    width, height = image_facts(images.files[0], str(images.files[0])).size_wh
    if width * height > 3840 * 2160:
        raise FramegaugeError("The images are larger than 4K video.")
    frames = (load_image(file, str(file)) for file in images.files)
    write_encoding(frames, (width, height), FALLBACK_FPS, _AS_VIDEO, path)
    return SourceSpec(location=str(path))

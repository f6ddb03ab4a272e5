"""The image files, and the video, that the variants read."""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

from ...base.atomic import publish
from ...base.errors import FramegaugeError, reason
from ...base.frames import Pixels
from ...base.images import image_facts, load_image
from ...base.steps import Record, Steps
from ...base.text import counted, printable
from ...metrics.sampling import evenly
from ...runs.spec import Frozen
from ...sources.images import ImageSource
from ...sources.opening import open_spec
from ...sources.source import FALLBACK_FPS, Source, SourceSpec
from ...video.encoding import Encoding
from ...video.stored import write_encoding
from . import VIDEO
from .spec import LoadersSpec

_QUALITY, _MOST_TOLD = 95, 5
_GENERATED_PIXELS, _MOST_GENERATED = 100_000_000, 64
_AS_VIDEO = Encoding.of("h264", gop=2, crf=18)


class ImageSet(Frozen):
    files: list[Path]
    labels: list[int]
    classes: list[str]
    video: SourceSpec | None = None
    frames: tuple[int, ...] = ()  # each file's frame in the video
    why_no_video: str = ""
    are_own_files: bool = False  # as opposed to JPEGs made here
    fingerprint: str = ""
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()


def prepare_images(spec: LoadersSpec, folder: Path) -> Steps[ImageSet]:
    """Unreadable images are named and left out."""
    folder.mkdir(parents=True, exist_ok=True)
    if spec.source is None:
        found = yield from _generated(spec, folder)
    else:
        with open_spec(spec.source, spec.name) as source:
            found = yield from _taken(source, spec.images, folder)
    digest = hashlib.sha256()
    for file in found["files"]:
        digest.update(file.read_bytes())
    if VIDEO in spec.variants and "video" not in found:
        yield 0.9, "Encoding the images as video"
        found |= _as_video(found["files"], found.pop("sizes"), folder / "clip.mp4", found["notes"])
    return ImageSet(**found, fingerprint=digest.hexdigest())


def _taken(source: Source, most: int | None, folder: Path) -> Steps[Record]:
    count, (classes, labels) = min(most or len(source), len(source)), source.classes()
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
        if not isinstance(source, ImageSource):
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
    found: Record = {"files": list(files.values()), "labels": [labels[index] for index in files]}
    found |= {"classes": classes, "notes": notes, "skipped": skipped, "sizes": sizes}
    if isinstance(source, ImageSource):
        return found | {"are_own_files": True}
    notes.append(f"{VIDEO} reads {source.name} itself; the others, its frames as JPEG {_QUALITY}.")
    return found | {"video": source.spec, "frames": list(files)}


def _generated(spec: LoadersSpec, folder: Path) -> Steps[Record]:
    """Views of photos that ship with scikit-image, with a sensor's noise."""
    (width, height), random = spec.generated_wh, np.random.default_rng(0)
    count = min(spec.images or _MOST_GENERATED, _MOST_GENERATED)
    count = min(count, max(8, _GENERATED_PIXELS // (width * height)))
    photos = {"astronaut": data.astronaut(), "cat": data.chelsea(), "coffee": data.coffee()}
    noise, files = random.normal(0, 3, (height, width, 1)).astype(np.int16), []
    for number in range(count):
        yield 0.9 * number / count, f"Generating photo {number + 1} of {count}"
        photo, (top, left) = (
            list(photos.values())[number % len(photos)],
            random.integers(80, size=2),
        )
        view = cv2.resize(photo[top:, left:], (width, height), interpolation=cv2.INTER_CUBIC)
        pixels = (view + np.roll(noise, number, axis=0)).clip(0, 255).astype(np.uint8)
        files.append(publish(folder / f"{number:06d}.jpg", _jpeg(pixels)))
    labels = [number % len(photos) for number in range(count)]
    return {"files": files, "labels": labels, "classes": list(photos), "notes": [], "sizes": {0}}


def _jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=_QUALITY)
    return content.getvalue()


def _as_video(files: list[Path], sizes: set[object], path: Path, notes: list[str]) -> Record:
    def frames() -> Iterator[Pixels]:
        return (load_image(file, str(file)) for file in files)

    if len(sizes) > 1:
        return {"why_no_video": "The images differ in size, so they cannot be one video."}
    height, width = next(frames()).shape[:2]
    if width * height > 3840 * 2160:
        return {"why_no_video": "The images are larger than 4K video."}
    try:
        write_encoding(frames(), (width, height), FALLBACK_FPS, _AS_VIDEO, path)
    except FramegaugeError as error:
        return {"why_no_video": reason(error)}
    notes.append(f"{VIDEO} reads the images as {_AS_VIDEO.label}.")
    return {"video": SourceSpec(location=str(path)), "frames": list(range(len(files)))}

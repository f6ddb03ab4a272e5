"""Scripts that build a row's loader, or mix its batches. Each runs as it stands."""

from pathlib import Path
from typing import NamedTuple

from ...base.options import declared
from ...sources.hub_location import PREFIX
from ...sources.options import Interpretation
from . import LEROBOT, LEROBOT_LIKE, REFERENCE, VIDEO
from .rows import LoaderRow
from .spec import CLIP, IMAGES, ImageSetFacts, LoadersSpec, SampleSetFacts

_NARROWING = ("camera", "episode", "view", "beams", *declared(Interpretation))


class Data(NamedTuple):
    """What a run read, and where its own copies lie."""

    spec: LoadersSpec
    facts: ImageSetFacts
    folder: Path

    def dataset_lines(self, as_video: bool) -> list[str]:
        """On the whole source, if it is in the form wanted; else on the run's copy in that form."""
        if self.spec.source and as_video != self.facts["are_own_files"]:
            source = self.spec.source.model_dump(mode="json")
            parts = "".join(
                f", {key}={source[key]!r}" for key in _NARROWING if source[key] is not None
            )
            return [f"dataset = ImageDataset({source['location']!r}, transform{parts})"]
        path, form = self.folder / IMAGES, "a folder of JPEGs"
        if as_video:  # which earlier releases put among the images
            path, form = next(self.folder.rglob(CLIP), self.folder / CLIP), "one video"
        return [
            f"# The images that were measured. Put all of yours here, as {form}.",
            f"dataset = ImageDataset({str(path)!r}, transform)",
        ]


def loader_code(row: LoaderRow, data: Data) -> str:
    name, is_train, size = row.variant, data.spec.task == "train", data.spec.size
    is_narrow, skips = name in ("fast-uint8", VIDEO), True
    imports = ["ImageDataset", "Loader", *(["Normalized"] if is_narrow else [])]
    if name.startswith("torchvision"):
        skips = bool(data.facts["skipped"])
        head, body = _torchvision_code(name == REFERENCE, is_train, size, skips)
        imports += ["upright"] if name == REFERENCE else []
    else:
        ours = "TrainTransform" if is_train else "EvalTransform"
        mode = "exact" if name == "exact" else "fast"
        head, imports = ["import torch"] if is_narrow else [], sorted([*imports, ours])
        dtype = ", dtype=torch.uint8" if is_narrow else ""
        body = [f"transform = {ours}({size}, mode={mode!r}{dtype})"]
    options = f"batch_size={row.batch_size}, workers={row.workers}"
    options += ", shuffle=True" if is_train else ""
    if is_train and data.facts["images"] >= row.batch_size * row.instances:
        options += ", drop_remainder=True"
    options += ", skip_unreadable=True" if skips else ""
    body += [*data.dataset_lines(name == VIDEO), f"loader = Loader(dataset, {options})"]
    if is_narrow:
        body.append("normalize = Normalized()  # or Normalized(model), to do it on its device")
    if row.instances > 1:
        body.append(f"# Start {row.instances} instances with torchrun.")
    return _script(head, imports, body, ["images = normalize(images)"] if is_narrow else [])


def samples_code(row: LoaderRow, spec: LoadersSpec, facts: SampleSetFacts) -> str:
    assert spec.source
    assert spec.train_wh
    options = "" if spec.source.episode is None else f"episodes=[{spec.source.episode}], "
    options += "return_uint8=True"
    if row.variant == LEROBOT:
        imports = ["from lerobot.datasets.lerobot_dataset import LeRobotDataset"]
        imports.append("from torchvision.transforms.v2 import Resize")
        name, _, commit = spec.source.location.removeprefix(PREFIX).partition("@")
        where = f"'local/dataset', {facts['root']!r}"
        if spec.source.location.startswith(PREFIX):
            where = f"{name!r}, revision={commit!r}"
        resize = f"image_transforms=Resize({spec.train_wh[::-1]})"
        dataset = f"LeRobotDataset({where}, {resize}, {options})"
    else:
        imports = ["from framegauge.core import RobotDataset"]
        dataset = f"RobotDataset({spec.source.location!r}, size={spec.train_wh}, {options})"
    loading = f"{row.batch_size}, shuffle=True"
    loading += f", num_workers={row.workers}, persistent_workers=True" if row.workers else ""
    remarks = [f"# {LEROBOT_LIKE} is only for timing. This is RobotDataset with its setting."]
    return "\n".join(
        [
            *(remarks if row.variant == LEROBOT_LIKE else []),
            "from torch.utils.data import DataLoader",
            *imports,
            "",
            f"dataset = {dataset}",
            f"loader = DataLoader(dataset, {loading})",
            "",
            "if __name__ == '__main__':  # workers import this script",
            "    for batch in loader:",
            "        print({key: batch[key].shape for key in dataset.meta.camera_keys})",
            "        break  # train here instead",
        ]
    )


def mix_code(data: Data, mixup: float, cutmix: tuple[float, float], cutmix_off: float) -> str:
    is_video = bool(data.spec.source) and not data.facts["are_own_files"]
    body = [
        f"transform = TrainTransform({data.spec.size}, mode='fast')",
        *data.dataset_lines(is_video),
        "loader = Loader(dataset, batch_size=32, shuffle=True, skip_unreadable=True)",
        f"mix = Mix(mixup={mixup:g}, cutmix={tuple(cutmix)}, cutmix_off={cutmix_off:g})",
    ]
    step = "images, labels, weights = mix(images, labels)"
    return _script([], ["ImageDataset", "Loader", "Mix", "TrainTransform"], body, [step])


def _script(head: list[str], imports: list[str], body: list[str], steps: list[str]) -> str:
    steps = [*steps, "print(images.shape, labels.shape)", "break  # train here instead"]
    return "\n".join(
        [
            *head,
            f"from framegauge.core.pipeline import {', '.join(imports)}",
            "",
            *body,
            "",
            "if __name__ == '__main__':  # workers import this script",
            "    for images, labels in loader:",
            *(f"        {step}" for step in steps),
        ]
    )


def _torchvision_code(
    on_pil: bool, is_train: bool, size: int, skips: bool
) -> tuple[list[str], list[str]]:
    head = ["import torch", "from torchvision.io import decode_image"]
    head += ["from torchvision.transforms import v2 as T"]
    decoded = "decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), 'RGB', True)"
    if on_pil:
        head = ["import io", "from PIL import Image", "from torchvision import transforms as T"]
        decoded = "upright(Image.open(io.BytesIO(data))).convert('RGB')"
    decode = [f"    return {decoded}"]
    if skips:
        head.append("from framegauge.core import FramegaugeError")
        decode = [
            "    try:",
            f"        return {decoded}",
            "    except Exception as error:  # so that the loader skips a broken image",
            "        raise FramegaugeError(str(error)) from error",
        ]
    steps = [
        "decode",
        f"T.RandomResizedCrop({size})" if is_train else f"T.Resize({round(size * 256 / 224)})",
        "T.RandomHorizontalFlip()" if is_train else f"T.CenterCrop({size})",
        "T.ToTensor()" if on_pil else "T.ToDtype(torch.float32, scale=True)",
        "T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))",
    ]
    transform = ["transform = T.Compose([", *(f"    {step}," for step in steps), "])"]
    return head, ["def decode(data):", *decode, "", *transform]

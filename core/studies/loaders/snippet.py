"""The Python that builds a row's loader."""

from . import REFERENCE, VIDEO
from .rows import LoaderRow
from .spec import LoadersSpec

_WRAP_MODEL = "model = Normalized(model)  # yours, which now takes uint8 batches"
_NARROWING = ("camera", "episode", "view")


def loader_code(row: LoaderRow, spec: LoadersSpec, are_own_files: bool) -> str:
    """Python that builds that row's loader on the whole source."""
    name, is_train, size = row.variant, spec.task == "train", spec.size
    source = spec.source.model_dump() if spec.source else {"location": "PATH/TO/IMAGES"}
    where = [repr(source["location"]), "transform"]
    where += [f"{key}={source[key]!r}" for key in _NARROWING if source.get(key) is not None]
    remarks = []
    if name == VIDEO and (are_own_files or not spec.source):
        where, remarks = (
            ["'PATH/TO/VIDEO'", "transform"],
            ["# framegauge transcode makes the video."],
        )
    elif name != VIDEO and spec.source and not are_own_files:
        where, remarks = ["'PATH/TO/JPEGS'", "transform"], ["# framegauge extract makes the JPEGs."]
    is_narrow, ours = (
        name in ("fast-uint8", VIDEO),
        "TrainTransform" if is_train else "EvalTransform",
    )
    imports = ["ImageDataset", "Loader", *(["Normalized"] if is_narrow else [])]
    if name.startswith("torchvision"):
        head, decode, transform = _torchvision_code(name == REFERENCE, is_train, size)
        imports += ["upright"] if name == REFERENCE else []
        remarks = ["def decode(data):", f"    return {decode}", "", *remarks]
    else:
        mode = "exact" if name == "exact" else "fast"
        head, imports = ["import torch"] if is_narrow else [], sorted([*imports, ours])
        transform = f"{ours}({size}, mode={mode!r}{', dtype=torch.uint8' if is_narrow else ''})"
    options = f"batch_size={row.batch_size}, workers={row.workers}"
    if is_train:
        options += ", shuffle=True, drop_remainder=True"
    if not name.startswith("torchvision"):
        options += ", skip_unreadable=True"
    if row.instances > 1:
        remarks.append(f"# Start {row.instances} instances with torchrun.")
    if row.workers:  # as on Windows and macOS, and from Python 3.14 on Linux too
        remarks.append('# Workers import this script: train under `if __name__ == "__main__":`.')
    return "\n".join(
        [
            *head,
            f"from framegauge.core.pipeline import {', '.join(imports)}",
            "",
            *remarks,
            f"transform = {transform}",
            f"dataset = ImageDataset({', '.join(where)})",
            f"loader = Loader(dataset, {options})",
            *([_WRAP_MODEL] if is_narrow else []),
        ]
    )


def _torchvision_code(on_pil: bool, is_train: bool, size: int) -> tuple[list[str], str, str]:
    head = ["import torch", "from torchvision.io import decode_image"]
    head += ["from torchvision.transforms import v2 as T"]
    decode = 'decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), "RGB", True)'
    if on_pil:
        head = ["import io", "from PIL import Image"]
        head += ["from torchvision import transforms as T"]
        decode = 'upright(Image.open(io.BytesIO(data))).convert("RGB")'
    steps = [
        "decode",
        f"T.RandomResizedCrop({size})" if is_train else f"T.Resize({round(size * 256 / 224)})",
        "T.RandomHorizontalFlip()" if is_train else f"T.CenterCrop({size})",
        "T.ToTensor()" if on_pil else "T.ToDtype(torch.float32, scale=True)",
        "T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))",
    ]
    return head, decode, "T.Compose([\n" + "".join(f"    {step},\n" for step in steps) + "])"

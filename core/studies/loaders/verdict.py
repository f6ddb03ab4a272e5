"""Which loader wins, in words and as code."""

from ...base.text import times
from ...metrics.intervals import Ratio
from ...runs.rows import ok_rows
from . import REFERENCE, VIDEO
from .rows import SETTING, STAGES, LoaderRow
from .spec import LoadersSpec

LEAST_AGREEMENT = 0.98
_WRAP_MODEL = "model = Normalized(model)  # yours, which now takes uint8 batches"
_NARROWING = ("camera", "episode", "view")


def winner(rows: list[LoaderRow]) -> LoaderRow | None:
    """The fastest whose tensors the model can hardly tell from the reference's."""
    faithful = [row for row in ok_rows(rows) if (row.agreement or 1) >= LEAST_AGREEMENT]
    return max(faithful or ok_rows(rows), key=lambda row: row.images_per_second, default=None)


def loaders_verdict(rows: list[LoaderRow]) -> list[str]:
    if (best := winner(rows)) is None:
        return []
    text = f"Use {best.variant} with {best.setting}: {best.images_per_second:,.0f} images a second"
    if best.speedup and best.variant != REFERENCE:
        is_tie = best.interval("speedup").side() <= 0
        text += f", {'no clear gain over' if is_tie else times(best.speedup) + ' as many as'}"
        text += f" {REFERENCE}"
    if not best.max_error:
        text += ", with the same tensors"
    elif best.agreement is None:
        text += f", with pixels {best.mean_error:.1f} levels off on average"
    else:
        text += f", with an agreement of {best.agreement:.3f}"
    stage = max(STAGES, key=lambda name: best[name] or 0)
    share = best[stage] / sum(best[name] or 0 for name in STAGES)
    details = [f"Its slowest stage is {STAGES[stage].lower()}, with {share:.0%} of the time."]
    others = [row for row in ok_rows(rows) if row is not best]
    ties = [
        row.variant
        for row in others
        if all(row[key] == best[key] for key in SETTING)
        and row.images_per_second <= best.images_per_second
        and _lead(best, row).side() == 0
    ]
    if ties:
        details.append(f"Within the noise it ties with {' and '.join(ties)}.")
    if faster := [row for row in others if row.images_per_second > best.images_per_second]:
        details.append(
            f"{faster[0].variant} is faster, but its agreement of {faster[0].agreement:.3f} "
            f"is below {LEAST_AGREEMENT}."
        )
    return [f"{text}.", " ".join(details)]


def _lead(best: LoaderRow, row: LoaderRow) -> Ratio:
    return best.interval("images_per_second").over(row.interval("images_per_second"))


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

"""The files of a model at each precision. One of each is kept in the workspace."""

import filecmp
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import onnx
from filelock import FileLock

from ...base import workspace
from ...base.atomic import publishing
from ...base.errors import FramegaugeError
from ..options import VariantRecipe
from ..store.card import Card, network_files
from ..store.inventory import variant_folder
from .half import to_fp16

_RECIPE = "recipe.json"
# Those of earlier releases lack a part: they have the layers after an NMS halved too, or old
# operators that cannot run.
_FP16_RECIPE: VariantRecipe = {"decoding": "fp32", "old_operators": "converted"}


def variant_files(card: Card, precision: str) -> dict[str, Path]:
    if precision == "fp32":
        return card.files
    folder = variant_folder(card, precision)
    with _lock():
        if precision == "fp16" and _FP16_RECIPE.keys() - read_recipe(folder).keys():
            halved = {role: to_fp16(load_graph(path)) for role, path in card.files.items()}
            write_graphs(halved, folder, _FP16_RECIPE)
        if not folder.exists():
            raise FramegaugeError(
                f"{card.name} has no {precision} variant yet, since that is calibrated on your "
                "data. Make one with `framegauge quantize`."
            )
    return network_files(folder, card.roles)


def keep_variant(card: Card, precision: str, made: Path) -> None:
    """From now on, the files in `made` are what that precision means outside their run."""
    with _lock(), publishing(variant_folder(card, precision)) as draft:
        shutil.copytree(made, draft)


def is_kept(card: Card, precision: str, made: Path) -> bool:
    """Whether the files in `made` are what that precision means outside their run."""
    if not precision.startswith("int8"):  # the others follow from the model alone
        return True
    names = [path.name for path in network_files(made, card.roles).values()]
    return filecmp.cmpfiles(made, variant_folder(card, precision), names)[0] == names


def load_graph(path: Path) -> onnx.ModelProto:
    return onnx.load_model_from_string(path.read_bytes())


def write_graphs(
    graphs: Mapping[str, onnx.ModelProto], folder: Path, recipe: VariantRecipe | None = None
) -> None:
    with publishing(folder) as draft:
        draft.mkdir()
        (draft / _RECIPE).write_text(json.dumps({"version": 1, **(recipe or {})}), encoding="utf-8")
        for role, path in network_files(draft, tuple(graphs)).items():
            path.write_bytes(graphs[role].SerializeToString())


def read_recipe(folder: Path) -> VariantRecipe:
    """How a variant was made; empty for FP32."""
    path = folder / _RECIPE
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise FramegaugeError(f"{path} is damaged. Delete its folder.") from error


def _lock() -> FileLock:
    return FileLock(workspace.folder("variants") / ".lock")

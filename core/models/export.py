"""`models export`: a model as files to ship, each with its usage text."""

import io
import re
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import onnx

from ..base.atomic import publishing
from ..base.errors import FramegaugeError, reason
from ..base.images import resized
from ..base.tree import refuse_overlap
from .conventions import described, sentence
from .graphs import walking
from .graphs.usage import Example, usage_path, usage_text
from .load import open_model
from .network import Network
from .options import Thresholds, calibration_of
from .precision.variants import load_graph, read_recipe, variant_files
from .runtime import USUAL, Runtime
from .store.card import Card, network_files, read_card
from .store.convert import companion_path
from .tasks.known_photo import known_photo
from .tasks.model import MAIN, Model
from .tasks.pose.baked import overruled, tightest
from .tasks.pose.export_graph import SHIPPED, wrapped
from .tasks.pose.one_stage import OneStage, YoloNas
from .tasks.table import family_named

FORMATS = ("flat", "batch", "raw")
_SIDES = range(32, 4097)


def formats_of(card: Card) -> tuple[str, ...]:
    """The first is the usual one."""
    return FORMATS if issubclass(family_named(card.family), OneStage) else ("raw",)


def size_named(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,5})\s*[xX×]\s*(\d{1,5})\s*", text)
    if not match or not all(int(side) in _SIDES for side in match.groups()):
        raise FramegaugeError(
            f"The size is {text!r}; give width and height from {_SIDES[0]} to {_SIDES[-1]}, "
            "such as 640x480."
        )
    return int(match[1]), int(match[2])


def shipped_files(
    card: Card,
    file_name: str,
    precision: str = "fp32",
    form: str | None = None,
    size_wh: tuple[int, int] | None = None,
    thresholds: Thresholds | None = None,
    files: Mapping[str, Path] | None = None,
    runtime: Runtime = USUAL,
) -> tuple[dict[str, bytes], list[str]]:
    """The contents by file name, the main graph first; and warnings. Every graph has been run."""
    if not file_name.lower().endswith(".onnx"):  # which also spares a model's weights file
        raise FramegaugeError(f"{file_name} must end in .onnx.")
    form = (form or formats_of(card)[0]).lower()
    if form not in formats_of(card):
        raise FramegaugeError(
            f"{card.name} ({card.family}) cannot be exported as {form}, only as "
            f"{' or '.join(formats_of(card))}. flat and batch are for one-stage pose models."
        )
    files = files or variant_files(card, precision)
    runtime = Runtime(runtime.wanted_provider(), runtime.threads)  # a check needs no accelerator
    model = open_model(card, precision, runtime, files=files)
    size_wh = _checked_size(model, size_wh)
    contents, warnings = {}, list(model.warnings)
    origin = calibration_of(read_recipe(files[MAIN].parent))
    remarks = [f"{card.name} at {precision}" + (f", {origin}." if origin else ".")]
    if form == "raw" and thresholds not in (None, Thresholds()):
        warnings.append("The thresholds are not used: a raw export is the bare network.")
    for role in sorted(files, key=lambda role: role != MAIN):
        graph = load_graph(files[role])
        if isinstance(model, OneStage) and form != "raw":
            thresholds = thresholds or Thresholds()
            graph, about = _complete(graph, model, size_wh, form, thresholds)
            warnings += [
                f"{card.name} has {name} baked in at {value:g}, which the export cannot loosen."
                for name, value in overruled(model.baked, thresholds).items()
            ]
        else:
            about = [model.input_text(role), model.outputs_text(role)]
            if role == MAIN:
                about += [sentence(name, one) for name, one in model.conventions.items()]
                _label_raw(graph, model, size_wh)
        path = companion_path(Path(file_name), role)
        contents[path.name] = graph.SerializeToString()
        text = _usage(path.name, contents[path.name], [*remarks, *about], runtime)
        contents[usage_path(path).name] = text.encode()
    return contents, warnings


def write_shipped(contents: Mapping[str, bytes], folder: Path, card: Card) -> list[Path]:
    paths = [folder / name for name in contents]
    for path in paths:
        if path.is_dir():
            raise FramegaugeError(f"{path} is a folder. Name a file, such as model.onnx.")
        refuse_overlap(path, [Path(card.origin), card.folder])
    try:
        with ExitStack() as stack:
            for path in paths:
                stack.enter_context(publishing(path)).write_bytes(contents[path.name])
    except OSError as error:
        raise FramegaugeError(f"{paths[0]} cannot be written: {reason(error)}.") from error
    return paths


def file_stem(card: Card, precision: str) -> str:
    return re.sub(r"[^\w.+-]", "_", f"{card.name}-{precision}")


def zipped(contents: Mapping[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, content in contents.items():
            files.writestr(name, content)
    return archive.getvalue()


def zipped_variant(folder: Path, name: str) -> bytes:
    """A variant in a run, exactly as it was measured. Its FP32 model lies beside it."""
    card, precision = (
        read_card(folder.with_name("fp32")).model_copy(update={"name": name}),
        folder.name,
    )
    files = network_files(folder, card.roles)
    return zipped(
        shipped_files(card, f"{file_stem(card, precision)}.onnx", precision, "raw", files=files)[0]
    )


def _checked_size(model: Model, wanted_wh: tuple[int, int] | None) -> tuple[int, int]:
    if wanted_wh and model.input.size_wh(wanted_wh) != wanted_wh:
        width, height = model.size_wh
        raise FramegaugeError(
            f"{model.name} takes only {width}x{height}, so it cannot be exported at "
            f"{wanted_wh[0]}x{wanted_wh[1]}."
        )
    return wanted_wh or model.size_wh


def _complete(
    graph: onnx.ModelProto,
    model: OneStage,
    size_wh: tuple[int, int],
    form: str,
    thresholds: Thresholds,
) -> tuple[onnx.ModelProto, list[str]]:
    photo = resized(known_photo(), size_wh)
    layout = model.layout_of(model.main.run(model.colours.batch_of(photo, model.input)))
    about = [
        f"The input is uint8 RGB, {model.fit}.",
        YoloNas.outputs_mean,
        *(f"{described(name, value)}." for name, value in SHIPPED[form].items()),
        "Built in: confidence {confidence:g}, NMS {nms:g}, {candidates:g} candidates, "
        "{people:g} people.".format_map(tightest(asdict(thresholds), model.baked)),
    ]
    return wrapped(graph, model, layout, size_wh, form, thresholds), about


def _label_raw(graph: onnx.ModelProto, model: Model, size_wh: tuple[int, int]) -> None:
    """So that `models add` reads it back as it is run here."""
    walking.set_metadata(graph, family=model.family, colours=" ".join(model.colours))
    known = {name: one.value for name, one in model.conventions.items() if one.how != "assumed"}
    walking.set_metadata(graph, **known)
    if size_wh != model.size_wh:
        image = next(one for one in graph.graph.input if one.name == model.main.inputs[0].name)
        sides = list(image.type.tensor_type.shape.dim)
        height, width = sides[-3:-1] if model.input.channels_last else sides[-2:]
        width.dim_value, height.dim_value = size_wh


def _usage(file_name: str, content: bytes, remarks: list[str], runtime: Runtime) -> str:
    network = Network(content, runtime, file_name)
    wanted = network.image_input
    adapter = family_named(network.metadata.get("framegauge.family", YoloNas.family))
    photo = resized(known_photo(), wanted.size_wh(adapter.usual_size_wh))
    batch = adapter.usual_colours.batch_of(photo, wanted)
    network.run(batch)
    return usage_text(file_name, network, [Example(batch.shape, batch.dtype)], remarks)

"""Turns files into a model on disk: recognised, self-checked, and published whole."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import onnx

from ...base.atomic import publishing
from ...base.errors import FramegaugeError, ProviderError
from ...base.isolation import isolated
from ..graphs.reading import read_onnx
from ..graphs.tflite_import import import_tflite
from ..network import Network
from ..options import short_name
from ..runtime import CPU, Runtime
from ..tasks.model import MAIN
from ..tasks.pixels import SCALINGS, Colours
from ..tasks.pose import blazepose
from ..tasks.table import recognise, task_of
from ..tasks.task import Check
from .card import CARD, Card, read_card
from .catalogue import Entry

COLOURS_KEY = "framegauge.colours"


def companion_path(main: Path, role: str) -> Path:
    """Where `models export` puts a model's further networks."""
    return main if role == MAIN else main.with_name(f"{main.stem}-{role}{main.suffix}")


def install_file(path: Path, name: str, family: str | None, folder: Path, runtime: Runtime) -> Card:
    graphs = {MAIN: read_onnx(path)}
    outputs = {output.name for output in graphs[MAIN].graph.output}
    if outputs == set(blazepose.LANDMARK_OUTPUTS.values()):
        detector = companion_path(path, blazepose.DETECTOR)
        if not detector.exists():
            raise FramegaugeError(
                f"{path} is half of BlazePose: {detector.name} must be beside it."
            )
        graphs[blazepose.DETECTOR] = read_onnx(detector)
    return install(graphs, name, family, folder, str(path), runtime)


def install_entry(
    entry: Entry, files: Mapping[str, Path], name: str, folder: Path, runtime: Runtime
) -> Card:
    graphs = {role: _converted(entry, role, path) for role, path in files.items()}
    return install(graphs, name, entry.family, folder, files[MAIN].name, runtime)


def _converted(entry: Entry, role: str, path: Path) -> onnx.ModelProto:
    if entry.architecture:
        from .architectures import exported  # imports torch

        return exported(entry.architecture, path)
    if path.suffix == ".tflite":
        kept = blazepose.LANDMARK_OUTPUTS if role == MAIN else blazepose.DETECTOR_OUTPUTS
        return import_tflite(path.read_bytes(), kept, str(path))
    return read_onnx(path)


def install(
    graphs: Mapping[str, onnx.ModelProto],
    name: str,
    family: str | None,
    folder: Path,
    origin: str,
    runtime: Runtime,
) -> Card:
    contents = {role: graph.SerializeToString() for role, graph in sorted(graphs.items())}
    family, colours, check = _checked(contents, family, origin, runtime)
    fingerprint = hashlib.sha256(str(colours).encode())
    for content in contents.values():
        fingerprint.update(content)
    with publishing(folder) as draft:
        card = Card(
            name=name,
            family=family,
            roles=tuple(contents),
            colours=colours,
            fingerprint=fingerprint.hexdigest(),
            origin=origin,
            check=check,
            folder=draft,
        )
        draft.mkdir()
        for role, file in card.files.items():
            file.write_bytes(contents[role])
        (draft / CARD).write_text(card.model_dump_json(indent=1), encoding="utf-8")
    return read_card(folder)


def _checked(
    contents: Mapping[str, bytes], family: str | None, origin: str, runtime: Runtime
) -> tuple[str, Colours, Check]:
    """The outcome is kept for every provider, so only the CPU can find a model at fault."""
    examine = partial(isolated, origin, examined, contents, family, origin)
    if runtime.wanted_provider() == CPU:
        return examine(runtime)
    try:
        if (outcome := examine(runtime))[2].passed:
            return outcome
        problem = outcome[2].message
    except FramegaugeError as error:
        problem = str(error)
    if not (outcome := examine(Runtime(CPU, runtime.threads)))[2].passed:
        return outcome
    where = short_name(runtime.wanted_provider())
    raise ProviderError(f"{origin} passes its self-check on the CPU, but not on {where}. {problem}")


def examined(
    contents: Mapping[str, bytes], family: str | None, origin: str, runtime: Runtime
) -> tuple[str, Colours, Check]:
    """A graph's first run, which is the likeliest to crash."""
    networks = {role: Network(content, runtime, origin) for role, content in contents.items()}
    adapter = recognise(networks[MAIN], family)
    return adapter.family, *task_of(adapter.family).self_check(
        adapter, networks, _stated_colours(networks[MAIN])
    )


def _stated_colours(network: Network) -> Colours | None:
    order, _, scaling = network.metadata.get(COLOURS_KEY, "").partition(" ")
    if scaling not in SCALINGS:
        return None
    return Colours("BGR" if order == "BGR" else "RGB", scaling)

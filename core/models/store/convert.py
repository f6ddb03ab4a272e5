"""Turns files into a model on disk: recognised, self-checked, and published whole."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import onnx

from ...base.atomic import publishing
from ...base.downloads import announce
from ...base.errors import FramegaugeError, ProviderError, reason
from ...base.isolation import isolated
from ...base.text import printable
from ..conventions import AS_FOUND, Convention, Conventions
from ..graphs.opsets import runnable
from ..graphs.reading import read_onnx
from ..graphs.tflite_import import import_tflite
from ..network import Network
from ..options import short_name
from ..runtime import CPU, Runtime
from ..tasks.model import MAIN
from ..tasks.pixels import SCALINGS, Colours
from ..tasks.pose import blazepose
from ..tasks.table import family_named, recognise, task_of
from ..tasks.task import Check
from .card import Card, read_card, refuse_unused
from .catalogue import Entry

COLOURS_KEY = "framegauge.colours"


class Findings(NamedTuple):
    family: str
    colours: Colours
    check: Check
    conventions: dict[str, Convention]


def companion_path(main: Path, role: str) -> Path:
    """Where `models export` puts a model's further networks."""
    return main if role == MAIN else main.with_name(f"{main.stem}-{role}{main.suffix}")


def install_file(
    path: Path,
    name: str,
    family: str | None,
    folder: Path,
    runtime: Runtime,
    conventions: Conventions = AS_FOUND,
) -> Card:
    graphs = {MAIN: read_onnx(path)}
    outputs = {output.name for output in graphs[MAIN].graph.output}
    if outputs == set(blazepose.LANDMARK_OUTPUTS.values()):
        detector = companion_path(path, blazepose.DETECTOR)
        if not detector.exists():
            raise FramegaugeError(
                f"{path} is half of BlazePose: {detector.name} must be beside it."
            )
        graphs[blazepose.DETECTOR] = read_onnx(detector)
    return install(graphs, name, family, folder, str(path), runtime, conventions)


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
    conventions: Conventions = AS_FOUND,
) -> Card:
    contents = {
        role: runnable(graph, origin).SerializeToString() for role, graph in sorted(graphs.items())
    }
    findings = _checked(contents, family, conventions.given(), origin, runtime)
    as_given = (graphs[role].SerializeToString() for role in contents)
    with publishing(folder) as draft:
        card = Card(
            name=name,
            roles=tuple(contents),
            fingerprint=_fingerprint(findings.colours, as_given),
            origin=printable(origin),
            folder=draft,
            **findings._asdict(),
        )
        refuse_unused(conventions.given(), card)
        draft.mkdir()
        for role, file in card.files.items():
            file.write_bytes(contents[role])
        card.save()
    return read_card(folder)


def up_to_date(card: Card, runtime: Runtime) -> Card:
    """A model that was stored without its conventions is checked once more."""
    if card.conventions is not None or not family_named(card.family).has_conventions:
        return card
    announce(0, f"Checking {card.name}")
    try:
        contents = {role: file.read_bytes() for role, file in card.files.items()}
    except OSError as error:
        raise FramegaugeError(f"{error.filename} cannot be read: {reason(error)}.") from error
    findings = _checked(contents, card.family, {}, card.name, runtime)
    fingerprint = _fingerprint(findings.colours, contents.values())
    card = card.model_copy(update=findings._asdict() | {"fingerprint": fingerprint})
    with suppress(OSError):  # where it cannot be kept, it is found again
        card.save()
    return card


def _fingerprint(colours: Colours, contents: Iterable[bytes]) -> str:
    """Conventions are no part of it: they change no variant's weights."""
    fingerprint = hashlib.sha256(str(colours).encode())
    for content in contents:
        fingerprint.update(content)
    return fingerprint.hexdigest()


def _checked(
    contents: Mapping[str, bytes],
    family: str | None,
    given: Mapping[str, str],
    origin: str,
    runtime: Runtime,
) -> Findings:
    """The outcome is kept for every provider, so only the CPU can find a model at fault."""
    examine = partial(isolated, origin, examined, contents, family, given, origin)
    if runtime.wanted_provider() == CPU:
        return examine(runtime)
    try:
        if (outcome := examine(runtime)).check.passed:
            return outcome
        problem = outcome.check.message
    except FramegaugeError as error:
        problem = str(error)
    if not (outcome := examine(Runtime(CPU, runtime.threads))).check.passed:
        return outcome
    where = short_name(runtime.wanted_provider())
    raise ProviderError(f"{origin} passes its self-check on the CPU, but not on {where}. {problem}")


def examined(
    contents: Mapping[str, bytes],
    family: str | None,
    given: Mapping[str, str],
    origin: str,
    runtime: Runtime,
) -> Findings:
    """A graph's first run, which is the likeliest to crash."""
    networks = {role: Network(content, runtime, origin) for role, content in contents.items()}
    # What the user gives takes the place of what the graph states.
    networks[MAIN].metadata |= {f"framegauge.{name}": value for name, value in given.items()}
    adapter = recognise(networks[MAIN], family)
    task = task_of(adapter.family)
    colours, check = task.self_check(adapter, networks, _stated_colours(networks[MAIN]))
    model = adapter(networks, colours)
    stated = model.conventions
    model.conventions = {
        name: one.overridden(stated[name].value) if name in stated else one
        for name, one in task.conventions(model).items()
    }
    if check.passed and (fault := task.misreading(model)):
        message = (
            f"Failed: on the built-in photo the joints are right (keypoint similarity "
            f"{check.similarity:.2f}, as {colours}), but {fault}."
        )
        check = Check(passed=False, similarity=check.similarity, message=message)
    return Findings(adapter.family, colours, check, model.conventions)


def _stated_colours(network: Network) -> Colours | None:
    order, _, scaling = network.metadata.get(COLOURS_KEY, "").partition(" ")
    if scaling not in SCALINGS:
        return None
    return Colours("BGR" if order == "BGR" else "RGB", scaling)

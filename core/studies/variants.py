"""The models of a run. Each is copied into the run's folder, where its variants join it."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..base.atomic import publishing
from ..base.errors import FramegaugeError
from ..base.options import Location
from ..base.steps import Steps, part
from ..models.conventions import Convention, sentence
from ..models.load import finder_for, needs_boxes, open_model, overridden
from ..models.options import FP32, FROM_LABELS, ModelOptions, Quantizing, VariantRecipe
from ..models.precision import int8
from ..models.precision.half import to_fp16
from ..models.precision.plain import plain_int8
from ..models.precision.variants import keep_variant, load_graph, read_recipe, write_graphs
from ..models.runtime import Runtime
from ..models.store.card import Card, cached_card, network_files, read_card
from ..models.store.inventory import variant_folder
from ..models.store.resolve import resolve_model
from ..models.tasks.model import Model
from ..models.tasks.table import task_of
from ..models.tasks.task import Frames
from .model_spec import ModelSpec

_FINDER = "boxes"


def plan_model(
    model: Location, options: ModelOptions, *, has_labels: bool = False, accept: bool = False
) -> tuple[ModelSpec, Card, list[str]]:
    """Gets the model now, so that a bad name or a failed download is known before a run exists."""
    runtime = Runtime.of(options)
    card = resolve_model(model, accept=accept, runtime=runtime).card
    finder = finder_for(card, options.boxes, has_labels, accept, runtime)
    card, finder = overridden(options, card, finder)
    notes = [text for one in (card, finder) if one for text in one.warnings]
    spec = ModelSpec(
        name=card.name,
        folder=str(card.folder),
        fingerprint=card.fingerprint,
        task=task_of(card.family).name,
        finder_folder=str(finder.folder) if finder else None,
        boxes_from_labels=options.boxes == FROM_LABELS and needs_boxes(card),
        one_person=options.one_person,
        conventions=card.conventions or {},
        finder_conventions=(finder and finder.conventions) or {},
        is_doubtful=bool(notes),
    )
    settled = [sentence(name, one) for name, one in spec.conventions.items() if not one.is_doubtful]
    return spec, card, notes + ([f"{card.name}: {' '.join(settled)}"] if settled else [])


class Variants:
    def __init__(self, spec: ModelSpec, folder: Path, runtime: Runtime) -> None:
        self.spec, self.folder, self.runtime = spec, folder, runtime
        self.card = _copy_of(Path(spec.folder), folder / FP32, spec.name, spec.conventions)
        if self.card.fingerprint != spec.fingerprint:
            raise FramegaugeError(f"{spec.name} has changed since this run was launched.")
        self.task, self._finder = spec.load_task(), None
        if spec.finder_folder:
            source = Path(spec.finder_folder)
            self._finder = _copy_of(source, folder / _FINDER, None, spec.finder_conventions)
        self._observed: int8.Observed | None = None

    def files(self, precision: str) -> dict[str, Path]:
        return network_files(self.folder / precision, self.card.roles)

    def open(self, precision: str) -> Model:
        return open_model(
            self.card,
            precision,
            self.runtime,
            one_person=self.spec.one_person,
            finder=self._finder,
            files=self.files(precision),
        )

    def make(
        self,
        precision: str,
        frames: Callable[[], Frames],
        how: Quantizing,
        origin: str,
        *,
        keep_earlier: bool = False,
    ) -> Steps[VariantRecipe]:
        """Unless it is there. Returns its recipe: how it was made, and what was learned."""
        folder = self.folder / precision
        if folder.exists():
            return read_recipe(folder)
        yield 0.0, "converting"
        graphs = {role: load_graph(path) for role, path in self.card.files.items()}
        if precision == "fp16":
            write_graphs({role: to_fp16(graph) for role, graph in graphs.items()}, folder)
            return {}
        model, calibration = self.open(FP32), frames()
        recipe: VariantRecipe = {"calibrated_on": origin, "calibration_frames": len(calibration)}
        if self._observed is None:
            self._observed = yield from part(int8.observe(model, calibration), 0, 0.08)
        if precision == "int8":
            search = int8.accuracy_aware(
                model, graphs, calibration, self._observed, how.method, how.target, self.runtime
            )
            made = yield from part(search, 0.08, 1)
            graphs = made.graphs
            recipe |= {"method": how.method, "target": how.target, "layers": made.layers}
            recipe |= {"agreement": made.agreement, "holds": made.holds}
        else:
            yield 0.1, "calibrating with ONNX Runtime's defaults"
            samples = self._observed.samples
            graphs = {role: plain_int8(graph, samples[role]) for role, graph in graphs.items()}
        write_graphs(graphs, folder, recipe)
        self.open(precision)  # one that cannot be loaded must not replace one that can
        may_replace = recipe.get("holds", True) and not keep_earlier
        if may_replace or not variant_folder(self.card, precision).exists():
            keep_variant(self.card, precision, folder)
        return recipe

    def forget_calibration(self) -> None:
        self._observed = None


def linked_copy(source: Path, target: Path) -> None:
    """Shares the disk space where it can; these files are never changed in place."""

    def link(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except OSError:
            shutil.copyfile(old, new)

    with publishing(target) as draft:
        shutil.copytree(source, draft, copy_function=link)


def _copy_of(
    source: Path, target: Path, name: str | None, conventions: dict[str, Convention]
) -> Card:
    if not target.exists():
        if cached_card(source) is None:
            raise FramegaugeError(f"The model in {source} is gone. Get it again, and resume.")
        linked_copy(source, target)
    card = read_card(target)
    if (card.conventions or {}) != conventions:  # which the run's downloads must have too
        card = card.model_copy(update={"conventions": conventions})
        card.save()
    return card.model_copy(update={"name": name or card.name})

"""What the kinds share in going back from a stored spec to the request that repeats it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..base import workspace
from ..base.errors import FramegaugeError
from ..base.options import declared
from ..base.steps import Record
from ..sources import hub, library, samples
from ..sources.options import Selection
from ..sources.source import SourceSpec

Value = TypeVar("Value")


class NotRepeatableError(FramegaugeError):
    def __init__(self, why: str) -> None:
        super().__init__(f"This run cannot be repeated as it was: {why}.")


class Origin(NamedTuple):
    """A source as the user would name it."""

    location: str
    kept: dict[str, Path] = {}  # noqa: RUF012 - the labels and beam table that come with that name
    stated: dict[str, str] = {}  # noqa: RUF012 - and its colours, turn, keys and rate

    @classmethod
    def of(cls, source: SourceSpec, name: str | None) -> "Origin":
        """By the `name` that the run knew it by, if that still means the same data.

        Without a name, any dataset at its place will do.
        """
        path = Path(source.location)
        for sample, about in samples.SAMPLES.items():
            file = sample.removeprefix(samples.PREFIX) + about.suffix
            is_its_file = name in (sample, None) and path.parts[-2:] == ("samples", file)
            if source.location == sample or is_its_file:
                labels = workspace.home() / "samples" / Path(file).with_suffix(".json")
                return cls(sample, {"labels": labels} if sample == samples.SONAR else {})
        for dataset in library.list_datasets():
            is_meant = name is None or f"{name} · ".startswith(f"{dataset.name} · ")
            # No option unsays what the user has stated of the dataset since.
            is_alike = all(getattr(source, key) is not None for key in dataset.stated)
            if is_meant and is_alike and _lies_at(dataset, source.location):
                return cls(library.PREFIX + dataset.name, dataset.kept, dataset.stated)
        return cls(hub.location_of(path) or source.location)

    @classmethod
    def to_read(cls, source: SourceSpec, name: str | None) -> "Origin":
        """For a run that reads labels: not a dataset that has been given some since."""
        origin = cls.of(source, name)
        return origin if all(getattr(source, key) for key in origin.kept) else cls(source.location)


def _lies_at(dataset: library.Dataset, location: str) -> bool:
    if dataset.uploaded:  # the workspace may have moved
        parts = dataset.path.parts
        inside = parts[parts.index(dataset.id) :]
        return Path(location).parts[-len(inside) :] == inside
    return location in (str(dataset.path), hub.location_of(dataset.path))


def sonar_options(recordings: Sequence[tuple[SourceSpec, Origin]]) -> Record:
    """Those of `Sonar`, and the labels; without the files that come with a name."""
    options: Record = {}
    for key in ("view", "background"):
        options[key] = shared(key, (getattr(source, key) for source, _ in recordings))
    for key in ("labels", "beams"):
        if any(getattr(source, key) != origin.kept.get(key) for source, origin in recordings):
            path = shared(key, (getattr(source, key) for source, _ in recordings))
            options[key] = path and str(path)
    return options


def stated_options(
    sources: Sequence[tuple[SourceSpec, Origin]], names: Iterable[str] = library.STATED
) -> Record:
    """Those of `Interpretation`, and the rate; without what the sources' names bring along."""
    options: Record = {}
    for key in names:
        values = [_text(getattr(source, key)) for source, _ in sources]
        brought = [origin.stated.get(key) for _, origin in sources]
        # Of several sources, only the robot recordings take keys.
        given = filter(None, values) if key == "keys" else values
        options[key] = None if values == brought else shared(key, given)
    return options


def selection_of(source: SourceSpec) -> Record:
    """The options of `Selection`."""
    plain = source.model_dump(include=set(declared(Selection)))
    return plain | {"frames": source.frames or "all"}


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def shared(what: str, values: Iterable[Value]) -> Value | None:
    if len(distinct := list(dict.fromkeys(values))) > 1:
        raise NotRepeatableError(f"its sources differ in their {what}, and a request takes one")
    return distinct[0] if distinct else None


def unless(value: Value, default: object) -> Value | None:
    """None for a value that need not be given."""
    return None if value == default else value

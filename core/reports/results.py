"""A run with its rows, and what they come to. Each kind of run has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, get_type_hints

from ..base.errors import FramegaugeError
from ..base.machine import Machine
from ..base.options import Request
from ..base.steps import Record
from ..base.text import frame_span, human_bytes
from ..runs.repeating import NotRepeatableError
from ..runs.rows import FAILED, OK, AnyRow, Measure, Row, measures_in, ok_rows
from ..runs.spec import Spec
from ..runs.store import LOG, Run, reading, rows_of
from ..sources.facts import SourceFacts, summary_line
from ..sources.source import STORED
from .headline import Headline
from .scripts import ENDING, Scripts, scripts_for

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

AnySpec = TypeVar("AnySpec", bound=Spec)


class Table(NamedTuple):
    header: list[str]
    lines: list[list[str]]
    text_columns: int  # these come first; the rest are numbers


@dataclass(frozen=True)
class Results(ABC, Generic[AnySpec, AnyRow]):
    run: Run
    spec: AnySpec
    rows: list[AnyRow]

    spec_type: ClassVar[type[Spec]]
    row_type: ClassVar[type[Row]]

    @classmethod
    def of(cls, run: Run) -> Self:
        spec: Any = cls.without_rows(run).spec
        with reading(run.id, "results"):
            notes = _change_notes(run.summary.get("sources", {}))
            spec = spec.model_copy(update={"warnings": (*spec.warnings, *notes)})
            rows: list[Any] = rows_of(run.id, cls.row_type)
            _require_numbers(rows, cls.row_type.measures())
            results = cls(run, spec, rows)
            # Only their readers know the shapes of a kind's rows and findings.
            _ = results.verdict, results.warnings, results.findings(), results.provenance
            results.summary_table(brief=True)
        return results

    @classmethod
    def without_rows(cls, run: Run) -> Self:
        """Quick for a run of any size, and enough for its settings."""
        with reading(run.id, "settings"):
            spec: Any = cls.spec_type.model_validate(run.spec, context=STORED)
        return cls(run, spec, [])

    @property
    @abstractmethod
    def verdict(self) -> list[str]: ...

    @property
    def headline(self) -> Headline | None:
        """The verdict at a glance."""
        return Headline(self.verdict[0], tone="neutral") if self.verdict else None

    @property
    def request(self) -> Request:
        """What repeats the run, from any folder."""
        with reading(self.run.id, "settings"):
            request: Request = self._repeat_module.request_of(self)
        return request

    @property
    def scripts(self) -> Scripts:
        """The request as a command and as Python, or why there is none."""
        try:
            request = self.request
        except FramegaugeError as error:
            return Scripts(None, None, str(error))
        module = self._repeat_module
        function = getattr(module, "FUNCTION", request.kind)
        return scripts_for(request, function, getattr(module, "ENDING", ENDING))

    @property
    def _repeat_module(self) -> ModuleType:
        """The repeat.py of its kind's package."""
        module = f"{type(self).__module__.rpartition('.')[0]}.repeat"
        if find_spec(module) is None:
            raise NotRepeatableError(f"the kind {self.run.kind} does not tell how")
        return import_module(module)

    @property
    def warnings(self) -> list[str]:
        return list(self.spec.warnings)

    @property
    def command(self) -> str | None:
        """What applies the answer."""
        return None

    @property
    def tip(self) -> str | None:
        """Another way to apply it, or where its files are. Only a terminal shows it."""
        return None

    @property
    def tables(self) -> str:
        """Further tables, in Markdown."""
        return ""

    def summary_table(self, brief: bool = False) -> Table:
        """`brief` is for a terminal, and leaves out the rows that are not ok."""
        rows = ok_rows(self.rows) if brief else self.rows
        return table_of(rows, {"row": lambda row: row.label}, self.row_type.measures())

    def sections(self) -> Iterable[str]:
        """The report's charts and pictures, as HTML."""
        return ()

    def figures(self) -> dict[str, "Figure"]:
        """Its charts, by name."""
        return {}

    def findings(self) -> Record:
        """The kind's own fields of the JSON."""
        return {}

    def long_lists(self) -> dict[str, Iterable[Record]]:
        """Further fields of the command's JSON, which are read from disk as they are printed."""
        return {}

    def conditions(self) -> list[str]:
        """How it was measured, in a few lines."""
        return [f"Run {self.run.id}"]

    @property
    def sources(self) -> Mapping[str, SourceFacts]:
        sources: dict[str, SourceFacts] = self.run.summary.get("sources", {})
        return sources

    @property
    def source_paths(self) -> list[Path]:
        """What an export must not be written into."""
        return [Path(facts["path"]) for facts in self.sources.values()]

    @property
    def machine(self) -> Machine | None:
        return self.run.summary.get("machine")

    @property
    def provenance(self) -> list[str]:
        """What was measured, and on what."""
        lines = [
            f"{name}: {summary_line(source)}; "
            f"{frame_span(source['start'], source['start'] + source['frames'] - 1)}; "
            f"fingerprint {source['fingerprint'][:16]}"
            + (f"; hub commit {source['revision']}" if source.get("revision") else "")
            for name, source in self.sources.items()
        ]
        if machine := self.machine:
            lines.append(f"{machine['processor']}, {machine['cores']} cores, {machine['system']}")
            lines.append(", ".join(map(" ".join, machine["versions"].items())))
        return [*lines, *self.conditions()]

    @property
    def problem(self) -> str | None:
        """Why a run that has ended is not done."""
        run = self.run
        return {
            "failed": run.error,
            "cancelled": f"Run {run.id} was cancelled.",
            "interrupted": f"Run {run.id} was interrupted; its log is {run.folder / LOG}",
        }.get(run.status)

    @property
    def has_failures(self) -> bool:
        """Whether part of the work failed."""
        return any(row.status == FAILED for row in self.rows)

    @property
    def plain_rows(self) -> list[Record]:
        return [row.record() for row in self.rows]

    def record(self) -> Record:
        """Everything, as plain JSON values."""
        with reading(self.run.id, "results"):
            headline, scripts = self.headline, self.scripts
        return {
            **self.run.record(),
            "error": self.problem,
            "spec": self.run.spec,
            **self.run.summary,
            **self.findings(),
            "headline": headline.record() if headline else None,
            "verdict": self.verdict,
            "warnings": self.warnings,
            "tables": self.tables,
            **scripts.record(),
            "rows": self.plain_rows,
        }

    def table(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and a sweep from the shell does not need it

        table = pd.DataFrame(self.plain_rows, columns=list(self.row_type.columns()))
        types = get_type_hints(self.row_type)
        return table.astype(
            {name: "Int64" for name in table if types[str(name)] in (int, int | None)}
        )


def _require_numbers(rows: Sequence[Row], names: Iterable[str]) -> None:
    for name in names:
        if {type(row[name]) for row in rows} - {int, float, type(None)}:
            raise TypeError(f"{name} is no number")


def _change_notes(sources: Mapping[str, Record]) -> list[str]:
    changed = dict.fromkeys(facts["path"] for facts in sources.values() if facts.get("has_changed"))
    return [
        f"{path} has changed since this run began. All its rows are of the frames as they were."
        for path in changed
    ]


def table_of(
    rows: Sequence[AnyRow],
    words: Mapping[str, Callable[[AnyRow], object]],
    numbers: Iterable[str],
    outcome: tuple[str, Callable[[AnyRow], object]] = ("status", lambda row: row.status),
) -> Table:
    """Columns of words, those `numbers` that any row has, and last the outcome or its error."""
    present = measures_in(rows)
    shown = {name: present[name] for name in numbers if name in present}

    def number(value: Any, measure: Measure) -> str:
        if value is None or measure.unit == "bytes":
            return "–" if value is None else human_bytes(value)
        return format(value, measure.brief_format or measure.format)

    lines = [
        [
            *(str(word(row)) for word in words.values()),
            *(number(row[name], measure) for name, measure in shown.items()),
            str(outcome[1](row)) if row.status == OK else f"{row.status}: {row.error}",
        ]
        for row in rows
    ]
    headings = (one.brief or one.title for one in shown.values())
    return Table([*words, *headings, outcome[0]], lines, len(words))


def differences(one: Results[Any, Any], other: Results[Any, Any]) -> list[str]:
    """Why two runs cannot fairly be laid over each other."""
    warnings = []
    first, second = dict(one.machine or {}), dict(other.machine or {})
    if changed := [
        key for key in ("processor", "cores", "system") if first.get(key) != second.get(key)
    ]:
        facts = "; ".join(f"{key} {first.get(key)} and {second.get(key)}" for key in changed)
        warnings.append(f"The runs come from different machines ({facts}): times do not compare.")
    old, new = (run.machine["versions"] if run.machine else {} for run in (one, other))
    if changed := [name for name in old if name in new and old[name] != new[name]]:
        facts = "; ".join(f"{name} {old[name]} and {new[name]}" for name in changed)
        warnings.append(f"The runs used different libraries ({facts}).")
    ours, theirs = (
        {facts["fingerprint"] for facts in run.sources.values()} for run in (one, other)
    )
    if ours != theirs:
        warnings.append("The runs measured different frames, so their results do not compare.")
    elif (
        len({str(dict(at).get("train_wh")) for run in (one, other) for at in run.sources.values()})
        > 1
    ):
        warnings.append("The runs have different training sizes, so their results do not compare.")
    return warnings

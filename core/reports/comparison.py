"""Runs side by side: what each came to, and which of their settings differ."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from ..base.errors import FramegaugeError
from ..base.steps import Record
from ..runs.store import Run, outcome_of, reading
from .headline import Headline, KeyFigure
from .results import Results, differences
from .settings import in_words

ABSENT = "–"


class Comparison(NamedTuple):
    """Each list has an entry for each run."""

    runs: list[Run]
    headlines: list[Headline | None]
    settings: dict[str, list[str | None]]  # those that differ, by label
    shared: dict[str, str]  # those that all were given alike
    warnings: list[str]

    @classmethod
    def of(cls, results: Sequence[Results[Any, Any]]) -> "Comparison":
        headlines, given, warnings = [], [], []
        whole: list[dict[str, str]] = []
        for one in results:
            with reading(one.run.id, "results"):
                headlines.append(one.headline)
            try:
                request = one.request
            except FramegaugeError as error:
                warnings.append(f"The settings of {one.run.title} are not shown. {error}")
                whole.append({})
                continue
            whole.append(in_words(request, with_defaults=True))
            given.append(in_words(request))
        labels = dict.fromkeys(label for settings in given for label in settings)
        values = {label: [settings.get(label) for settings in whole] for label in labels}
        differing = {label: texts for label, texts in values.items() if len(set(texts)) > 1}
        shared = {key: texts[0] or "" for key, texts in values.items() if key not in differing}
        measured = [one for one in results if one.machine]  # a run that has not begun has none
        warnings += [text for pair in combinations(measured, 2) for text in differences(*pair)]
        runs = [one.run for one in results]
        return cls(runs, headlines, differing, shared, list(dict.fromkeys(warnings)))

    @property
    def figures(self) -> dict[str, list[KeyFigure | None]]:
        each = [{one.label: one for one in head.figures} if head else {} for head in self.headlines]
        return {label: [own.get(label) for own in each] for figures in each for label in figures}

    def lines(self) -> list[tuple[str, list[str]]]:
        """As a table of text."""
        return [
            ("title", [run.title for run in self.runs]),
            ("status", list(map(outcome_of, self.runs))),
            ("answer", [one.advice if one else ABSENT for one in self.headlines]),
            *(
                (label, [one.value if one else ABSENT for one in figures])
                for label, figures in self.figures.items()
            ),
            *(
                (key, [ABSENT if one is None else one for one in texts])
                for key, texts in self.settings.items()
            ),
        ]

    def record(self) -> Record:
        runs = [
            run.record() | {"headline": headline.record() if headline else None}
            for run, headline in zip(self.runs, self.headlines, strict=True)
        ]
        return {
            "runs": runs,
            "differing": self.settings,
            "shared": self.shared,
            "warnings": self.warnings,
        }

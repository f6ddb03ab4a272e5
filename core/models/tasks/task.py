"""What sweeps, INT8 and the viewer need to know of a model's answers, whatever those are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypedDict, TypeVar

import numpy as np
from pydantic import BaseModel

from ...base.frames import Pixels
from ...base.steps import Record, Steps
from ...metrics.shares import mean_of, share_of
from ..conventions import Convention
from ..terms import Terms, terms_of

if TYPE_CHECKING:  # ONNX Runtime is slow to import
    from ...sources.source import Source
    from ..network import Network
    from .model import Model
    from .pixels import Colours

Answer = TypeVar("Answer")
# For each thing found, its points as x, y and confidence.
Points = list[list[list[float]]]


class Marks(TypedDict, total=False):
    """An answer as plain values, for a page to draw."""

    boxes: list[tuple[float, float, float, float, float, str]]  # corners, score and class
    classes: list[tuple[str, float]]  # with their probabilities, the likeliest first


class Check(BaseModel, frozen=True):
    """The outcome of the self-check."""

    passed: bool
    similarity: float  # in the task's own measure
    message: str  # "Passed…" or "Failed: …"

    @property
    def finding(self) -> str:
        """The message without its first word, for a sentence that has told the outcome."""
        return self.message.removeprefix("Passed: ").removeprefix("Failed: ")


class Boxes(NamedTuple):
    boxes_xyxy: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]


# Each call reads a frame anew, with its boxes if labels give them: frames need not fit in memory.
Frames = Sequence[Callable[[], tuple[Pixels, Boxes | None]]]


class Comparison(NamedTuple):
    """One image. Over many, agreement is the sum of `earned` over the sum of `at_stake`."""

    earned: float
    at_stake: float
    lost: int = 0
    invented: int = 0
    relabelled: int = 0
    details: Any = None  # for the task's own columns

    @property
    def agreement(self) -> float | None:
        """None where neither side found anything."""
        return self.earned / self.at_stake if self.at_stake else None


def overall(comparisons: Sequence[Comparison]) -> float | None:
    at_stake = sum(one.at_stake for one in comparisons)
    return min(1.0, sum(one.earned for one in comparisons) / at_stake) if at_stake else None


class Labels(ABC, Generic[Answer]):
    """The right answers, by the name of the frame."""

    path: Path
    notes: Sequence[str] = ()  # how they were taken, where the user could not know

    @abstractmethod
    def covers(self, name: str) -> bool: ...

    @abstractmethod
    def check(self, name: str, pixels: Pixels) -> None:
        """Raises unless the labels are of this very picture."""

    @abstractmethod
    def accuracy(self, answers: Sequence[Answer], names: Sequence[str]) -> Record:
        """Columns of a row. Empty if nothing in these frames is labelled."""

    def change(
        self, reference: Sequence[Answer], answers: Sequence[Answer], names: Sequence[str]
    ) -> Record:
        """Columns on the difference from the reference. Frames pair up, so it is far surer."""
        return {}

    def notes_on(self, names: Sequence[str]) -> list[str]:
        """What is doubtful about labelling these frames together."""
        return []

    def truth(self, name: str) -> object:
        """What they say of a frame, in plain values: a resumed run notices if that has changed."""
        return self.path.read_bytes()

    def boxes(self, name: str, pixels: Pixels) -> Boxes | None:
        """For a model that needs them."""
        return None


class Task(ABC, Generic[Answer]):
    """A new task subclasses this, and is listed in `table.TASKS`."""

    name: ClassVar[str]
    families: ClassVar[tuple[type["Model"], ...]]
    is_recognisable: ClassVar[bool] = True  # else its family must be named when a model is added
    finds_boxes: ClassVar[bool] = False  # then its answers have the fields of `Boxes`
    keeps_heads_in_float: ClassVar[bool] = False
    # What the viewer draws between an answer's `points`: two of them, and a CSS colour.
    lines: ClassVar[Sequence[tuple[int, int, str]]] = ()

    @property
    def terms(self) -> Terms:
        return terms_of(self.name)

    @abstractmethod
    def compare(self, reference: Answer, found: Answer) -> Comparison: ...

    def steadied(self, references: Sequence[Answer], found: Sequence[Answer]) -> list[Comparison]:
        """For INT8's search: what each frame earns on average, if chance decides much of that."""
        return []

    def columns(self, comparisons: Sequence[Comparison]) -> Record:
        """Agreement with its interval, and the task's own. Empty if nothing was at stake."""
        if (agreement := overall(comparisons)) is None:
            return {}
        earned, at_stake = np.array([one[:2] for one in comparisons]).T
        summed = share_of if self.terms.is_count else mean_of
        found = summed("agreement", earned, at_stake) | {"agreement": agreement}
        return found | self.drift(comparisons)

    def cost(self, comparison: Comparison) -> float:
        """What ranks a frame among the worst. 0 if nothing changed."""
        return comparison.at_stake - comparison.earned

    def change_in_words(self, comparison: Comparison) -> str:
        """For a frame's caption."""
        counts = {name: getattr(comparison, name) for name in ("lost", "invented", "relabelled")}
        changes = "".join(f", {count} {what}" for what, count in counts.items() if count)
        return f"{self.terms.words} {self.terms.shown(comparison.agreement or 0)}{changes}"

    @abstractmethod
    def self_check(
        self, family: type["Model"], networks: Mapping[str, "Network"], stated: "Colours | None"
    ) -> tuple["Colours", Check]:
        """Whether we feed a new model rightly, and the colours to use from now on."""

    def conventions(self, model: "Model") -> dict[str, Convention]:
        """How the outputs of a new model are to be read, as far as its behaviour shows."""
        return {}

    def misreading(self, model: "Model") -> str | None:
        """What is still wrong with its answer, once the conventions are settled."""
        return None

    def resized(self, answer: Answer, old_wh: tuple[int, int], new_wh: tuple[int, int]) -> Answer:
        """The same answer, in pixels of its image at another size."""
        return answer

    def is_blank(self, answers: Sequence[Answer]) -> bool:
        """Whether nothing was found, so that there is nothing to agree on."""
        return False

    def blank_note(self, model: str, frames: str, consequence: str) -> str:
        return f"{model} finds nothing in {frames}, so {consequence}."

    def drift(self, comparisons: Sequence[Comparison]) -> Record:
        """Further columns of a row, on what changed."""
        return {}

    def score_drift(self, comparisons: Sequence[Comparison]) -> float:
        """The mean change in scores, where agreement does not see it."""
        return 0.0

    def scale(self, answers: Sequence[Answer], following: Iterable[Answer]) -> Record:
        """Columns that say what an agreement means here. `following` are the next frames'."""
        return {}

    def blind_agreement(self, answers: Sequence[Answer]) -> float:
        """What a variant could score that gives one answer whatever it is shown."""
        return 0.0

    def labels(self, model: "Model", source: "Source", path: Path | None) -> Labels[Answer] | None:
        """Those in `path`, or else the source's own. None if there are none for this task.

        Raises if there are some, and they cannot be used. They go by `source.frame_name`.
        """
        return None

    def points(self, answer: Answer) -> Points:
        return []

    def marks(self, answer: Answer) -> Marks:
        return {}

    def changes(self, comparison: Comparison) -> dict[str, list[int]]:
        """Boxes by their place in `marks`: the reference's that were lost, and then the other's."""
        return {"lost": [], "invented": [], "relabelled": []}

    def draw(
        self, pixels: Pixels, reference: Answer, found: Answer, longest_side: int
    ) -> list[Pixels]:
        """The frame at that size twice, with each side's answer; empty if they cannot be drawn."""
        return []


def answers_of(model: "Model", frames: Frames) -> Steps[list[Any]]:
    answers: list[Any] = []
    for frame in frames:
        yield len(answers) / len(frames), f"scoring frame {len(answers) + 1} of {len(frames)}"
        pixels, boxes = frame()
        answers.append(model.infer(pixels, boxes=boxes))
    return answers

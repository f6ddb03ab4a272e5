"""Whether a training loop waits for its data."""

from typing import Literal, NamedTuple

from ...base.steps import Record
from ...base.text import counted
from .spec import Training

# Load times leave out a sample's other values, transforms and collating.
_HEADROOM = 3


class Wait(NamedTuple):
    training: Training
    work_ms: float  # that one process takes to load the frames of a batch
    cores: int
    uncounted: tuple[str, ...] = ()  # cameras that were not timed

    @property
    def batch_ms(self) -> float:
        """From one batch to the next, with all workers at work."""
        return self.work_ms / max(1, min(self.training.workers, self.cores))

    @property
    def share(self) -> float:
        """Of the loop's time, the least that it spends waiting."""
        if not self.training.workers:  # nothing is loaded while a step runs
            return self.batch_ms / (self.batch_ms + self.training.step_ms)
        return max(0.0, 1 - self.training.step_ms / self.batch_ms)

    @property
    def waits(self) -> Literal["yes", "no", "unsure"]:
        if self.share:
            return "yes"
        has_room = _HEADROOM * self.batch_ms < self.training.step_ms
        return "no" if has_room and not self.uncounted else "unsure"

    @property
    def words(self) -> str:
        """For after "training"."""
        if self.waits == "yes":
            return f"waits for data at least {max(self.share, 0.01):.0%} of its time"
        return "does not wait for data" if self.waits == "no" else "may or may not wait for data"

    def record(self) -> Record:
        return {"batch_ms": self.batch_ms, "waits": self.waits, "waiting_share": self.share}


def waiting_sentences(today: Wait | None, after: Wait | None) -> list[str]:
    if not (either := today or after):
        return []
    training, sentences = either.training, []
    loop = (
        f"With a step of {training.step_ms:g} ms, batches of {training.batch_size:,} and "
        f"{counted(training.workers, 'worker')}"
    )
    if training.workers > either.cores:
        loop += f" on this machine's {counted(either.cores, 'core')}"
    if today:
        sentences.append(f"{loop}, a batch takes {_ms(today)} to load: training {today.words}.")
    if after:
        start = "From" if today else f"{loop}, from"
        sentences.append(f"{start} the copy a batch takes {_ms(after)}: training {after.words}.")
    if either.uncounted:
        sentences.append(f"That leaves out {' and '.join(either.uncounted)}.")
    if any(one and one.waits == "unsure" for one in (today, after)):
        sentences.append("It counts only frames; framegauge loaders times whole samples.")
    return sentences


def _ms(wait: Wait) -> str:
    return f"{wait.batch_ms:,.{int(wait.batch_ms < 10)}f} ms"

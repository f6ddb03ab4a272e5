"""Whether a training loop waits for its data."""

from typing import Literal, NamedTuple

from ...base.steps import Record
from ...base.text import counted
from .spec import Training

# Load times leave out a sample's other values, transforms and collating.
_HEADROOM = 2


class Wait(NamedTuple):
    training: Training
    work_ms: float  # that one process takes to load the frames of a batch
    cores: int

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
        return "no" if _HEADROOM * self.batch_ms < self.training.step_ms else "unsure"

    @property
    def words(self) -> str:
        """For after "training"."""
        if self.waits == "yes":
            return f"waits for data at least {max(self.share, 0.01):.0%} of its time"
        return "does not wait for data" if self.waits == "no" else "may just wait for data"

    def record(self) -> Record:
        return {"batch_ms": self.batch_ms, "waits": self.waits, "waiting_share": self.share}


def waiting_sentences(today: Wait | None, after: Wait) -> list[str]:
    training = after.training
    loop = (
        f"With a step of {training.step_ms:g} ms, batches of {training.batch_size:,} and "
        f"{counted(training.workers, 'worker')}"
    )
    if training.workers > after.cores:
        loop += f" on this machine's {counted(after.cores, 'core')}"
    then = f"a batch would take {_ms(after)}, so it {after.words}"
    if today:
        first = f"{loop}, training {today.words} today: a batch takes {_ms(today)} to load."
        sentences = [first, f"From the new copy {then}."]
    else:
        sentences = [f"{loop}, {then.replace('so it', 'so training')}."]
    if "unsure" in (after.waits, today and today.waits):
        sentences.append("That counts only the frames; framegauge loaders times whole samples.")
    return sentences


def _ms(wait: Wait) -> str:
    return f"{wait.batch_ms:,.{int(wait.batch_ms < 10)}f} ms"

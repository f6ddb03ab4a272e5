"""What the jobs that write datasets store of their request."""

import shutil
from abc import abstractmethod
from pathlib import Path

from pydantic import BaseModel

from ...base.text import counted, human_bytes, human_duration
from ...runs.spec import Spec, stored_as
from .output import Output
from .pools import Pool

WORTH_AN_ESTIMATE_BYTES = 1e9  # a smaller job starts at once, unless its costs are asked for


class Estimate(BaseModel, frozen=True):
    clips: int
    source_bytes: int
    bytes: int
    seconds: float
    free_bytes: int
    doing: str = "Encoding"
    amount: str | None = None  # in the user's terms; the first releases counted clips

    def __str__(self) -> str:
        room = "only " if self.bytes > self.free_bytes else ""
        return (
            f"{self.doing} {self.amount or counted(self.clips, 'clip')} takes roughly "
            f"{human_duration(self.seconds)}, and turns {human_bytes(self.source_bytes)} into "
            f"roughly {human_bytes(self.bytes)}; {room}{human_bytes(self.free_bytes)} is free."
        )


class JobSpec(Spec):
    name: str
    out: Path
    pool: Pool = stored_as("crew", Pool())
    estimate: Estimate | None = None
    source_bytes: int | None = None  # of all that it reads, also what is only copied
    replaces: str | None = None  # in words: what `out` held at the launch, and loses to this job

    @property
    @abstractmethod
    def source_paths(self) -> list[Path]: ...

    @property
    @abstractmethod
    def output(self) -> Output: ...

    @property
    def commit(self) -> str | None:
        """Of a source on the hub."""
        return None

    @property
    def costs(self) -> list[str]:
        return [str(self.estimate or "There is no estimate: all that was tried failed.")]


def free_bytes(out: Path) -> int:
    return shutil.disk_usage(next(one for one in (out, *out.parents) if one.exists())).free

"""What a transcode has to write."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..base.events import Record
from ..video.encoding import Encoding
from .converting import Clip, convert
from .runner import Item

Opener = Callable[[], Clip]  # picklable: it runs in the process that does the work


@dataclass
class Plan:
    encoding: Encoding
    threads: int = 0  # for each encoder; 0 leaves it to the encoder
    items: list[Item] = field(default_factory=list)
    # Written once all else is, so that a half-made dataset cannot be mistaken for a whole one.
    last: list[Item] = field(default_factory=list)
    clips: list[Opener] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def encode(self, name: str, opener: Opener, inputs: list[Path]) -> None:
        self.clips.append(opener)
        self.items.append(
            Item(name, partial(_encoded, opener, self.encoding, self.threads), inputs)
        )

    def copy(self, name: str, path: Path) -> None:
        self.items.append(Item(name, partial(_copied, path), [path], is_chore=True))


def _encoded(opener: Opener, encoding: Encoding, threads: int, path: Path) -> Record:
    return convert(opener(), encoding, path, threads)


def _copied(source: Path, path: Path) -> None:
    shutil.copyfile(source, path)

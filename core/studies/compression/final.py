"""What the finalists' timing in one loop with the source comes to."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...metrics.intervals import Ratio
from ...metrics.timing import ratio, trimmed_mean
from ...sources.episodes import short_camera
from ...video.decoders import OURS
from ...video.patterns import SEQUENTIAL, SEQUENTIAL_FRAMES, offsets_of
from .rows import EncodingRow
from .spec import TODAY, RecommendSpec
from .waiting import Wait


@dataclass(frozen=True)
class FinalTimes:
    """Of means, since a loader's rate follows from those and not from medians."""

    spec: RecommendSpec
    load_ms: dict[str, dict[str, list[float]]]  # as in `Final`; empty unless they are trusted
    cores: int
    cameras: Sequence[str] = ()  # all that the dataset has

    @property
    def _own(self) -> dict[str, list[float]]:
        return self.load_ms.get(self.spec.protocol.decoders[0], {})

    @property
    def speeds(self) -> dict[str, Ratio]:
        """Against the source, by slug."""
        if TODAY not in (own := self._own):
            return {}
        return {slug: ratio(own[TODAY], one, trimmed_mean) for slug, one in own.items()}

    def speed_with_our_reader(self, row: EncodingRow) -> Ratio | None:
        """Against the source as it is read today, if that is by another."""
        ours = self.load_ms.get(OURS, {}).get(row.encoding.slug)
        if row.decoder == OURS or not ours or TODAY not in self._own:
            return None
        return ratio(self._own[TODAY], ours, trimmed_mean)

    def wait(self, slug: str) -> Wait | None:
        """Each camera is taken to load as the one that was timed."""
        if not (training := self.spec.training) or slug not in self._own:
            return None
        pattern = self.spec.protocol.patterns[0]
        frames = SEQUENTIAL_FRAMES if pattern == SEQUENTIAL else len(offsets_of(pattern))
        frames *= training.batch_size * max(1, len(self.spec.cameras))
        others = tuple(short_camera(one) for one in self.cameras if one not in self.spec.cameras)
        return Wait(training, frames * float(trimmed_mean(self._own[slug])), self.cores, others)

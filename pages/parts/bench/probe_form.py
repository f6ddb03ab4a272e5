"""What Bench asks about the probe."""

from collections.abc import Sequence

from framegauge.core.sources.opening import is_robot
from framegauge.core.studies.compression import SweepRequest
from framegauge.core.studies.compression.probe.belief import LEAST_EPISODES

from ..common.datasets import episode_facts
from ..common.memory import fill
from ..common.widgets import option_input


def has_actions(sources: Sequence[str]) -> bool:
    return any(facts and facts["has_actions"] for facts in map(episode_facts, sources))


def chosen_probe(sources: Sequence[str]) -> bool:
    label, key = "Measure action error", _key(sources)
    return bool(option_input(SweepRequest, "probe", label, key, value=_is_usual(sources)))


def load_probe(request: SweepRequest, sources: Sequence[str]) -> None:
    fill({_key(sources): request.probe})


def _is_usual(sources: Sequence[str]) -> bool:
    """Whoever brings a robot's originals asks what compressing them will do to a policy."""
    return any(
        facts and is_robot(facts) and facts["has_actions"] and facts["episodes"] >= LEAST_EPISODES
        for facts in map(episode_facts, sources)
    )


def _key(sources: Sequence[str]) -> str:
    return "probe of a recording" if _is_usual(sources) else "probe"

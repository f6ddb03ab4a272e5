"""Whether the probe can give a verdict, and what it found in words."""

import math

from ....base.text import counted, some
from ...evidence import Doubt
from ..rows import EncodingRow
from ..spec import ProbeFacts

LEAST_EPISODES = 10
_LEAST_EXPLAINED = 0.3
STAND_IN = (
    "The probe is a stand-in for a policy. On PushT it showed roughly how much a trained one "
    "loses, but ranked encodings no better than PSNR."
)
USUAL_LIMIT = 1.05


def doubt_of(facts: ProbeFacts, limit: float | None = None) -> Doubt | None:
    if (explained := facts["explained"]) is None:
        return Doubt(
            "too few episodes for the probe",
            f"the probe has only {counted(facts['episodes'], 'episode')} to learn from",
            f"Bring at least {LEAST_EPISODES} episodes with actions.",
        )
    if explained < _LEAST_EXPLAINED:
        return Doubt(
            "the probe explains too little",
            f"the probe explains only {explained:.0%} of the actions' variance, so even a ruined "
            "picture would hardly raise its error",
            "Bring more episodes, or try a camera that shows the arm.",
        )
    if limit and limit >= _without_pictures(explained):
        return Doubt(
            "the limit is too loose",
            "even with no picture at all, the probe's error of "
            f"{_without_pictures(explained):.2f}× would pass {limit:g}",
            "Set a lower --max-probe-error.",
        )
    return None


def probe_sentence(facts: ProbeFacts, name: str, limit: float | None) -> str:
    """How much it explains, or why it cannot judge."""
    if doubt := doubt_of(facts, limit):
        return f"No verdict on the action error of {name}: {doubt.because}. {doubt.remedy}"
    explained = facts["explained"] or 0
    return (
        f"Trained on the originals of {name} ({facts['frames']:,} frames of {facts['episodes']} "
        f"episodes), the probe explains {explained:.0%} of the actions' variance in held-out "
        f"episodes; with no picture at all, its error would be {_without_pictures(explained):.1f}×."
    )


def probe_notes(facts: ProbeFacts, name: str) -> list[str]:
    notes = []
    if facts["left_out"]:
        episodes = counted(len(facts["left_out"]), "episode")
        notes.append(f"The probe left out {episodes} of {name}: {some(facts['left_out'])}")
    if facts["is_shrunk"] and not doubt_of(facts):
        width, height = facts["size_wh"]
        notes.append(
            f"The probe sees {name} at {width}×{height}, which hides fine damage. If your policy "
            "is fed more, set --train-size."
        )
    return notes


def error_in_words(row: EncodingRow) -> str:
    return f"{row.probe_error:.3f}× ({row.probe_error_low:.3f}–{row.probe_error_high:.3f})"


def _without_pictures(explained: float) -> float:
    """The error of always guessing the mean action, over the probe's."""
    return 1 / math.sqrt(max(1 - explained, 1e-4))

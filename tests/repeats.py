"""For comparing a run with its repeat."""

from framegauge.core import kinds
from framegauge.core.runs import control


def results_for(request):
    """Of a run that is stored, and has not begun."""
    control.cancel(run_id := control.launch(kinds.plan(request)))
    return kinds.results_of(run_id)


def essence(spec):
    """Without what is measured anew, and the notes on options that had no effect."""
    stored = spec.model_dump(mode="json", exclude={"estimate", "as_video"})
    return stored | {"warnings": [text for text in spec.warnings if "not used" not in text]}

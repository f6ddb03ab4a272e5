"""Where a model ran, in words. It does not import ONNX Runtime, so that reading a run is quick."""

from ..base.events import Record
from ..base.text import counted


def short_name(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


def runs_on(facts: Record) -> str:
    """From `Model.placement`, of which the first release's runs have only the provider."""
    threads = f" with {counted(facts['threads'], 'thread')}" if facts.get("threads") else ""
    why = f" {facts['provider_why']}" if facts.get("provider_why") else ""
    return f"The model ran on {short_name(facts['provider'])}{threads}.{why}"

"""What the pages' widgets share."""

from typing import Any

# A widget with these options keeps its value across a visit to another page.
KEPT: dict[str, Any] = {"persist_state": "session"}

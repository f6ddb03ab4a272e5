"""The pieces of the Runs page."""

from pathlib import Path

STYLE = Path(__file__).with_name("runs.css")

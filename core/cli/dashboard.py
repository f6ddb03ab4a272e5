"""`framegauge ui`."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import FramegaugeError
from .options import Json
from .output import emit

_APP = Path(__file__).parents[2] / "app.py"
_USUAL_PORTS = range(8501, 8601)


def ui(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start the dashboard."""
    free = next(filter(_is_free, [port] if port else _USUAL_PORTS), None)
    if free is None:
        raise FramegaugeError(f"Port {port or 8501} is in use. Choose another with --port.")
    if as_json:
        emit({"url": f"http://127.0.0.1:{free}"})
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(_APP), f"--server.port={free}"]
    if os.name == "nt":  # there, exec would hand the prompt back at once
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0

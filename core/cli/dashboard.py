"""`framegauge ui`."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import psutil
import typer

from ..base.confinement import FOLDERS_VARIABLE, is_loopback
from ..base.errors import FramegaugeError, reason
from ..base.paths import user_path
from .command import Json
from .output import emit, note

_APP = Path(__file__).parents[2] / "app.py"
_USUAL_PORTS = range(8501, 8601)
_LOOPBACK = "127.0.0.1"


def ui(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="To listen on. There is no log-in.")
    ] = _LOOPBACK,
    folder: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="Off loopback, the only paths allowed. Repeat for more."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Start the dashboard."""
    if folder:
        if missing := [name for name in folder if not user_path(name).is_dir()]:
            raise FramegaugeError(f"{missing[0]} is not a folder.")
        os.environ[FOLDERS_VARIABLE] = os.pathsep.join(str(user_path(name)) for name in folder)
    free = next((one for one in ([port] if port else _USUAL_PORTS) if _is_free(host, one)), None)
    if free is None:
        raise FramegaugeError(f"Port {port or 8501} is in use. Choose another with --port.")
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(_APP), f"--server.port={free}"]
    if host != _LOOPBACK:
        command.append(f"--server.address={host}")
        command += [f"--server.allowedHosts={name}" for name in _own_names(host)]
    if not is_loopback(host):
        note("There is no log-in: whoever reaches this port can use the workspace and the folders.")
    if as_json:
        emit({"url": f"http://{host}:{free}"})
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if os.name == "nt":  # there, exec would hand the prompt back at once
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, 0)).close()
    except OSError as error:
        raise FramegaugeError(f"{host} is no address of this machine: {reason(error)}.") from error
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True


def _own_names(host: str) -> list[str]:
    """A page of another site must not pass for ours by pointing its name here."""
    interfaces = [one for some in psutil.net_if_addrs().values() for one in some]
    addresses = [one.address for one in interfaces if one.family == socket.AF_INET]
    given = os.environ.get("STREAMLIT_SERVER_ALLOWED_HOSTS", "").split()
    return list(dict.fromkeys([host, "localhost", socket.gethostname(), *addresses, *given]))

"""Keeps a dashboard that others can reach within the folders that its owner chose."""

import ipaddress
import os
from pathlib import Path

from . import workspace
from .errors import FramegaugeError

FOLDERS_VARIABLE = "FRAMEGAUGE_FOLDERS"
_OWN_FOLDERS = ("uploads", "samples", "runs", "models")  # which pages read, and users need not name

_folders: list[Path] | None = None


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def confine_unless_loopback(address: str | None) -> None:
    """For this process, from now on. No address means every interface."""
    global _folders
    named = os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)
    chosen = [_real(Path(name).expanduser()) for name in named if name.strip()]
    _folders = None if is_loopback(address) else chosen


def allowed_folders() -> list[Path] | None:
    """None if any path will do."""
    return _folders


def is_allowed(path: Path, to_write: bool = False) -> bool:
    if _folders is None:
        return True
    own = [workspace.cache(), *(workspace.home() / name for name in _OWN_FOLDERS)]
    real = _real(path)
    return any(real.is_relative_to(_real(one)) for one in _folders + ([] if to_write else own))


def _real(path: Path) -> Path:
    """Before Python 3.13, `resolve` raises on a link that leads in a circle."""
    return Path(os.path.realpath(path))


def require_allowed(path: Path, *, to_write: bool = False) -> Path:
    if is_allowed(path, to_write):
        return path
    allowed = f"only {', '.join(map(str, _folders))}" if _folders else "only uploads"
    raise FramegaugeError(
        f"Others can reach this dashboard, so it uses {allowed}. Whoever starts it can allow a "
        "folder with --folder."
    )

"""A folder of the user's own, searched for models before anything is downloaded."""

import json
import os
from pathlib import Path

from ...base import workspace
from ...base.atomic import publish
from ...base.confinement import is_allowed
from ...base.errors import FramegaugeError
from ...base.paths import is_litter, user_path

VARIABLE = "FRAMEGAUGE_MODELS"
_DEEPEST = ("*", "*/*", "*/*/*")


def own_folder() -> Path | None:
    if named := os.environ.get(VARIABLE):
        return Path(named).expanduser().absolute()
    if not _setting().exists():
        return None
    try:
        path = json.loads(_setting().read_text(encoding="utf-8"))["path"]
    except (ValueError, LookupError, TypeError) as error:
        raise FramegaugeError(f"{_setting()} is damaged. Name the models' folder again.") from error
    return Path(path) if path and is_allowed(Path(path)) else None


def set_own_folder(text: str) -> Path | None:
    """An empty text forgets it."""
    path = user_path(text) if text.strip() else None
    if path and not path.is_dir():
        raise FramegaugeError(f"{path} is not a folder.")
    publish(_setting(), json.dumps({"version": 1, "path": path and str(path)}))
    return path


def own_files() -> dict[str, Path]:
    """By their paths within the folder, the shallowest first. Nothing is ever written there."""
    if (folder := own_folder()) is None:
        return {}
    found = (path for depth in _DEEPEST for path in sorted(folder.glob(depth)))
    relative = {path.relative_to(folder).as_posix(): path for path in found}
    return {name: path for name, path in relative.items() if not is_litter(name) and path.is_file()}


def own_file(name: str) -> Path | None:
    return next((path for path in own_files().values() if path.name == name), None)


def _setting() -> Path:
    return workspace.home() / "model-folder.json"

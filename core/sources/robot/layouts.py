"""Which arrays are cameras, actions and state, in each layout and by the user's keys."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any, NamedTuple

from ...base.paths import in_natural_order
from ..corrections import BGR, RGB
from .arrays import ArrayFile
from .keys import ArrayFacts, Keys, UnknownLayoutError, path_of, unknown_layout
from .numpy_files import FRAMES, NumpyFile

ALOHA, ROBOMIMIC, LIBERO, NUMPY = "ALOHA", "robomimic", "LIBERO", "NumPy"
DIFFUSION_POLICY, UMI, NAMED = "diffusion-policy", "UMI", "named arrays"
_LEAST_FILE_BYTES = 256  # of a camera's JPEG, whose tables alone take more
_DEMOS, _ENDS = "data/demo_*", "meta/episode_ends"
# What their makers' policies are given. A simulator's other observations no real robot has.
_STATES = {
    ROBOMIMIC: [r"obs/robot\d+_(eef_pos|eef_quat|gripper_qpos)"],
    LIBERO: [r"obs/(ee_states|gripper_states)"],
    UMI: [r"data/robot\d+_(eef_pos|eef_rot_axis_angle|gripper_width)"],
    DIFFUSION_POLICY: [r"data/state", r"data/(?!action|timestamp|stage|reward|done).*"],
}
_EPISODE_NAME = re.compile(
    r"(|(?:demo|episode|ep|traj|trajectory|run|rollout|trial|take)[_-]?)\d+", re.IGNORECASE
)


class Layout(NamedTuple):
    format: str
    keys: Keys  # within an episode's group, where there are groups
    fps: Fraction | None = None
    colours: str = RGB
    turn: int = 0
    notes: tuple[str, ...] = ()
    swapped: tuple[str, ...] = ()  # cameras whose order of colours is not the others'


def layout_of(file: ArrayFile, named: Keys) -> Layout:
    pattern = _episode_pattern(file, named)
    groups = groups_of(file, pattern)
    if not groups:
        raise unknown_layout(file.path, f"has no group {pattern}", file.arrays())
    arrays = file.arrays(groups[0])
    layout = _known(file, pattern, arrays) or Layout(NAMED, Keys())
    given = {
        role: tuple(path_of(name, file.path, arrays, pattern) for name in names)
        for role, names in named._asdict().items()
        if names and role != "episodes"
    }
    if pattern:
        given |= {"episodes": (pattern,), "episode_ends": ()}
    if not (keys := layout.keys._replace(**given)).camera:
        is_known = layout.format != NAMED
        cause = "has no pictures in colour" if is_known else "is in no layout that is known"
        raise unknown_layout(file.path, cause, arrays, pattern)
    if not named.state:  # a camera's files are rows of bytes, and so look like numbers
        keys = keys._replace(state=tuple(one for one in keys.state if one not in keys.camera))
    used = {name for names in keys for name in names}
    notes = [
        f"{one.path} is left out: {why}."
        for one in arrays
        if one.path not in used and (why := _why_left_out(one, layout.format))
    ]
    layout = layout._replace(keys=keys, fps=_stated_rate(file) or layout.fps, notes=tuple(notes))
    if layout.format != ALOHA:
        return layout
    # Its recorder hands RGB to OpenCV, which takes that for BGR.
    encoded = tuple(one.path for one in arrays if one.path in keys.camera and len(one.shape) < 3)
    is_all = len(encoded) == len(keys.camera)
    return layout._replace(colours=BGR) if is_all else layout._replace(swapped=encoded)


def with_pictures(files: Sequence[ArrayFile], named: Keys) -> list[ArrayFile]:
    """Without those such as calibration.h5. An episode_7.hdf5 that lacks its cameras is a fault."""
    kinds = defaultdict(list)
    for file in files:
        kinds[re.sub(r"\d+", "", file.path.name)].append(file)
    if len(kinds) == 1:
        return list(files)
    kept = {
        file
        for alike in kinds.values()
        if any(_has_pictures(one, named) for one in alike)
        for file in alike
    }
    return [file for file in files if file in kept or not kept]


def _has_pictures(file: ArrayFile, named: Keys) -> bool:
    with closing(file):
        try:
            layout_of(file, named)
        except UnknownLayoutError as error:
            return any(one.is_picture for one in error.arrays)
    return True


def groups_of(file: ArrayFile, pattern: str) -> list[str]:
    """Those that match, in natural order; without a pattern, the root."""
    groups = [""]
    for part in filter(None, pattern.split("/")):
        groups = [
            posixpath.join(group, name)
            for group in groups
            for name in file.children(group)
            if fnmatchcase(name, part)
        ]
    return in_natural_order(groups)


def task_of(file: ArrayFile, group: str, format: str) -> str | None:
    """LIBERO states it for a file, and RoboCasa, in robomimic's layout, for an episode."""
    if format not in (LIBERO, ROBOMIMIC):
        return None
    task = _stated(file, "data", "problem_info", "language_instruction")
    task = task or _stated(file, group, "ep_meta", "lang")
    words = " ".join(map(str, task)) if isinstance(task, list) else task
    return (words.strip().strip('"') or None) if isinstance(words, str) else None


def _known(file: ArrayFile, pattern: str, arrays: list[ArrayFacts]) -> Layout | None:
    paths = [one.path for one in arrays]

    def among(*names: str) -> tuple[str, ...]:
        return tuple(name for name in names if name in paths)[:1]

    def cameras(group: str) -> tuple[str, ...]:
        return tuple(one.path for one in arrays if one.path.startswith(group) and _is_camera(one))

    action = among("action", "actions")
    if inside := [one for one in arrays if one.path.startswith("observations/images/")]:
        found = tuple(one.path for one in inside if _is_camera(one) or _is_encoded(one))
        return Layout(ALOHA, Keys(found, action, among("observations/qpos")), Fraction(50))
    if pattern == _DEMOS and any(path.startswith("obs/") or path == "actions" for path in paths):
        is_libero = "obs/agentview_rgb" in paths or file.attribute("data", "problem_info")
        name = LIBERO if is_libero else ROBOMIMIC
        state = _state(arrays, [*_STATES[name], *_STATES[ROBOMIMIC], "obs/.*"])
        is_turned = is_libero and file.attribute("data", "macros_image_convention") != "opencv"
        keys = Keys(cameras("obs/"), among("actions", "action"), state)
        return Layout(name, keys, _control_rate(file), turn=180 if is_turned else 0)
    if _ENDS in paths:
        is_umi = any(re.fullmatch(r"data/robot\d+_eef_rot_axis_angle", path) for path in paths)
        name = UMI if is_umi else DIFFUSION_POLICY
        action = among("data/action", "data/actions")
        keys = Keys(cameras("data/"), action, _state(arrays, _STATES[name]), (_ENDS,))
        return Layout(name, keys)
    if isinstance(file, NumpyFile):
        keys = Keys(cameras(""), action, among("state", "states"), among("episode_ends"))
        is_grey = paths == [FRAMES] and arrays[0].dtype == "uint8" and _is_grey(arrays[0])
        return Layout(NUMPY, keys._replace(camera=(FRAMES,)) if is_grey else keys)
    return None


def _episode_pattern(file: ArrayFile, named: Keys) -> str:
    """The user's, or that of groups which are numbered as episodes are."""
    if named.episodes or named.episode_ends:
        return "".join(named.episodes)
    if any(file.array(name) for name in named.camera):
        return ""
    for group in ("data", "", "episodes"):
        names = [name for name in file.children(group) if _EPISODE_NAME.fullmatch(name)]
        stems = Counter(name.rstrip("0123456789") for name in names)
        if names and file.children(posixpath.join(group, names[0])):
            return posixpath.join(group, f"{stems.most_common(1)[0][0] or '[0-9]'}*")
    return ""


def _state(arrays: list[ArrayFacts], choices: list[str]) -> tuple[str, ...]:
    """The arrays of numbers that match the first of the choices which any does."""
    numbers = [one.path for one in arrays if _is_numbers(one)]
    matches = ([path for path in numbers if re.fullmatch(choice, path)] for choice in choices)
    return tuple(sorted(next(filter(None, matches), [])))


def _is_numbers(array: ArrayFacts) -> bool:
    is_number = array.dtype.startswith(("float", "int", "uint", "bool"))
    return len(array.shape) in (1, 2) and is_number and not _is_like_files(array)


def _is_like_files(array: ArrayFacts) -> bool:
    return array.dtype == "uint8" and len(array.shape) == 2 and array.shape[1] >= _LEAST_FILE_BYTES


def _is_camera(array: ArrayFacts) -> bool:
    if not array.is_picture or _is_depth(array):
        return False
    channels, shorter_side, _ = sorted(array.shape[1:])
    # Floats of such a shape may also be matrices, points, or depth.
    return array.dtype == "uint8" or (
        channels > 1 and shorter_side > 4 and "point" not in array.path
    )


def _is_encoded(array: ArrayFacts) -> bool:
    is_bytes = (len(array.shape), array.dtype) in ((2, "uint8"), (1, "bytes"))
    return is_bytes and not _is_depth(array)


def _is_grey(array: ArrayFacts) -> bool:
    """With four columns or fewer, it is more likely one picture in colour."""
    return len(array.shape) == 3 and min(array.shape[1:]) > 4


def _is_depth(array: ArrayFacts) -> bool:
    return "depth" in array.path.lower() and len(array.shape) > 0


def _why_left_out(array: ArrayFacts, format: str) -> str | None:
    if array.path.startswith("next_obs/"):
        return None
    if _is_depth(array):
        return "depth is not read from robot recordings"
    if array.is_picture and not _is_camera(array):
        return f"{array.dtype} of this shape is taken for no camera"
    if _is_like_files(array):
        return f"if its rows are JPEG or PNG files, add camera={array.path} to --keys"
    if format == ALOHA and array.path == "base_action":
        return "to join it to the action, set --keys to action=action,action=base_action"
    return None


def _control_rate(file: ArrayFile) -> Fraction | None:
    return _as_rate(_stated(file, "data", "env_args", "env_kwargs", "control_freq"))


def _stated_rate(file: ArrayFile) -> Fraction | None:
    """Many recorders borrow ALOHA's layout, and not its rate."""
    return _as_rate(_stated(file, "", "fps")) or _as_rate(_stated(file, "", "frame_rate"))


def _as_rate(rate: object) -> Fraction | None:
    if isinstance(rate, int | float) and 0.001 <= rate <= 1000:
        return Fraction(rate).limit_denominator(1001)
    return None


def _stated(file: ArrayFile, group: str, attribute: str, *keys: str) -> Any:
    """What an attribute of JSON holds under those keys, if anything."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        value = json.loads(file.attribute(group, attribute) or "")
        for key in keys:
            value = value[key]
        return value
    return None

"""The arrays that a user names, as in `camera=obs/rgb,action=act,episode_ends=meta/ends`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.errors import FramegaugeError

EXAMPLE = "camera=obs/rgb,action=act,state=obs/joints"
_MOST_LISTED = 40


class Keys(NamedTuple):
    """Each field is a role. One that is empty is left to the layout."""

    camera: tuple[str, ...] = ()
    action: tuple[str, ...] = ()  # several are joined, column by column
    state: tuple[str, ...] = ()
    episode_ends: tuple[str, ...] = ()  # at most one
    episodes: tuple[str, ...] = ()  # at most one: a pattern for groups, such as data/run_*


class ArrayFacts(NamedTuple):
    path: str
    shape: tuple[int, ...]  # −1 where it varies
    dtype: str

    @property
    def is_picture(self) -> bool:
        """Whether its shape is one of frames, with the channels last or first."""
        return len(self.shape) == 4 and bool({self.shape[1], self.shape[3]} & {1, 3, 4})

    def __str__(self) -> str:
        shape = "×".join("N" if side < 0 else str(side) for side in self.shape)
        return f"{self.path} ({shape or 'scalar'}, {self.dtype})"


class UnknownLayoutError(FramegaugeError):
    """Carries the arrays for the user to choose from, and the pattern of groups that hold them."""

    def __init__(self, message: str, arrays: Sequence[ArrayFacts] = (), episodes: str = "") -> None:
        super().__init__(message)
        self.arrays, self.episodes = list(arrays), episodes


def unknown_layout(
    path: Path, cause: str, arrays: Sequence[ArrayFacts], episodes: str = ""
) -> UnknownLayoutError:
    listed = ", ".join(map(str, arrays[:_MOST_LISTED])) or "none"
    if len(arrays) > _MOST_LISTED:
        listed += f" and {len(arrays) - _MOST_LISTED:,} more"
    camera = next((one.path for one in arrays if one.is_picture), "NAME")
    ends = [one.path for one in arrays if len(one.shape) == 1 and one.path.endswith("ends")]
    example = Keys((camera,), ("NAME",), ("NAME",))
    if episodes or ends:  # or all steps would pass for one episode
        example = example._replace(
            **{"episodes" if episodes else "episode_ends": (episodes or ends[0],)}
        )
    whose = f"The arrays of each {episodes}" if episodes else "Its arrays"
    return UnknownLayoutError(
        f"{path} {cause}. {whose} are {listed}. Name those to use with --keys, such as "
        f"{shlex.quote(format_keys(example))}.",
        arrays,
        episodes,
    )


def path_of(name: str, file: Path, arrays: Sequence[ArrayFacts], episodes: str = "") -> str:
    """An array is named by its path, or by the end of that where no other has the same."""
    paths = [one.path for one in arrays]
    ending = [path for path in paths if path.endswith(f"/{name}") and "next_obs/" not in path]
    if name not in paths and len(ending) != 1:
        cause = f"has {'several arrays' if ending else 'no array'} called {name}"
        raise unknown_layout(file, cause, arrays, episodes)
    return name if name in paths else ending[0]


def parse_keys(text: str | None) -> Keys:
    named: dict[str, tuple[str, ...]] = {}
    # An array's name may hold a comma, unless an equals sign follows it.
    for part in re.split(r",(?=[^,]*=)", (text or "").strip().strip(",")):
        if not part.strip():
            continue
        role, _, name = (word.strip() for word in part.partition("="))
        if role not in Keys._fields or not (name := name.strip("/")):
            raise FramegaugeError(
                f"keys has {part.strip()}; give ROLE=ARRAY with the roles "
                f"{', '.join(Keys._fields)}, such as {EXAMPLE}."
            )
        if name not in (known := named.get(role, ())):
            named[role] = (*known, name)
    keys = Keys(**named)
    if len(keys.episode_ends) + len(keys.episodes) > 1:
        raise FramegaugeError(f"keys is {text}; give only one episode_ends or episodes.")
    return keys


def format_keys(keys: Keys) -> str:
    return ",".join(f"{role}={name}" for role, names in keys._asdict().items() for name in names)

"""How a dataset on the hub is named: `hf:owner/name@REVISION:SPLIT`, the last two optional."""

import re
from typing import NamedTuple

from ..base.errors import FramegaugeError

PREFIX = "hf:"
_NAME = r"\w(?:[\w.-]*\w)?"
_FORM = re.compile(
    rf"{PREFIX}((?:{_NAME}/)?{_NAME})(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?(?::(\w+))?", re.ASCII
)


class HubLocation(NamedTuple):
    repository: str
    revision: str | None = None  # a branch, a tag or a commit
    split: str | None = None

    @classmethod
    def parse(cls, text: str) -> "HubLocation":
        match = _FORM.fullmatch(text)
        if match is None or "--" in match[1] or ".." in text:
            raise FramegaugeError(
                f"{text} is not of the form hf:owner/name, which may be followed by @REVISION "
                "and then by :SPLIT."
            )
        return cls(*match.groups())

    @property
    def commit(self) -> str | None:
        is_commit = re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", self.revision or "")
        return self.revision if is_commit else None

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        split = f":{self.split}" if self.split else ""
        return f"{PREFIX}{self.repository}{revision}{split}"


def names_split(file: str, split: str) -> bool:
    """Whether a folder or a word of that file's name is the split's."""
    return split in re.split(r"[/.-]", file)


def commit_in(location: str) -> str | None:
    """None for any source that is not on the hub."""
    return HubLocation.parse(location).commit if location.startswith(PREFIX) else None


def without_commit(location: str) -> str:
    """For the names of frames and files, which should not change with each push."""
    commit = commit_in(location)
    return location.replace(f"@{commit}", "") if commit else location

"""The errors that users are meant to read."""

import errno
import os


class FramegaugeError(Exception):
    """Bad input. The message names the file or value, and the cause."""


class UnsupportedError(FramegaugeError):
    """A valid request that an encoder or decoder cannot serve."""


class ProviderError(FramegaugeError):
    """A model that works on the CPU does not on the provider that was named."""


class UnreachableError(FramegaugeError):
    """A download failed: no fault of the input."""


class RefusedError(UnreachableError):
    """The server answered, but not with the file. `code` is the hub's name for the cause."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status, self.code = status, code


class FrameIndexError(FramegaugeError, IndexError):
    """A frame number outside the source."""


def is_disk_full(error: BaseException | None) -> bool:
    """Also where that is only its cause, or the user's quota is used up."""
    if error is None:
        return False
    codes = errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC)
    return getattr(error, "errno", None) in codes or is_disk_full(error.__cause__)


def refuse_loop(path: os.PathLike[str]) -> None:
    try:
        os.stat(path)  # noqa: PTH116
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise FramegaugeError(f"{path} leads through a link that points to itself.") from error


def reason(error: BaseException) -> str:
    """One line on what went wrong, without the path that system errors repeat."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().splitlines()[0] if text.strip() else type(error).__name__

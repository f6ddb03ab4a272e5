"""Downloads that show progress, are verified, and appear whole or not at all."""

import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlparse

from .atomic import publishing
from .errors import RefusedError, UnreachableError, reason
from .text import human_bytes
from .workspace import disk_bytes

# The share done, and a message.
OnProgress = Callable[[float, str], None]
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_STALL_SECONDS = 60
# Any host then gets the same wheel, which is only unpacked.
_WHEEL_FLAGS = (
    *("--no-deps", "--only-binary=:all:"),
    *("--platform=manylinux_2_28_x86_64", "--python-version=3.11"),
)


def silent(share: float, message: str) -> None:
    """For callers that show no progress."""


# Hears of downloads that start deep inside a read, where no callback reaches.
listener: ContextVar[OnProgress] = ContextVar("listener", default=silent)


def announce(share: float, message: str) -> None:
    listener.get()(share, message)


@contextmanager
def listening(on_progress: OnProgress) -> Iterator[OnProgress]:
    token = listener.set(on_progress)
    try:
        yield on_progress
    finally:
        listener.reset(token)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(path: Path, checksums: Sequence[str]) -> bool:
    """Any of `checksums` will do, and each may be the start of a SHA-256 only."""
    return not checksums or sha256_of(path).startswith(tuple(checksums))


def in_background(call: Callable[[], Result]) -> "Future[Result]":
    """On a thread that nobody has to wait for: no timeout covers a name lookup."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def download(
    url: str,
    target: Path,
    *,
    checksums: Sequence[str] = (),
    on_progress: OnProgress = silent,
    answer_seconds: float | None = None,
) -> None:
    """From a site other than the hub."""
    host = urlparse(url).hostname
    on_progress(0, f"Asking {host} for {target.name}")
    with closing(_answer(url, answer_seconds)) as response:
        total = int(response.headers.get("Content-Length", 0))
        chunks = response.iter_bytes(1 << 18)
        with publishing(target) as draft:
            with draft.open("wb") as file:
                while chunk := _next_chunk(chunks, f"{host} broke off {target.name}"):
                    file.write(chunk)
                    report_bytes(on_progress, target.name, file.tell(), total)
            if not is_intact(draft, checksums):
                raise UnreachableError(f"{host} sent a {target.name} with the wrong checksum")


def _answer(url: str, seconds: float | None) -> Any:
    """An open response, on the hub client's session, which knows proxies and offline mode."""
    from huggingface_hub import constants, get_session

    host, stall = urlparse(url).hostname, max(_STALL_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)

    def ask() -> Any:
        request = get_session().build_request(
            "GET",
            url,
            headers={"Accept-Encoding": "identity"},
            timeout=(_CONNECT_SECONDS, stall, stall, stall),
        )
        return get_session().send(request, stream=True, follow_redirects=True)

    try:
        response = in_background(ask).result(seconds)
    except TimeoutError as error:
        raise UnreachableError(f"{host} did not answer in time") from error
    except Exception as error:
        raise UnreachableError(f"{host} cannot be reached ({reason(error)})") from error
    if response.status_code != 200:
        response.close()
        status = response.status_code
        raise RefusedError(f"{host} answered {status} {response.reason_phrase}", status)
    return response


def download_wheel(
    requirement: str, target: Path, size: int, on_progress: OnProgress = silent
) -> None:
    """Through pip, which knows the user's index and proxy. Nothing is installed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        command = [sys.executable, "-P", "-m", "pip", "download", *_WHEEL_FLAGS, requirement]
        command += ["--dest", folder, "--retries=1", "--quiet", "--no-input"]
        settings = {"PIP_DEFAULT_TIMEOUT": str(_CONNECT_SECONDS), **os.environ, "TMPDIR": folder}
        settings["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            pip = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
            try:
                while pip.returncode is None:
                    arrived = min(size, disk_bytes(Path(folder)))
                    report_bytes(on_progress, requirement, arrived, size)
                    with suppress(subprocess.TimeoutExpired):
                        pip.wait(0.2)
            finally:
                pip.kill()
            log.seek(0)
            complaint = log.read().strip().rpartition("\n")[2].removeprefix("ERROR: ")
        wheels = list(Path(folder).glob("*.whl"))
        if pip.returncode or not wheels:
            raise UnreachableError(f"pip could not download {requirement} ({complaint})")
        wheels[0].replace(target)


def _next_chunk(chunks: Any, failure: str) -> bytes:
    try:
        return bytes(next(chunks, b""))
    except Exception as error:
        raise UnreachableError(f"{failure} ({reason(error)})") from error


def report_bytes(on_progress: OnProgress, name: str, done: int, total: int) -> None:
    amount = human_bytes(done) + (f" of {human_bytes(total)}" if total else "")
    on_progress(min(1.0, done / total) if total else 0.0, f"Downloading {name}: {amount}")

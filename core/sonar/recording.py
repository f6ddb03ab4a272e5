"""An ARIS or DIDSON file, memory-mapped."""

import mmap
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import FramegaugeError, reason
from ..base.frames import Pixels
from ..base.paths import refuse_lfs_pointer
from ..base.text import counted
from . import headers
from .headers import ARIS_SIGNATURE, BEAMS_OF_PING_MODE, Window

SONAR_SUFFIXES = frozenset({".aris", ".ddf"})
MAX_SAMPLES = 16_384  # four times what any of these sonars takes
# In a live capture, a ping's channel j feeds the beams from _CHANNEL_ORDER[j] × pings on.
_CHANNEL_ORDER = (10, 2, 14, 6, 8, 0, 12, 4, 11, 3, 15, 7, 9, 1, 13, 5)
_MOST_TOLD = 3


def is_recording(path: Path) -> bool:
    """By name or by content."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() in SONAR_SUFFIXES or file.read(3) == headers.MAGIC
    return False


class Recording:
    """`stretches` are the runs of good frames that share a window; no fan fits two of them."""

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[str]()
        self._map: mmap.mmap | None = None
        head, stat = self._head()
        size, self._identity = stat.st_size, (path, stat.st_size, stat.st_mtime_ns)
        self.version, self.is_aris = head[3], head[3] == 5
        self._first_byte, self._layout = headers.LAYOUTS[self.version]
        if size < self._first_byte + self._layout.itemsize:
            raise FramegaugeError(f"{path} holds no frames: it ends after {size:,} bytes.")
        self._file_header = np.frombuffer(head, headers.FILE_HEADER, 1)[0]
        self.samples, self.beams = self._sizes(
            np.frombuffer(head, self._layout, 1, self._first_byte)[0]
        )
        self._stride = self._layout.itemsize + self.samples * self.beams
        self.frames, spare = divmod(size - self._first_byte, self._stride)
        if not self.frames:
            raise FramegaugeError(
                f"{path} holds no whole frame: one of {self.samples:,} samples and {self.beams} "
                f"beams takes {self._stride:,} bytes, and it has {spare:,}."
            )
        self.stretches = self._survey(spare)
        self.window(0)

    @property
    def frame_bytes(self) -> int:
        return self._stride

    def polar(self, number: int) -> Pixels:
        """uint8 [samples, beams] as stored: row 0 is nearest, column 0 the right-most beam."""
        start = self._first_byte + number * self._stride + self._layout.itemsize
        values = np.frombuffer(self._read(start, self.samples * self.beams), np.uint8)
        if self.is_aris and not self.header(number)["in_order"]:
            by_ping = values.reshape(self.beams // 16, self.samples, 16)
            values = by_ping[:, :, np.argsort(_CHANNEL_ORDER)].transpose(1, 2, 0)
        return values.reshape(self.samples, self.beams)

    def header(self, number: int) -> np.void:
        data = self._read(self._first_byte + number * self._stride, self._layout.itemsize)
        header: np.void = np.frombuffer(data, self._layout)[0]
        return header

    def window(self, number: int) -> Window:
        header, serial = self.header(number), int(self._file_header["serial"])
        try:
            if self.is_aris:
                return headers.aris_window(header)
            return headers.didson_window(header, self.version, serial, self.samples)
        except ValueError as error:
            raise FramegaugeError(
                f"{self.path} is damaged: frame {number} states {error}, as no sonar does."
            ) from error

    def window_codes(self, number: int) -> list[int]:
        """The settings that decide the window."""
        return [int(code) for code in self._codes(self.header(number))]

    def fps(self, number: int) -> float | None:
        rate = float((self.header(number) if self.is_aris else self._file_header)["fps"])
        return rate if 0.01 <= rate <= 100 else None

    def facts(self, number: int) -> dict[str, Any]:
        """What the headers say, as of that frame."""
        header, window = self.header(number), self.window(number)
        seconds = (
            int(header["sonar_clock_us"]) / 1e6 if self.is_aris else int(header["clock_seconds"])
        )
        facts = {
            "model": "DIDSON",
            "format_version": self.version,
            "serial": int((header if self.is_aris else self._file_header)["serial"]),
            "beams": self.beams,
            "samples": self.samples,
            "range_m": [window.start_m, window.end_m],
            "gain_db": int(header["gain"]),
            "recorded": _time(seconds),
            "note": self._file_header["note"].partition(b"\0")[0].decode("cp1252", "replace"),
        }
        if self.is_aris:
            model = headers.ARIS_MODELS.get(int(header["system"]), "of an unknown model")
            celsius = float(header["water_celsius"])
            facts |= {
                "model": f"ARIS {model}" + (", telephoto lens" if header["telephoto"] else ""),
                "sound_speed_m_s": float(header["sound_speed"]),
                "water_celsius": round(celsius, 1) if -10 < celsius < 60 else None,
            }
        return facts

    def close(self) -> None:
        self._map = None  # unmapped once no other thread reads it

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recording) and self._identity == other._identity

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_map": None}

    def _head(self) -> tuple[bytes, os.stat_result]:
        try:
            refuse_lfs_pointer(self.path)
            with self.path.open("rb") as file:
                head, stat = file.read(2048), self.path.stat()
        except OSError as error:
            raise FramegaugeError(f"{self.path} cannot be read: {reason(error)}.") from error
        if len(head) < 4 or not head.startswith(headers.MAGIC):
            cause = "it does not begin with DDF" if head else "it is empty"
            raise FramegaugeError(f"{self.path} is not an ARIS or DIDSON recording: {cause}.")
        if head[3] not in headers.LAYOUTS:
            raise FramegaugeError(
                f"{self.path} has format version {head[3]}; versions 3, 4 and 5 can be read."
            )
        return head, stat

    def _sizes(self, first: np.void) -> tuple[int, int]:
        samples = int((first if self.is_aris else self._file_header)["samples"])
        if not self.is_aris:
            beams = int(self._file_header["beams"])
            fault = None if beams in (48, 96) else f"it states {beams:,} beams, not 48 or 96"
        else:
            beams = BEAMS_OF_PING_MODE.get(int(first["ping_mode"]), 0)
            fault = None if beams else f"it states ping mode {first['ping_mode']}, not 1 to 12"
            if first["signature"] != ARIS_SIGNATURE:
                fault = "its first frame has no signature"
        if not fault and not 2 <= samples <= MAX_SAMPLES:
            fault = f"it states {samples:,} samples a beam, not 2 to {MAX_SAMPLES:,}"
        if fault:
            raise FramegaugeError(f"{self.path} is damaged: {fault}.")
        return samples, beams

    def _survey(self, spare: int) -> list[range]:
        name, stated = self.path.name, int(self._file_header["frames"])
        if spare:
            self.notes.append(
                f"{name} is cut off: its last frame has {spare:,} of {self._stride:,} bytes, and "
                "is left out."
            )
        if stated != self.frames:
            self.notes.append(
                f"{name}'s header gives a frame count of {stated:,}, but it holds "
                f"{counted(self.frames, 'whole frame')}."
            )
        if self._file_header["reverse"]:
            self.notes.append(f"{name} is flagged as reversed. Like Fisheye, we do not mirror it.")
        states = self._states()
        edges = [0, *(np.flatnonzero(states[1:] != states[:-1]) + 1).tolist(), self.frames]
        runs = list(map(range, edges, edges[1:]))
        for run in runs[1 : 1 + _MOST_TOLD]:
            if states[run.start] < 0:
                self.notes.append(
                    f"{name} has {counted(len(run), 'damaged frame')} from frame {run.start} on, "
                    "with a wrong signature or size."
                )
            elif states[run.start] != states[0] or states[run.start - 1] >= 0:
                with suppress(FramegaugeError):
                    self.notes.append(
                        f"{name}'s range window changes at frame {run.start}, to "
                        f"{self.window(run.start)}."
                    )
        return [run for run in runs if states[run.start] >= 0]

    def _states(self) -> np.ndarray:
        """For each frame a number that stands for its window; -1 if it is damaged."""
        all_ = np.ndarray(
            (self.frames,), self._layout, self._mapped(), self._first_byte, (self._stride,)
        )
        is_good = all_["signature"] == all_["signature"][0]
        if self.is_aris:
            modes = [mode for mode, beams in BEAMS_OF_PING_MODE.items() if beams == self.beams]
            is_good &= (all_["samples"] == self.samples) & np.isin(all_["ping_mode"], modes)
        windows = np.unique(np.stack(self._codes(all_), axis=1), axis=0, return_inverse=True)[1]
        return np.where(is_good, windows.ravel(), -1)

    def _codes(self, header: Any) -> list[Any]:
        if self.is_aris:
            return [header["delay_us"], header["period_us"]]
        return [header["start_code"], header["length_code"], header["transmit_mode"] & 1]

    def _mapped(self) -> mmap.mmap:
        if (mapped := self._map) is None:
            try:
                with self.path.open("rb") as file:
                    mapped = self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except (OSError, ValueError) as error:
                raise FramegaugeError(f"{self.path} cannot be read: {reason(error)}.") from error
        return mapped

    def _read(self, start: int, count: int) -> bytes:
        mapped = self._mapped()
        # Touching a page beyond the file's present end would kill the process.
        if start + count > min(len(mapped), mapped.size()):
            raise FramegaugeError(f"{self.path} has been cut off since it was opened.")
        return mapped[start : start + count]


def _time(seconds: float) -> str | None:
    """The sonar's clock carries no zone."""
    is_plausible = 0 < seconds < 1e10
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}" if is_plausible else None

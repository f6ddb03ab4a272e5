"""Where ARIS (version 5) and DIDSON (3 and 4) files keep what, and what it comes to in metres."""

from typing import NamedTuple

import numpy as np

MAGIC = b"DDF"
ARIS_SIGNATURE = 0x05464444
BEAMS_OF_PING_MODE = {
    mode: beams
    for modes, beams in (((1, 2), 48), ((3, 4, 5), 96), ((6, 7, 8), 64), ((9, 10, 11, 12), 128))
    for mode in modes
}
ARIS_MODELS = {0: "1800", 1: "3000", 2: "1200"}

# By whether the model is long-range and its windows classic; in metres.
_DIDSON_LENGTHS = {
    (False, False): (1.25, 2.5, 5, 10, 20, 40),
    (False, True): (1.125, 2.25, 4.5, 9, 18, 36),
    (True, False): (2.5, 5, 10, 20, 40, 70),
    (True, True): (2.25, 4.5, 9, 18, 36, 72),
}


def _fields(size: int, **fields: tuple[int, str]) -> np.dtype:
    offsets, kinds = zip(*fields.values(), strict=True)
    formats = [f"<{kind}" for kind in kinds]
    return np.dtype(
        {"names": list(fields), "offsets": list(offsets), "formats": formats, "itemsize": size}
    )


def _didson_frame(size: int) -> np.dtype:
    return _fields(
        size,
        clock_seconds=(4, "u4"),
        signature=(12, "u4"),
        transmit_mode=(48, "u4"),
        start_code=(52, "u4"),
        length_code=(56, "u4"),
        gain=(68, "u4"),
        configuration=(192, "u4"),
    )


FILE_HEADER = _fields(
    512,
    frames=(4, "u4"),
    fps=(8, "u4"),
    beams=(16, "u4"),
    samples=(24, "u4"),
    reverse=(40, "u4"),
    serial=(44, "u4"),
    note=(80, "S256"),
)
ARIS_FRAME = _fields(
    1024,
    index=(0, "u4"),
    clock_us=(4, "u8"),
    signature=(12, "u4"),
    sonar_clock_us=(20, "u8"),
    gain=(68, "u4"),
    water_celsius=(224, "f4"),
    ping_mode=(436, "u4"),
    high_frequency=(440, "u4"),
    period_us=(452, "u4"),
    fps=(460, "f4"),
    sound_speed=(464, "f4"),
    samples=(468, "u4"),
    delay_us=(476, "u4"),
    telephoto=(480, "u4"),
    system=(484, "u4"),
    serial=(488, "u4"),
    in_order=(516, "u4"),
)
# By version: the length of the file's header, and a frame's header.
LAYOUTS = {5: (1024, ARIS_FRAME), 4: (1024, _didson_frame(1024)), 3: (512, _didson_frame(256))}


class Window(NamedTuple):
    """The ranges that a frame's samples cover."""

    start_m: float
    sample_m: float
    samples: int

    @property
    def end_m(self) -> float:
        return self.start_m + self.sample_m * self.samples

    def __str__(self) -> str:
        return f"{self.start_m:.2f} to {self.end_m:.2f} m"


def aris_window(header: np.void) -> Window:
    """From the timing: the window that the header states assumes another speed of sound."""
    speed, delay, period = (float(header[key]) for key in ("sound_speed", "delay_us", "period_us"))
    if not (1000 <= speed <= 2000 and 1 <= period <= 1000 and delay <= 1_000_000):
        raise ValueError(
            f"a speed of sound of {speed:g} m/s, a sample period of {period:.0f} µs and a delay of "
            f"{delay:.0f} µs"
        )
    return Window(delay * 1e-6 * speed / 2, period * 1e-6 * speed / 2, int(header["samples"]))


def didson_window(header: np.void, version: int, serial: int, samples: int) -> Window:
    """By the table of window codes, with the figures of the readers that the maker's led to."""
    start, code = int(header["start_code"]), int(header["length_code"])
    if code > 3 or start > 255:
        raise ValueError(f"the window codes {start} and {code}")
    is_low = not header["transmit_mode"] & 1
    is_early = 0 < serial < 19
    is_classic = is_early or bool(header["configuration"] & 1)
    is_long = serial == 15 or (not is_early and bool(header["configuration"] & 2))
    length = _DIDSON_LENGTHS[is_long, is_classic][code + 2 * is_low]
    length = 0.83 if (version, length) == (3, 1.25) else length
    return Window(
        start * (0.375 if is_classic else 0.419) * (1 + is_low), length / samples, samples
    )

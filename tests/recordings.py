"""Sonar files packed field by field from the published layouts, and the formula in plain NumPy."""

import json
import struct

import numpy as np
from scipy.ndimage import convolve1d

PING_MODES = {48: 1, 96: 3, 64: 6, 128: 9}


def echoes(count, samples=120, beams=48, seed=0):
    return np.random.default_rng(seed).integers(40, 160, (count, samples, beams), dtype="u1")


def _packed(size, *fields):
    header = bytearray(size)
    for offset, kind, value in fields:
        struct.pack_into(f"<{kind}", header, offset, value)
    return bytes(header)


def write_aris(path, frames, stated=None, changes=None, **settings):
    """`changes` has other settings for some frames, by number."""
    usual = {"delay": 2000, "period": 20, "speed": 1470, "system": 0, "telephoto": 0}
    usual |= {"signature": 0x05464444, "in_order": 1, **settings}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(
            _packed(1024, (0, "4s", b"DDF\5"), (4, "I", len(frames) if stated is None else stated))
        )
        for number, frame in enumerate(frames):
            now = usual | (changes or {}).get(number, {})
            fields = [(0, "I", number), (12, "I", now["signature"]), (460, "f", 7.5)]
            fields += [(436, "I", PING_MODES[frame.shape[1]]), (468, "I", len(frame))]
            fields += [(452, "I", now["period"]), (464, "f", now["speed"])]
            fields += [(476, "I", now["delay"]), (480, "I", now["telephoto"])]
            fields += [(484, "I", now["system"]), (516, "I", now["in_order"])]
            file.write(_packed(1024, *fields) + frame.tobytes())
    return path


def write_didson(path, frames, version, start_code=5, length_code=3, high=1, classic=0):
    file_size, frame_size = {3: (512, 256), 4: (1024, 1024)}[version]
    fields = [(0, "4s", b"DDF" + bytes([version])), (4, "I", len(frames)), (8, "I", 7)]
    fields += [(16, "I", frames.shape[2]), (24, "I", frames.shape[1]), (44, "I", 300)]
    header = _packed(
        frame_size,
        (48, "I", high),
        (52, "I", start_code),
        (56, "I", length_code),
        (192, "I", classic),
    )
    path.write_bytes(_packed(file_size, *fields) + b"".join(header + f.tobytes() for f in frames))
    return path


def write_fisheye(path, name, start, end, boxes):
    frames = [
        {"frame_num": number, "fish": [{"fish_id": 0, "bbox": box} for box in found]}
        for number, found in boxes.items()
    ]
    clip = {"aris_filename": name, "start_frame": start, "end_frame": end, "frames": frames}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(clip))
    return path


def three_channels(fans, background=None):
    blurred = fans.astype(float)
    for axis in (1, 2):
        blurred = convolve1d(blurred, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="mirror")
    moving = blurred - blurred[:background].mean(axis=0)
    z = (moving / np.abs(moving[:background]).max()).clip(-1, 1)
    planes = fans[:-1], (z[:-1] + 1) / 2 * 255, np.abs(np.diff(z, axis=0)) / 2 * 255
    return np.stack(planes, axis=-1).astype("u1")

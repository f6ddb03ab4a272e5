"""The ffmpeg command that writes what our encoder writes."""

import os
import shlex
import subprocess

from ..encoding import Encoding
from ..picture import size_comment
from ..pyav import is_full_range
from .encoder import encoder_options, padded_size, pixel_layout


def ffmpeg_arguments(
    inputs: list[str], size_wh: tuple[int, int], encoding: Encoding, out: str, keeps_samples: bool
) -> list[str]:
    """It goes through RGB only where we do, and never overwrites a file."""
    width, _ = padded_size(size_wh, pixel_layout(encoding))
    options = [
        word
        for key, value in encoder_options(encoding, width).items()
        for word in (f"-{key}:v", value)
    ]
    conversion = [] if keeps_samples else _through_rgb(size_wh, encoding)
    return [
        *("ffmpeg", "-n", *inputs, "-map", "0:V:0", "-fps_mode", "passthrough", *conversion),
        *("-c:v", encoding.traits.encoder, *options, f"./{out}"),
    ]


def _through_rgb(size_wh: tuple[int, int], encoding: Encoding) -> list[str]:
    layout = pixel_layout(encoding)
    width, height = padded_size(size_wh, layout)
    colour_range = "pc" if is_full_range(layout) else "tv"
    filters, tags = ["format=rgb24"], []
    if (width, height) != size_wh:
        edges = f"right={width - size_wh[0]}:bottom={height - size_wh[1]}"
        filters += [f"pad={width}:{height}", f"fillborders={edges}:mode=smear"]
        tags += ["-metadata", f"comment={size_comment(*size_wh)}"]
    if not layout.is_rgb:
        filters.append(f"scale=flags=bilinear:out_color_matrix=bt601:out_range={colour_range}")
    filters += [
        f"format={layout.name}",
        f"setparams=range={colour_range}:colorspace={'gbr' if layout.is_rgb else 'smpte170m'}"
        ":color_primaries=bt709:color_trc=iec61966-2-1",
    ]
    return ["-vf", ",".join(filters), *tags]


def shell_line(arguments: list[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)

"""An encoding in LeRobot's own terms."""

import json

from ...base.steps import Record
from ...video.depth import CODES, DepthScale
from ...video.encode.encoder import encoder_options, padded_size, pixel_layout
from ...video.encoding import Encoding
from ...video.sizes import size_label
from ..facts import SourceFacts
from .source import LeRobotSource

DEFAULT = Encoding.of("av1", gop=2, crf=30)
DEPTH_DEFAULT = Encoding.of("hevc", pix_fmt=CODES, gop=2, crf=0)
_VCODECS = {
    "av1": "libsvtav1",
    **{name: name for name in ("h264", "hevc", "h264_nvenc", "hevc_nvenc", "h264_qsv")},
    **{name: name for name in ("h264_videotoolbox", "hevc_videotoolbox")},
}


def is_lerobot(facts: SourceFacts) -> bool:
    return facts["kind"] == LeRobotSource.kind


def can_hold(encoding: Encoding) -> bool:
    """Whether a camera of a dataset can be rewritten in that codec."""
    return not encoding.traits.is_still and encoding.codec != "ffv1"


def can_hold_recording(encoding: Encoding) -> bool:
    """A new dataset can also have PNG images, as LeRobot writes them when it is to lose nothing."""
    return can_hold(encoding) or encoding.codec == "png"


def padding_refusal(encoding: Encoding, size_wh: tuple[int, int]) -> str | None:
    """What to say after the name of a camera whose frames, of that size, would be padded."""
    stored_wh = encoding.stored_wh(size_wh)
    if encoding.traits.is_still or padded_size(stored_wh, pixel_layout(encoding)) == stored_wh:
        return None
    verb, other = (
        ("is", "") if stored_wh == size_wh else ("would be", ", or a size with even sides")
    )
    return (
        f"{verb} {size_label(stored_wh)}, which {encoding.pix_fmt} cannot hold without padding "
        f"that LeRobot would not remove. Use yuv444p{other}."
    )


def recorded_settings(encoding: Encoding, is_depth: bool) -> Record:
    """By the names of LeRobot's encoder options."""
    speed = encoding.speed
    # LeRobot cannot load the frames just before a keyframe of x265's default open GOP.
    x265 = "lossless=1:open-gop=0" if is_depth and encoding.crf == 0 else "open-gop=0"
    extra = {"x265-params": x265} if encoding.codec == "hevc" else {}
    if encoding.traits.is_nvenc and "bf" in encoder_options(encoding):
        extra["bf"] = "0"
    if encoding.fast_decode and encoding.codec == "h264":  # LeRobot's own switch sets only the tune
        extra |= {
            key: one for key, one in encoding.traits.fast_decode_options.items() if key != "tune"
        }
    return {
        "pix_fmt": encoding.pix_fmt,
        "g": encoding.gop,
        "crf": encoding.crf,
        "preset": int(speed) if speed and speed.isdecimal() else speed,
        # A level for SVT-AV1, and a switch for the others.
        "fast_decode": (2 if encoding.codec == "av1" else 1) if encoding.fast_decode else 0,
        "extra_options": extra,
    }


def recording_options(encoding: Encoding, depth: DepthScale | None) -> tuple[list[str], str]:
    """The options of `lerobot-record` 0.7, if it can record so; and a sentence on that."""
    if encoding.size:
        return [], (
            "LeRobot records at the size that the camera gives and cannot resize, so convert the "
            "dataset afterwards."
        )
    if encoding.codec == "png":
        return ["--dataset.video=false"], "LeRobot records PNG images, for all cameras, with:"
    if encoding.codec not in _VCODECS:
        return [], f"LeRobot cannot record {encoding.traits.label}: it takes AV1, H.264 and HEVC."
    settings = {"vcodec": _VCODECS[encoding.codec], **recorded_settings(encoding, bool(depth))}
    if depth and depth != DepthScale():
        settings |= {name: json.dumps(value) for name, value in depth._asdict().items()}
    if not settings["fast_decode"]:
        del settings["fast_decode"]
    extra = settings.pop("extra_options")
    settings |= {"extra_options": json.dumps(extra)} if extra else {}
    prefix = f"--dataset.{'depth' if depth else 'rgb'}_encoder"
    options = [
        f"{prefix}.{name}={'null' if value is None else value}"
        for name, value in settings.items()
        if value is not None or name in ("g", "crf")
    ]
    if encoding.traits.is_nvenc:
        return options, (
            "LeRobot gives NVENC this CRF as a constant QP, which is not what was measured, so "
            "size and quality will differ. The nearest options of lerobot-record 0.7:"
        )
    return options, "To record so, give lerobot-record 0.7 (older ones cannot set GOP and CRF):"

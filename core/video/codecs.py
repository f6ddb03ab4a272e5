"""The codecs on offer. A new one is one row of `CODECS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..base.errors import FramegaugeError

_X26X_SPEEDS = (
    *("ultrafast", "superfast", "veryfast", "faster", "fast"),
    *("medium", "slow", "slower", "veryslow", "placebo"),
)


def _numbers(first: int, last: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(first, last + 1))


@dataclass(frozen=True)
class Codec:
    name: str
    label: str
    encoder: str  # FFmpeg's name for a video codec, Pillow's for stills
    suffix: str
    settings: frozenset[str]  # which of `encoding.SETTINGS` apply
    crf_range: range = range(0)
    crf_options: tuple[str, ...] = ("crf",)
    speeds: tuple[str, ...] = ()
    speed_option: str = "preset"
    usual_speed: str | None = None  # taken when the user names none
    options: Mapping[str, str] = field(default_factory=dict)
    fast_decode_options: Mapping[str, str] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    hardware: bool = False

    @property
    def is_still(self) -> bool:
        return "gop" not in self.settings

    @property
    def depends_on_rate(self) -> bool:
        """At one CRF, x264 and x265 spend more on each frame at a lower rate. Hardware may too."""
        return self.name.startswith(("h264", "hevc"))

    @property
    def is_nvenc(self) -> bool:
        return self.encoder.endswith("_nvenc")


_ANY = frozenset({"size"})
_VIDEO = _ANY | {"pix_fmt", "gop", "crf", "speed"}
_TUNABLE = _VIDEO | {"fast_decode"}

_SOFTWARE = (
    Codec(
        name="h264",
        label="H.264",
        encoder="libx264",
        suffix=".mp4",
        settings=_TUNABLE,
        crf_range=range(52),
        speeds=_X26X_SPEEDS,
        # By default x264 spends more on a frame that is shown for longer. A model sees each once.
        options={"x264-params": "force-cfr=1"},
        # Bits that are spent to please the eye take time to decode too.
        fast_decode_options={"tune": "fastdecode", "aq-mode": "0", "psy": "0"},
        aliases=("x264", "avc", "h.264"),
    ),
    Codec(
        name="hevc",
        label="HEVC",
        encoder="libx265",
        suffix=".mp4",
        settings=_TUNABLE,
        crf_range=range(52),
        speeds=_X26X_SPEEDS,
        # x265's default open GOP makes several loaders fail just before each keyframe.
        options={"x265-params": "open-gop=0:log-level=none"},
        fast_decode_options={"tune": "fastdecode"},
        aliases=("x265", "h265", "h.265"),
    ),
    Codec(
        name="av1",
        label="AV1",
        encoder="libsvtav1",
        suffix=".mp4",
        settings=_TUNABLE,
        crf_range=range(1, 64),  # FFmpeg takes 0 for "not set"
        speeds=_numbers(0, 13),
        usual_speed="12",
        fast_decode_options={"svtav1-params": "fast-decode=2"},
        aliases=("svtav1", "svt-av1"),
    ),
    Codec(
        name="vp9",
        label="VP9",
        encoder="libvpx-vp9",
        suffix=".mp4",
        settings=_VIDEO,
        crf_range=range(64),
        speeds=_numbers(0, 8),
        speed_option="cpu-used",
        options={"b": "0", "row-mt": "1"},  # no bitrate: CRF alone rules
    ),
    Codec("ffv1", "FFV1", "ffv1", ".mkv", _ANY | {"pix_fmt", "gop"}),
    Codec("png", "PNG", "PNG", ".png", _ANY),
    Codec("jpeg", "JPEG", "JPEG", ".jpg", _ANY | {"pix_fmt", "quality"}, aliases=("jpg",)),
    Codec("webp", "WebP", "WEBP", ".webp", _ANY | {"quality"}, aliases=("libwebp",)),
)

# CRF stands for each vendor's own constant-quality setting.
_VENDORS: tuple[tuple[str, str, tuple[str, ...], range, dict[str, str], tuple[str, ...]], ...] = (
    ("nvenc", "NVENC", ("cq",), range(1, 52), {"rc": "vbr"}, tuple(f"p{n}" for n in range(1, 8))),
    ("qsv", "Quick Sync", ("global_quality",), range(1, 52), {}, _X26X_SPEEDS[2:9]),
    ("amf", "AMF", ("qp_i", "qp_p"), range(52), {"rc": "cqp"}, ("speed", "balanced", "quality")),
    ("videotoolbox", "VideoToolbox", (), range(0), {}, ()),
)
_HARDWARE = tuple(
    Codec(
        name=f"{base.name}_{vendor}",
        label=f"{base.label} ({label})",
        encoder=f"{base.name}_{vendor}",
        suffix=".mp4",
        settings=_VIDEO,
        crf_range=crf_range,
        crf_options=crf_options,
        speeds=speeds,
        options=options,
        hardware=True,
    )
    for vendor, label, crf_options, crf_range, options, speeds in _VENDORS
    for base in _SOFTWARE[:3]
)

CODECS = {codec.name: codec for codec in _SOFTWARE + _HARDWARE}


def codec_named(name: str) -> Codec:
    wanted = name.strip().lower()
    for codec in CODECS.values():
        if wanted in (codec.name, codec.encoder, *codec.aliases):
            return codec
    raise FramegaugeError(
        f"There is no codec {name!r}. Choose from {', '.join(codec.name for codec in _SOFTWARE)}, "
        "or a hardware encoder such as h264_nvenc."
    )

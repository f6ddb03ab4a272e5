"""From what was measured to the `transcode` that writes it, and to ffmpeg's command."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ...base.options import declared
from ...base.steps import Record
from ...jobs.transcode import LEROBOT, per_camera_text
from ...jobs.transcode.settings import own_options
from ...reports.scripts import program
from ...sources.corrections import RGB
from ...sources.episodes import short_camera
from ...sources.hub_location import without_commit
from ...sources.lerobot.recording import can_hold, can_hold_recording, is_lerobot
from ...sources.opening import is_robot
from ...sources.options import Interpretation, Sonar
from ...sources.parquet import ParquetSource
from ...sources.source import FALLBACK_FPS
from ...sources.video import VideoSource
from ...sources.videos import VideosSource
from ...video.encode.command import ffmpeg_arguments, shell_line
from ...video.encode.samples import SampleFormat
from ...video.encoding import Encoding
from ...video.sizes import size_text
from .limits import DEPTH_RMSE, Limits
from .rows import EncodingRow
from .spec import Check, ReferenceFacts, frames_in, seen_wh

# Their CRF means the same in every build. SVT-AV1's has moved by several dB between releases.
_STEADY_CODECS = ("h264", "hevc")


class Promise(NamedTuple):
    """What one camera, or a source without cameras, is expected to come to in an encoding."""

    encoding: Encoding
    frames: int
    bytes: int
    source_bytes: int
    psnr: float
    depth_rmse: float | None
    limits: Limits

    @classmethod
    def checked(cls, check: Check, limits: Limits) -> "Promise":
        encoding = EncodingRow.from_records(check["row"]).encoding
        whole = {name: check["whole"][name] for name in cls._fields[1:-1]}
        return cls(encoding, limits={**limits, **check.get("limits", {})}, **whole)

    @classmethod
    def projected(
        cls, rows: Sequence[EncodingRow], facts: ReferenceFacts, limits: Limits
    ) -> "Promise":
        """From its rows on some frames, as if the rest were alike."""
        frames, total = (
            [row.frames for row in rows],
            frames_in(facts),
        )
        scale, squares = total / sum(frames), [(row.depth_rmse or 0) ** 2 for row in rows]
        return cls(
            rows[0].encoding,
            total,
            round(scale * sum(row.bytes for row in rows)),
            round(scale * sum(row.bytes / row.size_vs_source for row in rows)),
            fmean([row.psnr for row in rows], frames),
            None if rows[0].depth_rmse is None else fmean(squares, frames) ** 0.5,
            limits,
        )

    def record(self) -> Record:
        return {name: getattr(self, name) for name in self._fields[1:-1]}

    def terms(self) -> Record:
        """For `transcode`'s option `promised`."""
        name, limit = (
            ("psnr", "min_psnr") if self.depth_rmse is None else (DEPTH_RMSE, "max_depth_rmse")
        )
        terms = {name: round(getattr(self, name), 2), "bytes": self.bytes}
        return terms | ({limit: self.limits[name]} if name in self.limits else {})


Promises = Mapping[str | None, Promise]  # by camera


def becomes_lerobot(facts: ReferenceFacts) -> bool:
    """Whether `transcode` writes it as a LeRobot dataset."""
    return is_lerobot(facts) or is_robot(facts)


def can_transcode(facts: ReferenceFacts, encoding: Encoding) -> bool:
    if is_robot(facts):
        return can_hold_recording(encoding)
    if facts["kind"] == ParquetSource.kind:
        return not Path(facts["path"]).is_dir()
    return can_hold(encoding) or not is_lerobot(facts)


def transcode_options(
    facts: ReferenceFacts, encodings: Mapping[str | None, Encoding], promises: Promises
) -> Record:
    """Those of a `TranscodeRequest`, for those cameras only."""

    def brief(camera: str | None) -> str | None:
        name = camera and short_camera(camera)
        namesakes = [key for key in facts.get("cameras", []) if f".{key}".endswith(f".{name}")]
        return name if len(namesakes) == 1 else camera

    first = next(iter(encodings.values()))
    others = {
        brief(camera): own_options(one, first) for camera, one in encodings.items() if one != first
    }
    has_rate = is_lerobot(facts) or _is_video(facts)
    options = first.options | {name: facts.get(name) for name in declared(Sonar)}
    options |= _interpretation(facts)
    is_whole = is_robot(facts) and len(encodings) == len(facts["cameras"])
    # A recording that states no rate gets its real one only now.
    assumed = {"fps": FALLBACK_FPS} if is_robot(facts) and not facts["fps"] else {}
    terms = {brief(camera): one.terms() | assumed for camera, one in promises.items()}
    options |= {
        "to": LEROBOT if is_robot(facts) else None,
        "train_size": _scored_at(facts, encodings) if promises else None,
        "fps": None if has_rate else facts["fps_fraction"],
        "camera": None if is_whole else ",".join(filter(None, map(brief, encodings))) or None,
        "per_camera": per_camera_text(others) or None,
        "promised": per_camera_text(terms) or None,
    }
    return {name: value for name, value in options.items() if value is not None}


def _interpretation(facts: ReferenceFacts) -> Record:
    """The options of `Interpretation`, where the study did not read it as its layout says."""
    usual = {"colours": facts.get("layout_colours", RGB), "turn": facts.get("layout_turn", 0)}
    read = {name: facts.get(name) for name in declared(Interpretation)}
    return {name: value for name, value in read.items() if value not in (None, usual.get(name))}


def _scored_at(facts: ReferenceFacts, encodings: Mapping[str | None, Encoding]) -> str | None:
    """Where that is not the stored size, at which `transcode` would score."""
    is_stated = "train_wh" in facts or any(one.size for one in encodings.values())
    return size_text(seen_wh(facts)) if is_stated else None


def transcode_command(facts: ReferenceFacts, promises: Promises) -> str | None:
    encodings = {camera: promise.encoding for camera, promise in promises.items()}
    if not all(can_transcode(facts, encoding) for encoding in encodings.values()):
        return None
    written = dict(encodings)
    if is_robot(facts):  # whose other cameras cannot be copied, and are not to be lost
        first = next(iter(encodings.values()))
        written |= {camera: first for camera in facts["cameras"] if camera not in written}
    options = transcode_options(facts, written, promises)
    options |= {"fps": "RATE"} if is_robot(facts) and not facts["fps"] else {}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    out = f"--out={out_folder(facts, encodings)}"
    return shell_line([program(), "transcode", facts["location"], out, *flags])


def out_folder(facts: ReferenceFacts, encodings: Mapping[str | None, Encoding]) -> str:
    name = re.split(r"[/\\]", without_commit(facts["location"]))[-1]
    name = name if is_lerobot(facts) else Path(name).stem.replace(":", "-")
    if facts["name"].startswith(facts["path"]):  # another source of the run has its name
        name = f"{Path(facts['path']).parent.name}-{name}"
    return f"./{name}-{folder_ending(encodings)}"


def folder_ending(encodings: Mapping[str | None, Encoding]) -> str:
    return "+".join(dict.fromkeys(one.slug for one in encodings.values()))


def ffmpeg_command(
    facts: ReferenceFacts, encoding: Encoding, inputs: list[str] | None, clips: int
) -> str | None:
    """Where ffmpeg writes what was measured, or where `transcode` cannot write it at all."""
    # It knows nothing of 12-bit codes or a dataset's tables, and its JPEG is not Pillow's.
    if "depth_scale" in facts or becomes_lerobot(facts) or encoding.traits.is_still:
        return None
    if encoding.size:  # nor is its bilinear filter torchvision's
        return None
    record = facts.get("sample_format")
    keeps_samples = record is not None and SampleFormat.from_record(record).fits(encoding)
    is_alike = encoding.codec in _STEADY_CODECS and clips == 1 and (inputs or not _is_video(facts))
    if not is_alike and can_transcode(facts, encoding):
        return None
    steps, stem = [], Path(facts["path"]).stem
    if inputs is None:
        frames = f"./{stem}-{facts['fingerprint'][:8]}-frames"
        fps = Fraction(facts["fps_fraction"] or FALLBACK_FPS)
        reading = [f"--{key}={facts.get(key)}" for key in declared(Sonar) if facts.get(key)]
        reading += [f"--{key}={value}" for key, value in _interpretation(facts).items()]
        steps.append([program(), "frames", facts["path"], "--out", frames, *reading])
        inputs = ["-framerate", str(fps), "-i", f"{frames.replace('%', '%%')}/%06d.png"]
        inputs += ["-frames:v", str(facts["total_frames"])]
    out, size_wh = (
        f"{stem}-{encoding.slug}{encoding.traits.suffix}",
        (facts["width"], facts["height"]),
    )
    steps.append(ffmpeg_arguments(inputs, size_wh, encoding, out, keeps_samples))
    return " && ".join(map(shell_line, steps))


def _is_video(facts: ReferenceFacts) -> bool:
    return facts["kind"] in (VideoSource.kind, VideosSource.kind)

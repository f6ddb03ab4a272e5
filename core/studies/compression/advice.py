"""A finished recommendation in words, with the command that applies it."""

import re
import shutil
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ...base.text import counted, human_bytes
from ...sources.hub_location import without_commit
from ...sources.lerobot.recording import is_lerobot
from ...sources.parquet import ParquetSource
from ...sources.source import FALLBACK_FPS
from ...sources.video import VideoSource
from ...video.depth import CODES, DepthScale
from ...video.encode.command import ffmpeg_arguments, shell_line
from ...video.encoding import Encoding
from .rows import EncodingRow
from .search import LOAD, amount, limit_label, missed
from .spec import RecommendSpec, ReferenceFacts, Summary
from .verdict import describe_row


@dataclass(frozen=True)
class Advice:
    best: EncodingRow | None
    nearest: EncodingRow | None
    binding: list[str]  # the limits that the nearest miss breaks
    encodes: int
    projected_bytes: int | None  # of the whole source, in the best encoding
    command: str | None
    sentences: list[str]


def advice_of(spec: RecommendSpec, summary: Summary, rows: list[EncodingRow]) -> Advice:
    by_slug = {row.encoding.slug: row for row in rows}
    best, nearest = by_slug.get(summary["best"] or ""), by_slug.get(summary["nearest"] or "")
    limits, facts = spec.limits, next(iter(summary["sources"].values()))
    encodes = sum(row.bytes is not None for row in rows)
    wanted = " and ".join(amount(name, least) for name, least in limits.items())
    if best is None:
        binding = missed(nearest, limits) if nearest else []
        sentences = (
            [f"Nothing reaches {wanted}.", _why_not(nearest, binding, facts)]
            if nearest
            else [f"No encoding could be measured: {rows[0].error}"]
        )
        return Advice(None, nearest, binding, encodes, None, None, sentences)
    total = facts.get("dataset_frames", facts["total_frames"])  # all episodes of the camera
    projected, whole = (
        round(best.bytes * total / facts["frames"]),
        facts["camera"] or facts["name"],
    )
    sentences = [
        f"{describe_row(best)}: the smallest that reaches {wanted}.",
        f"All {counted(total, 'frame')} of {whole} would take about "
        f"{human_bytes(projected)}, {best.size_vs_source:.1%} of their present size. "
        f"The search took {counted(encodes, 'encode')} of {summary['grid_size']:,} possible.",
    ]
    if (too_far := beyond_codes(facts)) and any(one.pix_fmt == CODES for one in spec.ladders):
        sentences.append(f"{too_far} So HEVC was not searched.")
    elif best.zeros_lost:
        sentences.append(
            "Pixels without a reading do not count in the RMSE, and 12-bit codes give them one."
        )
    command = _command(best, facts, spec.ffmpeg_inputs)
    return Advice(best, None, [], encodes, projected, command, sentences)


def beyond_codes(facts: ReferenceFacts) -> str | None:
    """A sentence, if there is depth that 12-bit codes would clip, which `transcode` refuses."""
    if "depth_scale" not in facts:
        return None
    farthest, reach = facts["depth_range"][1], 1000 * DepthScale(*facts["depth_scale"]).depth_max
    if farthest <= reach:
        return None
    return f"{facts['name']} has a depth of {farthest:,} mm, and 12-bit codes end at {reach:,.0f}."


def _why_not(nearest: EncodingRow, binding: list[str], facts: ReferenceFacts) -> str:
    reached = " and ".join(amount(name, nearest[name], _style(name)) for name in binding)
    names = " and ".join(map(limit_label, binding))
    if nearest.depth_rmse is not None:
        exact = "Only its images keep it exactly" if is_lerobot(facts) else "ffv1 and png are exact"
        hint = f"12-bit codes round depth. {exact}."
        hint = "A shorter GOP or a larger RMSE would help." if binding == [LOAD] else hint
    elif binding == [LOAD]:
        hint = "A shorter GOP, another decoder or a lower quality limit would help."
    elif binding == ["agreement"] and nearest.precision != "fp32":
        hint = f"{nearest.precision} itself costs some agreement; try fp32."
    elif nearest.pix_fmt == "yuv420p":
        hint = "yuv420p halves the resolution of colour, which caps quality; try yuv444p."
    else:
        hint = "FFV1 in bgr0 is lossless."
    return (
        f"The limit on {names} binds: the nearest miss, {nearest.label}, reaches "
        f"{reached} ({nearest.pattern}, {nearest.decoder} decoder). {hint}"
    )


def _style(name: str) -> str:
    return ".4f" if name in ("ssim", "agreement") else ".2f"


def _program() -> str:
    """A virtual environment that is not activated has it off the PATH."""
    beside_python = shutil.which("framegauge", path=Path(sys.executable).parent)
    return "framegauge" if shutil.which("framegauge") or not beside_python else beside_python


def _transcode_command(encoding: Encoding, facts: ReferenceFacts) -> str:
    options = [f"--{key.replace('_', '-')}={value}" for key, value in encoding.options.items()]
    if "depth_scale" in facts and facts["camera"]:
        options.append(f"--camera={facts['camera']}")
    elif facts["fps_fraction"] and facts["kind"] != VideoSource.kind and not is_lerobot(facts):
        options.append(f"--fps={facts['fps_fraction']}")
    name = re.split(r"[/\\]", without_commit(facts["location"]))[-1]
    name = name if is_lerobot(facts) else Path(name).stem
    out = f"--out=./{name}-{encoding.slug}"
    return shell_line([_program(), "transcode", facts["location"], out, *options])


def _command(best: EncodingRow, facts: ReferenceFacts, inputs: list[str] | None) -> str | None:
    """None for colour stills: ffmpeg's JPEG and WebP settings do not mean what Pillow's do."""
    encoding, stem = best.encoding, Path(facts["path"]).stem
    if "depth_scale" in facts:  # ffmpeg knows nothing of 12-bit codes
        is_tables = facts["kind"] == ParquetSource.kind and Path(facts["path"]).is_dir()
        return None if is_tables else _transcode_command(encoding, facts)
    if encoding.traits.is_still:
        return None
    if is_lerobot(facts):  # ffmpeg would not keep the dataset's tables in step
        return _transcode_command(encoding, facts)
    steps = []
    if inputs is None:
        frames = f"./{stem}-{facts['fingerprint'][:8]}-frames"
        fps = Fraction(facts["fps_fraction"] or FALLBACK_FPS)
        keys = ("camera", "view", "beams", "background")
        reading = [f"--{key}={facts.get(key)}" for key in keys if facts.get(key)]
        steps.append([_program(), "frames", facts["path"], "--out", frames, *reading])
        inputs = ["-framerate", str(fps), "-i", f"{frames.replace('%', '%%')}/%06d.png"]
        inputs += ["-frames:v", str(facts["total_frames"])]
    out = f"{stem}-{encoding.slug}{encoding.traits.suffix}"
    steps.append(ffmpeg_arguments(inputs, (facts["width"], facts["height"]), encoding, out))
    return " && ".join(map(shell_line, steps))

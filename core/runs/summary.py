"""A run in plain text, for the terminal and the reports to lay out."""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.events import Record
from ..base.text import counted, human_bytes
from ..models.placement import runs_on
from ..sources.hub_location import commit_in
from ..sources.source import summary_line
from ..studies.columns import encoding_of
from ..studies.loaders.columns import SETTING
from ..studies.verdict import factor_with_interval
from .store import Run

Numbers = dict[str, tuple[str, str]]  # a title's column and format

_SWEEP_NUMBERS = {
    "× smaller": ("compression_factor", ".1f"),
    "PSNR dB": ("psnr", ".2f"),
    "SSIM": ("ssim", ".4f"),
    "VMAF": ("vmaf", ".1f"),
    "depth RMSE": ("depth_rmse", ".2f"),
    "p99": ("depth_p99", "d"),
    "max": ("depth_max_error", "d"),
    "zeros lost": ("zeros_lost", ",d"),
    "RMSE echo": ("rmse_echo", ".2f"),
    "foreground": ("rmse_foreground", ".2f"),
    "motion": ("rmse_motion", ".2f"),
    "RMSE in boxes": ("rmse_boxes", ".2f"),
    "the rest": ("rmse_rest", ".2f"),
    "agreement": ("agreement", ".3f"),
    "load ms": ("load_ms", ".2f"),
}
_PRECISION_NUMBERS = {
    "agreement": ("agreement", ".3f"),
    "AP": ("ap", ".1f"),
    "8-bit share": ("int8_share", ".2f"),
    "ms": ("latency_ms", ".2f"),
    "p95 ms": ("latency_ms_p95", ".2f"),
    "end to end ms": ("end_to_end_ms", ".1f"),
}


class Table(NamedTuple):
    header: list[str]
    lines: list[list[str]]
    text_columns: int  # these come first; the rest are numbers


def sweep_table(rows: list[Record], conditions: Sequence[str]) -> Table:
    keys = [*conditions, *(["precision"] if any(row["precision"] for row in rows) else [])]
    words = [[*(row[key] for key in keys), encoding_of(row).label] for row in rows]
    speeds = [_trouble(row) or factor_with_interval(row) for row in rows]
    return _table(
        rows, [*keys, "encoding"], words, _SWEEP_NUMBERS, "load speed × PNG (95%)", speeds
    )


def precision_table(rows: list[Record]) -> Table:
    words = [[row["model"], row["precision"]] for row in rows]
    speeds = list(map(_speedup, rows))
    return _table(
        rows, ["model", "precision"], words, _PRECISION_NUMBERS, "speed × FP32 (95%)", speeds
    )


def loaders_table(rows: list[Record]) -> Table:
    numbers = {
        "images/s": ("images_per_second", ",.0f"),
        "max error": ("max_error", "d"),
        "mean error": ("mean_error", ".2f"),
        "agreement": ("agreement", ".3f"),
    }
    titles = ["variant", "workers", "batch", "instances"]
    words = [[str(row[key]) for key in ("variant", *SETTING)] for row in rows]
    return _table(rows, titles, words, numbers, "× PIL (95%)", list(map(_speedup, rows)))


def _speedup(row: Record) -> str:
    span = "{speedup:.2f} ({speedup_low:.2f}–{speedup_high:.2f})"
    return _trouble(row) or (span.format_map(row) if row["speedup"] else "–")


def job_table(rows: list[Record]) -> Table:
    numbers = {
        "frames": ("frames", ",d"),
        "flow pairs": ("flow_frames", ",d"),
        "boxes": ("boxes", ",d"),
        "PSNR dB": ("psnr", ".1f"),
        "depth RMSE": ("depth_rmse", ".2f"),
    }
    outcomes = [_trouble(row) or ("skipped" if row["skipped"] else "written") for row in rows]
    return _table(rows, ["file"], [[row["item"]] for row in rows], numbers, "outcome", outcomes)


def _table(
    rows: list[Record],
    titles: list[str],
    words: list[list[str]],
    numbers: Numbers,
    last_title: str,
    last: list[str],
) -> Table:
    present = {
        title: one for title, one in numbers.items() if any(row[one[0]] is not None for row in rows)
    }
    lines = [
        [
            *start,
            "–" if row["bytes"] is None else human_bytes(row["bytes"]),
            *(
                "–" if row[key] is None else format(row[key], style)
                for key, style in present.values()
            ),
            end,
        ]
        for row, start, end in zip(rows, words, last, strict=True)
    ]
    return Table([*titles, "size", *present, last_title], lines, len(titles))


def _trouble(row: Record) -> str | None:
    return None if row["status"] == "ok" else f"{row['status']}: {row['error']}"


def provenance(run: Run) -> list[str]:
    """What was measured, and on what."""
    facts = [
        f"{name}: {summary_line(source)}; frames {source['start']} to "
        f"{source['start'] + source['frames'] - 1}; fingerprint {source['fingerprint'][:16]}"
        + (f"; hub commit {source['revision']}" if source.get("revision") else "")
        for name, source in run.summary.get("sources", {}).items()
    ]
    location = (run.spec.get("source") or {}).get("location", "")
    if commit := run.spec.get("revision") or commit_in(location):
        facts.append(f"{run.spec['name']}: hub commit {commit}")
    if machine := run.summary.get("machine"):
        versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
        facts += [
            f"{machine['processor']}, {machine['cores']} cores, {machine['system']}",
            versions,
        ]
    placed = [*run.summary.get("judged", {}).values(), run.summary.get("model")]
    facts += dict.fromkeys(runs_on(one) for one in placed if one)
    if run.is_job:
        crew = run.spec["crew"]
        where = f" of the cluster {crew['scheduler']}" if crew["scheduler"] else ""
        return [*facts, f"Run {run.id}, {counted(crew['workers'], 'worker')}{where}"]
    if run.kind == "loaders":
        material = run.summary.get("material")
        facts += (
            ["{images:,} images; fingerprint {fingerprint:.16}".format_map(material)]
            if material
            else []
        )
        task = "{task} at {size} pixels, {rounds} rounds".format_map(run.spec)
        return [*facts, f"Run {run.id}, {task}, one thread in each process"]
    if run.kind == "quantize":
        threads, batch = counted(run.spec["threads"], "thread"), run.spec["batch_size"]
        return [*facts, f"Run {run.id}, {threads}, batches of {batch}"]
    return [*facts, f"Run {run.id}, seed {run.spec['protocol']['seed']}, one decoding thread"]

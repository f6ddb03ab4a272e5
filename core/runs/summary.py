"""A run in plain text, for the terminal and the reports to lay out."""

from ..base.events import Record
from ..base.text import human_bytes
from ..sources.source import summary_line
from ..studies.columns import encoding_of
from ..studies.verdict import CONDITIONS, factor_with_interval
from .store import Run

_NUMBERS = {
    "× smaller": ("compression_factor", ".1f"),
    "PSNR dB": ("psnr", ".2f"),
    "SSIM": ("ssim", ".4f"),
    "VMAF": ("vmaf", ".1f"),
    "load ms": ("load_ms", ".2f"),
}


def summary_table(
    rows: list[Record], conditions: tuple[str, ...] = CONDITIONS
) -> tuple[list[str], list[list[str]]]:
    """A header and one line a row: the conditions, the encoding, then the numbers."""
    numbers = {
        title: spec
        for title, spec in _NUMBERS.items()
        if any(row[spec[0]] is not None for row in rows)
    }
    lines = [
        [
            *(row[key] for key in conditions),
            encoding_of(row).label,
            "–" if row["bytes"] is None else human_bytes(row["bytes"]),
            *(
                "–" if row[key] is None else format(row[key], style)
                for key, style in numbers.values()
            ),
            factor_with_interval(row)
            if row["status"] == "ok"
            else f"{row['status']}: {row['error']}",
        ]
        for row in rows
    ]
    return [*conditions, "encoding", "size", *numbers, "load speed × PNG (95%)"], lines


def provenance(run: Run) -> list[str]:
    """What was measured, and on what."""
    facts = [
        f"{name}: {summary_line(source)}; frames {source['start']} to "
        f"{source['start'] + source['frames'] - 1}; fingerprint {source['fingerprint'][:16]}"
        for name, source in run.summary.get("sources", {}).items()
    ]
    if machine := run.summary.get("machine"):
        versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
        facts += [
            f"{machine['processor']}, {machine['cores']} cores, {machine['system']}",
            versions,
        ]
    return [*facts, f"Run {run.id}, seed {run.spec['protocol']['seed']}, one decoding thread"]

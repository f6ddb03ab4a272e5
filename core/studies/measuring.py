"""Measures one encoding of one source: encode once, score once, time every way of reading it."""

import errno
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from ..base.errors import UnsupportedError, reason
from ..base.events import ItemDone, Record, Steps
from ..base.workspace import disk_bytes
from ..video.encoding import Encoding
from ..video.stored import open_encoding, stored_name, write_encoding
from .columns import COLUMNS
from .depth_quality import compare_depth
from .latency import Case, Timing, time_cases
from .quality import compare_frames, quality_columns, save_errors
from .reference import Reference
from .specs import Protocol


def item_key(reference: Reference, encoding: Encoding) -> str:
    return f"{reference.folder.name}/{encoding.slug}"


def encoded_path(reference: Reference, encoding: Encoding) -> Path:
    return reference.folder / stored_name(encoding)


def measure(
    reference: Reference, encoding: Encoding, protocol: Protocol, crashed: bool = False
) -> Steps[ItemDone]:
    """Yields the share done and the stage that begins. A failure becomes rows that say why."""
    path = encoded_path(reference, encoding)
    cases = [Case(path, *pair) for pair in product(protocol.patterns, protocol.decoders)]
    shared = dict.fromkeys(COLUMNS) | _identity(reference, encoding)
    timings: Sequence[Timing | Exception]
    try:
        if crashed:
            raise RuntimeError("A library crashed on this setting; see the run's worker.log.")
        yield 0.0, "encoding"
        shared |= _encode(reference, encoding, path)
        yield 0.45, "scoring"
        with open_encoding(path) as decoded:
            if reference.depth:
                errors, columns = compare_depth(
                    reference,
                    decoded,
                    reference.facts["depth_range"][1],
                    reference.facts["depth_blank"],
                )
            else:
                regions = reference.regions()
                errors = compare_frames(reference, decoded, protocol.vmaf, regions)
                columns = quality_columns(errors, reference.size_wh)
                columns |= regions.columns() if regions else {}
        save_errors(errors, path)
        shared |= columns
        yield 0.65, "timing"
        timings = list(time_cases(reference, cases, protocol.seed).values())
    except Exception as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise  # not this setting's fault: the run stops, and can be resumed
        timings = [error] * len(cases)
    return ItemDone(
        item_key(reference, encoding),
        [
            shared | {"pattern": case.pattern, "decoder": case.decoder} | outcome(timing)
            for case, timing in zip(cases, timings, strict=True)
        ],
        [timing.samples() if isinstance(timing, Timing) else {} for timing in timings],
    )


def outcome(timing: Timing | Exception) -> Record:
    if isinstance(timing, Timing):
        return {"status": "ok"} | timing.columns()
    status = "unsupported" if isinstance(timing, UnsupportedError) else "failed"
    return {"status": status, "error": reason(timing)}


def _identity(reference: Reference, encoding: Encoding) -> Record:
    facts = reference.facts
    shown = {
        key: facts[key] for key in ("camera", "episode", "frames", "width", "height", "png_bytes")
    }
    return {"source": facts["name"], **encoding.model_dump(), **shown}


def _encode(reference: Reference, encoding: Encoding, path: Path) -> Record:
    reference.keep_raw_copy()
    start = time.perf_counter()
    write_encoding(reference, reference.size_wh, reference.fps, encoding, path, reference.depth)
    seconds, size, facts = time.perf_counter() - start, disk_bytes(path), reference.facts
    return {
        # Relative to the run's folder, so that the workspace can move.
        "path": f"{reference.folder.name}/{path.name}",
        "bytes": size,
        "compression_factor": facts["png_bytes"] / size,
        "bits_per_pixel": 8 * size / (len(reference) * facts["width"] * facts["height"]),
        "encode_fps": len(reference) / seconds,
        "size_vs_source": size / facts["bytes"],
    }

"""`recommend` against the exhaustive grid: the size that it finds, and the encodes that it takes.

Nothing here is timed. The grid is every CRF of three codecs at three GOPs, 501 encodes a clip,
so both sides work on a short window of the two smallest clips.
"""

from pathlib import Path

from framegauge.core import open_source, recommend
from framegauge.core.studies.compression.measure.quality import compare_frames, with_quality
from framegauge.core.studies.compression.plan import SEARCHED_CODECS, SEARCHED_GOPS
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.search import ladder_of
from framegauge.core.video.grid import encodings_of
from framegauge.core.video.stored import open_encoding, write_encoding

from harness import clips, report, scratch_workspace

WINDOW = 48
LIMITS = (("psnr", 33), ("psnr", 39), ("ssim", 0.97))


def exhaustive(clip: Path, path: Path) -> list[EncodingRow]:
    with open_source(clip, frames=WINDOW) as source:
        frames, size_wh, rows = source[:], (source.width, source.height), []
    for base in encodings_of(codec=SEARCHED_CODECS, gop=SEARCHED_GOPS):
        for encoding in ladder_of(base):
            write_encoding(frames, size_wh, source.fps, encoding, path)
            with open_encoding(path) as decoded:
                row = EncodingRow(bytes=path.stat().st_size, width=size_wh[0], height=size_wh[1])
                rows.append(with_quality(row, compare_frames(frames, decoded)))
    return rows


def main() -> None:
    cases = {}
    with scratch_workspace() as scratch:
        for clip in clips("robot_*"):
            rows = exhaustive(clip, scratch / "grid.mp4")
            for measure, least in LIMITS:
                found = recommend(clip, frames=WINDOW, **{f"min_{measure}": least}).attrs
                smallest = min(row["bytes"] for row in rows if row[measure] >= least)
                cases[f"{clip.name}, {measure} {least}"] = {
                    "size_over_grids (target 1.05)": found["best"]["bytes"] / smallest,
                    "share_of_encodes (target 0.2)": found["encodes"] / len(rows),
                }
    report("recommend", cases)


if __name__ == "__main__":
    main()

"""`recommend` against the exhaustive grid: the size that it finds, and the encodes that it takes.

Nothing here is timed. The grid is all that the search covers by default, 1,084 encodes a clip, so
both sides work on the start of the two smallest clips, cut off as a video of its own.
"""

from pathlib import Path

from framegauge.core import kinds, open_source, recommend
from framegauge.core.studies.compression import RecommendRequest
from framegauge.core.studies.compression.measure.quality import compare_frames, with_quality
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.search import ladder_of
from framegauge.core.video.encode.samples import samples_in
from framegauge.core.video.stored import open_encoding, write_encoding

from clips import write_video
from harness import clips, report, scratch_workspace

WINDOW = 48
LIMITS = (("psnr", 33), ("psnr", 39), ("ssim", 0.97))


def exhaustive(clip: Path, path: Path) -> list[EncodingRow]:
    with open_source(clip) as source:
        frames, size_wh, rows = source[:], (source.width, source.height), []
    samples = samples_in(source.in_videos(range(len(source))))
    for base in kinds.plan(RecommendRequest(clip, min_psnr=1)).ladders:
        for encoding in ladder_of(base):
            write_encoding(frames, size_wh, source.fps, encoding, path, samples=samples)
            with open_encoding(path) as decoded:
                row = EncodingRow(bytes=path.stat().st_size, width=size_wh[0], height=size_wh[1])
                rows.append(with_quality(row, compare_frames(frames, decoded)))
    return rows


def main() -> None:
    cases = {}
    with scratch_workspace() as scratch:
        for whole in clips("robot_*"):
            clip = write_video(scratch / whole.name, open_source(whole)[:WINDOW], crf="10")
            rows = exhaustive(clip, scratch / "grid.mp4")
            for measure, least in LIMITS:
                found = recommend(clip, **{f"min_{measure}": least}).attrs
                smallest = min(row["bytes"] for row in rows if row[measure] >= least)
                cases[f"{clip.name}, {measure} {least}"] = {
                    "size_over_grids (target 1.05)": found["best"]["bytes"] / smallest,
                    "share_of_encodes (target 0.1)": (found["encodes"] + found["check_encodes"])
                    / len(rows),
                }
    report("recommend", cases)


if __name__ == "__main__":
    main()

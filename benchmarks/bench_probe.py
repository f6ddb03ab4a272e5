"""Whether the probe ranks encodings as a policy's error does, and what it costs.

Training the policies takes about 30 minutes of one core. Their errors are kept in the results
folder, under a checksum of the frames and of the training code, so a run goes on where one ended.
"""

import hashlib
import json
import tempfile
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pusht_policy
import torch
import zarr
from scipy.stats import sem, spearmanr, t

from framegauge.core import kinds
from framegauge.core.runs import control
from framegauge.core.studies.compression import SweepRequest
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.resize import resized
from framegauge.core.video.stored import open_encoding, stored_name, write_encoding

from harness import DATA, ROOT, report, scratch_workspace, watched

PUSHT, FPS = DATA / "robots" / "pusht.zarr", 10
SEEDS, FOLDS = 3, 5
ORIGINAL = "originals"
# The probe's design was chosen on these, which flatters it there.
KNOWN = [
    Encoding.of("h264", pix_fmt="yuv444p", crf=10),
    Encoding.of("h264", pix_fmt="yuv444p", crf=35),
    Encoding.of("h264", crf=10),
    Encoding.of("h264", crf=23),
    Encoding.of("h264", crf=35),
    Encoding.of("h264", crf=45),
    Encoding.of("av1", crf=30),
    Encoding.of("av1", crf=55),
    Encoding.of("hevc", crf=35),
    Encoding.of("jpeg", quality=30),
]
NEW = [
    Encoding.of("h264", pix_fmt="yuv444p", crf=10, size="48"),
    Encoding.of("h264", crf=23, size="32"),
    Encoding.of("h264", gop=40, crf=35),
    Encoding.of("h264", pix_fmt="gray", crf=23),
    Encoding.of("vp9", crf=50),
    Encoding.of("webp", quality=20),
]
ENCODINGS = KNOWN + NEW
GROUPS = {"all": ENCODINGS, "known": KNOWN, "new": NEW}
MEASURES = ("probe", "probe_error", 1), ("PSNR", "psnr", -1), ("cosine", "agreement", -1)
KEPT = ROOT / "benchmarks" / "results" / "probe-policies.json"


def recording():
    """Frames, actions, and each frame's episode."""
    root = zarr.open_group(PUSHT, mode="r")
    lengths = np.diff([0, *root["meta/episode_ends"][:]])
    episodes = np.repeat(np.arange(len(lengths)), lengths)
    return root["data/img"][:].astype(np.uint8), root["data/action"][:], episodes


def decoded(originals, encoding):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, stored_name(encoding))
        write_encoding(originals, (96, 96), Fraction(FPS), encoding, path, threads=1)
        with open_encoding(path) as frames:
            return np.stack([resized(frame, (96, 96)) for frame in frames])


def policy_errors():
    """By augmentation and encoding, one for each seed. Each seed holds out another fifth."""
    torch.set_num_threads(1)
    originals, actions, episodes = recording()
    stored = {ORIGINAL: originals} | {one.label: decoded(originals, one) for one in ENCODINGS}
    code = Path(pusht_policy.__file__).read_bytes()
    sums = {name: hashlib.sha256(code + one.tobytes()).hexdigest() for name, one in stored.items()}
    kept = json.loads(KEPT.read_bytes()) if KEPT.exists() else {}
    errors = {augments: {name: [] for name in stored} for augments in (False, True)}
    for seed, augments, name in product(range(SEEDS), errors, stored):
        if (key := f"{sums[name]} {seed} {augments}") not in kept:
            how = actions, episodes % FOLDS == seed, seed, augments
            kept[key] = pusht_policy.held_out_error(stored[name], originals, *how)
            KEPT.parent.mkdir(exist_ok=True)
            KEPT.write_text(json.dumps(kept), encoding="utf-8")
        errors[augments][name].append(kept[key])
        print(f"seed {seed}, augmentation {augments}, {name}: {kept[key]:.4f}", flush=True)
    return errors


def measures():
    """What a sweep of all frames says of each encoding."""
    how = {"frames": "all", "fps": FPS, "probe": True, "model": "resnet18", "model_frames": 200}
    spec = kinds.plan(SweepRequest(PUSHT, crf=30, **how))
    run = control.launch(spec.model_copy(update={"encodings": tuple(ENCODINGS)}))  # are no grid
    list(control.follow(run))
    rows = {row.label: row for row in kinds.results_of(run).rows}
    names = "bytes", "psnr", "agreement", "probe_error", "probe_error_low", "probe_error_high"
    return {label: {name: float(row[name]) for name in names} for label, row in rows.items()}


def ranking(errors, measured):
    """Spearman's correlations with the policies' error, and their 95% intervals over seeds."""
    squares = np.square([errors[label] for label in measured])
    ratios = np.sqrt(squares.sum(1) / np.square(errors[ORIGINAL]).sum())
    draws = np.random.default_rng(0).integers(SEEDS, size=(2000, SEEDS))
    resampled, found = [squares[:, draw].sum(1) for draw in draws], {}
    for name, column, sign in MEASURES:
        harm = [sign * row[column] for row in measured.values()]
        found[name] = np.array([spearmanr(harm, one).statistic for one in (ratios, *resampled)])
    found["probe less PSNR"] = found["probe"] - found["PSNR"]
    logs = np.log(np.sqrt(squares) / errors[ORIGINAL])
    return {
        "policy's error": dict(zip(measured, ratios.round(3).tolist(), strict=True)),
        "its usual 95% margin": round(float(np.median(sem(logs, 1)) * t.ppf(0.975, SEEDS - 1)), 3),
        "explained on the originals": round(1 - float(np.square(errors[ORIGINAL]).mean()), 3),
    } | {
        name: np.round([values[0], *np.quantile(values[1:], [0.025, 0.975])], 2).tolist()
        for name, values in found.items()
    }


def cost():
    """Seconds that the probe adds to a sweep: for each encoding, and once for the originals."""
    seconds = {}
    for crfs, has_probe in product(("30", "20,30,40"), (False, True)):
        options = "--codec=av1", f"--crf={crfs}", f"--fps={FPS}", *["--probe"] * has_probe
        seconds[crfs.count(",") + 1, has_probe] = watched("sweep", PUSHT, *options)[1]
    one, three = (seconds[count, True] - seconds[count, False] for count in (1, 3))
    each = (three - one) / 2
    return {"each encoding": round(each, 1), "the originals": round(one - each, 1)}


def main():
    errors = policy_errors()
    with scratch_workspace():
        measured = measures()
        seconds = cost()
    figures = {"seconds added": seconds, "measures": measured}
    for (name, encodings), augments in product(GROUPS.items(), errors):
        some = {one.label: measured[one.label] for one in encodings}
        key = f"{name}, {'with' if augments else 'without'} augmentation"
        figures[key] = ranking(errors[augments], some)
    report("probe", figures, errors=errors)


if __name__ == "__main__":
    main()

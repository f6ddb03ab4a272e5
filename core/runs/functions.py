"""Each study as one Python function that waits for its run and returns the rows."""

from collections import deque
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from ..base.errors import FramegaugeError
from ..studies.loaders.spec import loaders_spec
from ..studies.options import Listed
from ..studies.recommend import recommend_spec
from ..studies.registry import Spec
from ..studies.specs import (
    CALIBRATION_FRAMES,
    DEFAULT_WINDOW,
    JUDGED_FRAMES,
    Location,
    Quantizing,
    TimeBudget,
)
from ..studies.sweep import sweep_spec
from .control import cancel, follow, launch
from .results import Results

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    sources: Location | Sequence[Location],
    *,
    preset: str | None = None,
    codec: Listed = None,
    pix_fmt: Listed = None,
    gop: Listed = None,
    crf: Listed = None,
    quality: Listed = None,
    speed: Listed = None,
    pattern: Listed = None,
    decoder: Listed = None,
    vmaf: bool = False,
    model: Location | None = None,
    precision: Listed = None,
    model_frames: int = JUDGED_FRAMES,
    one_person: bool = False,
    boxes: Location | None = None,
    provider: str = "auto",
    threads: int | None = None,
    camera: Listed = None,
    episode: Listed = None,
    sample_episodes: int | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    fps: Fraction | float | str | None = None,
    view: str | None = None,
    labels: Location | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
) -> "pd.DataFrame":
    """`framegauge sweep`, with its options as lists. `attrs` has the rest of the command's JSON."""
    return rows_when_done(sweep_spec(**locals()))


def recommend(
    source: Location,
    *,
    codec: Listed = None,
    pix_fmt: Listed = None,
    gop: Listed = None,
    speed: Listed = None,
    min_psnr: float | None = None,
    min_ssim: float | None = None,
    min_vmaf: float | None = None,
    min_load_time_factor: float | None = None,
    model: Location | None = None,
    min_agreement: float | None = None,
    precision: str | None = None,
    model_frames: int = JUDGED_FRAMES,
    one_person: bool = False,
    boxes: Location | None = None,
    provider: str = "auto",
    threads: int | None = None,
    pattern: str | None = None,
    decoder: str | None = None,
    camera: str | None = None,
    episode: int | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    fps: Fraction | float | str | None = None,
    view: str | None = None,
    labels: Location | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
) -> "pd.DataFrame":
    """`framegauge recommend`: every row tried, with `best`, `nearest` and `command` in `attrs`."""
    return rows_when_done(recommend_spec(**locals()))


def quantize(
    model: Location | Sequence[Location],
    data: Location,
    *,
    precision: Listed = None,
    calibration: Location | None = None,
    labels: Location | None = None,
    boxes: Location | None = None,
    one_person: bool = False,
    method: str = Quantizing().method,
    target: float = Quantizing().target,
    calibration_frames: int = CALIBRATION_FRAMES,
    provider: str = "auto",
    threads: int | None = None,
    batch_size: int = 1,
    warm_up: int = TimeBudget().warm_up,
    runs: int = TimeBudget().runs,
    seconds: float = TimeBudget().seconds,
    camera: str | None = None,
    episode: int | None = None,
    view: str | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    accept_licence: bool = False,
) -> "pd.DataFrame":
    """`framegauge quantize`: a row for each model and precision, with `verdict` in `attrs`."""
    options = dict(locals())
    from ..studies.quantize_spec import quantize_spec  # ONNX Runtime is slow to import

    return rows_when_done(quantize_spec(**options))


def loaders(
    source: Location,
    *,
    variant: Listed = None,
    workers: Listed = None,
    batch_size: Listed = None,
    instances: Listed = None,
    task: str = "eval",
    size: int = 224,
    rounds: int = 7,
    provider: str = "auto",
    threads: int | None = None,
    camera: str | None = None,
    episode: int | None = None,
    view: str | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
) -> "pd.DataFrame":
    """`framegauge loaders`: a row for each variant and setting; `best` and `code` in `attrs`."""
    return rows_when_done(loaders_spec(**locals()))


def rows_when_done(spec: Spec) -> "pd.DataFrame":
    run_id = launch(spec)
    try:
        deque(follow(run_id), maxlen=0)
    except KeyboardInterrupt:
        cancel(run_id)
        raise
    results = Results.of(run_id)
    if results.problem:
        raise (FramegaugeError if results.run.bad_input else RuntimeError)(results.problem)
    table = results.table()
    table.attrs = {key: value for key, value in results.record().items() if key != "rows"}
    return table

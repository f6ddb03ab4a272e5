"""The columns of a quantize row, and how its measures are shown."""

from .columns import Measure

CALIBRATION_SHEET = "calibration.jpg"  # in the run's folder

MEASURES = {
    "bytes": Measure("Size", "bytes", ",.0f", "All of the model's files.", False),
    "latency_ms": Measure(
        "Latency", "ms", ".2f", "Median of one pass through each network.", False
    ),
    "speedup": Measure("Speed", "× FP32", ".2f", "Above 1 is faster than FP32.", True),
    "agreement": Measure(
        "Agreement",
        "",
        ".3f",
        "With FP32, 1 being the same: keypoint similarity, where a lost or invented person "
        "counts as 0; or the cosine of features.",
        True,
    ),
    "ap": Measure("COCO AP", "", ".1f", "Against your labels, from 0 to 100.", True),
    "int8_share": Measure(
        "8-bit share", "", ".2f", "Of the convolutions' multiply-adds, those in 8 bits.", True
    ),
    "end_to_end_ms": Measure(
        "End to end", "ms", ".1f", "From a decoded frame to the answer, for all its people.", False
    ),
    "latency_ms_p95": Measure("p95", "ms", ".2f", "One run in 20 is slower.", False),
    "latency_ms_p99": Measure("p99", "ms", ".2f", "One run in 100 is slower.", False),
    "fps": Measure("Throughput", "frames per second", ".1f", "Of the networks alone.", True),
    "load_ms": Measure("Load time", "ms", ".0f", "To open the files in a new process.", False),
    "peak_memory_bytes": Measure(
        "Peak memory", "bytes", ",.0f", "What loading and running add to a new process.", False
    ),
    "people_lost": Measure("People lost", "", ".0f", "Found by FP32 only.", False),
    "people_invented": Measure("People invented", "", ".0f", "Found by this variant only.", False),
    "keypoint_drift": Measure("Joint drift", "pixels", ".2f", "Mean distance from FP32's.", False),
    "score_drift": Measure("Score drift", "", ".3f", "Mean change in a person's score.", False),
    "confidence_drift": Measure(
        "Confidence drift", "", ".3f", "Mean change in a joint's confidence.", False
    ),
}

COLUMNS = (
    *(
        "model",
        "precision",
        "status",
        "error",
        "provider",
        "threads",
        "provider_why",
        "batch_size",
        "path",
        "bytes",
    ),
    *("latency_ms", "latency_ms_p95", "latency_ms_p99", "fps", "warm_up_runs", "timed_runs"),
    *("speedup", "speedup_low", "speedup_high", "end_to_end_ms", "load_ms", "peak_memory_bytes"),
    *("frames", "agreement", "cosine_neighbours", "cosine_distant"),
    *("people_lost", "people_invented", "keypoint_drift", "score_drift", "confidence_drift"),
    *("ap", "ap_low", "ap_high", "int8_share", "float_layers", "joint_drift"),
)

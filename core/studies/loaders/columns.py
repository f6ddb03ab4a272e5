"""The variants, and the columns of a loader row."""

from ..columns import Measure

REFERENCE, VIDEO = "torchvision-pil", "video"
VARIANTS = {
    REFERENCE: "torchvision on PIL images: the reference",
    "torchvision-v2": "torchvision v2 on tensors",
    "exact": "Ours, with the reference's tensors",
    "fast": "Ours, decoding JPEG at a reduced scale",
    "fast-uint8": "Ours fast, with 8-bit batches that are normalised beside the model",
    VIDEO: "Ours fast, straight from video",
}
STAGES = {
    "read_ms": "Read",
    "decode_ms": "Decode",
    "resize_ms": "Resize",
    "normalize_ms": "Normalise",
    "collate_ms": "Collate",
    "copy_ms": "Copy to GPU",
}
SETTING = ("workers", "batch_size", "instances")

MEASURES = {
    "images_per_second": Measure(
        "Speed", "images/s", ",.0f", "Of all instances, up to a normalised batch.", True
    ),
    "speedup": Measure("Gain", "× PIL", ".2f", "Over torchvision-pil with the same setting.", True),
    "agreement": Measure(
        "Agreement", "", ".3f", "Mean cosine of resnet18's features and the reference's.", True
    ),
    "max_error": Measure(
        "Largest error", "levels", ".0f", "Of any pixel against the reference, out of 255.", False
    ),
    "mean_error": Measure("Mean error", "levels", ".2f", "Against the reference.", False),
    "bytes_per_batch": Measure(
        "Batch", "bytes", ",.0f", "What goes from the loader to the model's device.", False
    ),
    **{
        name: Measure(label, "ms per image", ".2f", "On one core.", False)
        for name, label in STAGES.items()
    },
}
COLUMNS = (
    *("variant", *SETTING, "status", "error", "path", "device", "images"),
    *("images_per_second", "images_per_second_low", "images_per_second_high"),
    *("speedup", "speedup_low", "speedup_high", "bytes_per_batch"),
    *("max_error", "mean_error", "agreement", *STAGES),
)

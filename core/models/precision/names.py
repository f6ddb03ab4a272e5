"""The precisions and the ways to calibrate, by name."""

from ...base.errors import FramegaugeError

PRECISIONS = ("fp32", "fp16", "int8", "int8-plain")
METHODS = ("minmax", "percentile", "entropy")


def precision_named(word: str) -> str:
    if word.strip().lower() not in PRECISIONS:
        raise FramegaugeError(
            f"There is no precision {word!r}. Choose from {', '.join(PRECISIONS)}."
        )
    return word.strip().lower()

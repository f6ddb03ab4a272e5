"""What a user should know before frames are stored at another size."""

from .sizes import size_label

SMALLER = "A smaller stored size cannot be undone, and leaves less room for random crops."


def size_notes(source_wh: tuple[int, int], stored_wh: tuple[int, int]) -> list[str]:
    """Empty where the size stays."""
    pairs = list(zip(source_wh, stored_wh, strict=True))
    change = f"{size_label(source_wh)} becomes {size_label(stored_wh)}"
    notes = [SMALLER] if any(new < old for old, new in pairs) else []
    if _is_stretched(source_wh, stored_wh):
        notes.append(f"{change}, another aspect ratio: the picture is stretched, not cropped.")
    if any(new > old for old, new in pairs):
        notes.append(f"{change}: enlarging adds no detail, and costs bytes and load time.")
    return notes


def _is_stretched(source_wh: tuple[int, int], stored_wh: tuple[int, int]) -> bool:
    """By more than the pixel that it takes to make the long side even."""
    long = int(source_wh[1] > source_wh[0])
    in_shape = source_wh[long] * stored_wh[1 - long] / source_wh[1 - long]
    return abs(stored_wh[long] - in_shape) > 1

"""data.yaml, and the lists of images that it names where one recording is split."""

import json
from contextlib import suppress
from functools import partial

from ...base.atomic import publish
from ...base.ledger import LEDGER
from ..runner.output import Output
from ..runner.rows import ClipRow
from .splits import Split

DATA_YAML, _TRAIN, _VAL = _FILES = ("data.yaml", "train.txt", "val.txt")
_HELD_OUT = f"{LEDGER}/held-out.json"


def write_data_yaml(split: Split, output: Output) -> list[str]:
    """Returns where any file of the user's that stood in the way is kept."""
    sets: dict[str, str | list[str]] = {"train": split.train, "val": split.val}
    notes = []
    if split.is_by_image:
        sets = {"train": _TRAIN, "val": _VAL}
        for name, images in ((_TRAIN, split.train), (_VAL, split.val)):
            lines = [f"./{one}" for one in images]  # from the list's folder
            notes += _publish(output, name, lines)
    sets |= {"test": split.test} if split.test else {}
    quoted = partial(json.dumps, ensure_ascii=False)  # JSON is YAML, and keeps names text
    lines = [f"{key}: {quoted(one)}" for key, one in {"path": str(output.folder), **sets}.items()]
    return notes + _publish(output, DATA_YAML, [*lines, "nc: 1", "names:", "  0: fish"])


def _publish(output: Output, name: str, lines: list[str]) -> list[str]:
    """Through the ledger, which then knows if the user has edited it."""
    (draft := output.drafts / "lists" / name).parent.mkdir()
    size = draft.write_bytes("\n".join([*lines, ""]).encode(errors="replace"))
    return output.publish(draft, name, "", ClipRow(item=name, bytes=size))


def withdraw_lists(output: Output) -> list[str]:
    """Returns where any that the user has edited are kept."""
    names = (DATA_YAML, *filter(output.has_made, (_TRAIN, _VAL)))
    return [note for name in names for note in output.withdraw(name)]


def edited_files(output: Output) -> list[str]:
    return list(filter(output.is_edited, _FILES))


def held_out_in(output: Output) -> list[str]:
    """The clips that earlier exports held out whole."""
    with suppress(FileNotFoundError, ValueError):
        return list(json.loads((output.folder / _HELD_OUT).read_bytes()))
    return []


def keep_held_out(output: Output, clips: list[str]) -> None:
    """Apart from data.yaml, which is withdrawn while a job is under way."""
    publish(output.folder / _HELD_OUT, json.dumps(clips))

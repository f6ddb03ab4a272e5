"""Text files, tables and JSON as editors, spreadsheets and Windows save them."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import FramegaugeError, reason
from .paths import refuse_lfs_pointer

MAX_TEXT_BYTES = 400_000_000  # COCO's largest keypoint file has 240 MB
_DELIMITERS = "\t;,"  # the first wins a tie, since beside it commas are decimal ones


def read_text(path: Path) -> str:
    """UTF-16 with its mark, UTF-8 or Windows-1252, with every line ending in a line feed alone."""
    from bs4.dammit import UnicodeDammit  # slow to import

    try:
        refuse_lfs_pointer(path)
        if path.exists() and not path.is_file():
            raise FramegaugeError(f"{path} is not a file.")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise FramegaugeError(f"{path} is over 400 MB, the limit for labels and tables.")
        data = path.read_bytes()
    except OSError as error:
        raise FramegaugeError(f"{path} cannot be read: {reason(error)}.") from error
    if not data.lstrip(b"\xef\xbb\xbf\xff\xfe"):  # empty, which UnicodeDammit takes for a failure
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    if len(decoded.tried_encodings) > 2 or "\0" in text:  # any third encoding is a guess
        hint = " Save the workbook as CSV." if data.startswith(b"PK") else ""
        raise FramegaugeError(f"{path} is not a text file.{hint}")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FramegaugeError(f"{path} is cut off or is not JSON: {reason(error)}.") from error


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and trimmed cells, without blank lines and empty cells at the end."""
    text = read_text(path)
    if stated := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        delimiter, text = stated[1], text[stated.end() - 1 :]
    else:
        head = text.lstrip()[:5000].split("\n")[:9]  # a title may stand above the table
        counts = {one: sum(one in line.strip() for line in head) for one in _DELIMITERS}
        delimiter = max(_DELIMITERS, key=counts.__getitem__)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if delimiter != ",":
                cells = [re.sub(r"^([-−]?\d+),(\d+)$", r"\1.\2", cell) for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise FramegaugeError(f"{path}, line {reader.line_num}: {reason(error)}.") from error


def number(cell: str) -> float:
    """Raises ValueError unless it is a finite number."""
    value = float(cell.replace("−", "-"))
    if not abs(value) < 1e15:
        raise ValueError(cell)
    return value

"""The angles of a lens's beams: ours from data/lenses.toml, or a user's own table."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.errors import FramegaugeError
from ..base.tables import number, read_rows
from .headers import ARIS_MODELS
from .recording import Recording

_FILE = Path(__file__).parents[2] / "data" / "lenses.toml"


class Lens(NamedTuple):
    """In degrees, ascending. Beam k here is stored column `beams − 1 − k`."""

    left: tuple[float, ...]
    right: tuple[float, ...]


@cache
def lenses() -> dict[str, Lens]:
    return {
        name: Lens(tuple(table["edges"][:-1]), tuple(table.get("ends", table["edges"][1:])))
        for name, table in tomllib.loads(_FILE.read_text(encoding="utf-8")).items()
    }


def lens_of(recording: Recording, own: Path | None = None) -> Lens:
    """`own` is a CSV file, or a folder of them under the maker's names."""
    name = _maker_name(recording)
    if own is not None and own.is_dir():
        named = [file for file in sorted(own.glob("*.[cC][sS][vV]")) if file.stem.endswith(name)]
        if not named:
            raise FramegaugeError(f"{own} has no {name}.csv, which {recording.path.name} needs.")
        own = named[0]
    if own is None:
        if name not in lenses():
            raise FramegaugeError(
                f"{recording.path} is from an {recording.facts(0)['model']} with "
                f"{recording.beams} beams, whose beam table is not known. Give one (--beams), or "
                "use the polar view."
            )
        return lenses()[name]
    lens = _read_table(own)
    if len(lens.left) != recording.beams:
        raise FramegaugeError(
            f"{own} lists {len(lens.left)} beams, but {recording.path.name} has {recording.beams}."
        )
    return lens


def _maker_name(recording: Recording) -> str:
    if not recording.is_aris:
        return f"DIDSON_{recording.beams}"
    header = recording.header(0)
    model = ARIS_MODELS.get(int(header["system"]), "_unknown")
    if header["telephoto"]:
        model = "_Telephoto" if model in ("1200", "1800") else f"{model}_Telephoto"
    elif model in ("1200", "1800") and recording.beams == 48:
        model = "1800_1200"
    return f"ARIS{model}_{recording.beams}"


def _read_table(path: Path) -> Lens:
    rows = read_rows(path)
    titles = [title.casefold().removeprefix("beam_") for title in next(rows, (0, []))[1]]
    if not {"left", "right"} <= set(titles):
        raise FramegaugeError(f"{path} is no beam table: it needs the columns left and right.")
    beams = []
    for line, cells in rows:
        try:
            beams.append(tuple(number(cells[titles.index(side)]) for side in ("left", "right")))
        except (ValueError, IndexError) as error:
            raise FramegaugeError(f"{path}, line {line}: left and right must be angles.") from error
    angles = np.array(sorted(beams)).reshape(-1, 2)
    is_ordered = (np.diff(angles, axis=0) > 0).all() and (np.diff(angles, axis=1) > 0).all()
    if not (is_ordered and (np.abs(angles) < 80).all()):
        raise FramegaugeError(
            f"{path} is no beam table: each beam needs angles of its own, left below right, "
            "within 80 degrees of the middle."
        )
    return Lens(tuple(angles[:, 0].tolist()), tuple(angles[:, 1].tolist()))

"""Fetches the annotation files from their makers."""

import posixpath
import re
import tempfile
from pathlib import Path

from ...base.atomic import publish
from ...base.downloads import announce, download
from ...base.errors import FramegaugeError, UnreachableError
from ...base.options import one_of
from ...base.replacing import FolderTakenError
from ...sources.holders import Zip
from . import DATASETS, KINETICS, UCF
from .annotations import KINETICS_SPLITS, read_annotations

ADDRESSES = {
    UCF: ["https://www.crcv.ucf.edu/data/UCF101/UCF101TrainTestSplits-RecognitionTask.zip"],
    KINETICS: [
        f"https://s3.amazonaws.com/kinetics/400/annotations/{split}.csv"
        for split in KINETICS_SPLITS
    ],
}


def fetch_annotations(dataset: str, out: Path, mirror: str | None = None) -> list[Path]:
    """`mirror` serves the same files by name. They are read once before any reaches `out`."""
    one_of(DATASETS, "dataset", dataset)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for home in ADDRESSES[dataset]:
            file = scratch / posixpath.basename(home)
            url = f"{mirror.rstrip('/')}/{file.name}" if mirror else home
            try:
                download(url, file, on_progress=announce)
                _unpack(file)
            except FramegaugeError as error:
                raise UnreachableError(_by_hand(error, url, out)) from error
        try:
            read_annotations(dataset, scratch)
        except FramegaugeError as error:
            raise UnreachableError(_by_hand(error, url, out)) from error
        contents = {out / file.name: file.read_bytes() for file in sorted(scratch.iterdir())}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise FolderTakenError(f"{path} exists with other content. Choose another folder.")
    for path, content in contents.items():
        publish(path, content)
    return list(contents)


def _unpack(file: Path) -> None:
    if file.suffix != ".zip":
        return
    archive = Zip(file)
    try:
        for name in archive.names():
            if re.fullmatch(r"classInd\.txt|(train|test)list0\d\.txt", posixpath.basename(name)):
                file.with_name(posixpath.basename(name)).write_bytes(archive.file(name).read())
    finally:
        archive.close()
    file.unlink()


def _by_hand(error: Exception, url: str, out: Path) -> str:
    is_certificate = "certificate" in str(error).lower()
    why = (
        " Its certificate does not verify, and checking is never turned off."
        if is_certificate
        else ""
    )
    put = "unpack it into" if url.endswith(".zip") else "put it, with the other splits, into"
    return f"{str(error).rstrip('.')}.{why} Open {url} in a browser, and {put} {out}."

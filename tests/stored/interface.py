"""Describes the public interface as plain data, so that a release's can be kept and compared.

After a release, add what is new: `PYTHONPATH=tests python tests/stored/interface.py`.
"""

import csv
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import typer

from framegauge import core
from framegauge.core import pipeline
from framegauge.core.cli import app

from clips import moving_frames, write_images, write_video
from recordings import echoes, write_aris, write_fisheye
from robots import write_v2
from toy_models import encoder_model, marked, marker_model, saved

RELEASED = Path(__file__).with_name("released.json")


def commands(group=None, prefix="framegauge"):
    """By command, each argument and flag with its type and default."""
    group = group or typer.main.get_command(app)
    found = {prefix: {}}
    for one in group.params:
        default = "required" if one.required else _shown(one.default)
        kind = inspect.formatannotation(one.type_descriptor.annotation)
        names = [*one.opts, *one.secondary_opts]
        if one.param_type_name == "argument":
            names = [f"argument {sum(name.startswith('argument') for name in found[prefix])}"]
        found[prefix] |= dict.fromkeys(names, f"{kind} = {default}")
    for name, command in getattr(group, "commands", {}).items():
        found |= commands(command, f"{prefix} {name}")
    return found


def signatures():
    """By public function, class and method, each parameter with its place and default."""
    found = {}
    for module in (core, pipeline):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing) and issubclass(thing, Exception):
                found[name] = {}
                continue
            found[name] = _parameters(thing)
            found |= _members(thing) if inspect.isclass(thing) else {}
    return found


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("framegauge")]
    return {
        f"{cls.__name__}.{name}": _parameters(member) if inspect.isfunction(member) else {}
        for base in ours
        for name, member in vars(base).items()
        if not name.startswith("_") or name in ("__call__", "__getitem__", "__len__", "__iter__")
    }


def _parameters(function):
    found = {}
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        where = f"place {place}" if one.kind <= one.POSITIONAL_OR_KEYWORD else one.kind.description
        default = "required" if one.default is one.empty else _shown(one.default)
        found[one.name] = f"{where} = {default}"
    return found


def _shown(value):
    return f"{value:g}" if isinstance(value, float) else re.sub(" at 0x.*", ">", str(value))


def outputs(cli):
    """Every command's JSON on small inputs, which it writes to the current folder."""
    frames = moving_frames(6, 64, 64)
    write_video(Path("clip.mp4"), frames)
    write_v2(Path("robot"), [frames, frames[::-1]])
    write_aris(Path("river.aris"), echoes(3, 24))
    fish = [[0.4, 0.4, 0.6, 0.6]]
    write_fisheye(Path("river.json"), "river.aris", 0, 3, dict.fromkeys(range(3), fish))
    write_images(Path("photos"), [marked((96, 96), (30 + 9 * n, 50)) for n in range(3)])
    saved(encoder_model(), Path("encoder.onnx"))
    saved(marker_model("yolo"), Path("marker.onnx"))
    Path("videos/A").mkdir(parents=True)
    write_video(Path("videos/A/a.avi"), frames[:2], "mpeg4")
    Path("splits").mkdir()
    Path("splits/classInd.txt").write_text("1 A")
    Path("splits/trainlist01.txt").write_text("A/a.avi 1")
    lines = {
        "version": "--version",
        "inspect": "inspect clip.mp4",
        "inspect lerobot": "inspect robot",
        "inspect sonar": "inspect river.aris",
        "frames": "frames clip.mp4 --out pngs --index 1",
        "models add": "models add encoder.onnx --name encoder --family features",
        "models export": "models export encoder --out shipped.onnx",
        "models folder": "models folder",
        "models list": "models list",
        "pose": "pose photos --model marker.onnx --out posed",
        "sweep": "sweep clip.mp4 --codec h264,jpeg --model encoder",
        "sweep lerobot": "sweep robot --codec h264 --sample-episodes 2 --decoder pyav",
        "sweep sonar": "sweep river.aris --codec jpeg --view three-channel --labels river.json",
        "recommend": "recommend photos --codec h264 --gop 2 --min-psnr 20 --model marker.onnx",
        "quantize": "quantize --model encoder --data clip.mp4 --precision int8 --runs 5",
        "quantize pose": "quantize --model marker.onnx --data photos --precision fp32 --runs 5",
        "loaders": "loaders clip.mp4 --variant exact,video --workers 0 --size 16 --rounds 3",
        "transcode": "transcode robot --out smaller --codec h264",
        "extract": "extract videos --out frames",
        "extract dry run": "extract videos --out frames --dry-run",
        "sonar": "sonar river.aris --labels river.json --out yolo",
        "lists": "lists --dataset ucf101 --annotations splits --root frames --out lists",
        "subset": "subset videos --out few --classes 1",
        "flow": "flow clip.mp4",
        "runs list": "runs list",
        "models remove": "models remove encoder",
    }
    found = {name: cli(*line.split()) for name, line in lines.items()}
    for name in ("sweep", "recommend", "quantize", "loaders", "transcode", "extract", "sonar"):
        found["runs export"] = cli("runs", "export", found[name]["run"], "--out", f"{name}.csv")
    for action in ("show", "resume", "cancel", "delete"):
        found[f"runs {action}"] = cli("runs", action, found["sonar"]["run"])
    return found


def columns():
    """Of the tables that `outputs` wrote, in order."""
    files = [*sorted(Path().glob("*.csv")), Path("posed/people.csv"), *Path("lists").glob("*.csv")]
    return {file.stem: next(csv.reader(file.read_text().splitlines())) for file in files}


def fields(value, path=""):
    """The paths of all keys, such as rows.psnr, but for those that name the machine's libraries."""
    if isinstance(value, list):
        return set().union(*(fields(one, path) for one in value))
    if not isinstance(value, dict) or path.endswith("versions."):
        return set()
    named = {path + key.replace(" ", "_"): one for key, one in value.items()}
    return set(named).union(*(fields(one, f"{key}.") for key, one in named.items()))


def _command(*arguments):
    program = Path(sys.executable).with_name("framegauge")
    return json.loads(subprocess.check_output([program, *arguments, "--json"]))


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["FRAMEGAUGE_HOME"] = str(Path("home").absolute())
        found = {name: " ".join(sorted(fields(one))) for name, one in outputs(_command).items()}
        tables = {name: " ".join(header) for name, header in columns().items()}
    now = {"commands": commands(), "signatures": signatures(), "fields": found, "columns": tables}
    RELEASED.write_text(json.dumps(now, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

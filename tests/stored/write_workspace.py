"""Writes a small workspace with one of everything, to be kept as a zip beside this file.

Run it once for each new format version, in a folder with a neutral name, since runs record paths:
`PYTHONPATH=tests python tests/stored/write_workspace.py /srv/example tests/stored/v2.zip`.
"""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from framegauge import core
from framegauge.core.kinds import results_of
from framegauge.core.models.store.resolve import add_model
from framegauge.core.runs.store import list_runs
from framegauge.core.sources.opening import add_path, add_upload, attach

from clips import moving_frames, write_video
from recordings import echoes, write_aris, write_fisheye


def weightless_model(path):
    nodes = [
        helper.make_node("AveragePool", ["image"], ["means"], kernel_shape=[8, 8], strides=[8, 8])
    ]
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, side, side])]
        for name, side in (("image", 32), ("means", 4))
    ]
    graph = helper.make_graph(nodes, "means", *ports)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def main(root, archive):
    (data := root / "data").mkdir(parents=True)
    os.environ["FRAMEGAUGE_HOME"] = str(root / "home")
    video = write_video(data / "clip.mp4", moving_frames(3, 32, 32))
    add_upload([("clip.mp4", io.BytesIO(video.read_bytes()))])
    river = write_aris(data / "river.aris", echoes(3, 24))
    labels = write_fisheye(
        data / "river.json", river.name, 0, 3, {n: [[0.4, 0.4, 0.6, 0.6]] for n in range(3)}
    )
    attach(add_path(str(river)), labels=str(labels))
    add_model(weightless_model(data / "means.onnx"), "means", "features")
    core.sweep("dataset:clip.mp4", codec="h264,jpeg", model="means")
    core.sweep("dataset:river.aris", codec="jpeg", view="three-channel")
    core.recommend("dataset:clip.mp4", codec="h264", gop=2, min_psnr=20)
    core.quantize("means", "dataset:clip.mp4", precision="fp32", runs=5)
    core.loaders("dataset:clip.mp4", variant="exact,video", workers=0, size=16, rounds=3)
    core.extract(video, root / "frames")
    core.transcode(video, root / "smaller", "h264")
    core.export_sonar("dataset:river.aris", root / "yolo")
    rows = {run.id: results_of(run.id).plain_rows for run in list_runs()}
    (root / "rows.json").write_text(json.dumps(rows))
    shutil.make_archive(str(archive.with_suffix("")), "zip", root)


if __name__ == "__main__":
    main(*(Path(name).absolute() for name in sys.argv[1:]))

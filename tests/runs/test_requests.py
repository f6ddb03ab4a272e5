"""`Results.request` must plan to the spec that it was derived from."""

import io
import json
import shutil
from dataclasses import fields
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import pytest
from repeats import essence, results_for

from framegauge.core import FramegaugeError, kinds, quantize
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.models.runtime import USUAL
from framegauge.core.models.store.inventory import remove_model
from framegauge.core.models.store.resolve import add_model
from framegauge.core.reports.settings import stated
from framegauge.core.runs import control, store
from framegauge.core.sources.opening import add_path, add_upload, attach, state
from framegauge.core.studies.compression import RecommendRequest, SweepRequest
from framegauge.core.studies.loaders import LoadersRequest
from framegauge.core.studies.loaders import spec as loaders_spec
from framegauge.core.studies.precision import QuantizeRequest

from clips import moving_frames, shared, write_images, write_video
from recordings import echoes, write_aris, write_fisheye
from robot_recordings import replay_buffer
from robots import contents, depth_maps, write_v2
from toy_models import encoder_model, marker_model, saved, top_down_model

# Options that a repeat never states.
UNSTATED = {
    "accept_licence": "only the user can agree",
    "scheduler": "needs a cluster; see the test of its own",
    "row_layout": "handled in one loop with box_layout and heatmap_grid",
    "against": "is for photos, which make no run",
    "against_precision": "likewise",
}


class Data:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"

    @cached_property
    def video(self):
        return write_video(self.folder / "my clip.mp4", moving_frames(24, 48, 48))

    @cached_property
    def upload(self):
        return add_upload([("up.mp4", io.BytesIO(self.video.read_bytes()))]).name

    @cached_property
    def images(self):
        return write_images(self.folder / "images", moving_frames(9, 48, 32))

    @cached_property
    def depths(self):
        return write_images(self.folder / "depths", depth_maps(4))

    @cached_property
    def robot(self):
        return shared("lerobot/v30_video")

    @cached_property
    def long_robot(self):
        episodes = [moving_frames(3, 32, 32, seed) for seed in range(7)]
        write_v2(self.folder / "long", episodes, depths=[depth_maps(3, 32, 32)] * 7)
        return self.folder / "long"

    @cached_property
    def push(self):
        return replay_buffer(self.folder / "push.zarr").path

    @cached_property
    def stated(self):
        path = replay_buffer(self.folder / "stated.zarr").path
        return state(add_path(str(path)), colours="bgr", fps=10).name

    @cached_property
    def river(self):
        write_aris(self.folder / "river" / "b.aris", echoes(4, 24))
        return write_aris(self.folder / "river" / "a.aris", echoes(4, 24))

    @cached_property
    def labels(self):
        boxes = {number: [[0.4, 0.4, 0.6, 0.6]] for number in range(4)}
        return write_fisheye(self.folder / "fish.json", "a.aris", 0, 4, boxes)

    @cached_property
    def beams(self):
        lines = [f"{n * 0.6 - 14.3:.1f},{n * 0.6 - 13.7:.1f}" for n in range(48)]
        (path := self.folder / "beams.csv").write_text("\n".join(["left,right", *lines]))
        return path

    @cached_property
    def labelled(self):
        attach(dataset := add_path(str(self.river)), labels=str(self.labels))
        return dataset.name

    @cached_property
    def encoder(self):
        return add_model(saved(encoder_model(), self.folder / "e.onnx"), "mine", "features").name

    @cached_property
    def variant(self):
        made = quantize(self.encoder, self.images, precision="int8-plain", warm_up=0, runs=1)
        return made.attrs["run"]

    @cached_property
    def finder(self):
        return add_model(saved(marker_model("yolo"), self.folder / "finder.onnx")).name

    @cached_property
    def top_down(self):
        return saved(top_down_model("heatmap"), self.folder / "top, down.onnx")

    @cached_property
    def coco(self):
        images = [
            {"id": n, "file_name": f"frame{n}.png", "width": 48, "height": 32} for n in range(9)
        ]
        person = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9], "area": 81}
        person |= {"iscrowd": 0, "num_keypoints": 17, "keypoints": [5, 5, 2] * 17}
        labels = {
            "images": images,
            "annotations": [person],
            "categories": [{"id": 1, "name": "person"}],
        }
        (path := self.folder / "coco.json").write_text(json.dumps(labels))
        return path

    @property
    def posing(self):
        return {
            "model": self.top_down,
            "boxes": self.finder,
            "one_person": True,
            "box_layout": "xyxy",
            "heatmap_grid": "stride",
            "provider": "cpu",
            "threads": 5,
        }

    @property
    def sonar(self):
        return {"view": "polar", "background": 3, "beams": self.beams, "labels": self.labels}


LIMITS = {"min_psnr": 30, "min_ssim": 0.9, "min_vmaf": 70, "min_load_time_factor": 0.5}
READING = {"colours": "bgr", "turn": 180, "keys": "camera=data/img,episode_ends=meta/episode_ends"}
POOL = {"workers": 1, "stall_seconds": 9}


def sweeps(data):
    yield SweepRequest(data.images, model=data.encoder, variant=data.variant)
    lists = {
        "codec": ["av1,h264", "jpeg,vp9,png", "webp"],
        "pix_fmt": [None, "yuv444p,default"],
        "gop": [None, "default,2"],
        "speed": [None, "default", "12,8"],
    }
    for values in product(*lists.values()):
        yield SweepRequest(data.images, **dict(zip(lists, values, strict=True)))
    yield SweepRequest(data.images, codec="h264,jpeg", crf="30,default,0", quality=50, fps="29.97")
    yield SweepRequest([data.upload, data.video], preset="lerobot-2024", start=2, frames="all")
    yield SweepRequest(data.video, pattern="-8:0,sequential", decoder="opencv", vmaf=True, frames=9)
    yield SweepRequest(data.video, **LIMITS)
    yield SweepRequest([data.video, data.push], **READING)
    yield SweepRequest([data.stated, data.push], turn=180)
    yield SweepRequest([data.push, data.video], probe=True)
    yield SweepRequest(data.robot, max_probe_error=1.1)
    sizes = {"size": "32x16,source,24", "fast_decode": "on,off", "train_size": (32, 16)}
    yield SweepRequest(data.video, codec="jpeg,h264", **sizes)
    yield SweepRequest(data.video, preset="codecs", **sizes)
    yield SweepRequest(data.depths, size=16)
    yield SweepRequest(data.video, **data.posing, precision="fp16", model_frames=3, min_agreement=1)
    yield SweepRequest(data.depths, max_depth_rmse=0)
    yield SweepRequest(data.depths, codec="hevc,ffv1,png", crf="default,4")
    yield SweepRequest(data.depths, codec="ffv1", pix_fmt="yuv420p")
    yield SweepRequest(data.long_robot, camera="depth", codec="hevc,h264", crf="default,4")
    yield SweepRequest(data.long_robot, camera="depth", codec="hevc,ffv1", pix_fmt="gray12le")
    yield SweepRequest(data.robot, camera="all", episode="2,0")
    yield SweepRequest([data.robot, data.long_robot, data.video], sample_episodes=2)
    yield SweepRequest([data.robot, data.long_robot], camera="all")
    yield SweepRequest([data.video, data.river], **data.sonar)
    yield SweepRequest([data.labelled, data.river.with_name("b.aris"), "sample:sonar"], frames=2)


def recommendations(data):
    yield RecommendRequest(data.images, min_psnr=30, model=data.encoder, variant=data.variant)
    lists = {
        "codec": [None, "av1", "jpeg,h264"],
        "pix_fmt": [None, "yuv420p", "yuv420p,yuv444p"],
        "gop": [None, "10,default,2"],
    }
    for values in product(*lists.values()):
        yield RecommendRequest(data.images, min_psnr=30, **dict(zip(lists, values, strict=True)))
    yield RecommendRequest(data.upload, **LIMITS, pattern="6_frames", decoder="pyav", speed="fast")
    yield RecommendRequest(
        data.video, **data.posing, precision="fp16", model_frames=3, min_agreement=1
    )
    yield RecommendRequest(data.images, min_psnr=30, start=1, frames=5, fps=10)
    yield RecommendRequest(data.depths, max_depth_rmse=2)
    yield RecommendRequest(data.depths, max_depth_rmse=2, train_size="32x32", goal="fastest")
    yield RecommendRequest(data.video, train_size="24x24", step_ms=80, batch_size=4, workers=0)
    yield RecommendRequest(data.video, train_size="24x24", goal="smallest")
    yield RecommendRequest(data.video, goal="fastest", min_psnr=30, size="source,24", gop="9,1")
    yield RecommendRequest(data.video, max_size_vs_source=0.5, fast_decode="on")
    yield RecommendRequest(data.long_robot, camera="depth", max_depth_rmse=2)
    yield RecommendRequest(data.robot, min_psnr=30, episode=1)
    yield RecommendRequest(data.push, min_psnr=30, **READING)
    yield RecommendRequest(data.push, max_probe_error=1.02)
    yield RecommendRequest(data.river, min_psnr=30, **data.sonar)


def precisions(data):
    for start, frames, most in product([0, 3, 14], [9, 18, "all"], [2, 100]):
        window = {"start": start, "frames": frames, "calibration_frames": most}
        yield QuantizeRequest(data.encoder, data.video, **window)
    yield QuantizeRequest(data.encoder, data.video, calibration=data.video, frames=4)
    yield QuantizeRequest(data.encoder, data.push, calibration=data.video, **READING)
    yield QuantizeRequest(data.encoder, data.stated, calibration=data.push)
    yield QuantizeRequest([data.encoder, data.finder], data.upload, calibration=data.images)
    yield QuantizeRequest(
        data=data.robot, camera="exterior", episode=1, precision="fp16", **data.posing
    )
    yield QuantizeRequest(data.top_down, data.images, labels=data.coco, boxes="labels")
    budget = {"warm_up": 1, "runs": 2, "seconds": 3, "method": "entropy", "target": 0.5}
    budget["scheme"] = "symmetric"
    yield QuantizeRequest(data.encoder, data.river, view="polar", batch_size=2, **budget)
    (broken := write_images(data.folder / "broken", moving_frames(9)) / "frame4.png").write_text(
        "?"
    )
    for most in (5, 100):
        options = {"calibration": broken.parent, "calibration_frames": most, "keep_earlier": True}
        yield QuantizeRequest(data.encoder, broken.parent, **options)


def loaders(data):
    lists = {"variant": "fast,exact", "workers": "1,0", "batch_size": "4,2", "instances": 2}
    yield LoadersRequest("generated", frames=7, task="train", size=32, rounds=3, **lists)
    yield LoadersRequest("generated:64x48", frames="all", provider="cpu", threads=1)
    yield LoadersRequest(data.robot, camera="exterior", episode=1, start=2)
    yield LoadersRequest(data.labelled, view="polar")
    yield LoadersRequest(data.push, **READING)
    yield LoadersRequest(data.robot, train_size=(64, 48), episode=1)


def transcodes(data):
    yield TranscodeRequest(data.upload, data.out, "av1", speed="default", gop="default", crf=9)
    yield TranscodeRequest(data.images, data.out, "jpeg", pix_fmt="yuv444p", quality=9, fps=12.5)
    yield TranscodeRequest(data.depths, data.out, "hevc", pix_fmt="gray12le", promised="bytes=9")
    cameras = {
        "camera": "exterior,wrist",
        "per_camera": "wrist:codec=av1",
        "promised": "exterior:psnr=40.25",
    }
    yield TranscodeRequest(data.robot, data.out, "h264", gop=5, **cameras, **POOL)
    yield TranscodeRequest(
        data.river, data.out, "h264", view="polar", background=3, beams=data.beams
    )
    yield TranscodeRequest("sample:sonar", data.out, "png")
    sizes = {"size": "32x16", "fast_decode": "on", "train_size": "24x24"}
    yield TranscodeRequest(data.video, data.out, "h264", **sizes)
    reading = {"colours": "bgr", "turn": 180, "keys": "camera=data/img,action=data/state"}
    yield TranscodeRequest(data.push, data.out, "png", to="lerobot", fps=10, **reading)
    yield TranscodeRequest(data.stated, data.out, "av1", to="lerobot", episode="2,0", task="push")


def extractions(data):
    prefixes = {"img_prefix": "", "flow_x_prefix": "-x", "flow_y_prefix": "y"}
    yield ExtractRequest(f"dataset:{data.upload}", data.out, size=(32, 16), quality=9, zip=True)
    yield ExtractRequest(data.folder, data.out, flow="dis", bound=5, short_side=16, **POOL)
    yield ExtractRequest(data.video, data.out, first_number=0, **prefixes)


def sonar_exports(data):
    yield SonarRequest(data.river, data.out, quality=80, **data.sonar)
    yield SonarRequest(data.river.parent, data.out, **POOL)
    yield SonarRequest([data.river.with_name("b.aris"), data.labelled], data.out)
    yield SonarRequest("sample:sonar", data.out, val_share=0.5)
    yield SonarRequest([data.labelled, "sample:sonar"], data.out, val="a")


def posings(data):
    video = partial(PoseRequest, video=True, model=data.finder)
    thresholds = {"confidence": 0.5, "nms": 0.5, "candidates": 9, "people": 2, "joint_threshold": 0}
    yield video([data.upload, data.video], start=2, frames=9, smooth=True, out=data.out)
    yield video(data.video, **data.posing, **thresholds)
    yield video(data.images, fps="29.97", model=data.top_down, boxes="labels", labels=data.coco)
    yield video(data.robot, camera="wrist", episode=1)
    yield video(data.push, fps=10, **READING)
    yield video([data.stated, data.push], fps=10)
    yield video(data.river, view="polar", boxes=data.finder)
    made = quantize(data.finder, data.images, precision="int8-plain", warm_up=0, runs=1)
    yield video(data.video, variant=made.attrs["run"])


CASES = {
    "sweep": sweeps,
    "recommend": recommendations,
    "quantize": precisions,
    "loaders": loaders,
    "transcode": transcodes,
    "extract": extractions,
    "sonar": sonar_exports,
    "pose": posings,
}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(loaders_spec, "_why_no_model", lambda options: None)  # it would download
    (tmp_path / "data").mkdir()
    return Data(tmp_path / "data")


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_a_runs_request_plans_to_its_spec_and_knows_every_option(kind, data):
    data.out, known = data.folder.with_name("out"), set()
    for request in CASES[kind](data):
        results = results_for(request)
        again = results.request
        assert essence(kinds.plan(again)) == essence(results.spec), stated(request)
        json.dumps(stated(again))  # plain values, which a form can keep
        known |= stated(again).keys()
    # A new option needs a line in its kind's repeat.py, and a case here.
    assert {one.name for one in fields(request)} - known - UNSTATED.keys() == set()


def test_a_request_states_only_what_was_chosen_and_by_the_names_that_were_used(data):
    request = SweepRequest([data.upload, "sample:sonar"], codec="av1,h264", crf="30,20", frames=2)
    assert stated(results_for(request).request) == {
        "sources": ["dataset:up.mp4", "sample:sonar"],
        "codec": ["av1", "h264"],
        "crf": [30, 20],
        "frames": 2,
    }


def test_a_job_on_a_cluster_is_repeated_there(data):
    spec = kinds.plan(ExtractRequest(data.video, data.out))
    pool = spec.pool.model_copy(
        update={"scheduler": "dask.json", "workers": 40, "most_at_once": 50}
    )
    request = kinds.results_of(control.launch(spec.model_copy(update={"pool": pool}))).request
    assert (request.scheduler, request.workers) == ("dask.json", 50)


def test_a_dataset_on_the_hub_is_repeated_at_its_commit(hub, data):
    files = {str(path): content for path, content in contents(data.robot).items()}
    commit = hub.push("datasets/lab/arm", files, "v3.0")
    sweep = results_for(SweepRequest("hf:lab/arm", episode=0)).request
    transcode = results_for(TranscodeRequest("hf:lab/arm", data.out, "h264")).request
    assert [*sweep.sources, transcode.source] == [f"hf:lab/arm@{commit}"] * 2


def test_a_name_that_now_means_something_else_is_not_used(data):
    unlabelled = results_for(SweepRequest(add_path(str(data.river)).name))
    assert unlabelled.request.sources == [f"dataset:{data.river.name}"]
    assert data.labelled
    assert unlabelled.request.sources == [str(data.river)]
    results = results_for(QuantizeRequest(data.encoder, data.video))
    remove_model("mine")
    add_model(saved(encoder_model(seed=1), data.folder / "other.onnx"), "mine", "features")
    with pytest.raises(FramegaugeError, match="the name mine now belongs to another model"):
        _ = results.request


def test_a_repeat_reads_a_dataset_as_its_run_did(data):
    before = results_for(SweepRequest((dataset := add_path(str(data.push))).name))
    dataset = state(dataset, turn=180)
    turned = results_for(SweepRequest(dataset.name))
    assert (before.request.sources, turned.request.turn) == ([str(data.push)], None)
    state(dataset, turn=None)
    assert stated(turned.request).items() >= {"turn": "180"}.items()


def test_the_first_releases_runs_have_requests_though_their_workspace_has_moved(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "v1.zip", tmp_path)
    clip, river = "dataset:clip.mp4", "dataset:river.aris"
    video, folder = "/srv/example/data/clip.mp4", "/srv/example/{}".format
    assert [stated(kinds.results_of(run.id).request) for run in reversed(store.list_runs())] == [
        {"sources": [clip], "codec": ["h264", "jpeg"], "model": "means"},
        {"sources": [river], "codec": ["jpeg"], "view": "three-channel"},
        {"source": clip, "codec": ["h264"], "pix_fmt": ["yuv420p"], "gop": [2], "min_psnr": 20},
        {"model": ["means"], "data": clip, "precision": ["fp32"], "runs": 5} | _two_threads(),
        {"source": clip, "variant": ["exact", "video"], "workers": [0], "size": 16, "rounds": 3},
        {"source": video, "out": folder("frames")},
        {"source": video, "out": folder("smaller"), "codec": "h264"},
        {"files": [river], "out": folder("yolo")},
    ]


def _two_threads():
    return {} if USUAL.thread_count() == 2 else {"threads": 2}

"""Where a model runs. No accelerator is at hand, so the CPU plays one, with its known faults."""

import shutil

import onnxruntime
import pytest
from typer.main import get_command

from framegauge.core import FramegaugeError, load_model, loaders, recommend, sweep
from framegauge.core.base import workspace
from framegauge.core.cli import app
from framegauge.core.kinds import results_of
from framegauge.core.models import runtime
from framegauge.core.models.store import inventory as library
from framegauge.core.models.store import resolve as obtaining
from framegauge.core.models.store.resolve import resolve_model

from toy_models import encoder_model, marked, marker_model, saved

CUDA, COREML, CPU = (f"{name}ExecutionProvider" for name in ("CUDA", "CoreML", "CPU"))


@pytest.fixture
def toy(tmp_path):
    return saved(marker_model("rtmo"), tmp_path / "toy.onnx")


@pytest.fixture
def offered(monkeypatch):
    """Takes the accelerators, each with whether it runs a batch; None if it does not start."""
    real, events = onnxruntime.InferenceSession, []

    def offer(**accelerators):
        traits = {f"{name}ExecutionProvider": one for name, one in accelerators.items()}

        class Session(real):
            def __init__(self, graph, options, providers, **more):
                events.append(providers[0])
                super().__init__(graph, options, [CPU], **more)
                self.runs = traits.get(providers[0])
                self.first = providers[0] if self.runs else CPU

            def get_providers(self):
                return [self.first]

            def run(self, names, feed):
                if self.runs and not self.runs(*feed.values()):
                    raise RuntimeError("Input has a dynamic shape, but it has zero elements.")
                return super().run(names, feed)

        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*traits, CPU])
        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        return events

    def preload():
        events.append("preloaded")
        print("Failed to load libcudnn.so.9: not found")

    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    runtime.load_cuda_libraries.cache_clear()
    yield offer
    runtime.load_cuda_libraries.cache_clear()


def only_with_people(batch):
    return ((batch != 0) & (batch != 114)).any()  # 114 is the padding


@pytest.mark.processes
def test_auto_takes_the_first_accelerator_that_runs_the_model(toy, offered):
    events = offered(Tensorrt=bool, CoreML=only_with_people, CUDA=lambda batch: True)
    model = load_model(toy)
    assert events == [COREML, "preloaded", CUDA]
    assert (model.main.provider, model.provider_why) == (CUDA, None)
    assert "runs on CUDA, not on CoreML" in model.warnings[-1]


@pytest.mark.processes
def test_auto_passes_over_one_that_fails_on_an_empty_frame_and_says_so(toy, offered):
    offered(CoreML=only_with_people)
    model = load_model(toy, threads=1)
    assert (model.main.provider, model.main.threads) == (CPU, 1)
    assert "not on CoreML. There it failed on an empty frame: Input has" in model.provider_why
    assert model.provider_why in model.warnings
    named = load_model(toy, provider="coreml")
    assert (named.main.provider, len(named(marked((200, 200), (90, 90))))) == (COREML, 1)


@pytest.mark.processes
def test_a_provider_that_does_not_start_is_never_replaced_in_silence(toy, offered, capsys):
    offered()
    assert "offers no accelerator" in load_model(toy).provider_why
    with pytest.raises(FramegaugeError, match="no provider 'cuda'"):
        load_model(toy, provider="cuda")
    offered(CUDA=None)
    with pytest.raises(FramegaugeError, match="CUDA did not start: Failed to load libcudnn"):
        load_model(toy, provider="cuda")
    assert "CUDA did not start" in load_model(toy).warnings[-1]
    assert capsys.readouterr().out == ""


def test_a_self_check_that_fails_only_on_the_named_provider_is_not_held_against_the_model(
    downloaded, offered, monkeypatch
):
    downloaded("blazepose-full")
    library.remove_model("blazepose-full")
    shutil.copytree(downloaded.files, workspace.cache() / "downloads")
    monkeypatch.setattr(obtaining, "PREFERRED", ("blazepose-full",))
    events = offered(CoreML=lambda batch: False, CUDA=lambda batch: True)
    with pytest.raises(FramegaugeError, match="self-check on the CPU, but not on CoreML"):
        load_model(provider="coreml")
    assert library.last_failure("blazepose-full") is None
    events.clear()
    assert resolve_model("blazepose-full", runtime=runtime.Runtime("cuda")).card.check.passed
    assert set(events) == {"preloaded", CUDA}


@pytest.mark.parametrize(
    "words",
    [
        *(["pose", "sample:tabletop"], ["quantize", "--model=resnet18", "--data=sample:tabletop"]),
        *(["sweep", "FOLDER", "--model=resnet18"], ["loaders", "generated"]),
        ["recommend", "FOLDER", "--model=resnet18", "--min-agreement=0.9"],
        *(["models", "download", "resnet18"], ["models", "add", "a.onnx", "--name=a"]),
        ["models", "export", "resnet18", "--out=a.onnx"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("option", "cause"), [("--provider=abacus", "no provider"), ("--threads=0", "threads is 0")]
)
def test_every_command_that_runs_a_model_takes_both(folder, words, option, cause):
    words = [str(folder) if word == "FOLDER" else word for word in words]
    with pytest.raises(FramegaugeError, match=cause):
        get_command(app)([*words, option], standalone_mode=False)


def test_studies_run_their_model_as_told_and_record_it(resnet, folder, tmp_path, cli):
    cli(
        "models",
        "add",
        saved(encoder_model(), tmp_path / "a.onnx"),
        "--name=a",
        "--family=features",
    )
    told, few = {"provider": "cpu", "threads": 3}, {"model": "a", "codec": "h264", "gop": 2}
    results = [
        sweep(folder, crf=30, **few, **told).attrs,
        recommend(folder, min_agreement=0.5, **few, **told).attrs,
        loaders(folder, variant="exact", workers=0, rounds=3, frames=2, **told).attrs,
    ]
    for result in results:
        assert "The model ran on CPU with 3 threads." in results_of(result["run"]).provenance

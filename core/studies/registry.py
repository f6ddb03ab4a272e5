"""The kinds of study that a worker can run."""

from collections.abc import Iterator
from typing import Protocol

from ..base.events import Event, Record
from ..prepare.actions.extract import ExtractSpec, run_extract
from ..prepare.sonar import SonarSpec, run_sonar
from ..prepare.transcode import TranscodeSpec, run_transcode
from .recommend import RecommendSpec, run_recommend
from .stages import Bench
from .sweep import SweepSpec, run_sweep


class Spec(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def title(self) -> str: ...

    def model_dump_json(self) -> str: ...


def events_of(stored_spec: Record, bench: Bench) -> Iterator[Event]:
    if stored_spec["kind"] == "quantize":
        from .quantize import run_quantize  # ONNX Runtime is slow to import
        from .quantize_spec import QuantizeSpec

        return run_quantize(QuantizeSpec.model_validate(stored_spec), bench)
    if stored_spec["kind"] == "loaders":
        from .loaders.spec import LoadersSpec
        from .loaders.study import run_loaders  # PyTorch is slow to import

        return run_loaders(LoadersSpec.model_validate(stored_spec), bench)
    if stored_spec["kind"] == "transcode":
        return run_transcode(TranscodeSpec.model_validate(stored_spec), bench.finished)
    if stored_spec["kind"] == "extract":
        return run_extract(ExtractSpec.model_validate(stored_spec), bench.finished)
    if stored_spec["kind"] == "sonar":
        return run_sonar(SonarSpec.model_validate(stored_spec), bench.finished)
    if stored_spec["kind"] == "recommend":
        return run_recommend(RecommendSpec.model_validate(stored_spec), bench)
    return run_sweep(SweepSpec.model_validate(stored_spec), bench)

"""INT8 with ONNX Runtime's defaults, to compare with."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, quantize_static

from ...base.errors import FramegaugeError, reason
from ..graphs.opsets import raised
from .variants import load_graph


class _Reader(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, samples: Sequence[np.ndarray]) -> None:
        self._feeds = ({name: sample} for sample in samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def plain_int8(model: onnx.ModelProto, samples: Sequence[np.ndarray]) -> onnx.ModelProto:
    model = raised(model, 11)
    logging.disable(logging.WARNING)  # it advises steps that would no longer be its defaults
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plain.onnx")
            quantize_static(model, path, _Reader(model.graph.input[0].name, samples))
            return load_graph(path)
    except Exception as error:
        raise FramegaugeError(f"ONNX Runtime cannot quantize it: {reason(error)}") from error
    finally:
        logging.disable(logging.NOTSET)

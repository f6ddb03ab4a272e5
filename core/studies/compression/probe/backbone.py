"""What the probe sees of a frame: a frozen ResNet-18's third stage, pooled to a coarse grid."""

import numpy as np
import onnx

from ....base.frames import Pixels
from ....models.network import Network
from ....models.options import FEATURE_MODEL
from ....models.runtime import USUAL
from ....models.store.resolve import resolve_model
from ....models.tasks.pixels import Colours

_GRID = 3
_LAST_STAGE_CHANNELS = 512


class Backbone:
    def __init__(self) -> None:
        card = resolve_model(FEATURE_MODEL).card
        (path,) = card.files.values()
        self._network = Network(_before_last_stage(onnx.load(path)), USUAL, FEATURE_MODEL)
        self._colours = Colours(*card.colours)

    def features(self, frame: Pixels) -> np.ndarray:
        """The grid keeps where things are, which an action depends on."""
        (maps,) = self._network.run(self._colours.planes_of(frame)[None]).values()
        rows, columns = (_pooling(side) for side in maps.shape[2:])
        return np.asarray(rows @ maps[0] @ columns.T).ravel()


def _pooling(side: int) -> np.ndarray:
    """[grid, side]: each cell's share of each row."""
    shares = np.eye(side, dtype=np.float32).repeat(_GRID, 0)
    return np.asarray(shares.reshape(_GRID, side, side).mean(1))


def _before_last_stage(model: onnx.ModelProto) -> bytes:
    """For frames of any size."""
    graph = model.graph
    weights = {one.name: one for one in graph.initializer}
    end = next(
        number
        for number, node in enumerate(graph.node)
        if node.op_type == "Conv" and weights[node.input[1]].dims[0] == _LAST_STAGE_CHANNELS
    )
    nodes, kind = graph.node[:end], onnx.TensorProto.FLOAT
    used = {name for node in nodes for name in node.input}
    image = onnx.helper.make_tensor_value_info(graph.input[0].name, kind, [1, 3, "height", "width"])
    maps = onnx.helper.make_tensor_value_info(graph.node[end].input[0], kind, None)
    kept = [one for name, one in weights.items() if name in used]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, [image], [maps], kept))
    return bytes(model.SerializeToString())

"""A network that runs a stretch at a time.

So its tensors need not all be in memory at once, and a change to one layer is followed from
there on, without loading the network again or running what came before.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from ..graphs import walking
from ..network import Network, Outputs, sparing_options
from ..runtime import Runtime
from .layers import LayerGraph
from .work import Work

_MOST_VALUES = 24 << 20  # in the results of one stage's layers
_SHARE = 1 / 8  # of the network's effort, or of its weights, in one stage
_LEAST_EFFORT = 2e7  # a stage with less would cost more to load and call than it saves

Watch = tuple[str, ...]  # tensors that are wanted together


@dataclass
class Stage:
    layer_graph: LayerGraph
    runtime: Runtime
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)  # those that are complete after it
    wanted: set[str] = field(default_factory=set)  # by those, or by anything later
    passed_on: set[str] = field(default_factory=set)  # what is wanted later
    _network: Network | None = None

    @property
    def layers(self) -> list[str]:
        return [node.output[0] for node in self.nodes if node.output[0] in self.layer_graph.layers]

    def assembled(
        self,
        values: Outputs,
        nodes: Sequence[onnx.NodeProto],
        added: Iterable[onnx.TensorProto] = (),
    ) -> onnx.ModelProto:
        """Its graph, with `nodes` for its own. `values` show the types of what it is given."""
        read = dict.fromkeys(name for node in nodes for name in walking.reads(node))
        made = (name for node in self.nodes for name in node.output if name in self.wanted)
        inputs = [_port(name, values[name]) for name in read if name in values]
        outputs = [onnx.ValueInfoProto(name=name) for name in made]
        return self.layer_graph.assembled(nodes, inputs, outputs, added)

    def loaded(self, graph: onnx.ModelProto) -> Network:
        return Network(graph.SerializeToString(), self.runtime, options=sparing_options())

    def run(self, values: Outputs, instead: Network | None = None) -> Outputs:
        """From what the stage before gave, to what is still wanted after this one."""
        self._network = self._network or self.loaded(self.assembled(values, self.nodes))
        network = instead or self._network
        found = network.run_on({port.name: values[port.name] for port in network.inputs})
        return {name: value for name, value in (values | found).items() if name in self.wanted}


def stages_of(
    layer_graph: LayerGraph, watches: Iterable[Watch], work: Mapping[str, Work], runtime: Runtime
) -> list[Stage]:
    """They hold only what the watched tensors depend on."""
    watches = list(dict.fromkeys(watches))
    needed, nodes = {name for watch in watches for name in watch}, []
    for node in reversed(layer_graph.nodes):
        if needed.intersection(node.output):
            needed.update(walking.reads(node))
            nodes.append(node)
    loads = {
        name: np.array([work[name].effort, layer.weights.size, work[name].values])
        for name, layer in layer_graph.layers.items()
    }
    most = np.r_[_SHARE * np.sum(list(loads.values()), axis=0)[:2], _MOST_VALUES]
    stages, load, made_in = [Stage(layer_graph, runtime)], np.zeros(3), dict[str, int]()
    for node in reversed(nodes):
        if node.output[0] in loads:
            if (load >= most).any() and load[0] >= _LEAST_EFFORT:
                stages, load = [*stages, Stage(layer_graph, runtime)], np.zeros(3)
            load += loads[node.output[0]]
        stages[-1].nodes.append(node)
        made_in |= dict.fromkeys(node.output, len(stages) - 1)
    for watch in watches:
        stages[max(made_in.get(name, 0) for name in watch)].watches.append(watch)
    later: set[str] = set()
    for stage in reversed(stages):
        stage.passed_on = set(later)
        later.update(*stage.watches)
        stage.wanted = set(later)
        later.update(*map(walking.reads, stage.nodes))
    return stages


def _port(name: str, value: np.ndarray | list[np.ndarray]) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, element, None)
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, element, [None] * value.ndim)

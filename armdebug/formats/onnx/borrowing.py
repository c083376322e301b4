"""Having ONNX Runtime run a node that we have no workload for."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx

from armdebug.formats.onnx.file import subgraphs
from armdebug.formats.onnx.operation import Operation
from armdebug.formats.onnx.session import Session
from armdebug.formats.onnx.stand_in import NOTHING, info_of, is_whole, output_types
from armdebug.formats.onnx.writing import model_of
from armdebug.formats.request import NotYetKnownError
from armdebug.graph.borrowed import BORROWED, BorrowedDescriptor, BorrowedKernel
from armdebug.graph.network import Layer, Slot
from workloads.errors import require
from workloads.tensor import Array

#: The operators that draw random numbers, with the type of their attribute `seed`.
_SEEDS: dict[str, type] = {
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "Bernoulli"), float),
    **dict.fromkeys(("RandomUniform", "RandomUniformLike", "Multinomial"), float),
    "Dropout": int,
}


def borrow(op: Operation) -> list[Slot | None]:
    """Add one layer for the node, and give its outputs. A refusal is a `ValueError`.

    An output of a type that we lack is None. The nodes that read it run this node again.
    """
    graph = op.graph
    nodes = graph.with_foreign_sources(op.proto)
    model = model_of(graph, nodes)
    types = dict(zip(op.proto.output, output_types(op, model), strict=True))
    infos = {name: info for name, known in types.items() if name and (info := info_of(known))}
    foreign = [name for name in types if name and name not in infos]
    require(graph.file.outputs.isdisjoint(foreign), "its type is not supported")
    loaded = _Loaded(model, list(infos) or foreign, op.node.index)
    inputs = [graph.slot(value.name) for value in model.graph.input]
    if infos and any(slot in graph.opaque for slot in inputs):
        raise NotYetKnownError("its inputs' shapes are open")
    if not all(is_whole(types[name]) for name in infos):
        results = loaded.run(list(map(graph.request.value, inputs)))
        infos = {n: infos[n].with_shape(x.shape) for n, x in zip(infos, results, strict=True)}
    graph.foreign |= dict.fromkeys(foreign, nodes)
    if not infos:
        return [None] * len(op.proto.output)

    def run(arrays: Sequence[Array]) -> list[Array]:
        results = dict(zip(infos, loaded.run(arrays), strict=True))
        return [results.get(name, np.empty(0, np.float32)) for name in op.proto.output]

    outputs = [infos.get(name, NOTHING) for name in op.proto.output]
    kernel = BorrowedKernel(
        "ONNX Runtime", run, [s.info for s in inputs], outputs, loaded.is_random
    )
    layer = Layer(op.name, BORROWED, BorrowedDescriptor(kernel), tuple(inputs), node=op.node)
    graph.added(graph.draft.append(layer, outputs))
    slots = zip(op.proto.output, layer.outputs, strict=True)
    return [slot if name in infos else None for name, slot in slots]


class _Loaded:
    """A model in ONNX Runtime, which gives the tensors `names`. Its random nodes get seeds."""

    def __init__(self, model: onnx.ModelProto, names: list[str], seed: int):
        del model.graph.output[:]
        self._inputs, self._names = [value.name for value in model.graph.input], names
        random = [node for node in _all_nodes(model.graph.node) if _draws(node)]
        for number, node in enumerate(random, seed):
            if all(attribute.name != "seed" for attribute in node.attribute):
                value = _SEEDS[node.op_type](number)
                node.attribute.append(onnx.helper.make_attribute("seed", value))
        self._session = Session(model, names)
        self._random_model = model if random else None
        self.is_random = bool(random)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        if self._random_model:  # only a new session starts from the seed again
            self._session = Session(self._random_model, self._names)
        results = self._session.run(dict(zip(self._inputs, arrays, strict=True)))
        return [results[name] for name in self._names]


def _draws(node: onnx.NodeProto) -> bool:
    """A Dropout does only in training mode, which its third input turns on."""
    return node.op_type in _SEEDS and (node.op_type != "Dropout" or any(node.input[2:]))


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _all_nodes(graph.node)

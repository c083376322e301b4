"""Nodes cut out of an ONNX model, as a model of their own."""

from collections.abc import Collection

import onnx

from armdebug.formats.onnx.file import OnnxFile
from armdebug.formats.onnx.reader import draft
from armdebug.formats.onnx.writing import model_of, type_proto
from armdebug.formats.request import Request
from armdebug.formats.storage import content_of
from armdebug.graph.fitting import parameters_of
from armdebug.graph.network import Inference, Network, Node, Slot


def excerpt(network: Network, nodes: Collection[Node], output: Slot) -> tuple[bytes, list[Slot]]:
    """A model of these nodes alone that gives `output`, and the slots that are its inputs."""
    assert network.model
    assert network.fit
    file = OnnxFile(content_of(network.model.path), network.model.path, in_place=True)
    shapes, fit = [slot.info.shape for slot in network.inputs.values()], network.fit
    inference = Inference(
        shapes, lambda s: fit.values.get((s.layer.name, s.index)), lambda *key: fit.shapes.get(key)
    )
    graph = draft(file, Request(shapes, inference))
    indices = {node.index for node in nodes}
    protos: dict[int, onnx.NodeProto] = {}
    for index, proto in file.ordered_nodes():
        if index in indices:
            protos |= {id(node): node for node in graph.with_foreign_sources(proto)}
    chosen = list(protos.values())
    parameters = {s.tensor[1]: x for s, x in parameters_of(network, nodes).items() if s.tensor}
    model = model_of(graph, chosen, known=parameters)
    wanted = output.tensor[1] if output.tensor else next(filter(None, chosen[-1].output))
    model.graph.output.add(name=wanted, type=type_proto(graph.value(wanted)))
    slots = {s.tensor[1]: s for layer in network.layers for s in layer.outputs if s.tensor}
    return model.SerializeToString(), [slots[value.name] for value in model.graph.input]

"""Nodes cut out of an ONNX model, as a model of their own."""

from collections.abc import Collection

from armdebug.formats.dumped import slot_key
from armdebug.formats.onnx.file import OnnxFile
from armdebug.formats.onnx.reader import draft
from armdebug.formats.onnx.writing import model_of, type_proto
from armdebug.formats.refusals import Refusals
from armdebug.graph.network import Network, Node, Slot


def excerpt(network: Network, nodes: Collection[Node], output: Slot) -> tuple[bytes, list[Slot]]:
    """A model of these nodes alone that gives `output`, and the slots that are its inputs."""
    assert network.model
    file = OnnxFile(network.model.path.read_bytes(), network.model.path)
    shapes = {name: slot.info.shape for name, slot in network.inputs.items()}
    for layer in network.layers:
        shapes |= {slot_key(layer.name, slot.index): slot.info.shape for slot in layer.outputs}
    graph = draft(file, lambda _: shapes, Refusals())
    indices = {node.index for node in nodes}
    protos = [proto for index, proto in file.ordered_nodes() if index in indices]
    model = model_of(graph, protos)
    wanted = output.tensor[1] if output.tensor else next(filter(None, protos[-1].output))
    model.graph.output.add(name=wanted, type=type_proto(graph.value(wanted)))
    slots = {s.tensor[1]: s for layer in network.layers for s in layer.outputs if s.tensor}
    return model.SerializeToString(), [slots[value.name] for value in model.graph.input]

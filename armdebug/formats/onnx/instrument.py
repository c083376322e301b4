"""An ONNX model whose tensors are also its outputs."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import onnx
from onnx import helper, shape_inference

from armdebug.formats.onnx.file import OnnxFile
from armdebug.formats.refusals import ModelError
from armdebug.graph.network import Network, Slot


def instrument(network: Network, taps: Sequence[Slot], copied: Collection[Slot] = ()) -> bytes:
    """The model, with `taps` as further outputs. Those in `copied` go through a copy first.

    It is one file, which holds the weights that the original kept beside it.
    """
    assert network.model
    path = network.model.path
    model = OnnxFile(path.read_bytes(), path).model
    if model.ByteSize() >= onnx.checker.MAXIMUM_PROTOBUF:
        raise ModelError(f"{path}: over the limit of 2 GiB for a model that goes to a target")
    types = _types(model) if taps else {}
    for slot in taps:
        assert slot.tensor
        name = slot.tensor[1]
        if slot in copied:
            _add_copy(model.graph, name)
        model.graph.output.add(name=name, type=types.get(name))
    return bytes(model.SerializeToString())


def _types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    """Some runtimes need an output's type, though ONNX Runtime works it out."""
    with suppress(shape_inference.InferenceError):
        model = shape_inference.infer_shapes(model)
    return {value.name: value.type for value in model.graph.value_info}


def _add_copy(graph: onnx.GraphProto, name: str) -> None:
    """Give the tensor another name, and its own to a copy."""
    original = f"{name}:copied"
    for node in graph.node:
        node.input[:] = [original if each == name else each for each in node.input]
        node.output[:] = [original if each == name else each for each in node.output]
    graph.node.append(helper.make_node("Identity", [original], [name]))

"""A TFLite model whose tensors are also its outputs.

A flatbuffer's offsets point forward, so a new list of outputs can go at the end of the file. All
else stays byte for byte, with its metadata and whatever a newer schema put there.
"""

import struct
from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.refusals import ModelError
from armdebug.formats.tflite.file import TfLiteFile, integers
from armdebug.formats.tflite.writing import repacked
from armdebug.graph.network import Network, Slot

#: Where a table's index of fields holds each of these.
_SUBGRAPH_OUTPUTS, _SIGNATURE_OUTPUTS, _MODEL_SIGNATURES = 8, 6, 18
_MOST_BYTES = 2**31


def instrument(network: Network, taps: Sequence[Slot], copied: Collection[Slot] = ()) -> bytes:
    """The model, with `taps` as further outputs. Those in `copied` go through a copy first."""
    assert network.model
    path, subgraph = network.model.path, network.model.subgraph
    content = path.read_bytes()
    model = schema.Model.GetRootAs(content)
    is_resized = _is_resized(model.Subgraphs(subgraph), network)
    if is_resized or model.ExternalBuffersLength():  # a target gets one file
        file = TfLiteFile(content, subgraph, path)
        if is_resized:
            _set_shapes(file, network)
        content = repacked(file)
    if not taps:
        return content
    if len(content) >= _MOST_BYTES:
        raise ModelError(f"{path}: outputs cannot be added to a model of over 2 GiB")
    tensors = {slot: slot.tensor[0] for slot in taps if slot.tensor}
    if copied:
        file = TfLiteFile(content, subgraph)
        tensors |= {slot: _add_copy(file, tensors[slot], slot.info.shape) for slot in copied}
        content = repacked(file)
    return _with_outputs(content, subgraph, list(tensors.values()))


def without_signatures(content: bytes) -> bytes:
    """A signature has its own order of inputs and outputs. Without one, the subgraph's holds."""
    model = schema.Model.GetRootAs(content)
    if not model.SignatureDefsLength():
        return content
    changed = bytearray(content)
    _replace_list(
        changed, model, _MODEL_SIGNATURES, lambda b: b.CreateNumpyVector(np.empty(0, "<i4"))
    )
    return bytes(changed)


def _is_resized(graph: Any, network: Network) -> bool:
    inputs = network.inputs.values()
    declared = ((graph.Tensors(slot.tensor[0]), slot) for slot in inputs if slot.tensor)
    return any(t.ShapeLength() and integers(t.ShapeAsNumpy()) != s.info.shape for t, s in declared)


def _set_shapes(file: TfLiteFile, network: Network) -> None:
    """Not every runtime can be told to resize a model's inputs, so the file gets their shapes."""
    for layer in network.layers:
        for slot in layer.outputs:
            if slot.tensor and not layer.is_constant:
                file.tensor(slot.tensor[0]).shape = list(slot.info.shape)


def _with_outputs(content: bytes, subgraph: int, tensors: list[int]) -> bytes:
    model, changed = schema.Model.GetRootAs(content), bytearray(content)
    graph = model.Subgraphs(subgraph)
    outputs = np.array([*integers(graph.OutputsAsNumpy()), *tensors], "<i4")
    _replace_list(changed, graph, _SUBGRAPH_OUTPUTS, lambda b: b.CreateNumpyVector(outputs))
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        if signature.SubgraphIndex() == subgraph and signature.OutputsLength():
            _extend_signature(changed, signature, graph, tensors)
    return bytes(changed)


def _extend_signature(content: bytearray, signature: Any, graph: Any, tensors: list[int]) -> None:
    """An app that runs the model by its signature gets the new outputs by their tensors' names."""
    entries = map(signature.Outputs, range(signature.OutputsLength()))
    named = {entry.Name(): entry.TensorIndex() for entry in entries}
    for index in tensors:
        name = graph.Tensors(index).Name()
        named[name if name and name not in named else b"tensor_%d" % index] = index

    def build(builder: Any) -> Any:
        tables = [schema.TensorMapT(name, index).Pack(builder) for name, index in named.items()]
        schema.SignatureDefStartOutputsVector(builder, len(tables))
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    _replace_list(content, signature, _SIGNATURE_OUTPUTS, build)


def _replace_list(content: bytearray, table: Any, field: int, build: Callable[[Any], Any]) -> None:
    """Append the list that `build` makes, and point a table's field at it."""
    builder = flatbuffers.Builder()
    builder.Finish(build(builder))
    addition = builder.Output()
    content += bytes(-len(content) % 8)
    (start,) = struct.unpack_from("<I", addition)
    place = table._tab.Pos + table._tab.Offset(field)
    struct.pack_into("<I", content, place, len(content) + start - place)
    content += addition


def _add_copy(file: TfLiteFile, index: int, shape: Sequence[int]) -> int:
    """Add a Reshape that changes nothing, and return its output, which takes the tensor's name."""
    model, graph = file.model, file.subgraph
    sizes = np.array(shape or [1], "<i4")
    output, target = copy(file.tensor(index)), schema.TensorT()
    output.shape, output.shapeSignature = sizes, None
    file.tensor(index).name = (output.name or b"") + b":copied"
    target.shape, target.type, target.buffer = (
        [len(sizes)],
        schema.TensorType.INT32,
        len(model.buffers),
    )
    model.buffers.append(schema.BufferT(sizes.view(np.uint8)))
    graph.tensors += [target, output]
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.RESHAPE
    operator.opcodeIndex, last = len(model.operatorCodes), len(graph.tensors) - 1
    operator.inputs, operator.outputs = [index, last - 1], [last]
    model.operatorCodes.append(code)
    graph.operators.append(operator)
    return last

"""Writing `.onnx` files: one node cut out of a model."""

import onnx
from onnx import helper, numpy_helper

from armdebug.graph.evaluation import known_value
from armdebug.graph.network import Slot
from armdebug.importers.onnx.file import reads
from armdebug.importers.onnx.graph import Graph, Value

_SEPARATE_INITIALIZERS = 4  # before this IR version, each also had to be an input


def type_proto(value: Value) -> onnx.TypeProto:
    is_slot = isinstance(value, Slot)
    dtype, shape = (
        (value.info.dtype.numpy, value.info.shape) if is_slot else (value.dtype, value.shape)
    )
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def model_of(graph: Graph, node: onnx.NodeProto) -> onnx.ModelProto:
    """A model of `node` alone, which holds the inputs that are known. Its outputs lack types."""
    original = graph.file.model
    model = onnx.ModelProto(
        ir_version=max(original.ir_version, _SEPARATE_INITIALIZERS),
        opset_import=original.opset_import,
        producer_name="armdebug",
    )
    model.graph.name = node.name or node.op_type
    model.graph.node.append(node)
    for name in reads(node):
        value = graph.value(name)
        if (known := known_value(value) if isinstance(value, Slot) else value) is None:
            model.graph.input.add(name=name, type=type_proto(value))
        else:
            model.graph.initializer.append(numpy_helper.from_array(known, name))
    for name in filter(None, node.output):
        model.graph.output.add(name=name)
    return model

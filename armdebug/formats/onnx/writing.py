"""Writing `.onnx` files: nodes cut out of a model, and new models."""

from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper

from armdebug.formats.onnx.file import reads
from armdebug.formats.onnx.graph import Graph, Value
from armdebug.formats.sketch import Operand, Sketch
from armdebug.graph.evaluation import known_value
from armdebug.graph.network import Slot
from workloads.tensor import Array

_SEPARATE_INITIALIZERS = 4  # the first IR version in which an initializer need not be an input
_IR_VERSION = 10
_PARAMETER_BYTES = 1024  # no constant that gives a shape is larger


def type_proto(value: Value) -> onnx.TypeProto:
    if isinstance(value, Slot):
        dtype, shape = value.info.dtype.numpy, value.info.shape
    else:
        dtype, shape = value.dtype, value.shape
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def model_of(
    graph: Graph,
    nodes: Sequence[onnx.NodeProto],
    *,
    known: Mapping[str, Array] | None = None,
    with_weights: bool = True,
) -> onnx.ModelProto:
    """A model of `nodes` alone, which holds the inputs that are known. It has no outputs yet.

    `known` gives the values of more tensors. Without `with_weights`, large constants are inputs.
    """
    original = graph.file.model
    model = onnx.ModelProto(
        ir_version=max(original.ir_version, _SEPARATE_INITIALIZERS),
        opset_import=original.opset_import,
        producer_name="armdebug",
    )
    model.graph.name = nodes[-1].name or nodes[-1].op_type
    model.graph.node.extend(nodes)
    written = {name for node in nodes for name in node.output}
    for name in dict.fromkeys(name for n in nodes for name in reads(n) if name not in written):
        value = known[name] if known and name in known else graph.value(name)
        size = value.info.nbytes if isinstance(value, Slot) else value.nbytes
        values = None
        if with_weights or size <= _PARAMETER_BYTES:
            values = known_value(value) if isinstance(value, Slot) else value
        if isinstance(value, Slot) and value in graph.opaque:
            model.graph.input.add(name=name, type=graph.opaque[value])
        elif values is None:
            model.graph.input.add(name=name, type=type_proto(value))
        else:
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def write(sketch: Sketch) -> bytes:
    """The sketch as a `.onnx` file."""
    names: dict[Operand | None, str] = {x: f"t{n}" for n, x in enumerate(sketch.operands)}
    names[None] = ""
    version = max(step.version for step in sketch.operations)
    model = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="armdebug")
    model.opset_import.add(domain="", version=version)
    model.graph.name = sketch.operations[-1].kind
    for number, step in enumerate(sketch.operations):
        inputs, outputs = [names[x] for x in step.inputs], [names[x] for x in step.outputs]
        name = f"{step.kind}_{number}"
        model.graph.node.append(helper.make_node(step.kind, inputs, outputs, name, **step.options))
    for x in sketch.inputs:
        model.graph.input.add(name=names[x], type=type_proto(x.stored))
    for x in sketch.operands:
        if x.constant:
            model.graph.initializer.append(numpy_helper.from_array(x.stored, names[x]))
    for x in sketch.outputs:
        model.graph.output.add(name=names[x], type=type_proto(x.stored))
    return bytes(model.SerializeToString())

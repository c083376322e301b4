"""StandIn layers, for the nodes that nothing here can run, or not until an inference is known."""

from contextlib import suppress

import onnx

from armdebug.formats.onnx.file import fixed_shape, reads, tensor_type
from armdebug.formats.onnx.operation import Operation
from armdebug.formats.onnx.session import Session
from armdebug.formats.onnx.writing import model_of
from armdebug.graph.network import STAND_IN, Layer, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import TensorInfo

#: Holds the place of an output that is absent, or whose type we lack.
NOTHING = TensorInfo((0,))


def add_stand_in(op: Operation) -> None:
    graph = op.graph
    nodes = graph.with_foreign_sources(op.proto)
    types = output_types(op, model_of(graph, nodes, with_weights=False))
    types = [_with_dumped_shape(op, index, known) for index, known in enumerate(types)]
    # Constants are left out: they may be of any type, and nothing here can use them.
    values = [graph.value(name) for name in reads(op.proto) if graph.is_computed(name)]
    slots = [x for x in values if isinstance(x, Slot) and not graph.is_folded(x.layer)]
    layer = Layer(op.name, STAND_IN, inputs=tuple(slots), node=op.node)
    graph.draft.append(layer, [info_of(known) or NOTHING for known in types])
    for name, slot, known in zip(op.proto.output, layer.outputs, types, strict=True):
        if name:
            graph.bind(name, slot, dumpable=bool(info_of(known)))
        if name and not is_whole(known):
            graph.opaque[slot] = known


def output_types(op: Operation, model: onnx.ModelProto) -> list[onnx.TypeProto]:
    """The most that is known of each of a node's outputs. `model` ends in that node.

    ONNX infers types quickly. ONNX Runtime knows more operators. The file may declare the rest.
    """
    names = list(filter(None, op.proto.output))
    inferred = {}
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        values = onnx.shape_inference.infer_shapes(model).graph.value_info
        inferred = {value.name: value.type for value in values}
    if not all(name in inferred for name in names):
        with suppress(ValueError):
            inferred |= Session(model, names).output_types()
    sources = inferred, op.graph.file.declared
    return [
        max((s[name] for s in sources if name in s), key=is_whole, default=onnx.TypeProto())
        for name in op.proto.output
    ]


def _with_dumped_shape(op: Operation, index: int, known: onnx.TypeProto) -> onnx.TypeProto:
    """A shape that is left open becomes the dump's, so that the nodes after it can be checked."""
    if is_whole(known) or not info_of(known):
        return known
    shape, declared = op.graph.request.dumped_shape(op.name, index), tensor_type(known)[1]
    # Text gives a scalar as [1].
    if shape is None or (shape == (1,) and declared is None):
        return known
    return onnx.helper.make_tensor_type_proto(known.tensor_type.elem_type, shape)


def info_of(known: onnx.TypeProto) -> TensorInfo | None:
    """None for a type that we lack. An empty shape holds the place of one that is open."""
    with suppress(InvalidArgumentError):
        dtype, declared = tensor_type(known)
        shape = fixed_shape(declared)
        return TensorInfo(NOTHING.shape if shape is None else shape, dtype)
    return None


def is_whole(known: onnx.TypeProto) -> bool:
    """Whether we have the type, and all of the shape is known."""
    return bool(info_of(known)) and fixed_shape(tensor_type(known)[1]) is not None

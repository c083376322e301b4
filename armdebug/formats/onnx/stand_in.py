"""StandIn layers, for the nodes that cannot be run."""

from contextlib import suppress

import onnx

from armdebug.formats.onnx.file import fixed_shape, reads, tensor_type
from armdebug.formats.onnx.operation import Operation
from armdebug.formats.onnx.session import output_types
from armdebug.formats.onnx.writing import model_of
from armdebug.graph.network import STAND_IN, Layer, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import TensorInfo


def needs_stand_in(op: Operation) -> bool:
    """Whether a node reads what we cannot describe, or a shape that its run could not fold."""
    graph = op.graph
    reads_shape = graph.has_dumped_shapes and op.node.kind in ("Shape", "Size")
    is_unfolded = reads_shape and graph.dumped.get(op.name) is not None
    return is_unfolded or any(slot in graph.opaque for slot in _slots(op))


def add_stand_in(op: Operation) -> None:
    """Its shapes are what ONNX Runtime infers, as it knows more operators, or else the file's."""
    sources = [op.graph.file.declared]
    with suppress(ValueError):
        sources.insert(0, output_types(model_of(op.graph, [op.proto]), op.proto.output))
    types = [
        max((s[name] for s in sources if name in s), key=_is_whole, default=onnx.TypeProto())
        for name in op.proto.output
    ]
    types = [_filled(op, slot, known) for slot, known in enumerate(types)]
    layer = Layer(op.name, STAND_IN, inputs=tuple(_slots(op)), node=op.node)
    op.graph.draft.append(layer, [_info(known) or TensorInfo((0,)) for known in types])
    for name, slot, known in zip(op.proto.output, layer.outputs, types, strict=True):
        if name:  # a type that we lack cannot be dumped
            op.graph.bind(name, slot, dumpable=bool(_info(known)))
        if not _is_whole(known):
            op.graph.opaque[slot] = known


def _filled(op: Operation, slot: int, known: onnx.TypeProto) -> onnx.TypeProto:
    """A shape that is left open becomes the dump's, so that the nodes after it can be checked."""
    if _is_whole(known) or not _info(known):
        return known
    shape, declared = op.graph.dumped.get(op.name, slot), tensor_type(known)[1]
    # Text gives a scalar as [1], and [0] holds the place of an open shape.
    if shape is None or shape == (0,) or (shape == (1,) and declared is None):
        return known
    op.graph.has_dumped_shapes = True
    return onnx.helper.make_tensor_type_proto(known.tensor_type.elem_type, shape)


def _slots(op: Operation) -> list[Slot]:
    """The file's constants are left out: they may be of any type, and nothing here can use them."""
    return [value for value in map(op.graph.value, reads(op.proto)) if isinstance(value, Slot)]


def _info(known: onnx.TypeProto) -> TensorInfo | None:
    """Nothing for a type that we lack. An empty shape holds the place of one that is open."""
    with suppress(InvalidArgumentError):
        dtype, declared = tensor_type(known)
        shape = fixed_shape(declared)
        return TensorInfo((0,) if shape is None else shape, dtype)
    return None


def _is_whole(known: onnx.TypeProto) -> bool:
    return bool(_info(known)) and fixed_shape(tensor_type(known)[1]) is not None

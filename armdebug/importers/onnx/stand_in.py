"""StandIn layers, for the nodes that cannot be run."""

from contextlib import suppress

import onnx

from armdebug.graph.network import STAND_IN, Layer, Slot
from armdebug.importers.onnx.file import fixed_shape, reads, tensor_type
from armdebug.importers.onnx.operation import Operation
from armdebug.importers.onnx.session import Session
from armdebug.importers.onnx.writing import model_of
from workloads.errors import InvalidArgumentError
from workloads.tensor import TensorInfo


def reads_opaque(op: Operation) -> bool:
    return any(slot in op.graph.opaque for slot in _slots(op))


def stand_in(op: Operation) -> tuple[Slot, ...]:
    """Its shapes are what ONNX Runtime infers, as it knows more operators, or else the file's."""
    inferred: dict[str, onnx.TypeProto] = {}
    if not reads_opaque(op):
        with suppress(ValueError):
            inferred = Session(model_of(op.graph, [op.proto]), op.proto.output).output_types()
    types = [
        [source[name] for source in (inferred, op.graph.file.declared) if name in source]
        for name in op.proto.output
    ]
    infos, is_sure = zip(*map(_info, types), strict=True)
    layer = Layer(op.name, STAND_IN, inputs=tuple(_slots(op)), node=op.node)
    slots = op.graph.draft.append(layer, infos).outputs
    op.graph.opaque.update(slot for slot, sure in zip(slots, is_sure, strict=True) if not sure)
    return slots


def _slots(op: Operation) -> list[Slot]:
    """The file's constants are left out: they may be of any type, and nothing here can use them."""
    return [value for value in map(op.graph.value, reads(op.proto)) if isinstance(value, Slot)]


def _info(types: list[onnx.TypeProto]) -> tuple[TensorInfo, bool]:
    """The first of `types` that tells all, or else a placeholder, and whether it is the former."""
    placeholder = TensorInfo((0,))
    for declared in types:
        with suppress(InvalidArgumentError):
            dtype, shape = tensor_type(declared)
            placeholder = TensorInfo((0,), dtype)
            if (sizes := fixed_shape(shape)) is not None:
                return TensorInfo(sizes, dtype), True
    return placeholder, False

"""Reading a model's inputs and nodes, in turn."""

from collections.abc import Sequence
from functools import partial

import onnx

from armdebug.formats.custom import CUSTOM_OPERATORS
from armdebug.formats.dumped import DumpedShapes
from armdebug.formats.onnx.file import OnnxFile, kind_of
from armdebug.formats.onnx.functions import has_body, inline
from armdebug.formats.onnx.graph import Graph, Value
from armdebug.formats.onnx.inputs import add_inputs, is_open
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.formats.onnx.operators import ROWS, hint
from armdebug.formats.onnx.stand_in import add_stand_in, needs_stand_in
from armdebug.formats.refusals import Refusals, Shapes
from armdebug.graph.network import CONSTANT, Network, Node, Slot
from workloads.errors import InvalidArgumentError, require
from workloads.ops import OPERATORS


def read(content: bytes, network: Network, shapes: Shapes, refusals: Refusals) -> None:
    """Fill `network` from a file's bytes."""
    assert network.model
    require(not network.model.subgraph, "an ONNX model has no subgraphs to choose from")
    draft(OnnxFile(content, network.model.path), shapes, refusals).finish(network)


def draft(file: OnnxFile, shapes: Shapes, refusals: Refusals) -> Graph:
    graph = Graph(file, DumpedShapes(shapes, [value.name for value in file.inputs]))
    for value in file.inputs:
        graph.free_name(value.name)
    operations = [_operation(graph, index, proto) for index, proto in file.ordered_nodes()]
    rows = [_row(op, refusals) for op in operations]
    add_inputs(graph, shapes)
    for op, row in zip(operations, rows, strict=True):
        if any(op.proto.output):
            _read_node(op, row, refusals)
    if all(rows) and any(is_open(value) for value in file.inputs):
        given = (f"{name} {list(slot.info.shape)}" for name, slot in graph.draft.inputs.items())
        refusals.remark = f"; or the inputs' shapes do not suit the model: {', '.join(given)}"
    return graph


def _operation(graph: Graph, index: int, proto: onnx.NodeProto) -> Operation:
    name = graph.free_name(proto.name or f"{proto.op_type}:{index}")
    return Operation(graph, proto, name, Node(index, kind_of(proto)), graph.file.opsets)


def _row(op: Operation, refusals: Refusals) -> Row | None:
    kind = op.node.kind
    if kind in CUSTOM_OPERATORS:
        return partial(_registered, CUSTOM_OPERATORS[kind])
    if kind in ROWS:
        return ROWS[kind]
    if has_body(op) and not hint(kind):
        return partial(inline, ROWS)
    refusals.add(kind, hint(kind))
    return None


def _registered(operator: str, op: Operation) -> Sequence[Slot]:
    """One layer of a user's operator."""
    fields = {attribute.name: op[attribute.name] for attribute in op.proto.attribute}
    inputs = map(op.optional, range(len(op.proto.input)))
    return op.add_layer(operator, *inputs, descriptor=OPERATORS[operator].describe(fields)).outputs


def _read_node(op: Operation, row: Row | None, refusals: Refusals) -> None:
    layers = op.graph.draft.layers
    start = len(layers)
    values: Sequence[Value | None] = ()
    if row and not needs_stand_in(op):
        try:
            values = _named(op, op.build(row), start)
        except InvalidArgumentError as error:
            refusals.add(op.node.kind, f"node {op.name!r}: {error.args[0]}")
        except (ArithmeticError, LookupError, TypeError, ValueError):
            # Rows count on the ranks and lengths that ONNX prescribes.
            refusals.add(op.node.kind, f"node {op.name!r}: its inputs and attributes do not fit")
    if not values:
        del layers[start:]
        add_stand_in(op)
    for name, value in zip(op.proto.output, values, strict=False):
        if name and value is not None:
            op.graph.bind(name, value)


def _named(op: Operation, values: list[Value | None], start: int) -> list[Value | None]:
    """Give each output a slot of its own, and the node's name to the layer of the first."""
    layers = op.graph.draft.layers
    fresh = {slot for layer in layers[start:] for slot in layer.outputs}
    for position, value in enumerate(values):
        if isinstance(value, Slot) and value not in fresh:
            values[position] = op.add("Copy", op.reinterpreted(value, None))
        elif isinstance(value, Slot):
            fresh.remove(value)
    main = next(
        (v.layer for n, v in enumerate(values) if isinstance(v, Slot) and op.wants(n)), None
    )
    for layer in layers[start:]:
        if layer.operator is not CONSTANT:
            layer.name = op.name if layer is main else op.graph.free_name(layer.name)
    return values

"""Reading a model's inputs and nodes, in turn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnx

from armdebug.formats.custom import CUSTOM_OPERATORS
from armdebug.formats.format import Reader
from armdebug.formats.onnx.borrowing import borrow
from armdebug.formats.onnx.file import OnnxFile, kind_of, reads
from armdebug.formats.onnx.functions import has_body, inline
from armdebug.formats.onnx.graph import Graph, Value
from armdebug.formats.onnx.inputs import add_inputs
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.formats.onnx.operators import PARTLY_READ, RANDOM_FUNCTIONS, ROWS
from armdebug.formats.onnx.stand_in import add_stand_in
from armdebug.formats.request import NotYetKnownError, Request
from armdebug.formats.storage import Content
from armdebug.graph.evaluation import is_known
from armdebug.graph.network import CONSTANT, Node, Slot
from workloads.errors import InvalidArgumentError, require
from workloads.ops import OPERATORS

Outputs = Sequence[Value | None]


def open_file(content: Content, path: Path, subgraph: int | str) -> Reader:
    require(not subgraph, "an ONNX model has no subgraphs to choose from")
    file = OnnxFile(content, path, in_place=True)
    return lambda network, request: draft(file, request).finish(network)


def draft(file: OnnxFile, request: Request) -> Graph:
    graph = Graph(file, request)
    for value in file.inputs:
        graph.free_name(value.name)
    operations = [_operation(graph, index, proto) for index, proto in file.ordered_nodes()]
    rows = list(map(_rows, operations))
    add_inputs(graph)
    for op, ways in zip(operations, rows, strict=True):
        if any(op.proto.output):
            _read_node(op, ways)
    if all(rows) and request.open_inputs:
        given = ", ".join(f"{name} {list(x.info.shape)}" for name, x in graph.draft.inputs.items())
        request.refusals.remark = f"; or the inputs' shapes do not suit the model: {given}"
    return graph


def _operation(graph: Graph, index: int, proto: onnx.NodeProto) -> Operation:
    name = graph.free_name(proto.name or f"{proto.op_type}:{index}")
    outputs = tuple(graph.file.tensor_numbers[name] if name else -1 for name in proto.output)
    node = Node(index, kind_of(proto), name=name, outputs=outputs)
    return Operation(graph, proto, name, node, graph.file.opsets)


def _rows(op: Operation) -> list[Row]:
    """The ways to read a node with our own layers, in the order in which they are tried."""
    kind = op.node.kind
    if kind in CUSTOM_OPERATORS:
        return [partial(_registered, CUSTOM_OPERATORS[kind])]
    rows = [ROWS[kind]] if kind in ROWS else []
    if (not rows or kind in PARTLY_READ) and kind not in RANDOM_FUNCTIONS and has_body(op):
        rows.append(partial(inline, ROWS))
    return rows


def _registered(operator: str, op: Operation) -> Sequence[Slot]:
    """One layer of a user's operator."""
    fields = {attribute.name: op[attribute.name] for attribute in op.proto.attribute}
    inputs = map(op.optional, range(len(op.proto.input)))
    return op.add_layer(operator, *inputs, descriptor=OPERATORS[operator].describe(fields)).outputs


def _read_node(op: Operation, rows: list[Row]) -> None:
    graph, request = op.graph, op.graph.request
    start, questions = len(graph.draft.layers), request.questions
    outputs = None
    with suppress(NotYetKnownError):
        outputs = _own_or_borrowed(op, rows)
    varies = request.questions > questions or not graph.varying.isdisjoint(reads(op.proto))
    if outputs is None:
        del graph.draft.layers[start:]
        shapes = len(request.asked_shapes)
        add_stand_in(op)
        varies |= len(request.asked_shapes) > shapes
    else:
        outputs = _named(op, list(outputs), start, varies)
        for name, value in zip(op.proto.output, outputs, strict=True):
            if name and value is not None:
                graph.bind(name, value)
    if varies:
        graph.varying.update(op.proto.output)


def _own_or_borrowed(op: Operation, rows: list[Row]) -> Outputs | None:
    """The node's outputs, from our own layers or else from ONNX Runtime. None if it is refused."""
    graph, names = op.graph, reads(op.proto)
    start, reason = len(graph.draft.layers), ""
    for row in rows if graph.foreign.keys().isdisjoint(names) else ():
        if any(graph.is_opaque(name) for name in names):
            raise NotYetKnownError("its inputs' shapes are open")
        try:
            return op.build(row)
        except InvalidArgumentError as error:
            reason = f"node {op.name!r}: {error.args[0]}"
        except (ArithmeticError, LookupError, TypeError, ValueError):
            # Rows count on the ranks and lengths that ONNX prescribes.
            reason = f"node {op.name!r}: its inputs and attributes do not fit"
        del graph.draft.layers[start:]
    if graph.request.may_borrow:
        with suppress(ValueError):
            return borrow(op)
    graph.request.refusals.add(op.node.kind, reason)
    return None


def _named(op: Operation, values: list[Value | None], start: int, varies: bool) -> Outputs:
    """Give each output a slot of its own, and the node's name to the layer of the first."""
    layers = op.graph.draft.layers
    fresh = {slot for layer in layers[start:] for slot in layer.outputs}
    for position, value in enumerate(values):
        if varies and value is not None and not isinstance(value, Slot):
            values[position] = op.add("Copy", op.constant(value))
        elif isinstance(value, Slot) and value not in fresh:
            values[position] = op.add("Copy", op.reinterpreted(value, None))
        elif isinstance(value, Slot):
            fresh.remove(value)
    wanted = [v for n, v in enumerate(values) if isinstance(v, Slot) and op.wants(n)]
    if varies:
        op.graph.unfolded.update(slot.layer for slot in wanted if is_known(slot))
    for layer in layers[start:]:
        if layer.operator is not CONSTANT:
            if varies and layer.node:
                layer.node = replace(layer.node, varies=True)
            is_main = bool(wanted) and layer is wanted[0].layer
            layer.name = op.name if is_main else op.graph.free_name(layer.name)
    return values

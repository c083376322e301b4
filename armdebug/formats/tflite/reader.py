"""Reading a TFLite file. Layers are named as Arm NN's parser names them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from armdebug.formats.format import Reader
from armdebug.formats.refusals import ModelError
from armdebug.formats.request import NotYetKnownError, Request
from armdebug.formats.storage import Content
from armdebug.formats.tflite import operators
from armdebug.formats.tflite.borrowing import borrow
from armdebug.formats.tflite.file import TfLiteFile, integers
from armdebug.formats.tflite.graph import Graph
from armdebug.formats.tflite.operation import Operation, Row
from armdebug.graph.network import Network, Slot
from workloads.errors import InvalidArgumentError, require

MAX_COMPOSITE_DEPTH = 16


def open_file(content: Content, path: Path, subgraph: int | str) -> Reader:
    return partial(_read, TfLiteFile(content, subgraph, path))


def _read(file: TfLiteFile, network: Network, request: Request) -> None:
    assert network.model
    network.model = replace(network.model, subgraph=file.number)
    graph = Graph(file, network, request)
    names = [file.public_name(tensor, file.signature_inputs) for tensor in file.inputs]
    left_open = {n: sizes for n, t in enumerate(file.inputs) if (sizes := file.open_shape(t))}
    shapes = request.input_shapes(names, left_open, list(map(file.name, file.inputs)))
    for tensor, shape in zip(file.inputs, shapes, strict=True):
        graph.add_input(tensor, shape)
    if file.signature_inputs:
        network.inputs = dict(zip(names, network.inputs.values(), strict=True))
    _read_operators(graph)
    for tensor in file.outputs:
        network.output(file.public_name(tensor, file.signature_outputs), graph.slot(tensor))


def _read_operators(graph: Graph) -> None:
    for index in range(len(graph.file.operators)):
        op, start = Operation(graph, index), len(graph.network.layers)
        try:
            is_read = _read_own_or_borrowed(op)
        except NotYetKnownError:
            graph.forget_layers(start)
            is_read, graph.has_guessed_shapes = False, True
        if not is_read:
            op.stand_in()


def _read_own_or_borrowed(op: Operation) -> bool:
    """Add our own layers for the operator, or else one that LiteRT runs. False if it is refused."""
    graph, reason = op.graph, operators.HINTS.get(op.kind, "")
    row = _COMPOSITE if op.kind == "STABLEHLO_COMPOSITE" else operators.row_for(op.kind)
    start = len(graph.network.layers)
    if row and graph.foreign.keys().isdisjoint(op.input_tensors):
        try:
            op.read(row)
        except InvalidArgumentError as error:
            if graph.has_guessed_shapes:
                return False
            if resized := _resized_input(graph):
                reason = f"operator {op.index}, {op.kind}: {error.args[0]}"
                raise ModelError(f"{resized}, which fails at {reason}") from None
            reason = f"operator {op.index}: {error.args[0]}"
            graph.forget_layers(start)
        else:
            return True
    # LiteRT makes what it can of a custom operator's options, even those that we found damaged.
    if graph.request.may_borrow and (op.is_builtin or not row):
        with suppress(ValueError):
            borrow(op)
            return True
    if not (graph.has_guessed_shapes and op.is_builtin):
        graph.request.refusals.add(op.kind, reason)
    return False


def _composite(op: Operation) -> Sequence[Slot]:
    """The layers of the subgraph that it decomposes into. No runtime dumps those inside."""
    outer = op.graph
    if outer.depth >= MAX_COMPOSITE_DEPTH:
        raise ModelError(f"composite operators nest over {MAX_COMPOSITE_DEPTH} deep")
    file = outer.file.other_subgraph(op.options.decompositionSubgraphIndex)
    require(len(file.inputs) == len(op.input_tensors), "its decomposition takes other inputs")
    inner = Graph(file, outer.network, outer.request, f"{op.name()}:", op.node, outer.depth + 1)
    inner.has_guessed_shapes = outer.has_guessed_shapes
    for tensor, slot in zip(file.inputs, op.inputs, strict=True):
        inner.bind(tensor, slot)
    start = len(outer.network.layers)
    _read_operators(inner)
    outer.has_guessed_shapes = inner.has_guessed_shapes
    added = outer.network.layers[start:]
    fresh = {slot for layer in added for slot in layer.outputs if not layer.is_constant}
    outputs = []
    for slot in map(inner.slot, file.outputs):  # each needs a slot of its own
        outputs.append(slot if slot in fresh else op.add("Copy", slot, like=()))
        fresh.discard(slot)
    return outputs


_COMPOSITE = Row("Composite", _composite, "StableHLOCompositeOptions")


def _resized_input(graph: Graph) -> str | None:
    """An input given a size that the model does not leave open: the likely cause of any trouble."""
    for tensor in graph.file.inputs:
        given, name = graph.info(tensor).shape, graph.file.name(tensor)
        own = integers(graph.file.tensor(tensor).shapeSignature) or graph.file.info(tensor).shape
        if len(own) != len(given) or any(a not in (b, -1) for a, b in zip(own, given, strict=True)):
            return f"input {name!r} has shape {list(own)}, but was given {list(given)}"
    return None

"""Reading a TFLite file. Layers are named as Arm NN's parser names them."""

from armdebug.formats.dumped import DumpedShapes
from armdebug.formats.refusals import ModelError, Refusals, Shapes, chosen_shapes
from armdebug.formats.tflite import operators
from armdebug.formats.tflite.file import TfLiteFile, integers
from armdebug.formats.tflite.operation import Graph, Operation
from armdebug.graph.network import Network
from workloads.errors import InvalidArgumentError


def read(content: bytes, network: Network, shapes: Shapes, refusals: Refusals) -> None:
    """Fill `network` from a file's bytes."""
    assert network.model
    file = TfLiteFile(content, network.model.subgraph)
    names = [file.name(tensor) for tensor in file.inputs]
    graph = Graph(file, network, DumpedShapes(shapes, names))
    operations = [Operation(graph, index) for index in range(len(file.operators))]
    for operation in operations:
        if not operators.row_for(operation.kind):
            refusals.add(operation.kind, operators.HINTS.get(operation.kind, ""))
    left_open = [file.name(tensor) for tensor in file.inputs if file.is_open(tensor)]
    for tensor, shape in zip(file.inputs, chosen_shapes(names, shapes, left_open), strict=True):
        graph.add_input(tensor, shape)
    for operation in operations:
        try:
            operation.read(operators.row_for(operation.kind))
        except InvalidArgumentError as error:
            if resized := _resized_input(graph):
                reason = f"operator {operation.index}, {operation.kind}: {error.args[0]}"
                raise ModelError(f"{resized}, which fails at {reason}") from None
            refusals.add(operation.kind, f"operator {operation.index}: {error.args[0]}")
            operation.read(None)
    for tensor in file.outputs:
        network.output(file.name(tensor), graph.slot(tensor))


def _resized_input(graph: Graph) -> str | None:
    """An input given a size that the model does not leave open: the likely cause of any trouble."""
    for tensor in graph.file.inputs:
        given, name = graph.info(tensor).shape, graph.file.name(tensor)
        own = integers(graph.file.tensor(tensor).shapeSignature) or graph.file.info(tensor).shape
        if len(own) != len(given) or any(a not in (b, -1) for a, b in zip(own, given, strict=True)):
            return f"input {name!r} has shape {list(own)}, but was given {list(given)}"
    return None

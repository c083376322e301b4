"""The TFLite importer, which names layers as Arm NN's parser does."""

from armdebug.graph.network import Network
from armdebug.importers import Shapes
from armdebug.importers.dumped import DumpedShapes
from armdebug.importers.refusals import Refusals, chosen_shapes
from armdebug.importers.tflite import operators
from armdebug.importers.tflite.file import TfLiteFile
from armdebug.importers.tflite.operation import Graph, Operation
from workloads.errors import InvalidArgumentError


def read(content: bytes, network: Network, shapes: Shapes, refusals: Refusals) -> None:
    """Fill `network` from a file's bytes."""
    assert network.model
    file = TfLiteFile(content, network.model.subgraph)
    names = [file.name(tensor) for tensor in file.inputs]
    graph = Graph(file, network, DumpedShapes(shapes, names))
    operations = [Operation(graph, index) for index in range(len(file.operators))]
    for operation in operations:
        if operation.kind not in operators.ROWS:
            refusals.add(operation.kind, operators.HINTS.get(operation.kind, ""))
    left_open = [file.name(tensor) for tensor in file.inputs if file.is_open(tensor)]
    for tensor, shape in zip(file.inputs, chosen_shapes(names, shapes, left_open), strict=True):
        graph.add_input(tensor, shape)
    for operation in operations:
        try:
            operation.read(operators.ROWS.get(operation.kind))
        except InvalidArgumentError as error:
            refusals.add(operation.kind, f"operator {operation.index}: {error.args[0]}")
            operation.read(None)
    for tensor in file.outputs:
        network.output(file.name(tensor), graph.slot(tensor))

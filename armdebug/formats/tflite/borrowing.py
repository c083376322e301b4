"""Having LiteRT run an operator that we have no workload for."""

from collections.abc import Sequence
from dataclasses import replace

from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite import lender
from armdebug.formats.tflite.excerpt import Part
from armdebug.formats.tflite.file import TfLiteFile
from armdebug.formats.tflite.operation import Operation
from armdebug.formats.tflite.writing import packed
from armdebug.graph.borrowed import BORROWED, BorrowedDescriptor, BorrowedKernel
from armdebug.graph.network import Layer
from workloads.errors import require
from workloads.tensor import Array, Shape

_RANDOM = {"RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "MULTINOMIAL"}


def borrow(op: Operation) -> None:
    """Add one layer for the operator. A refusal is a `ValueError`.

    Outputs of types that we lack get no slots. The operators that read them run this one again.
    """
    graph, file = op.graph, op.graph.file
    sources = sorted({n for tensor in op.input_tensors for n in graph.foreign.get(tensor, ())})
    part = Part(file, graph.slots, [*sources, op.index], {})
    held = op.readable_outputs
    foreign = [tensor for tensor in op.output_tensors if tensor not in held]
    require(op.output_tensors, "it has no outputs")
    require(set(foreign).isdisjoint(file.outputs), "its type is not supported")
    loaded = _Loaded(part.model(held or foreign), op.index)
    if held:
        shapes = loaded.static_shapes
        if shapes is None:
            shapes = [x.shape for x in loaded.run(list(map(graph.request.value, part.inputs)))]
        infos = [file.info(t).with_shape(shape) for t, shape in zip(held, shapes, strict=True)]
        inputs = [slot.info for slot in part.inputs]
        kernel = BorrowedKernel("LiteRT", loaded.run, inputs, infos, loaded.is_random)
        layer = Layer(op.stand_in_name, BORROWED, BorrowedDescriptor(kernel), tuple(part.inputs))
        layer.node = graph.composite or replace(op.node, sources=tuple(sources))
        for tensor, slot in zip(held, graph.network.append(layer, infos).outputs, strict=True):
            graph.bind(tensor, slot)
    graph.foreign |= {tensor: [*sources, op.index] for tensor in foreign}


class _Loaded:
    """A model in LiteRT. Its random operators get seeds."""

    def __init__(self, content: bytes, seed: int):
        file = TfLiteFile(content)
        operators = [x for graph in file.model.subgraphs for x in graph.operators or ()]
        tensors = [x for graph in file.model.subgraphs for x in graph.tensors or ()]
        require(
            not any(x.isVariable or x.type == schema.TensorType.RESOURCE for x in tensors),
            "it keeps state, which no dump holds",
        )
        random = [operator for operator in operators if file.code(operator)[1] in _RANDOM]
        for number, operator in enumerate(random, seed + 1):
            if not getattr(operator.builtinOptions, "seed", 0):
                operator.builtinOptionsType = schema.BuiltinOptions.RandomOptions
                operator.builtinOptions = schema.RandomOptionsT(seed=number)
        self.is_random = bool(random)
        self._content = packed(file.model) if random else content
        self.static_shapes: list[Shape] | None = lender.static_shapes(self._content)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        return list(lender.run(self._content, arrays, afresh=self.is_random))

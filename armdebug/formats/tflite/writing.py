"""Writing `.tflite` files that LiteRT accepts."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.refusals import ModelError
from armdebug.formats.tflite.file import TfLiteFile, integers, item
from workloads.tensor import Array


def for_litert(content: bytes, subgraph: int = 0) -> bytes:
    """A file, with the chosen subgraph first and without what only LiteRT objects to."""
    file = TfLiteFile(content, subgraph)
    mended = [mend(tensor) for tensor in file.subgraph.tensors]
    return standalone(file, file.subgraph) if subgraph or any(mended) else content


def repacked(file: TfLiteFile) -> bytes:
    """The file's model as it now is, holding the bytes that it kept elsewhere."""
    model = file.model
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors or ()]
    for tensor, stored in [(tensor, file.bytes_of(tensor)) for tensor in tensors]:
        if tensor.externalBuffer:
            tensor.buffer, tensor.externalBuffer = len(model.buffers), 0
            model.buffers.append(None)
        model.buffers[tensor.buffer] = _buffer(stored)
    model.externalBuffers = model.externalBufferGroups = None
    return packed(model)


def standalone(file: TfLiteFile, main: Any, data: Mapping[int, Array] | None = None) -> bytes:
    """A model that starts at the subgraph `main`, with all that this needs from `file`.

    `data` gives the bytes of more of its tensors, by their index.
    """
    model = schema.ModelT(file.model.version, operatorCodes=[], buffers=[schema.BufferT()])
    first, data = copy(main), data or {}
    model.subgraphs = [first]
    numbers: dict[int, int] = {}

    calls = TopologicalSorter[int]()

    def renumbered(caller: int, number: int) -> int:
        if number not in numbers:
            numbers[number] = len(model.subgraphs)
            model.subgraphs.append(copy(item(file.model.subgraphs, number, "subgraph")))
        calls.add(caller, numbers[number])
        return numbers[number]

    for place, graph in enumerate(model.subgraphs):  # the list grows as calls are found
        callee = partial(renumbered, place)
        graph.operators = list(map(copy, graph.operators or ()))
        for operator in graph.operators:
            code = item(file.model.operatorCodes, operator.opcodeIndex, "operator code")
            if code not in model.operatorCodes:
                model.operatorCodes.append(code)
            operator.opcodeIndex = model.operatorCodes.index(code)
            operator.builtinOptions = _with_subgraphs(operator.builtinOptions, callee)
            operator.builtinOptions2 = _with_subgraphs(operator.builtinOptions2, callee)
        graph.tensors = list(map(copy, graph.tensors or ()))
        for index, tensor in enumerate(graph.tensors):
            stored = data[index] if graph is first and index in data else file.bytes_of(tensor)
            mend(tensor)
            tensor.buffer, tensor.externalBuffer = len(model.buffers), 0
            model.buffers.append(_buffer(stored))
    try:
        calls.prepare()
    except CycleError:  # LiteRT would crash
        raise ModelError("the model is damaged: a subgraph calls itself") from None
    return packed(model)


def _with_subgraphs(options: Any, renumbered: Callable[[int], int]) -> Any:
    """An operator's options, with the new numbers of the subgraphs that it calls."""
    options = copy(options)
    for name, value in vars(options).items() if options else ():
        if name.endswith("SubgraphIndex"):
            setattr(options, name, renumbered(value))
        elif name.endswith("SubgraphIndices"):
            setattr(options, name, list(map(renumbered, integers(value))))
    return options


def mend(tensor: Any) -> bool:
    """Some converters give a bias the quantized dimension of its weights."""
    parameters = tensor.quantization
    if parameters and parameters.quantizedDimension and len(integers(tensor.shape)) == 1:
        parameters.quantizedDimension = 0
        return True
    return False


def _buffer(stored: Array) -> Any:
    return schema.BufferT(stored if len(stored) else None)


class _AlignedBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The schema asks for buffers at multiples of 16 bytes, which its Python code passes over."""

    def CreateNumpyVector(self, x: Array) -> Any:
        if x.itemsize == 1:
            self.Prep(16, x.size)
        return super().CreateNumpyVector(x)


def packed(model: Any) -> bytes:
    builder = _AlignedBuilder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())

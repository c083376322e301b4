"""Writing a new `.tflite` model, a tensor and an operator at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.sketch import Operand, Sketch
from armdebug.formats.tflite.writing import packed
from workloads.tensor import Array

#: `(scale, zero point)`, `(scales, zero points, axis)`, or `None` for no quantization.
Scaling = tuple[Any, ...] | None


class ModelBuilder:
    """Tensors are known by their indices."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(
        self,
        shape: Iterable[int],
        dtype: npt.DTypeLike = "float32",
        q: Scaling = None,
        name: str | None = None,
    ) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}" if name is None else name
        tensor.shape = [int(size) for size in shape]
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if q:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale = np.ravel(q[0]).tolist()
            parameters.zeroPoint = np.broadcast_to(q[1], len(parameters.scale)).tolist()
            parameters.quantizedDimension = q[2] if len(q) > 2 else 0
        tensor.buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(
        self,
        shape: Iterable[int],
        dtype: npt.DTypeLike = "float32",
        q: Scaling = None,
        name: str | None = None,
    ) -> int:
        index = self.tensor(shape, dtype, q, name)
        self.graph.inputs.append(index)
        return index

    def constant(self, values: Array, q: Scaling = None, name: str | None = None) -> int:
        index = self.tensor(values.shape, values.dtype, q, name)
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def operator(
        self,
        kind: str,
        inputs: Iterable[int],
        outputs: Sequence[int],
        options: str | None = None,
        version: int = 1,
        **fields: Any,
    ) -> int:
        """Add an operator and return its first output. A kind not in the schema is custom."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode, code.version = min(code.builtinCode, 127), version
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = kind
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), list(outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")()
            for field, value in fields.items():
                assert hasattr(operator.builtinOptions, field), f"{options} has no {field}"
                setattr(operator.builtinOptions, field, value)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs[0]

    def content(self, outputs: Iterable[int] | None = None) -> bytes:
        """The file, whose outputs default to those of the last operator."""
        self.graph.outputs = list(outputs or self.graph.operators[-1].outputs)
        return packed(self.model)

    def save(self, path: Path, outputs: Iterable[int] | None = None) -> Path:
        path.write_bytes(self.content(outputs))
        return path


def write(sketch: Sketch) -> bytes:
    """The sketch as a `.tflite` file."""
    builder = ModelBuilder()
    places: dict[Operand | None, int] = {None: -1}
    for x in sketch.operands:
        q = x.info.quantization
        scaling = (q.scales, q.offsets, q.axis or 0) if q else None
        if x.constant:
            places[x] = builder.constant(x.stored, scaling)
        else:
            places[x] = builder.tensor(x.shape, x.info.dtype.numpy, scaling)
    builder.graph.inputs = [places[x] for x in sketch.inputs]
    for step in sketch.operations:
        inputs, outputs = [places[x] for x in step.inputs], [places[x] for x in step.outputs]
        builder.operator(step.kind, inputs, outputs, step.table, step.version, **step.options)
    return builder.content(places[x] for x in sketch.outputs)

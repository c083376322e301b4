"""The tensors and operators of one subgraph of a `.tflite` file, checked against damage."""

import struct
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.importers.refusals import ModelError
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, DataType, Quantization, TensorInfo


def names_of(enumeration: type) -> dict[int, str]:
    """The names in one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_KINDS = names_of(schema.BuiltinOperator)
_TYPES = names_of(schema.TensorType)


class TfLiteFile:
    def __init__(self, content: bytes, subgraph: int = 0):
        if not schema.Model.ModelBufferHasIdentifier(content, 0):
            raise ModelError("not a TFLite model: it lacks the TFL3 identifier")
        try:
            self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        except (struct.error, ValueError, TypeError, OverflowError):
            raise ModelError("the model is damaged or cut off") from None
        self._content = content
        self.subgraph = _item(self.model.subgraphs, subgraph, "subgraph")
        self.operators: list[Any] = self.subgraph.operators or []
        self.inputs = integers(self.subgraph.inputs)
        self.outputs = integers(self.subgraph.outputs)
        if not self.outputs:
            raise ModelError(f"subgraph {subgraph} has no outputs")

    def code(self, operator: Any) -> tuple[int, str]:
        """An operator's number, and its name in the schema or its custom name."""
        code = _item(self.model.operatorCodes, operator.opcodeIndex, "operator code")
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        if number == schema.BuiltinOperator.CUSTOM:
            return number, _text(code.customCode)
        return number, _KINDS.get(number, f"operator number {number}")

    def tensor(self, index: int) -> Any:
        return _item(self.subgraph.tensors, index, "tensor")

    def name(self, index: int) -> str:
        return _text(self.tensor(index).name)

    def info(self, index: int) -> TensorInfo:
        tensor = self.tensor(index)
        try:
            dtype = DataType.of(_TYPES.get(tensor.type, "an unknown type").lower())
            shape = integers(tensor.shape)
            return TensorInfo(shape, dtype, _quantization(tensor.quantization, dtype, len(shape)))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"tensor {self.name(index)!r}: {error}") from None

    def buffer(self, index: int) -> Array:
        """The bytes of a tensor's values. There are none unless it is a constant."""
        buffer = _item(self.model.buffers, self.tensor(index).buffer, "buffer")
        if buffer.offset > 1:  # large models keep their weights behind the flatbuffer
            return np.frombuffer(self._content, np.uint8)[buffer.offset :][: buffer.size]
        return np.empty(0, np.uint8) if buffer.data is None else np.asarray(buffer.data)

    def values(self, index: int) -> Array:
        info, stored = self.info(index), self.buffer(index)
        if len(stored) != info.nbytes:
            held = f"holds {len(stored)} bytes" if len(stored) else "is never written"
            raise ModelError(f"tensor {self.name(index)!r}, {info}, {held}")
        return stored.view(info.dtype.numpy).reshape(info.shape)


def integers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(np.ravel(vector).tolist())


def _item(items: list[Any] | None, index: int, what: str) -> Any:
    if not items or not 0 <= index < len(items) or items[index] is None:
        raise ModelError(f"the model has no {what} {index}, only {len(items or ())}")
    return items[index]


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")


def _quantization(parameters: Any, dtype: DataType, rank: int) -> Quantization | None:
    if parameters is None or parameters.scale is None or not np.any(parameters.scale):
        return None
    if dtype.is_float or dtype is DataType.BOOLEAN:
        return None
    # Some converters give a bias the quantized dimension of its weights.
    axis = 0 if rank == 1 else parameters.quantizedDimension
    return Quantization(parameters.scale, integers(parameters.zeroPoint) or 0, axis)

"""The tensors and operators of one subgraph of a `.tflite` file, checked against damage."""

import struct
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.refusals import ModelError
from armdebug.formats.tflite.packing import densified, unpacked
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, DataType, Quantization, TensorInfo


def names_of(enumeration: type) -> dict[int, str]:
    """The names in one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_KINDS = names_of(schema.BuiltinOperator)
_TYPES = names_of(schema.TensorType)
#: For each type that is narrower than a byte: the type that it is read as, and its bits.
_NARROW = {"int4": (DataType.INT8, 4), "uint4": (DataType.UINT8, 4), "int2": (DataType.INT8, 2)}


class TfLiteFile:
    def __init__(self, content: bytes, subgraph: int = 0):
        if not schema.Model.ModelBufferHasIdentifier(content, 0):
            raise ModelError("not a TFLite model (the name of an ONNX model must end in .onnx)")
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
            name = _TYPES.get(tensor.type, "an unknown type").lower()
            dtype = _NARROW[name][0] if name in _NARROW else DataType.of(name)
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

    def is_readable(self, index: int) -> bool:
        try:
            return bool(self.info(index))
        except InvalidArgumentError:
            return False

    def is_open(self, index: int) -> bool:
        """Whether the tensor has a size, such as the batch, that the user may choose."""
        return -1 in integers(self.tensor(index).shapeSignature)

    def values(self, index: int) -> Array:
        tensor, info, stored = self.tensor(index), self.info(index), self.buffer(index)
        dtype = info.dtype.numpy
        _, bits = _NARROW.get(_TYPES[tensor.type].lower(), (None, 8 * dtype.itemsize))
        try:
            fits = len(stored) == -(-info.size * bits // 8)
            require(
                len(stored) * 8 % bits == 0 if tensor.sparsity else fits,
                f"it holds {len(stored)} bytes" if len(stored) else "it is never written",
            )
            if bits < 8:
                values = unpacked(stored, bits, dtype)[: info.size]
            else:
                values = stored != 0 if info.dtype is DataType.BOOLEAN else stored.view(dtype)
            if tensor.sparsity:
                return densified(values, tensor.sparsity, info.shape)
            return values.reshape(info.shape)
        except InvalidArgumentError as error:
            raise ModelError(f"tensor {self.name(index)!r}, {info}: {error}") from None


def integers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(np.ravel(vector).tolist())


def _item(items: list[Any] | None, index: int, what: str) -> Any:
    if not items or not 0 <= index < len(items) or items[index] is None:
        raise ModelError(f"the model has no {what} {index}, only {len(items or ())}")
    return items[index]


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")


def _quantization(parameters: Any, dtype: DataType, rank: int) -> Quantization | None:
    require(not (parameters and parameters.details), "its quantization is by blocks, or custom")
    if parameters is None or parameters.scale is None or not np.any(parameters.scale):
        return None
    if dtype.is_float or dtype is DataType.BOOLEAN:
        return None
    # Some converters give a bias the quantized dimension of its weights.
    axis = 0 if rank == 1 else parameters.quantizedDimension
    return Quantization(parameters.scale, integers(parameters.zeroPoint) or 0, axis)

"""The tensors and operators of one subgraph of a `.tflite` file, checked against damage."""

import struct
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.refusals import ModelError
from armdebug.formats.storage import Content, ExternalFiles
from armdebug.formats.tflite.sparse import densified
from armdebug.graph.constants import Recipe
from armdebug.graph.open_shapes import OpenShape
from workloads.errors import InvalidArgumentError, require
from workloads.ops.blocks import unpacked
from workloads.tensor import Array, DataType, Quantization, TensorInfo


def names_of(enumeration: type) -> dict[int, str]:
    """The names in one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_KINDS = names_of(schema.BuiltinOperator)
_TYPES = names_of(schema.TensorType)
#: For each type that is narrower than a byte: the type that it is read as, and its bits.
_NARROW = {"int4": (DataType.INT8, 4), "uint4": (DataType.UINT8, 4), "int2": (DataType.INT8, 2)}


class TfLiteFile:
    """`subgraph` is a number, or the name of a signature. External buffers lie beside `path`."""

    def __init__(self, content: Content, subgraph: int | str = 0, path: Path | None = None):
        if not schema.Model.ModelBufferHasIdentifier(content, 0):
            raise ModelError("not a TFLite model (the name of an ONNX model must end in .onnx)")
        try:
            self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        except (struct.error, ValueError, TypeError, OverflowError):
            raise ModelError("the model is damaged or cut off") from None
        self._content, self._external_files = content, ExternalFiles(path)
        self._external: dict[int, Array] = {}
        #: If a signature was chosen, its names for the tensors of its inputs and of its outputs.
        self.signature_inputs: dict[int, str] = {}
        self.signature_outputs: dict[int, str] = {}
        self._choose(self._signature(subgraph) if isinstance(subgraph, str) else subgraph)

    def other_subgraph(self, number: int) -> "TfLiteFile":
        other = copy(self)
        other._choose(number)
        return other

    def _choose(self, number: int) -> None:
        self.number, self.subgraph = number, item(self.model.subgraphs, number, "subgraph")
        self.operators: list[Any] = self.subgraph.operators or []
        self.inputs = integers(self.subgraph.inputs)
        self.outputs = integers(self.subgraph.outputs)
        if not self.outputs:
            raise ModelError(f"subgraph {number} has no outputs")

    def _signature(self, name: str) -> int:
        """Take the names of this signature, and give the number of its subgraph."""
        signatures = {_text(s.signatureKey): s for s in self.model.signatureDefs or () if s}
        if name not in signatures:
            raise ModelError(f"the model has no signature {name!r}, only {list(signatures)}")
        signature = signatures[name]
        self.signature_inputs, self.signature_outputs = (
            {entry.tensorIndex: _text(entry.name) for entry in entries or () if entry}
            for entries in (signature.inputs, signature.outputs)
        )
        return int(signature.subgraphIndex)

    def code(self, operator: Any) -> tuple[int, str]:
        """An operator's number, and its name in the schema or its custom name."""
        code = item(self.model.operatorCodes, operator.opcodeIndex, "operator code")
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        if number == schema.BuiltinOperator.CUSTOM:
            return number, _text(code.customCode)
        return number, _KINDS.get(number, f"operator number {number}")

    def tensor(self, index: int) -> Any:
        return item(self.subgraph.tensors, index, "tensor")

    def name(self, index: int) -> str:
        return _text(self.tensor(index).name)

    def public_name(self, index: int, signature: dict[int, str]) -> str:
        """What users call an input or an output."""
        return signature.get(index) or self.name(index)

    def blocks(self, index: int) -> Any:
        """The tensor's `BlockwiseQuantization`, if it has one."""
        details = getattr(self.tensor(index).quantization, "details", None)
        return details if isinstance(details, schema.BlockwiseQuantizationT) else None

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
        return self.bytes_of(self.tensor(index))

    def bytes_of(self, tensor: Any) -> Array:
        """As `buffer`, for a tensor of any subgraph."""
        if tensor.externalBuffer:
            return self._external_buffer(tensor.externalBuffer)
        buffer = item(self.model.buffers, tensor.buffer, "buffer")
        if buffer.offset > 1:  # a large model's weights come after its flatbuffer
            return np.frombuffer(self._content, np.uint8)[buffer.offset :][: buffer.size]
        return np.empty(0, np.uint8) if buffer.data is None else np.asarray(buffer.data)

    def _external_buffer(self, number: int) -> Array:
        if number not in self._external:
            buffer = next((b for b in self.model.externalBuffers or () if b.id == number), None)
            if buffer is None:
                raise ModelError(f"the model has no external buffer {number}")
            if (packing := _text(buffer.packing)) not in ("", "unpacked"):
                raise ModelError(f"external buffer {number} is packed as {packing!r}")
            group = item(self.model.externalBufferGroups, buffer.group, "external buffer group")
            location = _text(group.name)
            self._external[number] = self._external_files.part(
                location, buffer.offset, buffer.length
            )
        return self._external[number]

    def is_readable(self, index: int) -> bool:
        try:
            return bool(self.info(index))
        except InvalidArgumentError:
            return False

    def open_shape(self, index: int) -> OpenShape | None:
        """The tensor's shapes, if it has a size, such as the batch, that the user may choose."""
        sizes = integers(self.tensor(index).shapeSignature)
        return OpenShape(tuple(None if n == -1 else n for n in sizes)) if -1 in sizes else None

    def recipe(self, index: int) -> Recipe:
        """For a constant's values. Damage is refused now, and they are unpacked when needed."""
        tensor, info, stored = self.tensor(index), self.info(index), self.buffer(index)
        dtype, key = info.dtype.numpy, (self.number, index)
        _, bits = _NARROW.get(_TYPES[tensor.type].lower(), (None, 8 * dtype.itemsize))

        def elements() -> Array:
            if bits < 8:
                return unpacked(stored, bits, dtype)[: info.size]
            return stored != 0 if info.dtype is DataType.BOOLEAN else stored.view(dtype)

        try:
            fits = len(stored) == -(-info.size * bits // 8)
            require(
                len(stored) * 8 % bits == 0 if tensor.sparsity else fits,
                f"it holds {len(stored)} bytes" if len(stored) else "it is never written",
            )
            if tensor.sparsity:
                dense = densified(elements(), tensor.sparsity, info.shape)
                return Recipe(lambda: dense, key)
        except InvalidArgumentError as error:
            raise ModelError(f"tensor {self.name(index)!r}, {info}: {error}") from None
        return Recipe(lambda: elements().reshape(info.shape), key)


def integers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(np.ravel(vector).tolist())


def item(items: list[Any] | None, index: int, what: str) -> Any:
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

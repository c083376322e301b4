"""The nodes and tensors of a `.onnx` file, checked against damage."""

import math
from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import helper, inliner, numpy_helper

from armdebug.formats.onnx.wire import parse_in_place
from armdebug.formats.refusals import ModelError
from armdebug.formats.storage import Content, ExternalFiles
from armdebug.graph.network import MAX_LAYERS
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import MAX_ELEMENTS, Array, DataType, Shape

MAX_FUNCTION_DEPTH = 50

#: A shape as a file declares it: `None` if it does not, and a name for each size left open.
Declared = tuple[int | str, ...] | None


class OnnxFile:
    """A model with its own functions inlined.

    With `in_place`, the initializers' bytes stay in their files, and only `array` has them.
    Otherwise `model` holds all its data, so that no library goes looking for files.
    """

    def __init__(self, content: Content, path: Path | None = None, *, in_place: bool = False):
        try:
            model, self._stored = parse_in_place(content)
        except DecodeError:
            raise ModelError("not an ONNX model, or damaged or cut off") from None
        if not (model.graph.output and model.opset_import):
            raise ModelError("not a whole ONNX model: it names no outputs or no operator set")
        files = ExternalFiles(path)
        for tensor in model.graph.initializer:
            if (data := _external_data(tensor, files)) is not None:
                self._stored[tensor.name] = data
            if not in_place and tensor.name in self._stored:
                tensor.raw_data = self._stored.pop(tensor.name).tobytes()
        for tensor in _tensors(model):
            if (data := _external_data(tensor, files)) is not None:
                tensor.raw_data = data.tobytes()
        self.model = _inlined(model) if model.functions else model
        graph = self.model.graph
        self.opsets = {domain_of(opset): opset.version for opset in self.model.opset_import}
        self.initializers: dict[str, Any] = {
            **{tensor.name: tensor for tensor in graph.initializer},
            **{tensor.values.name: tensor for tensor in graph.sparse_initializer},
        }
        self.declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self.outputs = {value.name for value in graph.output}
        names = [*(value.name for value in graph.input), *(x for n in graph.node for x in n.output)]
        self.tensor_numbers = {name: n for n, name in enumerate([*self.initializers, *names])}

    def array(self, name: str) -> Array:
        """An initializer's values. Where the file holds them as NumPy does, they are not copied."""
        if name not in self.initializers:
            raise ModelError(f"the model is damaged: tensor {name!r} is never written")
        try:
            return array_of(self.initializers[name], self._stored.get(name))
        except InvalidArgumentError as error:
            raise ModelError(f"tensor {name!r}: {error}") from None

    def outline(self, name: str) -> Array:
        """An array of an initializer's shape and type, which holds none of its values."""
        tensor = self.initializers[name]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        return np.broadcast_to(np.zeros((), dtype), tuple(tensor.dims))

    def stored_bytes(self, name: str) -> Array | None:
        """An initializer's bytes as the file holds them, if it holds them raw."""
        return self._stored.get(name)

    @property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        return [value for value in self.model.graph.input if value.name not in self.initializers]

    def ordered_nodes(self) -> list[tuple[int, onnx.NodeProto]]:
        """The numbered nodes, each after those that it reads. Some tools save them out of order."""
        nodes = list(self.model.graph.node)
        writers = {name: index for index, node in enumerate(nodes) for name in node.output}
        waiting = [{writers[name] for name in reads(node) if name in writers} for node in nodes]
        readers: list[list[int]] = [[] for _ in nodes]
        for index, sources in enumerate(waiting):
            for source in sources:
                readers[source].append(index)
        ready, order = [index for index, sources in enumerate(waiting) if not sources], []
        while ready:
            order.append(index := heappop(ready))
            for reader in readers[index]:
                waiting[reader].remove(index)
                if not waiting[reader]:
                    heappush(ready, reader)
        require(len(order) == len(nodes), "the model is damaged: its nodes form a cycle")
        return [(index, nodes[index]) for index in order]


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if item.domain == "ai.onnx" else item.domain


def kind_of(node: onnx.NodeProto) -> str:
    """Such as "Conv", or outside ONNX's own domain "com.microsoft.QGemm"."""
    return f"{node.domain}.{node.op_type}" if domain_of(node) else node.op_type


def reads(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node reads, with those that its subgraphs take from outside."""
    names = [*node.input]
    for graph in subgraphs(node):
        own: list[Any] = [*graph.input, *graph.initializer]
        inside = {value.name for value in own} | {name for n in graph.node for name in n.output}
        read = [*(name for n in graph.node for name in reads(n)), *(v.name for v in graph.output)]
        names += [name for name in read if name not in inside]
    return list(dict.fromkeys(filter(None, names)))


def data_type(number: int) -> DataType:
    """The data type for one of ONNX's element types."""
    require(number in onnx.TensorProto.DataType.values(), f"element type {number} is unknown")
    name = onnx.TensorProto.DataType.Name(number).lower()
    name = {"float": "float32", "double": "float64"}.get(name, name)
    require(name in list(DataType), f"the type {name} is not supported")
    return DataType(name)


def tensor_type(declared: onnx.TypeProto) -> tuple[DataType, Declared]:
    kind = (declared.WhichOneof("value") or "unknown_type").removesuffix("_type")
    require(kind == "tensor", f"the type {kind} is not supported")
    tensor = declared.tensor_type
    shape = tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param
        for size in tensor.shape.dim
    )
    return data_type(tensor.elem_type), shape if tensor.HasField("shape") else None


def fixed_shape(declared: Declared) -> Shape | None:
    """The shape, unless any of it is left open."""
    sizes = tuple(size for size in declared or () if isinstance(size, int))
    return sizes if sizes == declared else None


def array_of(
    tensor: onnx.TensorProto | onnx.SparseTensorProto, stored: Array | None = None
) -> Array:
    """A tensor's values. `stored` is its `raw_data`, if that was left in the file."""
    require(
        min(tensor.dims, default=0) >= 0 and math.prod(tensor.dims) <= MAX_ELEMENTS,
        f"a constant cannot have the shape {list(tensor.dims)}",
    )
    try:
        if isinstance(tensor, onnx.TensorProto):
            return numpy_helper.to_array(tensor) if stored is None else _viewed(tensor, stored)
        values, places = array_of(tensor.values), array_of(tensor.indices)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        (dense.ravel() if places.ndim == 1 else dense)[tuple(np.atleast_2d(places.T))] = values
    except (LookupError, TypeError, ValueError):
        raise InvalidArgumentError(
            f"a constant of shape {list(tensor.dims)} is damaged or cut off"
        ) from None
    return dense


def _viewed(tensor: onnx.TensorProto, stored: Array) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if dtype.kind in "fiu" or tensor.data_type == onnx.TensorProto.BFLOAT16:
        return stored.view(dtype).reshape(tuple(tensor.dims))
    whole = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type)
    whole.raw_data = stored.tobytes()
    return numpy_helper.to_array(whole)


def _external_data(tensor: onnx.TensorProto, files: ExternalFiles) -> Array | None:
    """The tensor's bytes, if they lie in another file. It no longer names that file afterwards."""
    if tensor.data_location != onnx.TensorProto.EXTERNAL:
        return None
    entries = {entry.key: entry.value for entry in tensor.external_data}
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
    return files.part(entries.get("location", ""), entries.get("offset", 0), entries.get("length"))


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Every tensor, however deep. On the way, it refuses names that are not text."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        items = [value] if isinstance(value, Message | str | bytes | int | float) else value
        if field.type == field.TYPE_MESSAGE:
            for item in items:
                yield from _tensors(item)
        elif field.type == field.TYPE_STRING and field.name != "doc_string":
            is_text = all(isinstance(item, str) for item in items)
            require(is_text, f"the model is damaged: a field {field.name!r} is not UTF-8")


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    @cache
    def called(key: tuple[str, str, str], depth: int) -> int:
        require(depth < MAX_FUNCTION_DEPTH, f"functions nest over {MAX_FUNCTION_DEPTH} deep")
        return count(functions[key], depth + 1) if key in functions else 1

    def count(body: onnx.GraphProto | onnx.FunctionProto, depth: int) -> int:
        return sum(
            called((node.domain, node.op_type, node.overload), depth)
            + sum(count(graph, depth + 1) for graph in subgraphs(node))
            for node in body.node
        )

    require(count(model.graph, 0) <= MAX_LAYERS, f"over the limit of {MAX_LAYERS:,} nodes")
    try:
        return inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its functions cannot be inlined: {error}") from None

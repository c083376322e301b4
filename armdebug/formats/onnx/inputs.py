"""A model's inputs, whose shapes it may leave open."""

import onnx

from armdebug.formats.onnx.file import Declared, fixed_shape, tensor_type
from armdebug.formats.onnx.graph import Graph
from armdebug.formats.refusals import ModelError
from armdebug.graph.open_shapes import OpenShape
from workloads.errors import InvalidArgumentError
from workloads.tensor import DataType, Shape


def add_inputs(graph: Graph) -> None:
    types = {value.name: _type(value) for value in graph.file.inputs}
    left_open = {
        place: _open_shape(declared)
        for place, (_, declared) in enumerate(types.values())
        if fixed_shape(declared) is None
    }
    chosen = graph.request.input_shapes(list(types), left_open)
    for (name, (dtype, declared)), given in zip(types.items(), chosen, strict=True):
        graph.bind(name, graph.draft.input(name, _shape(name, declared, given), dtype))


def _open_shape(declared: Declared) -> OpenShape:
    if declared is None:
        return OpenShape(None)
    return OpenShape(tuple(size if isinstance(size, int) else None for size in declared))


def _type(value: onnx.ValueInfoProto) -> tuple[DataType, Declared]:
    try:
        return tensor_type(value.type)
    except InvalidArgumentError as error:
        raise ModelError(f"input {value.name!r}: {error}") from None


def _shape(name: str, declared: Declared, given: Shape | None) -> Shape:
    sizes = "..." if declared is None else ", ".join(str(size) or "?" for size in declared)
    if given is None:
        if (fixed := fixed_shape(declared)) is None:
            raise ModelError(
                f"input {name!r} leaves its shape open, [{sizes}]: "
                "give the shapes with -s, or .npy inputs with -d"
            )
        return fixed
    if declared is not None and not (
        len(given) == len(declared)
        and all(isinstance(size, str) or size == n for size, n in zip(declared, given, strict=True))
    ):
        if not declared and tuple(given) == (1,):  # -s and dumps give a scalar the shape [1]
            return ()
        raise ModelError(f"input {name!r} must have shape [{sizes}], got {list(given)}")
    return given

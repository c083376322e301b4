"""From Python values to the entry point that calls a kernel with them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workloads.cl.source import Build, Member, Source
from workloads.cl.view import View
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.tensor import MAX_RANK, Array, DataType, Tensor, TensorInfo

#: For each C type, the type of the kernel's argument and its NumPy dtype.
_NUMBERS = {
    "bool": ("int", np.int32),
    "int": ("int", np.int32),
    "int2": ("int2", np.int32),
    "int4": ("int4", np.int32),
    "Axes": ("int8", np.int32),
    "Shape": ("int8", np.int32),
    "long": ("long", np.int64),
    "float": ("float", np.float32),
}
_LEADING = {"Axes": 0, "Shape": 1}  # what stands for the axes that a tensor lacks

#: Kernels know data types and activation functions by their names in Python.
_TYPES = [None, *DataType]
_FUNCTIONS = [None, *ActivationFunction]
ENUMS = (
    f"enum {{ ABSENT, {', '.join(dtype.name for dtype in DataType)} }};\n"
    f"enum {{ IDENTITY, {', '.join(function.name for function in ActivationFunction)} }};\n"
)


@dataclass(frozen=True)
class Local:
    """The argument for a `local` pointer: room for `count` elements in each work-group."""

    count: int


class Arguments:
    """Matches values by name to a kernel's parameters, and to the fields of structs among them.

    Each becomes a literal or an argument of the entry point, as the build and its mark say.
    """

    def __init__(self, source: Source, build: Build):
        self._source, self._build = source, build
        self._parameters: list[str] = []
        self._statements: list[str] = []
        #: What to pass to the entry point. A tensor stands for its buffer.
        self.values: list[Tensor | Array | None] = []

    def entry_point(self, kernel: str, values: Mapping[str, Any], items: int | None) -> str:
        """The text of the entry point. Work-items from `items` on do nothing."""
        members = self._source.kernels[kernel]
        assert {member.name for member in members} == set(values), (kernel, list(values))
        for member in members:
            self._declare(member, values[member.name])
        call = f"{kernel}({', '.join(member.name for member in members)});"
        if items is not None:
            count = self._number(Member("items", "int", False, Build.SHAPED), items)
            call = f"if (get_global_id(0) < {count}) {call}"
        body = "\n    ".join([*self._statements, call])
        return f"kernel void run_{kernel}({', '.join(self._parameters)}) {{\n    {body}\n}}\n"

    def _declare(self, member: Member, value: Any) -> None:
        if isinstance(value, Local):
            array = f"{member.type.rstrip('* ')} {member.name}[{value.count}]"
            self._statements.append(f"{array} __attribute__((aligned(16)));")
        elif member.is_array and not value:
            self._statements.append(f"{member.type} *{member.name} = 0;")
        else:
            name = f"{member.name}[]" if member.is_array else member.name
            self._statements.append(f"{member.type} {name} = {self._express(member, value)};")

    def _express(self, member: Member, value: Any) -> str:
        if member.is_array:
            parts = [self._express(replace(member, is_array=False), item) for item in value]
        elif member.type in self._source.structs:
            fields = value if isinstance(value, Mapping) else _FIELDS[member.type](value)
            parts = [self._express(m, fields[m.name]) for m in self._source.structs[member.type]]
        elif member.type.endswith("*") or member.type == "Guard":
            if value is None and self._build is Build.SHAPED:
                return "0"
            return self._pass(f"{member.type} restrict", value)
        else:
            return self._number(member, value)
        return f"{{{', '.join(parts)}}}"

    def _number(self, member: Member, value: Any) -> str:
        c_type, dtype = _NUMBERS[member.type]
        if member.type in _LEADING:
            value = (_LEADING[member.type],) * (MAX_RANK - len(value)) + tuple(value)
        if self._build is Build.SHAPED and np.ndim(value) == 0 and value in (0, 1):
            return str(int(value))  # whatever its mark: each argument slows a GPU's launch
        if member.constant_from is None or self._build < member.constant_from or c_type == "float":
            with np.errstate(over="ignore"):
                return self._pass(c_type, np.array(value, dtype))
        return f"({c_type})({', '.join(map(str, np.array(value, dtype).ravel()))})"

    def _pass(self, c_type: str, value: Tensor | Array | None) -> str:
        name = f"argument{len(self.values)}"
        self._parameters.append(f"{c_type} {name}")
        self.values.append(value)
        return name


def _tensor_fields(value: Tensor | View | None) -> dict[str, Any]:
    """Scales along an axis are left to the kernel, which then sees the stored numbers."""
    info = value.info if value else TensorInfo(())
    quantization, scale, offset = info.quantization, 1.0, 0
    if quantization and quantization.axis is None:
        (scale,), (offset,) = quantization.scales, quantization.offsets
    return {
        "data": value.tensor if isinstance(value, View) else value,
        "type": _TYPES.index(value and info.dtype),
        "quantized": quantization is not None,
        "scale": scale,
        "inverse_scale": 1 / scale,
        "offset": offset,
    }


def _view_fields(view: View) -> dict[str, Any]:
    step = view.strides[-1] if view.strides else 0
    return {
        "tensor": view,
        "start": view.start,
        "strides": view.strides,
        "dense": step == 1,
        "repeated": step == 0,
        "aligned": view.is_aligned(4),
    }


def clamp_of(activation: ActivationDescriptor | None) -> tuple[float, float] | None:
    """The bounds that `activation` sets, if it does nothing else."""
    if activation is None:
        return -math.inf, math.inf
    return {
        ActivationFunction.RELU: (0.0, math.inf),
        ActivationFunction.BOUNDED_RELU: (activation.b, activation.a),
        ActivationFunction.CLIP: (activation.b, activation.a),
    }.get(activation.function)


def _activation_fields(activation: ActivationDescriptor | None) -> dict[str, Any]:
    if bounds := clamp_of(activation):
        function, (b, a) = activation and activation.function, bounds
    elif activation:
        function, a, b = activation.function, activation.a, activation.b
    return {"function": _FUNCTIONS.index(function), "curved": not bounds, "a": a, "b": b}


def activation_literal(activation: ActivationDescriptor | None) -> str:
    """The `Activation` as a constant in OpenCL C."""
    function, curved, *parameters = _activation_fields(activation).values()
    with np.errstate(over="ignore"):
        a, b = np.array(parameters, np.float32).view(np.uint32)
    return f"(Activation){{{function}, {int(curved)}, as_float({a}u), as_float({b}u)}}"


_FIELDS: dict[str, Any] = {
    "Tensor": _tensor_fields,
    "View": _view_fields,
    "Activation": _activation_fields,
}

"""What a workload logs when it is configured, in the Compute Library's form."""

import logging
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from workloads.ops import Operator
from workloads.tensor import DataType, Quantization, TensorInfo

parameter_log = logging.getLogger("workloads.ComputeLibrary")
graph_log = logging.getLogger("workloads.GRAPH")

_PLAIN_TYPES = {
    DataType.FLOAT32: "F32",
    DataType.FLOAT16: "F16",
    DataType.BFLOAT16: "BFLOAT16",
    DataType.UINT8: "U8",
    DataType.INT8: "S8",
    DataType.INT16: "S16",
    DataType.INT32: "S32",
    DataType.INT64: "S64",
    DataType.BOOLEAN: "U8",
}
_QUANTIZED_TYPES = {
    DataType.UINT8: "QASYMM8",
    DataType.INT8: "QASYMM8_SIGNED",
    DataType.INT16: "QSYMM16",
}
_LISTED = 5  # scales or offsets shown before "..."


class Configuration(NamedTuple):
    """What is logged of a workload."""

    class_name: str
    backend: str
    name: str
    operator: Operator
    inputs: Sequence[TensorInfo | None]
    outputs: Sequence[TensorInfo]
    descriptor: Any


def log_parameters(workload: Configuration) -> None:
    """Log every tensor and every descriptor field, by name."""
    if not parameter_log.isEnabledFor(logging.INFO):
        return
    layout = getattr(workload.descriptor, "layout", "NHWC")
    lines = [f" {name}: {_tensor(info, layout)}" for name, info in _tensors(workload).items()]
    lines.append(f" descriptor: {_value(workload.descriptor)}")
    parameter_log.info("%s::configure() : \n%s", workload.class_name, "\n".join(lines))


def log_instantiated(workload: Configuration) -> None:
    """Log the one-line summary of a layer."""
    if not graph_log.isEnabledFor(logging.INFO):
        return
    tensors = _tensors(workload)
    roles = {
        "Input": next(iter(workload.inputs), None),
        "Weights": tensors.get("weights"),
        "Output": workload.outputs[0],
    }
    shown = {role: info for role, info in roles.items() if info}
    parts = [f"Instantiated {workload.class_name} Target {workload.backend}"]
    parts.append(f"Data Type: {_data_type(next(iter(shown.values())))}")
    if hasattr(workload.descriptor, "groups"):
        parts.append(f"Groups: {workload.descriptor.groups}")
    parts += [
        f"{role} QuantInfo: Scale:{info.quantization.scales[0]:g}"
        f"~Offset:{info.quantization.offsets[0]}"
        for role, info in shown.items()
        if info.quantization
    ]
    parts += [f"{role} shape: {_shape(info)}" for role, info in shown.items()]
    if activation := getattr(workload.descriptor, "activation", None):
        parts.append(activation.function)
    graph_log.info("%s Layer: %r", " ".join(parts), workload.name)


def _tensors(workload: Configuration) -> dict[str, TensorInfo | None]:
    operator = workload.operator
    names = operator.input_names(len(workload.inputs)) + operator.output_names(
        len(workload.outputs)
    )
    return dict(zip(names, [*workload.inputs, *workload.outputs], strict=True))


def _tensor(info: TensorInfo | None, layout: str) -> str:
    if info is None:
        return "nullptr"
    text = f"Shape={_shape(info)},DataLayout={layout},DataType={_data_type(info)}"
    return f"{text}, {_quantization(info.quantization)}" if info.quantization else text


def _shape(info: TensorInfo) -> str:
    return ",".join(map(str, reversed(info.shape or (1,))))


def _data_type(info: TensorInfo) -> str:
    if info.quantization is None or info.dtype not in _QUANTIZED_TYPES:
        return _PLAIN_TYPES[info.dtype]
    if info.quantization.axis is not None and info.dtype is DataType.INT8:
        return "QSYMM8_PER_CHANNEL"
    return _QUANTIZED_TYPES[info.dtype]


def _quantization(quantization: Quantization) -> str:
    def listed(name: str, values: tuple[float, ...]) -> str:
        shown = [f"{value:g}" for value in values[:_LISTED]]
        if len(values) > _LISTED:
            shown.append("...")
        return f"{name}s.size={len(values)}, {name}(s)=[{', '.join(shown)}]"

    scales, offsets = listed("scale", quantization.scales), listed("offset", quantization.offsets)
    axis = "" if quantization.axis is None else f", axis={quantization.axis}"
    return f"QuantizationInfo={{{scales}, {offsets}{axis}}}"


def _value(value: object) -> str:
    if is_dataclass(value):
        pairs = (f"{field.name}={_value(getattr(value, field.name))}" for field in fields(value))
        return f"{{{', '.join(pairs)}}}"
    # `repr` keeps a name with a line break on its own line; enums print as their value.
    return repr(value) if type(value) is str else str(value)

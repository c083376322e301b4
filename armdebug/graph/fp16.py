"""The pass behind `--fp16-turbo-mode`: float32 becomes float16, but for inputs and outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from armdebug.graph.network import INPUT, Layer, Network, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import DataType, TensorInfo


def reduce_to_float16(network: Network) -> Network:
    result = network.rewritten(_rewrite)
    for name, slot in result.outputs.items():
        result.outputs[name] = _widened(result, slot, network.outputs[name].info, f"0-{name}")
    return result


def _rewrite(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
    halves = [_half(info) for info in layer.output_infos]
    if layer.is_constant:
        with np.errstate(over="ignore"):
            data = layer.values().astype(halves[0].dtype.numpy)
        return [result.constant(data, halves[0].quantization, name=layer.name)]
    if layer.operator is not INPUT and _takes(layer, inputs, halves):
        twin = result.copy(layer, inputs)
        for slot, half in zip(twin.outputs, halves, strict=True):
            slot.info = half
        return twin.outputs
    # The layer stays as it is, between converters.
    widened = [
        slot and original and _widened(result, slot, original, f"{index}-{layer.name}")
        for index, (slot, original) in enumerate(zip(inputs, layer.input_infos, strict=True))
    ]
    return [_narrowed(result, slot) for slot in result.copy(layer, widened).outputs]


def _half(info: TensorInfo) -> TensorInfo:
    return replace(info, dtype=DataType.FLOAT16) if info.dtype is DataType.FLOAT32 else info


def _takes(layer: Layer, inputs: list[Slot | None], outputs: list[TensorInfo]) -> bool:
    try:
        layer.operator.check([slot and slot.info for slot in inputs], outputs, layer.descriptor)
    except InvalidArgumentError:
        return False
    return True


def _widened(result: Network, slot: Slot, original: TensorInfo, place: str) -> Slot:
    if slot.info == original:
        return slot
    return result.add("ConvertFp16ToFp32", slot, name=f"convert_fp16_to_fp32-{place}")


def _narrowed(result: Network, slot: Slot) -> Slot:
    if slot.info.dtype is not DataType.FLOAT32:
        return slot
    name = f"convert_fp32_to_fp16-{slot.index}-{slot.layer.name}"
    return result.add("ConvertFp32ToFp16", slot, name=name)

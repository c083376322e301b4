"""The pass behind `--fp16-turbo-mode`: float32 becomes float16, but for inputs and outputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from armdebug.graph.constants import Recipe
from armdebug.graph.network import INPUT, Layer, Network, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, DataType, TensorInfo


def reduce_to_float16(network: Network) -> Network:
    result = network.rewritten(_rewrite)
    for name, slot in result.outputs.items():
        result.outputs[name] = _widened(result, slot, network.outputs[name].info, f"0-{name}")
    return result


def _rewrite(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
    halves = [_half(info) for info in layer.output_infos]
    if layer.recipe:
        recipe = Recipe(partial(_narrowed_values, layer, halves[0]), (layer.recipe.key, halves[0]))
        return [result.constant_from(recipe, halves[0], name=layer.name)]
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


def _narrowed_values(constant: Layer, half: TensorInfo) -> Array:
    with np.errstate(over="ignore"):
        return constant.values().astype(half.dtype.numpy)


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

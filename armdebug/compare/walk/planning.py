"""How the device ran each layer of one inference: fused or not, how precisely, from what state."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from armdebug.compare.align.alignment import Alignment
from armdebug.compare.align.capture import Capture
from armdebug.compare.findings import RanInFloat16, StateRestarts
from armdebug.compare.metrics import measure
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import fits_float16, signs_of_float16, to_float16
from armdebug.compare.replay.replay import Replay
from armdebug.dumps.record import Record
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.armnn import names
from workloads.errors import Error
from workloads.ops.activation import ActivationDescriptor, ActivationFunction, Fusable
from workloads.tensor import Array, DataType, TensorInfo

_CLAMPS = (ActivationFunction.RELU, ActivationFunction.BOUNDED_RELU)
#: In a dump that is otherwise float32, this many values show that one layer ran in float16.
_SIGNS = 4
_NEAR = 2.0**-16
_BFLOAT16 = "convert_fp32_to_bf16-"


class Planner:
    """`state` holds the outputs that the inference before left behind."""

    def __init__(self, capture: Capture, alignment: Alignment, state: dict[Slot, Estimate]):
        self._capture, self._alignment, self._state = capture, alignment, state
        self._in_bfloat16 = {
            reader
            for slot, records in alignment.copies.items()
            if any(record.name.startswith(_BFLOAT16) for record in records)
            for reader in capture.directory.readers[slot]
        }

    def is_fused_away(self, layer: Layer) -> bool:
        """Whether the layer stored nothing, as it went straight on to the activation after it."""
        slot = layer.outputs[0] if len(layer.outputs) == 1 else None
        if slot is None or slot in self._alignment.records or slot in self._alignment.copies:
            return False
        reader = self._capture.directory.sole_reader(slot)
        if self._capture.absences.is_damaged(layer):
            return False
        if reader is None or not isinstance(reader.descriptor, ActivationDescriptor):
            return False
        is_one_operator = layer.node is not None and layer.node == reader.node
        is_fusable = isinstance(layer.descriptor, Fusable) and not layer.descriptor.activation
        return (
            (is_fusable or (is_one_operator and slot.tensor is None))
            and layer.operator.name != "Activation"
            and not (layer.operator.name == "Division" and slot.info.dtype.is_float)  # may hide NaN
            and reader.output_infos == [slot.info]
            and (slot.info.quantization is None or reader.descriptor.function in _CLAMPS)
        )

    def layers_of(self, layer: Layer) -> tuple[Layer, ...]:
        source = layer.inputs[0] if layer.inputs else None
        return (source.layer, layer) if source and self.is_fused_away(source.layer) else (layer,)

    def operation(
        self, layers: Sequence[Layer], dumped: list[Estimate | None], values: dict[Slot, Estimate]
    ) -> Operation:
        operation, infos = Operation.of(*layers), [*layers[-1].output_infos, *layers[0].input_infos]
        precision = self.precision([info for info in infos if info], dumped)
        if precision is DataType.FLOAT16 and not self._capture.is_float16:
            is_declared = any(info and info.dtype is precision for info in infos)
            if not is_declared:
                self._capture.findings.append(RanInFloat16(operation.layer.name))
        is_bfloat16 = operation.layer in self._in_bfloat16
        operation = replace(operation, precision=DataType.BFLOAT16 if is_bfloat16 else precision)
        if operation.operator.stateful:
            operation = self._with_state(operation, dumped[-1], values)
        if operation.layer.node and operation.layer.node.hybrid:
            operation = replace(
                operation, is_hybrid=not _ran_in_floats(operation, dumped[-1], values)
            )
        return operation

    def precision(self, infos: Sequence[TensorInfo], dumped: Sequence[Estimate | None]) -> DataType:
        """The float type of a layer whose outputs, then inputs, have these infos."""
        types = {info.dtype for info in infos}
        for narrow in (DataType.BFLOAT16, DataType.FLOAT16):
            if narrow in types:
                return narrow
        pairs = zip(dumped, infos, strict=False)
        floats = [given.values for given, info in pairs if given and info.dtype.is_float]
        if self._capture.is_float16:
            is_half = DataType.FLOAT32 in types
        else:
            is_half = any(fits_float16(x) and signs_of_float16(x) >= _SIGNS for x in floats)
            is_half &= len(infos) > 1  # a constant may well be made of such values
        return DataType.FLOAT16 if is_half else DataType.FLOAT32

    def copy_precision(self, record: Record, slot: Slot) -> DataType:
        if not slot.info.dtype.is_float:
            return DataType.FLOAT32
        if record.name.startswith(_BFLOAT16):
            return DataType.BFLOAT16
        is_half = self._capture.is_float16 or names.AFTER.fullmatch(record.name)
        return DataType.FLOAT16 if is_half else DataType.FLOAT32

    def sharpened(self, dumped: Estimate, info: TensorInfo) -> Estimate:
        """Six digits lose nothing of a float16 value."""
        is_half = info.dtype is DataType.FLOAT16 or (self._capture.is_float16 and dumped.printed)
        if is_half and info.dtype.is_float and fits_float16(dumped.values):
            return Estimate(to_float16(dumped.values))
        return dumped

    def _with_state(
        self, operation: Operation, result: Estimate | None, values: dict[Slot, Estimate]
    ) -> Operation:
        """Arm NN's parser starts each inference from zero. All else carries the state over."""
        carried = operation.operator.carried(operation.descriptor)
        state = {
            i: self._state[operation.outputs[s]]
            for i, s in carried.items()
            if self._has(operation, s)
        }
        fresh = replace(operation, observed=result and result.values)
        continued = replace(fresh, state=state)
        if not state or result is None or self._capture.dump.provenance:
            return continued
        replays = (_replayed(candidate, values) for candidate in (continued, fresh))
        errors = [measure(x, result.values).max_abs_error for x in replays if x is not None]
        if len(errors) < 2 or errors[0] <= 2 * errors[1]:
            return continued
        self._capture.findings.append(
            StateRestarts(operation.layer.name or operation.operator.name)
        )
        return fresh

    def _has(self, operation: Operation, index: int) -> bool:
        return operation.outputs[index] in self._state


def _replayed(operation: Operation, values: dict[Slot, Estimate]) -> Array | None:
    if (inputs := operation.gather(values)) is not None:
        with suppress(Error):
            return Replay(operation, inputs).results[-1].values
    return None


def _ran_in_floats(
    operation: Operation, result: Estimate | None, values: dict[Slot, Estimate]
) -> bool:
    """Quantizing an input moves every result. If most are as floats give them, none was."""
    expected = result and _replayed(operation, values)
    if result is None or expected is None:
        return False
    # Inputs of 0, or at the end of the range, lose nothing either way, and there are few results
    # of those: a bias, or a bound of the activation.
    distinct, places = np.unique(expected, return_index=True)
    is_near = np.abs(result.values.flat[places] - distinct) < np.abs(distinct) * _NEAR
    return bool(len(distinct) > 4 * expected.shape[-1] and is_near.mean() > 0.5)

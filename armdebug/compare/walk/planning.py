"""How the device ran each layer of one inference: fused or not, how precisely, from what state."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from armdebug.compare.align.alignment import Alignment
from armdebug.compare.align.run import DumpedRun
from armdebug.compare.findings import RanInFloat16, Remark, StateRestarts
from armdebug.compare.metrics import measure
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.precision import fits_float16, signs_of_float16, to_float16
from armdebug.compare.replay.replay import Replay
from armdebug.dumps.record import Record
from armdebug.graph.fusion import can_fuse
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.dialect import SMALLEST_FLOAT16, Leeway
from workloads.errors import Error
from workloads.ops import Trait
from workloads.tensor import Array, DataType, TensorInfo

#: In a dump that is otherwise float32, this many values that need all of float16's bits and no
#: more show that one layer ran in float16. Each does so by a chance of about 1 in 100.
FLOAT16_SIGNS = 4
#: A result this near to the float one, as a share of it, did not come from inputs of 8 bits.
NEAR = 2.0**-16


class Planner:
    """`state` holds the outputs that the inference before left behind."""

    def __init__(self, run: DumpedRun, alignment: Alignment, state: dict[Slot, Estimate]):
        self._run, self._alignment, self._state = run, alignment, state
        self._in_bfloat16 = {
            reader
            for slot, records in alignment.copies.items()
            if any(
                run.dialect.parse(record.name).precision is DataType.BFLOAT16 for record in records
            )
            for reader in run.index.readers[slot]
        }

    def is_fused_away(self, layer: Layer) -> bool:
        """Whether the layer stored nothing, as it went straight on to the activation after it."""
        slot = layer.outputs[0] if len(layer.outputs) == 1 else None
        if slot is None or slot in self._alignment.records or slot in self._alignment.copies:
            return False
        reader = self._run.index.sole_reader(slot)
        if reader is None or self._run.absences.is_damaged(layer):
            return False
        # As a gap, the division is replayed on its own, and the NaN that it makes is seen.
        may_hide_nan = Trait.DIVIDES in layer.operator.traits and slot.info.dtype.is_float
        return can_fuse(slot, reader) and not may_hide_nan

    def layers_of(self, layer: Layer) -> tuple[Layer, ...]:
        source = layer.inputs[0] if layer.inputs else None
        return (source.layer, layer) if source and self.is_fused_away(source.layer) else (layer,)

    def operation(
        self, layers: Sequence[Layer], dumped: list[Estimate | None], values: dict[Slot, Estimate]
    ) -> Operation:
        operation, infos = Operation.of(*layers), [*layers[-1].output_infos, *layers[0].input_infos]
        precision = self.precision([info for info in infos if info], dumped)
        if precision is DataType.FLOAT16 and not self._run.is_float16:
            is_declared = any(info and info.dtype is precision for info in infos)
            if not is_declared:
                self._run.findings.append(RanInFloat16(operation.layer.name))
        is_bfloat16 = operation.layer in self._in_bfloat16
        operation = replace(operation, precision=DataType.BFLOAT16 if is_bfloat16 else precision)
        leeway = self.leeway(layers)
        operation = replace(
            operation,
            most_steps=leeway.steps,
            extra_share=leeway.share,
            extra_absolute=leeway.amount,
            constants=tuple(slot and self._run.constants.get(slot) for slot in layers[0].inputs),
        )
        if operation.operator.stateful:
            operation = self._with_state(operation, dumped[-1], values)
        if operation.has(Trait.COUNTS_ROWS) and dumped[0]:  # it may take equal scores in any order
            operation = replace(operation, observed=dumped[0].values)
        if operation.layer.node and operation.layer.node.hybrid:
            operation = replace(
                operation, is_hybrid=not _ran_in_floats(operation, dumped[-1], values)
            )
        return operation

    def leeway(self, layers: Sequence[Layer]) -> Leeway:
        """What the runtime's kernel may add, for a layer and any activation fused into it."""
        record = self._alignment.records.get(layers[-1].outputs[-1])
        return self._run.dialect.leeway(layers[0], None if self._run.dump.outputs_only else record)

    def narrowed(self, operation: Operation, inputs: Inputs) -> Iterator[tuple[Remark, Inputs]]:
        """The inputs in each narrower type that the kernel may have rounded them to unseen."""
        leeway = self.leeway(operation.layers)
        if leeway.float16_weights:
            are_weights = (slot and slot.layer.is_constant for slot in operation.layer.inputs)
            pairs = zip(inputs, are_weights, strict=True)
            halves = [x.map(to_float16) if x and is_weights else x for x, is_weights in pairs]
            yield Remark.FLOAT16_WEIGHTS, halves
        if leeway.flushes_float16:
            yield Remark.FLUSHED_DENORMALS, [x and x.map(_flushed) for x in inputs]
        if leeway.bfloat16:
            yield (
                Remark.BFLOAT16_PRODUCTS,
                [*(x and _in_bfloat16(x) for x in inputs[:2]), *inputs[2:]],
            )

    def precision(self, infos: Sequence[TensorInfo], dumped: Sequence[Estimate | None]) -> DataType:
        """The float type of a layer whose outputs, then inputs, have these infos."""
        types = {info.dtype for info in infos}
        for narrow in (DataType.BFLOAT16, DataType.FLOAT16):
            if narrow in types:
                return narrow
        pairs = zip(dumped, infos, strict=False)
        floats = [given.values for given, info in pairs if given and info.dtype.is_float]
        if self._run.is_float16:
            is_half = DataType.FLOAT32 in types
        else:
            is_half = any(fits_float16(x) and signs_of_float16(x) >= FLOAT16_SIGNS for x in floats)
            is_half &= len(infos) > 1  # a constant may well be made of such values
        return DataType.FLOAT16 if is_half else DataType.FLOAT32

    def copy_precision(self, record: Record, slot: Slot) -> DataType:
        if not slot.info.dtype.is_float:
            return DataType.FLOAT32
        if self._run.dialect.parse(record.name).precision is DataType.BFLOAT16:
            return DataType.BFLOAT16
        return DataType.FLOAT16 if self._run.is_float16 else DataType.FLOAT32

    def sharpened(self, dumped: Estimate, info: TensorInfo) -> Estimate:
        """Six digits lose nothing of a float16 value."""
        is_half = info.dtype is DataType.FLOAT16 or (self._run.is_float16 and dumped.printed)
        if is_half and info.dtype.is_float and fits_float16(dumped.values):
            return Estimate(to_float16(dumped.values))
        if info.dtype is DataType.FLOAT16:  # a layer that had no float16 kernel ran in float32
            return replace(dumped, printed=True)
        return dumped

    def _with_state(
        self, operation: Operation, result: Estimate | None, values: dict[Slot, Estimate]
    ) -> Operation:
        """The state lasts, unless the runtime is known to start from zero and this result did."""
        carried = operation.operator.carried(operation.descriptor)
        slots = {place: operation.outputs[index] for place, index in carried.items()}
        state = {place: self._state[slot] for place, slot in slots.items() if slot in self._state}
        fresh = replace(operation, observed=result and result.values)
        continued = replace(fresh, state=state)
        if not state or self._run.dialect.keeps_state:
            return continued
        if result is None:
            return fresh
        replays = (_replayed(candidate, values) for candidate in (continued, fresh))
        errors = [measure(x, result.values).max_abs_error for x in replays if x is not None]
        if len(errors) < 2 or errors[0] <= 2 * errors[1]:
            return continued
        self._run.findings.append(StateRestarts(operation.layer.name or operation.operator.name))
        return fresh


def _in_bfloat16(given: Estimate) -> Estimate:
    """Where the printed digits leave a value near a tie, it may have gone either way."""
    bounded = Estimate(given.values, bounds=given.interval())
    return bounded.map(lambda x: x.astype(DataType.BFLOAT16.numpy).astype(np.float32))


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
    is_near = np.abs(result.values.flat[places] - distinct) < np.abs(distinct) * NEAR
    return bool(len(distinct) > 4 * expected.shape[-1] and is_near.mean() > 0.5)


def _flushed(values: Array) -> Array:
    return np.where(abs(values) < SMALLEST_FLOAT16, 0, values)

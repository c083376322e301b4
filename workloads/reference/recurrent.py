"""Layers with state. A sum starts from the bias, then takes the input, then the state."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from workloads.ops.activation import ActivationDescriptor
from workloads.ops.recurrent import (
    LSTMS,
    NORM_EPSILON,
    LstmDescriptor,
    RnnDescriptor,
    SvdfDescriptor,
)
from workloads.parallel import compiled, spread
from workloads.reference.coding import decode, encode, readonly
from workloads.reference.functions import activate
from workloads.reference.sums import Panels, offsets, ordered_sum, pack, products
from workloads.reference.workload import RefWorkload, Remembered
from workloads.state import Stateful
from workloads.tensor import Array, DataType, TensorInfo

R = TypeVar("R", bound=RnnDescriptor)

_SIGMOID = ActivationDescriptor("Sigmoid")
_COLUMNS = 256  # sums of each row that stay in cache while the weights pass


class _Affine:
    """`bias + weights @ row` for each row along the last axis, with the weights packed once."""

    def __init__(self) -> None:
        self._packed = Remembered(self._pack)

    @staticmethod
    def _pack(weights: Array, bias: Array | None) -> Panels:
        return pack(np.insert(weights, 0, 0 if bias is None else bias, axis=1)[None])

    def __call__(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        rows = np.concatenate([np.ones((*x.shape[:-1], 1), np.float32), x], axis=-1)
        depth = rows.shape[-1]
        origins, terms = offsets((rows.size // depth, depth))[None], offsets((depth, 1))
        sums = products(rows, origins, terms, self._packed(weights, bias))
        return sums.reshape(*x.shape[:-1], len(weights))


class RefSequence(Stateful[R], RefWorkload[R]):
    """What RNN and LSTM share: the weighted input and the weighted state, step after step."""

    #: The real values of another implementation's result. If set, each step starts from its step
    #: before, so that a comparison sees one step's rounding and not that of all steps compounded.
    observed: Array | None = None

    def configure(self) -> None:
        super().configure()
        self.weigh_input = _Affine()
        self._transposed = Remembered(lambda weights: readonly(weights.T))

    def unroll(
        self, sums: Array, state: Array, weights: Array, step: Callable[[Array], Array]
    ) -> list[Array]:
        """The last state and the result, from the weighted inputs and the rest of a `step`."""
        d, transposed, last = self.descriptor, self._transposed(weights), state
        result = np.empty(self.output_infos[-1].shape, np.float32)
        for index, (weighted, row) in enumerate(
            zip(d.by_step(sums), d.by_step(result), strict=True)
        ):
            total = weighted.copy()
            spread(
                _accumulate,
                total.shape[1],
                readonly(state),
                transposed,
                total,
                cost=state.size // 8,
            )
            row[...] = last = step(total)
            if self.observed is None:
                state = _rounded(last, self.input_info(1))
            else:
                state = d.by_step(self.observed)[index]
        return [last, result]


class RefRNNWorkload(RefSequence[RnnDescriptor]):
    def compute(
        self, x: Array, state: Array, weights: Array, recurrent: Array, bias: Array | None = None
    ) -> list[Array]:
        d = self.descriptor
        return self.unroll(
            self.weigh_input(x, weights, bias),
            state,
            recurrent,
            lambda total: activate(_clipped(total, d.gate_clip), d.function),
        )


class RefLstm(RefSequence[LstmDescriptor]):
    def configure(self) -> None:
        super().configure()
        self._project = _Affine()
        self._limits = self.descriptor.sum_limits(self.input_info(0))
        self._gate_limit = self.descriptor.gate_limit(self.input_info(0))

    def compute(
        self,
        x: Array,
        output_state: Array,
        cell: Array,
        weights: Array,
        recurrent: Array,
        bias: Array | None = None,
        peephole: Array | None = None,
        norm: Array | None = None,
        projection: Array | None = None,
        projection_bias: Array | None = None,
    ) -> list[Array]:
        d, unrounded = self.descriptor, cell
        peepholes = _by_gate(d.gates.replace("c", ""), peephole)
        norms, biases = _by_gate(d.gates, norm), _by_gate(d.gates, bias)

        def gate(name: str, sums: dict[str, Array]) -> Array:
            total = sums[name] + peepholes[name] * cell if name in peepholes else sums[name]
            total = _clipped(total, self._limits[d.gates.index(name)])
            if norms:
                total = _normalized(total) * norms[name] + biases.get(name, 0)
            return activate(
                _clipped(total, self._gate_limit), d.function if name == "c" else _SIGMOID
            )

        def step(total: Array) -> Array:
            nonlocal cell, unrounded
            sums = _by_gate(d.gates, self._saturated(total))
            kept = gate("f", sums)
            added = gate("i", sums) if "i" in sums else 1 - kept
            unrounded = _clipped(kept * cell + gate("c", sums) * added, d.cell_clip)
            cell = _rounded(unrounded, self.input_info(2))
            hidden = gate("o", sums) * activate(cell, d.function)
            if projection is None:
                return hidden
            if d.hidden:
                hidden = _rounded(hidden, TensorInfo(hidden.shape, DataType.INT8, d.hidden))
            return _clipped(self._project(hidden, projection, projection_bias), d.projection_clip)

        weighted = self._saturated(self.weigh_input(x, weights, None if norms else bias))
        last, result = self.unroll(weighted, output_state, recurrent, step)
        return [np.empty(0, np.float32), last, unrounded, result][-len(self.outputs) :]

    def _saturated(self, sums: Array) -> Array:
        if not any(self._limits):
            return sums
        limits = np.repeat(np.array(self._limits, np.float32), sums.shape[-1] // len(self._limits))
        return np.minimum(np.maximum(sums, -limits), limits)


RefLstm.serve(*LSTMS)


class RefSvdfWorkload(Stateful[SvdfDescriptor], RefWorkload[SvdfDescriptor]):
    def configure(self) -> None:
        super().configure()
        self._weigh_input = _Affine()

    def compute(
        self, x: Array, state: Array, weights: Array, time_weights: Array, bias: Array | None = None
    ) -> list[Array]:
        d, (batch, units) = self.descriptor, self.output_infos[1].shape
        memory = np.roll(state, -1).reshape(batch, *time_weights.shape)
        memory[..., -1] = newest = self._weigh_input(x, weights)
        rounded = memory.copy()
        rounded[..., -1] = _rounded(newest, self.input_info(1))
        filtered = ordered_sum(rounded * time_weights, (2,))
        total = ordered_sum(filtered.reshape(batch, units, d.rank), (2,))[..., 0]
        return [
            memory.reshape(state.shape),
            activate(total if bias is None else total + bias, d.function),
        ]


def _by_gate(gates: str, stacked: Array | None) -> dict[str, Array]:
    if stacked is None:
        return {}
    units = stacked.shape[-1] // len(gates)
    return {name: stacked[..., n * units : (n + 1) * units] for n, name in enumerate(gates)}


def _rounded(values: Array, info: TensorInfo) -> Array:
    return decode(encode(values, info), info)


def _clipped(values: Array, limit: float) -> Array:
    return np.minimum(np.maximum(values, -limit), limit) if limit else values


def _normalized(values: Array) -> Array:
    count = values.shape[1]
    centred = values - ordered_sum(values, (1,)) / count
    variance = ordered_sum(centred * centred, (1,)) / count
    normalized: Array = centred / np.sqrt(variance + NORM_EPSILON)
    return normalized


@compiled
def _accumulate(start: int, stop: int, x: Array, weights: Array, sums: Array) -> None:
    """Add `x @ weights` to some columns of `sums`, a term at a time."""
    for first in range(start, stop, _COLUMNS):
        end = min(stop, first + _COLUMNS)
        for k in range(len(weights)):
            factors = weights[k, first:end]
            for row in range(len(x)):
                value, target = x[row, k], sums[row, first:end]
                for i in range(len(factors)):
                    target[i] += value * factors[i]

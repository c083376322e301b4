"""Layers with state. A sum starts from the bias, then takes the input, then the state."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from workloads.ops.recurrent import LstmDescriptor, RnnDescriptor, SvdfDescriptor
from workloads.parallel import spread
from workloads.reference import steps
from workloads.reference.coding import readonly
from workloads.reference.functions import activate
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload, remembered
from workloads.state import Stateful
from workloads.tensor import Array, DataType
from workloads.workload import D

_D = TypeVar("_D", bound=RnnDescriptor)

_NOTHING = np.zeros((0, 0, 0), np.float32)


class RefRecurrent(Stateful[D], RefWorkload[D]):
    @remembered
    def _input_blocks(self, weights: Array) -> Array:
        return steps.blocks(weights)

    def run(self) -> None:
        super().run()
        for tensor, output in self.held.items():
            tensor.data = output.data

    def grid(self, index: int) -> steps.Grid:
        return steps.Grid.of(self.input_info(index).quantization, self.input_info(index).dtype)

    def weighted(self, x: Array, weights: Array, bias: Array | None) -> Array:
        """A row of sums for each along the last axis of `x`, with spare sums at its end."""
        rows, blocks = np.array(x, order="C").reshape(-1, x.shape[-1]), self._input_blocks(weights)
        sums = steps.starts(len(rows), blocks, bias)
        spread(steps.accumulate, len(rows), rows, blocks, sums, cost=weights.size // 8)
        return sums.reshape(*x.shape[:-1], sums.shape[1])


class RefSequence(RefRecurrent[_D]):
    @remembered
    def _state_blocks(self, weights: Array) -> Array:
        return steps.blocks(weights)

    def unroll(
        self, loop: Callable[..., None], sums: Array, state: Array, weights: Array, *more: object
    ) -> list[Array]:
        """The last output state and the result."""
        d, result = self.descriptor, np.empty(self.output_infos[-1].shape, np.float32)
        observed = _NOTHING if self.observed is None else d.by_step(self.observed)
        sequence = steps.Sequence(
            sums,
            by_step := np.empty(d.by_step(result).shape, np.float32),
            np.array(observed, np.float32, order="C"),
            state.copy(),
            self.grid(1),
            self._state_blocks(weights),
            steps.Function.of(d.function),
            np.float32(d.gate_limit(self.input_info(0))),
        )
        spread(loop, len(state), sequence, *more, cost=len(sums) * weights.size // 8)
        d.by_step(result)[...] = by_step
        return [by_step[-1] if len(by_step) else state, result]


class RefRNNWorkload(RefSequence[RnnDescriptor], operator="RNN"):
    def compute(
        self, x: Array, state: Array, weights: Array, recurrent: Array, bias: Array | None = None
    ) -> list[Array]:
        sums = self.weighted(self.descriptor.by_step(x), weights, bias)
        return self.unroll(steps.rnn_steps, sums, state, recurrent)


class RefLstm(RefSequence[LstmDescriptor]):
    def compute(
        self,
        x: Array,
        output_state: Array,
        cell_state: Array,
        weights: Array,
        recurrent: Array,
        bias: Array | None = None,
        peephole: Array | None = None,
        norm: Array | None = None,
        projection: Array | None = None,
        projection_bias: Array | None = None,
    ) -> list[Array]:
        sums = self.weighted(self.descriptor.by_step(x), weights, bias if norm is None else None)
        cells = self._cells(cell_state, peephole, norm, bias)
        more = cells, self._projection(projection, projection_bias)
        last, result = self.unroll(steps.lstm_steps, sums, output_state, recurrent, *more)
        return [_NOTHING.ravel(), last, cells.unrounded, result][-len(self.outputs) :]

    def _cells(
        self, state: Array, peephole: Array | None, norm: Array | None, bias: Array | None
    ) -> steps.Cells:
        d, units = self.descriptor, state.shape[1]

        def by_gate(stacked: Array | None, gates: str = d.gates) -> Array:
            rows = np.zeros((4, units), np.float32)
            if stacked is not None:
                rows[["ifco".index(name) for name in gates]] = stacked.reshape(len(gates), units)
            return rows

        places = np.array([d.gates.find(name) for name in "ifco"])
        return steps.Cells(
            state.copy(),
            state.copy(),
            self.grid(2),
            np.float32(d.cell_clip),
            places * units,
            np.array(d.sum_limits(self.input_info(0)), np.float32)[places],
            by_gate(peephole, d.gates.replace("c", "")),
            norm is not None,
            by_gate(norm),
            by_gate(bias),
        )

    @remembered
    def _projection(self, weights: Array | None, bias: Array | None) -> steps.Projection:
        d = self.descriptor
        blocks = steps.blocks(np.zeros((0, 0), np.float32) if weights is None else weights)
        starts = steps.starts(1, blocks, bias)
        grid = steps.Grid.of(d.hidden, DataType.INT8)
        return steps.Projection(grid, blocks, starts, np.float32(d.projection_clip))


class RefLstmWorkload(RefLstm, operator="Lstm"): ...


class RefUnidirectionalSequenceLstmWorkload(RefLstm, operator="UnidirectionalSequenceLstm"): ...


class RefQLstmWorkload(RefLstm, operator="QLstm"): ...


class RefQuantizedLstmWorkload(RefLstm, operator="QuantizedLstm"): ...


class RefSvdfWorkload(RefRecurrent[SvdfDescriptor], operator="Svdf"):
    def compute(
        self, x: Array, state: Array, weights: Array, time_weights: Array, bias: Array | None = None
    ) -> list[Array]:
        d, (batch, units) = self.descriptor, self.output_infos[1].shape
        sums, old = (
            self.weighted(x, weights, None),
            readonly(state).reshape(batch, *time_weights.shape),
        )
        new = np.empty(old.shape, np.float32)
        arguments = old, new, self.grid(1), readonly(time_weights), sums
        spread(steps.svdf_step, batch, *arguments, cost=time_weights.size)
        total = ordered_sum(sums[:, : len(weights)].reshape(batch, units, d.rank), (2,))[..., 0]
        result = activate(total if bias is None else total + bias, d.function)
        return [new.reshape(state.shape), result]

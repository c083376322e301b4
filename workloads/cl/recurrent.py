"""Layers with state. One matrix product weighs the input of all steps; one kernel runs them."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from workloads.cl.formula import SUM
from workloads.cl.matrix import transposed
from workloads.cl.step import Step, tensors_in
from workloads.cl.view import View
from workloads.cl.weighted import WeightedWorkload
from workloads.ops.recurrent import (
    NORM_EPSILON,
    LstmDescriptor,
    RnnDescriptor,
    SvdfDescriptor,
)
from workloads.state import Stateful
from workloads.tensor import DataType, Tensor, TensorInfo
from workloads.workload import D

_D = TypeVar("_D", bound=RnnDescriptor)

_FEWEST_LANES, _MOST_LANES = 8, 256  # work-items that share a row of the batch on a GPU


class Recurrent(Stateful[D], WeightedWorkload[D]):
    def plan(self) -> None:
        self.plan_outputs()
        for tensor, output in self.held.items():
            self.copy(tensor, output)

    @abstractmethod
    def plan_outputs(self) -> None: ...

    def reals(self, index: int) -> Tensor | None:
        """The real values of an optional input, as float32."""
        tensor = self.inputs[index] if index < len(self.inputs) else None
        if tensor is None or tensor.info.dtype is DataType.FLOAT32:
            return tensor
        reals = self.scratch(tensor.info.shape)
        with self.preparing(tensor) as source:
            stored = View.of(source).stored()
            self.compute(reals, "(a - c) * b", stored, *self.quantization(tensor.info))
        return reals

    def weighted(self, source: int, index: int) -> View:
        """The float32 product of each row of the input at `source` and the weights at `index`."""
        x, weights = self.input(source), self.input(index)
        sums = self.scratch((*x.info.shape[:-1], weights.info.shape[0]))
        if x.info.quantization and weights.info.quantization:
            steps = self.scratch(sums.info.shape, DataType.INT64)
            self.multiply(steps, x, weights, transposed)
            scales = np.multiply(x.info.quantization.scales, weights.info.quantization.scales)
            self.compute(sums, "a * b", steps, self.table(scales))
        elif x.info.quantization or weights.info.quantization:
            self.multiply(sums, self.reals(source) or x, self.reals(index) or weights, transposed)
        else:
            self.multiply(sums, x, weights, transposed)
        return View.of(sums)


class Sequence(Recurrent[_D]):
    @contextmanager
    def running(self, index: int) -> Iterator[Tensor]:
        """Where the steps keep the state that comes in at `index`."""
        info, output = self.input_info(index), self.outputs[dict(self.operator.state)[index]]
        state = Tensor(info) if info.quantization else self.scratch(info.shape)
        self.copy(state, self.input(index))
        yield state
        self.copy(output, state)

    def unroll(self, kernel: str, state: Tensor, first: int, **values: Any) -> None:
        """Launch a kernel of `recurrent.cl`. Inputs from `first` on are the weights and bias."""
        d, (batch, width) = self.descriptor, state.info.shape
        sums, result = self.weighted(0, first), View.of(self.outputs[-1]).through(d.by_step)
        single = result.shape[0] == 1  # then one product for the whole batch is faster
        sequence = {
            "steps": result.shape[0],
            "sums": sums.through(d.by_step),
            "result": result,
            "width": width,
            "state": state,
            "reals": self.scratch((batch, width)),
            "weights": None if single else self.reals(first + 1),
            "products": self.weighted(1, first + 1).tensor if single else None,
            "sum_count": sums.shape[-1],
            "bias": self.reals(first + 2),
            "function": d.function,
            "gate_limit": d.gate_limit(self.input_info(0)),
        }

        def build(_: Step) -> None:
            most = 1 if self.device.is_cpu else min(_MOST_LANES, self.largest_group)
            lanes = min(most, max(1 << (width - 1).bit_length(), _FEWEST_LANES))
            work = result.info.size
            self.launch(
                f"recurrent.{kernel}", batch * lanes, group=lanes, work=work, s=sequence, **values
            )

        self.add_step(Step(build, fixed=list(tensors_in([sequence, values]))))


class ClRNNWorkload(Sequence[RnnDescriptor], operator="RNN"):
    def plan_outputs(self) -> None:
        with self.running(1) as state:
            self.unroll("rnn", state, 2)


class Lstm(Sequence[LstmDescriptor]):
    def plan_outputs(self) -> None:
        with self.running(1) as state, self.running(2) as cell:
            self._plan(state, cell)

    def _plan(self, state: Tensor, cell: Tensor) -> None:
        d, projection = self.descriptor, self.reals(8)
        shape, peephole = cell.info.shape, self.reals(6)
        rounding = (DataType.INT8, d.hidden) if projection and d.hidden else ()
        cells = {"units": shape[1], "cell": cell, "cell_clip": d.cell_clip, "peephole": peephole}
        self.unroll(
            "lstm",
            state,
            3,
            c=cells | {"norm": self.reals(7), "norm_epsilon": NORM_EPSILON},
            gates=[self._gate(name, shape[1], bool(peephole)) for name in "ifco"],
            hidden=Tensor(TensorInfo(shape, *rounding)),
            projection=projection,
            projection_bias=self.reals(9),
            projection_clip=d.projection_clip,
        )

    def _gate(self, name: str, units: int, peephole: bool) -> dict[str, float]:
        d = self.descriptor
        return {
            "first": d.gates.find(name) * units,
            "peephole": d.gates.replace("c", "").find(name) * units if peephole else -1,
            "limit": d.sum_limits(self.input_info(0))[d.gates.find(name)],
        }


class ClLstmWorkload(Lstm, operator="Lstm"): ...


class ClUnidirectionalSequenceLstmWorkload(Lstm, operator="UnidirectionalSequenceLstm"): ...


class ClQLstmWorkload(Lstm, operator="QLstm"): ...


class ClQuantizedLstmWorkload(Lstm, operator="QuantizedLstm"): ...


class ClSvdfWorkload(Recurrent[SvdfDescriptor], operator="Svdf"):
    def plan_outputs(self) -> None:
        d, (state, output) = self.descriptor, self.outputs
        (batch, units), (filters, steps) = output.info.shape, self.input_info(3).shape
        by_unit, memory = (units, d.rank * steps), View.of(state).reshape((-1,))
        # Shifting all the filters as one leaves a stray value where each one's newest goes.
        self.copy(memory[:-1], View.of(self.input(1)).reshape((-1,))[1:])
        self.copy(memory.reshape((batch, filters, steps))[..., -1], self.weighted(0, 2))
        time_weights = View.of(self.input(3)).reshape(by_unit)
        total = self.statistic(SUM, [2], "a * b", memory.reshape((batch, *by_unit)), time_weights)
        bias = self.reals(4) or 0.0
        self.compute(output, "a + b", View.of(total)[..., 0], bias, activation=d.function)

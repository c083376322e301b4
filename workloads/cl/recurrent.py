"""Layers with state. One matrix product weighs the input of all steps; one kernel runs them."""

from typing import Any, TypeVar

import numpy as np

from workloads.cl.cooperation import team_size
from workloads.cl.formula import SUM
from workloads.cl.matrix import transposed
from workloads.cl.view import View
from workloads.cl.weighted import WeightedWorkload
from workloads.ops.recurrent import (
    LSTMS,
    NORM_EPSILON,
    LstmDescriptor,
    RnnDescriptor,
    SvdfDescriptor,
)
from workloads.state import Stateful
from workloads.tensor import DataType, Tensor, TensorInfo
from workloads.workload import D

R = TypeVar("R", bound=RnnDescriptor)


class Recurrent(Stateful[D], WeightedWorkload[D]):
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

    def weighted_input(self, index: int) -> View:
        """The float32 product of each row of the input and the weights at `index`."""
        x, weights = self.input(0), self.input(index)
        sums = self.scratch((*x.info.shape[:-1], weights.info.shape[0]))
        if x.info.quantization and weights.info.quantization:
            steps = self.scratch(sums.info.shape, DataType.INT64)
            self.multiply(steps, x, weights, transposed)
            scales = np.multiply(x.info.quantization.scales, weights.info.quantization.scales)
            self.compute(sums, "a * b", steps, self.table(scales))
        elif x.info.quantization or weights.info.quantization:
            self.multiply(sums, self.reals(0) or x, self.reals(index) or weights, transposed)
        else:
            self.multiply(sums, x, weights, transposed)
        return View.of(sums)


class Sequence(Recurrent[R]):
    def unroll(self, kernel: str, state: Tensor, first: int, limit: float, **values: Any) -> None:
        """Launch a kernel of `recurrent.cl`. Inputs from `first` on are the weights and bias."""
        d, (batch, width) = self.descriptor, state.info.shape
        sums, result = self.weighted_input(first), View.of(self.outputs[-1]).through(d.by_step)
        self.copy(state, self.input(1))
        sequence = {
            "steps": result.shape[0],
            "sums": sums.through(d.by_step),
            "result": result,
            "width": width,
            "state": state,
            "reals": self.scratch((batch, width)),
            "weights": self.reals(first + 1),
            "bias": self.reals(first + 2),
            "function": d.function,
            "gate_limit": limit,
        }
        lanes, work = team_size(self.device), result.info.size
        self.launch(
            f"recurrent.{kernel}", batch * lanes, group=lanes, work=work, s=sequence, **values
        )


class ClRNNWorkload(Sequence[RnnDescriptor]):
    def plan(self) -> None:
        self.unroll("rnn", self.outputs[0], 2, self.descriptor.gate_clip)


class Lstm(Sequence[LstmDescriptor]):
    def plan(self) -> None:
        d, cell, projection = self.descriptor, self.outputs[-2], self.reals(8)
        self.copy(cell, self.input(2))
        shape, peephole = cell.info.shape, self.reals(6)
        rounding = (DataType.INT8, d.hidden) if projection and d.hidden else ()
        cells = {"units": shape[1], "cell": cell, "cell_clip": d.cell_clip, "peephole": peephole}
        self.unroll(
            "lstm",
            self.outputs[-3] if len(self.outputs) > 2 else Tensor(self.input_info(1)),
            3,
            d.gate_limit(self.input_info(0)),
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


Lstm.serve(*LSTMS)


class ClSvdfWorkload(Recurrent[SvdfDescriptor]):
    def plan(self) -> None:
        d, (state, output) = self.descriptor, self.outputs
        (batch, units), (filters, steps) = output.info.shape, self.input_info(3).shape
        old, new = (View.of(t).reshape((batch, filters, steps)) for t in (self.input(1), state))
        self.copy(new[..., :-1], old[..., 1:])
        self.copy(new[..., -1], self.weighted_input(2))
        by_unit = units, d.rank * steps
        time_weights = View.of(self.input(3)).reshape(by_unit)
        total = self.statistic(SUM, [2], "a * b", new.reshape((batch, *by_unit)), time_weights)
        bias = self.reals(4) or 0.0
        self.compute(output, "a + b", View.of(total)[..., 0], bias, activation=d.function)

"""The time steps of the layers with state, compiled.

A step is too little work for calls from Python. Each loop takes some rows of the batch through all
the steps.
"""

import math
from typing import NamedTuple

import numpy as np

from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.ops.recurrent import NORM_EPSILON
from workloads.parallel import compiled
from workloads.reference.coding import readonly
from workloads.reference.lanes import LANES, add_scaled, load, store
from workloads.tensor import Array, DataType, Quantization

_BLOCK = 4 * LANES  # sums that are under way at once, as each must wait for its last term
_SIGMOID, _TANH, _LINEAR, _CLAMP = range(4)
_ONE = np.float32(1)


class Function(NamedTuple):
    kind: int
    a: np.float32
    b: np.float32

    @classmethod
    def of(cls, d: ActivationDescriptor) -> "Function":
        kind, a, b = {
            ActivationFunction.SIGMOID: (_SIGMOID, 0.0, 0.0),
            ActivationFunction.TANH: (_TANH, d.a, d.b),
            ActivationFunction.LINEAR: (_LINEAR, d.a, d.b),
            ActivationFunction.RELU: (_CLAMP, math.inf, 0.0),
            ActivationFunction.BOUNDED_RELU: (_CLAMP, d.a, d.b),
        }[d.function]
        return cls(kind, np.float32(a), np.float32(b))


class Grid(NamedTuple):
    """The real values that a quantized state can hold. With a `scale` of 0, it can hold any."""

    scale: np.float32
    lowest: np.float32
    highest: np.float32

    @classmethod
    def of(cls, quantization: Quantization | None, dtype: DataType) -> "Grid":
        if quantization is None:
            return cls(*np.zeros(3, np.float32))
        steps = np.subtract(dtype.limits, quantization.offsets)
        return cls(*np.array([*quantization.scales, *steps], np.float32))


class Sequence(NamedTuple):
    sums: Array  #: [step, row, sum]: the weighted input, to which a step adds the rest
    result: Array  #: [step, row, width], not rounded
    observed: Array  #: like `result`, or with no steps
    state: Array
    grid: Grid
    weights: Array  #: from `blocks`
    function: Function
    gate_limit: np.float32


class Cells(NamedTuple):
    """Arrays by gate are in the order input, forget, cell, output."""

    state: Array
    unrounded: Array
    grid: Grid
    limit: np.float32
    firsts: Array  #: where each gate's sums start, or a negative number
    sum_limits: Array
    peephole: Array
    normalizes: bool
    norm_weights: Array
    norm_bias: Array


class Projection(NamedTuple):
    grid: Grid
    weights: Array  #: from `blocks`, and empty if there is no projection
    bias: Array  #: from `starts`
    limit: np.float32


def blocks(weights: Array) -> Array:
    """Weights [sum, term] as [block, term, sum], with zeros to fill the last block."""
    padded = np.pad(weights, ((0, -len(weights) % _BLOCK), (0, 0)))
    return readonly(padded.reshape(len(padded) // _BLOCK, _BLOCK, weights.shape[1]).mT)


def starts(rows: int, weights: Array, bias: Array | None) -> Array:
    """Rows of sums for weights in `blocks`, that hold the bias so far."""
    sums = np.zeros((rows, len(weights) * _BLOCK), np.float32)
    if bias is not None:
        sums[:, : len(bias)] = bias
    return sums


@compiled
def accumulate(start: int, stop: int, x: Array, weights: Array, sums: Array) -> None:
    """Add the products of some rows of `x` to those of `sums`, a term at a time."""
    for block in range(len(weights)):
        w = weights[block]
        for row in range(start, stop):
            at, terms = row * sums.shape[1] + block * _BLOCK, x[row]
            s0, s1 = load(sums, at), load(sums, at + LANES)
            s2, s3 = load(sums, at + 2 * LANES), load(sums, at + 3 * LANES)
            for k in range(len(terms)):
                s0 = add_scaled(s0, terms, k, load(w, k * _BLOCK))
                s1 = add_scaled(s1, terms, k, load(w, k * _BLOCK + LANES))
                s2 = add_scaled(s2, terms, k, load(w, k * _BLOCK + 2 * LANES))
                s3 = add_scaled(s3, terms, k, load(w, k * _BLOCK + 3 * LANES))
            store(sums, at, s0, LANES)
            store(sums, at + LANES, s1, LANES)
            store(sums, at + 2 * LANES, s2, LANES)
            store(sums, at + 3 * LANES, s3, LANES)


@compiled
def rnn_steps(start: int, stop: int, s: Sequence) -> None:
    for step in range(len(s.sums)):
        sums = s.sums[step]
        accumulate(start, stop, s.state, s.weights, sums)
        for row in range(start, stop):
            for i in range(s.state.shape[1]):
                sums[row, i] = _activate(_clip(sums[row, i], s.gate_limit), s.function)
        _finish_step(start, stop, s, step, sums, np.float32(0))


@compiled
def lstm_steps(start: int, stop: int, s: Sequence, c: Cells, p: Projection) -> None:
    hidden, projected = np.empty_like(c.state), np.empty((len(c.state), p.bias.size), np.float32)
    for step in range(len(s.sums)):
        sums = s.sums[step]
        _saturate(start, stop, sums, c)
        accumulate(start, stop, s.state, s.weights, sums)
        _saturate(start, stop, sums, c)
        for row in range(start, stop):
            _update_cells(sums[row], c.state[row], c.unrounded[row], hidden[row], s, c)
        if len(p.weights):
            for row in range(start, stop):
                for i in range(hidden.shape[1]):
                    hidden[row, i] = _round(hidden[row, i], p.grid)
                for i in range(p.bias.size):
                    projected[row, i] = p.bias[0, i]
            accumulate(start, stop, hidden, p.weights, projected)
            _finish_step(start, stop, s, step, projected, p.limit)
        else:
            _finish_step(start, stop, s, step, hidden, np.float32(0))


@compiled
def svdf_step(
    start: int, stop: int, old: Array, new: Array, grid: Grid, weights: Array, sums: Array
) -> None:
    """Move each filter's sum into its memory, and leave the weighted memory in its place."""
    filters, last = weights.shape[0], weights.shape[1] - 1
    for row in range(start, stop):
        for i in range(filters):
            total = np.float32(0)
            for k in range(last):
                new[row, i, k] = value = old[row, i, k + 1]
                total += value * weights[i, k]
            new[row, i, last] = sums[row, i]
            sums[row, i] = total + _round(sums[row, i], grid) * weights[i, last]


@compiled
def _update_cells(
    sums: Array, cells: Array, unrounded: Array, hidden: Array, s: Sequence, c: Cells
) -> None:
    input, forget, candidate, output = c.firsts
    for gate in range(input < 0, 3):
        _finish_gate(sums, gate, cells, c, s.gate_limit)
    for i in range(len(cells)):
        kept = _sigmoid(sums[forget + i])
        added = _ONE - kept if input < 0 else _sigmoid(sums[input + i])
        cell = kept * cells[i] + added * _activate(sums[candidate + i], s.function)
        unrounded[i] = _clip(cell, c.limit)
        cells[i] = _round(unrounded[i], c.grid)
    _finish_gate(sums, 3, cells, c, s.gate_limit)
    for i in range(len(cells)):
        hidden[i] = _sigmoid(sums[output + i]) * _activate(cells[i], s.function)


@compiled
def _finish_gate(all_sums: Array, gate: int, cells: Array, c: Cells, limit: np.float32) -> None:
    """Leave what goes into the gate's activation in its sums."""
    sums, units = all_sums[c.firsts[gate] :], len(cells)
    for i in range(units):
        sums[i] = _clip(sums[i] + c.peephole[gate, i] * cells[i], c.sum_limits[gate])
    if c.normalizes:
        mean = variance = np.float32(0)
        for i in range(units):
            mean += sums[i]
        mean /= np.float32(units)
        for i in range(units):
            variance += (sums[i] - mean) * (sums[i] - mean)
        factor = _ONE / np.sqrt(variance / np.float32(units) + np.float32(NORM_EPSILON))
        for i in range(units):
            sums[i] = (sums[i] - mean) * factor * c.norm_weights[gate, i] + c.norm_bias[gate, i]
    for i in range(units):
        sums[i] = _clip(sums[i], limit)


@compiled
def _saturate(start: int, stop: int, sums: Array, c: Cells) -> None:
    for gate in range(c.firsts[0] < 0, 4):
        for row in range(start, stop):
            values, limit = sums[row, c.firsts[gate] :], c.sum_limits[gate]
            for i in range(c.state.shape[1]):
                values[i] = _clip(values[i], limit)


@compiled
def _finish_step(
    start: int, stop: int, s: Sequence, step: int, values: Array, limit: np.float32
) -> None:
    for row in range(start, stop):
        for i in range(s.state.shape[1]):
            s.result[step, row, i] = value = _clip(values[row, i], limit)
            s.state[row, i] = s.observed[step, row, i] if len(s.observed) else _round(value, s.grid)


@compiled
def _clip(x: np.float32, limit: np.float32) -> np.float32:
    return x if not limit else limit if x > limit else -limit if x < -limit else x


@compiled
def _round(x: np.float32, grid: Grid) -> np.float32:
    if not grid.scale:
        return x
    steps = np.float32(np.trunc(np.float64(x / grid.scale) + math.copysign(0.5, x)))
    return min(max(steps, grid.lowest), grid.highest) * grid.scale


@compiled
def _sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + np.float32(math.exp(-x)))


@compiled
def _activate(x: np.float32, f: Function) -> np.float32:
    if f.kind == _TANH:
        return f.a * np.float32(math.tanh(f.b * x))
    if f.kind == _CLAMP:
        return min(x, f.a) if x > f.b else f.b
    return _sigmoid(x) if f.kind == _SIGMOID else f.a * x + f.b

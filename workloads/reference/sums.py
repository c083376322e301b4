"""Sums whose terms are added strictly in order, many outputs at a time.

An input is addressed as `x[rows[r] + terms[k]]`: `rows` says where each output's window starts and
`terms` lists the offsets within it, in the order of summation. One loop so serves matrix products
and convolutions of any stride, dilation and rank.
"""

from dataclasses import dataclass

import numpy as np

from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.reference.lanes import (
    LANES,
    add,
    add_product,
    add_scaled,
    larger,
    load,
    repeat,
    store,
)
from workloads.tensor import Array

_TILE = 6  # rows at a time: their sums fill twelve of AVX2's sixteen registers
_BLOCK = 16 * _TILE  # rows that stay in cache while each panel of weights passes
_FEW = 4096  # terms: NumPy's running sum adds these in order as fast, with nothing to compile
_LOWEST = np.finfo(np.float32).min


@dataclass(frozen=True)
class Panels:
    """Weights and biases cut into runs of `LANES` channels, with zeros after the last."""

    weights: Array  #: [group, panel, term, lane]
    bias: Array  #: [group, panel * lane]
    channels: int


def pack(weights: Array, bias: Array | None = None) -> Panels:
    """Arrange weights [group, channel, term] and a bias [group * channel] for the loops here."""
    groups, channels, terms = weights.shape
    panels = -(-channels // LANES)
    padded = weights
    if channels % LANES:
        padded = np.zeros_like(weights, np.float32, shape=(groups, panels * LANES, terms))
        padded[:, :channels] = weights
    biases = np.zeros((groups, panels * LANES), np.float32)
    if bias is not None:
        biases[:, :channels] = bias.reshape(groups, channels)
    by_lane = padded.reshape(groups, panels, LANES, terms).swapaxes(2, 3)
    return Panels(readonly(by_lane), readonly(biases), channels)


def offsets(*axes: tuple[int, int]) -> Array:
    """Every offset of a strided block, in order, given each axis's count and step."""
    result = np.zeros(1, np.intp)
    for count, step in axes:
        result = np.add.outer(result, np.arange(count) * step).ravel()
    return result


def products(x: Array, rows: Array, terms: Array, panels: Panels) -> Array:
    """`sum(x[rows[g, r] + terms[k]] * weights[g, c, k] for k) + bias[g, c]`, as [g, r, c]."""
    groups, count = rows.shape
    result = np.empty((groups, count, panels.channels), np.float32)
    items = groups * -(-count // _BLOCK) * panels.weights.shape[1]
    arguments = readonly(x).ravel(), rows, terms, panels.weights, panels.bias, result
    spread(_products, items, *arguments, cost=min(count + _TILE, _BLOCK) * (len(terms) + 8))
    return result


def channelwise(x: Array, rows: Array, terms: Array, panels: Panels) -> Array:
    """`sum(x[rows[r] + terms[k] + c] * weights[0, c, k] for k) + bias[0, c]`, as [r, c].

    `x` is flat, and ends in `LANES` spare elements.
    """
    result = np.empty((len(rows), panels.channels), np.float32)
    arguments = x, rows, terms, panels.weights, panels.bias, result
    spread(_channelwise, len(rows), *arguments, cost=panels.channels * len(terms) // 4)
    return result


def channelwise_maximum(x: Array, rows: Array, terms: Array, channels: int) -> Array:
    """`max(x[rows[r] + terms[k] + c] for k)` as [r, c], with `x` as for `channelwise`."""
    result = np.empty((len(rows), channels), np.float32)
    spread(_channelwise_maximum, len(rows), x, rows, terms, result, cost=channels * len(terms) // 4)
    return result


def ordered_sum(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum over ascending `axes`, which stay with size 1. NumPy's adds in pairs."""
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    result = np.zeros(shape, np.float32)
    if x.size:
        # Gather the summed axes where the last of them is, leaving [outer, terms, inner].
        last = max(axes, default=x.ndim - 1)
        gathered = np.moveaxis(x, axes, range(last + 1 - len(axes), last + 1))
        inner = int(np.prod(x.shape[last + 1 :]))
        sums = result.reshape(-1, inner)
        terms = readonly(gathered).reshape(len(sums), -1, inner)
        if x.size <= _FEW:
            sums += np.add.accumulate(terms, axis=1)[:, -1]
        else:
            spread(_ordered_sum, len(sums), terms, sums, cost=x.size // len(sums))
    return result


@compiled
def _products(
    start: int,
    stop: int,
    x: Array,
    rows: Array,
    terms: Array,
    weights: Array,
    bias: Array,
    out: Array,
) -> None:
    _, count, channels = out.shape
    panels, blocks = weights.shape[1], -(-count // _BLOCK)
    for item in range(start, stop):
        group, block, panel = item // (blocks * panels), item // panels % blocks, item % panels
        first, left = panel * LANES, channels - panel * LANES
        origins, panel_weights = rows[group], weights[group, panel]
        for row in range(block * _BLOCK, min(count, (block + 1) * _BLOCK), _TILE):
            # A tile that hangs over the end repeats the last row.
            r0, r1, r2 = row, min(row + 1, count - 1), min(row + 2, count - 1)
            r3, r4, r5 = min(row + 3, count - 1), min(row + 4, count - 1), min(row + 5, count - 1)
            x0, x1, x2 = origins[r0], origins[r1], origins[r2]
            x3, x4, x5 = origins[r3], origins[r4], origins[r5]
            s0 = s1 = s2 = s3 = s4 = s5 = repeat(np.float32(0))
            for k in range(len(terms)):
                term, w = terms[k], load(panel_weights, k * LANES)
                s0, s1 = add_scaled(s0, x, x0 + term, w), add_scaled(s1, x, x1 + term, w)
                s2, s3 = add_scaled(s2, x, x2 + term, w), add_scaled(s3, x, x3 + term, w)
                s4, s5 = add_scaled(s4, x, x4 + term, w), add_scaled(s5, x, x5 + term, w)
            b = load(bias, (group * panels + panel) * LANES)
            at = group * count * channels + first
            store(out, at + r0 * channels, add(s0, b), left)
            store(out, at + r1 * channels, add(s1, b), left)
            store(out, at + r2 * channels, add(s2, b), left)
            store(out, at + r3 * channels, add(s3, b), left)
            store(out, at + r4 * channels, add(s4, b), left)
            store(out, at + r5 * channels, add(s5, b), left)


@compiled
def _channelwise(
    start: int,
    stop: int,
    x: Array,
    rows: Array,
    terms: Array,
    weights: Array,
    bias: Array,
    out: Array,
) -> None:
    channels = out.shape[1]
    for row in range(start, stop):
        for first in range(0, channels, LANES):
            origin, total = rows[row] + first, repeat(np.float32(0))
            for k in range(len(terms)):
                w = load(weights, first * len(terms) + k * LANES)
                total = add_product(total, load(x, origin + terms[k]), w)
            store(out, row * channels + first, add(total, load(bias, first)), channels - first)


@compiled
def _channelwise_maximum(
    start: int, stop: int, x: Array, rows: Array, terms: Array, out: Array
) -> None:
    channels = out.shape[1]
    for row in range(start, stop):
        for first in range(0, channels, LANES):
            origin, best = rows[row] + first, repeat(_LOWEST)
            for term in terms:
                best = larger(best, load(x, origin + term))
            store(out, row * channels + first, best, channels - first)


@compiled
def _ordered_sum(start: int, stop: int, terms: Array, sums: Array) -> None:
    _, count, inner = terms.shape
    for outer in range(start, stop):
        if inner == 1:
            total = np.float32(0)
            for k in range(count):
                total += terms[outer, k, 0]
            sums[outer, 0] = total
        else:
            for k in range(count):
                for i in range(inner):
                    sums[outer, i] += terms[outer, k, i]

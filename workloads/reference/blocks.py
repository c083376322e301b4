"""Weights that are quantized by blocks. They are unpacked a few rows at a time, and never kept."""

import math

import numpy as np

from workloads.errors import require
from workloads.ops.blocks import BlocksDescriptor
from workloads.ops.indexing import OUT_OF_RANGE
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.reference.lanes import LANES
from workloads.reference.sums import Panels, offsets, products
from workloads.reference.workload import RefWorkload, remembered
from workloads.tensor import Array

#: How many weights are unpacked at once: 2 MiB of float32, which stay in the cache.
_PIECE = 2**19


class RefBlockFullyConnectedWorkload(RefWorkload[BlocksDescriptor], operator="BlockFullyConnected"):
    """The sums are those of FullyConnected with the same weights as floats."""

    @remembered
    def _packed(self, weights: Array, scales: Array, points: Array | None) -> tuple[Array, ...]:
        """The bytes, the scales and the zero points, each as [panel, place in the row, lane]."""
        d, rows = self.descriptor, len(weights)
        scales = scales.reshape(rows, -1)
        if points is None:
            points = np.broadcast_to(np.int16(d.zero_point), scales.shape)
        else:
            points = d.codes(points.reshape(rows, -1), scales.shape[1]).astype(np.int16)
        return _by_lane(weights.reshape(rows, -1)), _by_lane(scales), _by_lane(points)

    def compute(
        self,
        x: Array,
        weights: Array,
        bias: Array | None,
        scales: Array,
        points: Array | None = None,
    ) -> Array:
        d, depth, channels = self.descriptor, x.shape[-1], len(weights)
        packed, count = self._packed(weights, scales, points), math.prod(x.shape[:-1])
        rows, terms = offsets((count, depth))[None], offsets((depth, 1))
        result = np.empty((count, channels), np.float32)
        step = max(_PIECE // (depth * LANES), 1)
        room = np.empty((min(step, len(packed[0])), depth, LANES), np.float32)
        for first in range(0, len(packed[0]), step):
            parts = [array[first : first + step] for array in packed]
            piece = room[: len(parts[0])]
            spread(
                _unpack, len(piece), *parts, d.bits, d.signed, d.block_size, piece, cost=depth * 4
            )
            real = self.change_unpacked(piece) if self.change_unpacked else piece
            columns = result[:, first * LANES : (first + step) * LANES]
            no_bias = np.zeros((1, len(piece) * LANES), np.float32)
            panels = Panels(readonly(real[None]), readonly(no_bias), columns.shape[1])
            columns[...] = products(x, rows, terms, panels)[0]
        if bias is not None:
            result += bias
        return result.reshape(*x.shape[:-1], channels)


class RefBlockGatherWorkload(RefWorkload[BlocksDescriptor], operator="BlockGather"):
    def compute(
        self, weights: Array, indices: Array, scales: Array, points: Array | None = None
    ) -> Array:
        d, rows, length = self.descriptor, len(weights), self.output_infos[0].shape[-1]
        indices = indices.astype(np.int64)
        outside = indices[(indices < -rows) | (indices >= rows)]
        require(not outside.size, OUT_OF_RANGE.format(outside.max(initial=-(2**63))))
        points = None if points is None else points.reshape(rows, -1)[indices]
        steps = d.steps(weights[indices], points, length)
        return np.asarray(steps * d.spread(scales.reshape(rows, -1)[indices], length))


def _by_lane(rows: Array) -> Array:
    """Rows in panels of `LANES`, with zeros after the last."""
    if missing := -len(rows) % LANES:
        rows = np.pad(rows, [(0, missing), (0, 0)])
    return readonly(rows.reshape(-1, LANES, rows.shape[1]).swapaxes(1, 2))


@compiled
def _unpack(
    start: int,
    stop: int,
    codes: Array,
    scales: Array,
    points: Array,
    bits: int,
    signed: bool,
    block_size: int,
    out: Array,
) -> None:
    # With its top bit flipped, a signed code is an unsigned one that is larger by that bit.
    mask, top = np.int32((1 << bits) - 1), np.int32(1 << (bits - 1) if signed else 0)
    depth, lanes = out.shape[1:]
    for panel in range(start, stop):
        for block in range(scales.shape[1]):
            scale, point = scales[panel, block], points[panel, block]
            for term in range(block * block_size, min((block + 1) * block_size, depth)):
                source, target = codes[panel, term * bits >> 3], out[panel, term]
                shift = np.int32(term * bits & 7)
                for lane in range(lanes):
                    step = np.int32((source[lane] >> shift & mask ^ top) - top - point[lane])
                    target[lane] = np.float32(step) * scale[lane]

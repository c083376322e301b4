"""The discrete Fourier transform."""

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.movement import resized
from workloads.ops.operator import axis_of


def dft(op: Operation) -> Slot:
    x, inverse, onesided = op.input(0), bool(op["inverse"]), bool(op["onesided"])
    (given,) = op.integers("axis", 2) or (-2,)
    axis = axis_of(x.info, given)
    points = 2 * (x.info.shape[axis] - 1) if inverse and onesided else x.info.shape[axis]
    (length,) = op.integers("dft_length", 1) or (points,)
    require(length > 0, f"its length {length} must be positive")
    half = length // 2 + 1
    if inverse and onesided:
        # The other half is left out, so all but the first and the middle frequency count twice.
        counts = np.where(2 * np.arange(half) % length, 2, 1)
        weights = op.constant(counts.reshape(-1, *[1] * (x.info.rank - 1 - axis)), op.dtype(0))
        x = op.add("Multiplication", _with_length(op, x, axis, half), weights)
    x = _with_length(op, x, axis, length)
    y = op.add("FFT1D", x, axis=axis, inverse=inverse, real_output=inverse and onesided)
    return _with_length(op, y, axis, half) if onesided and not inverse else y


def _with_length(op: Operation, x: Slot, axis: int, length: int) -> Slot:
    """Cut off, or followed by zeros."""
    rank, missing = x.info.rank, length - x.info.shape[axis]
    if missing < 0:
        return op.add("Slice", x, begin=(0,) * rank, size=resized(x.info, axis, length))
    padding = [(0, missing if other == axis else 0) for other in range(rank)]
    return op.add("Pad", x, padding=padding) if missing else x


ROWS: dict[str, Row] = {"DFT": dft}

"""Strided copies, quicker than NumPy's: it starts a loop for each short run, and uses one core."""

import numpy as np

from workloads.parallel import spread
from workloads.tensor import Array

_SMALL = 1 << 16  # bytes: below this, NumPy's own copy is quicker


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`, for arrays of one shape and dtype."""
    if target.nbytes < _SMALL:
        target[...] = source
        return
    target, source = target.squeeze(), source.squeeze()
    while target.ndim > 1 and all(x.strides[-1] == x.itemsize for x in (target, source)):
        run = np.dtype((np.void, target.shape[-1] * target.itemsize))
        target, source = target.view(run)[..., 0], source.view(run)[..., 0]
    spread(_copy, len(target), target, source, cost=target.nbytes // len(target) // 4)


def contiguous(view: Array) -> Array:
    """The view's values in row-major order, copied only if they do not lie so."""
    if view.flags.c_contiguous:
        return view
    result = np.empty(view.shape, view.dtype)
    copy_into(result, view)
    return result


def _copy(start: int, stop: int, target: Array, source: Array) -> None:
    target[start:stop] = source[start:stop]

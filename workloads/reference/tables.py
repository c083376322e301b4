"""Functions of 8-bit tensors, worked out once for each byte."""

from collections.abc import Callable

import numpy as np

from workloads.parallel import compiled, spread
from workloads.reference.coding import decode, encode, readonly
from workloads.tensor import Array, TensorInfo


def pays_to_tabulate(source: TensorInfo, target: TensorInfo) -> bool:
    """Whether `source` has over 256 quantized bytes, and neither side has a scale per channel."""
    per_axis = any(i.quantization and i.quantization.axis is not None for i in (source, target))
    return bool(source.quantization) and source.nbytes == source.size > 256 and not per_axis


class Table:
    """A function of real values, from the stored form `source` to the stored form `target`."""

    def __init__(self, function: Callable[[Array], Array], source: TensorInfo, target: TensorInfo):
        every_byte = np.arange(256, dtype=np.uint8).view(source.dtype.numpy)
        results = encode(function(decode(every_byte, source)), target)
        self._dtype = results.dtype
        #: True of most ReLUs in quantized models, as the scale already sets their limits.
        self._changes_nothing = self._dtype == every_byte.dtype and (results == every_byte).all()
        # As bits, so that one compiled loop serves each width.
        self._bits = readonly(results.view(f"u{results.itemsize}"))

    def __call__(self, stored: Array) -> Array:
        if self._changes_nothing:
            return stored
        result = np.empty(stored.size, self._bits.dtype)
        indices = readonly(stored).ravel().view(np.uint8)
        spread(_gather, stored.size, self._bits, indices, result, cost=2)
        return result.view(self._dtype).reshape(stored.shape)


@compiled
def _gather(start: int, stop: int, table: Array, indices: Array, result: Array) -> None:
    source, target = indices[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = table[source[i]]

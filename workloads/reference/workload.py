"""What all CpuRef workloads share: decode, compute in float32, and encode once."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from workloads.ops import Kind
from workloads.parallel import compiled, spread
from workloads.reference.coding import decode, encode, readonly
from workloads.reference.functions import activate
from workloads.tensor import Array, Domain, Tensor
from workloads.workload import D, Workload

T = TypeVar("T")


class RefWorkload(Workload[D]):
    """A subclass gives `compute`: a pure function from decoded inputs to unrounded outputs."""

    backend = "CpuRef"

    @abstractmethod
    def compute(self, *inputs: Any, **unused: Any) -> Array | list[Array]: ...

    def evaluate(self, *inputs: Array | None) -> list[Array]:
        """The outputs, activated but not yet encoded, for decoded inputs of the right shapes."""
        with np.errstate(all="ignore"):  # NaN and Inf are results here, not accidents
            results = self.compute(*inputs)
            if activation := getattr(self.descriptor, "activation", None):
                results = activate(np.asarray(results), activation)
        return [np.asarray(r) for r in (results if isinstance(results, list) else [results])]

    def run(self) -> None:
        for output, stored in zip(self.outputs, self._stored_results(), strict=True):
            output.data = stored

    def _stored_results(self) -> list[Array]:
        if self.moves_stored_values:
            return self.evaluate(*(tensor and tensor.data for tensor in self.inputs))
        if self._table is not None and self.inputs[0]:
            return [_look_up(self._table, self.inputs[0].data)]
        results = self.evaluate(*(tensor and self._decoded(tensor) for tensor in self.inputs))
        return [encode(r, info) for r, info in zip(results, self.output_infos, strict=True)]

    @property
    def only_moves(self) -> bool:
        """Whether each output is one of the input values, or a constant."""
        return self.operator.kind is Kind.MOVE

    @cached_property
    def moves_stored_values(self) -> bool:
        """Whether `run` skips decoding, as values only move between tensors stored alike."""
        first = self.output_infos[0]
        return self.only_moves and all(
            (info.dtype, info.quantization) == (first.dtype, first.quantization)
            for info in (*self.input_infos, *self.output_infos)
            if info and info.domain in Domain.REAL
        )

    @cached_property
    def _table(self) -> Array | None:
        """For a function of one large 8-bit tensor, the stored result for each byte."""
        source, target = self.input_infos[0] if self.inputs else None, self.output_infos[0]
        if self.operator.kind is not Kind.POINTWISE or len(self.inputs) != 1 or source is None:
            return None
        per_axis = any(i.quantization and i.quantization.axis is not None for i in (source, target))
        if per_axis or not source.quantization or not source.nbytes == source.size > 256:
            return None
        every_byte = np.arange(256, dtype=np.uint8).view(source.dtype.numpy)
        return encode(self.evaluate(decode(every_byte, source))[0], target)

    @cached_property
    def _constants(self) -> dict[Tensor, Array]:
        return {t: decode(t.data, t.info) for t in self.inputs if t and t.constant}

    def _decoded(self, tensor: Tensor) -> Array:
        return self._constants[tensor] if tensor.constant else decode(tensor.data, tensor.info)


class Remembered(Generic[T]):
    """A function that runs again only for other array objects, so constants are packed once."""

    def __init__(self, function: Callable[..., T]):
        self._function = function
        self._last: tuple[tuple[Array | None, ...], T] | None = None

    def __call__(self, *arrays: Array | None) -> T:
        if not self._last or any(a is not b for a, b in zip(arrays, self._last[0], strict=True)):
            self._last = arrays, self._function(*arrays)
        return self._last[1]


def _look_up(table: Array, stored: Array) -> Array:
    unsigned = f"u{table.itemsize}"  # so that one compiled loop serves each width
    result = np.empty(stored.size, unsigned)
    indices = readonly(stored).ravel().view(np.uint8)
    spread(_gather, stored.size, readonly(table.view(unsigned)), indices, result, cost=2)
    return result.view(table.dtype).reshape(stored.shape)


@compiled
def _gather(start: int, stop: int, table: Array, indices: Array, result: Array) -> None:
    source, target = indices[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = table[source[i]]

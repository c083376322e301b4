"""What the walk of one inference leaves for the next, so that each layer is prepared only once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from armdebug.compare.findings import Finding, Unjudged
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.operation import Inputs, Kernel, Operation
from armdebug.compare.replay.replay import Replay
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer
from workloads.ops import Trait
from workloads.tensor import Array

#: Constants are kept in float32, as they are and as up to two kernels pack them. Beyond this
#: many values, which then take 768 MB, they are prepared again for each inference.
MOST_KEPT = 2**26


@dataclass(frozen=True)
class FixedTensor:
    """What became of a tensor that depends on constants alone."""

    #: What its record held, if it has one.
    stored: Array | None
    dumped: Estimate | None
    judge: Callable[[], Judgement | Unjudged | None]
    reason: Finding | None
    #: What later layers are replayed from, and the operation that computes it.
    value: Estimate | None
    operation: Operation | None

    def is_same(self, stored: Array | None) -> bool:
        """Whether a record of a later inference holds the same."""
        if stored is None or self.stored is None:
            return stored is self.stored
        is_alike = (stored.shape, stored.dtype) == (self.stored.shape, self.stored.dtype)
        return stored is self.stored or (is_alike and stored.tobytes() == self.stored.tobytes())


class Reuse:
    """The kernels and the fixed tensors of the network in `index`."""

    def __init__(self, index: NetworkIndex):
        size = sum(slot.info.size for layer in index.fixed for slot in layer.outputs)
        self.fits_memory = size <= MOST_KEPT
        self.fixed: dict[Layer, list[FixedTensor]] = {}
        self._kernels: dict[Layer, Kernel] = {}

    def replay(self, operation: Operation, inputs: Inputs) -> Replay:
        if operation.operator.stateful or operation.has(Trait.COUNTS_ROWS):
            # Its kernel holds what this inference's dump observed.
            return Replay(operation, inputs)
        if operation.layer not in self._kernels:
            self._kernels[operation.layer] = Kernel(operation, inputs)
        return Replay(operation, inputs, self._kernels[operation.layer])

    def kernel_of(self, operation: Operation) -> Kernel | None:
        return self._kernels.get(operation.layer)

    def clear(self) -> None:
        self._kernels.clear()
        self.fixed.clear()

    def forget(self, layers: Iterable[Layer]) -> None:
        for layer in layers:
            self._kernels.pop(layer, None)
            self.fixed.pop(layer, None)

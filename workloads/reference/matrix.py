"""Matrix products. Each sum runs in ascending order; the bias comes last."""

from workloads.ops.matrix import FullyConnectedDescriptor
from workloads.reference.sums import offsets, pack, products
from workloads.reference.workload import RefWorkload, Remembered
from workloads.tensor import Array


class RefFullyConnectedWorkload(RefWorkload[FullyConnectedDescriptor]):
    def configure(self) -> None:
        count, depth = self.output_infos[0].shape[0], self.input_info(1).shape[1]
        self._rows, self._terms = offsets((count, depth))[None], offsets((depth, 1))
        self._pack = Remembered(lambda weights, bias: pack(weights[None], bias))

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        results: Array = products(x, self._rows, self._terms, self._pack(weights, bias))[0]
        return results

"""Resizing, an axis at a time."""

import math

from workloads.cl.indexing import IndexingWorkload
from workloads.ops.movement import resized
from workloads.ops.resize import ResizeDescriptor, Taps
from workloads.tensor import DataType, Tensor


class ClResizeWorkload(IndexingWorkload[ResizeDescriptor], operator="Resize"):
    def plan(self) -> None:
        input, output = self.input(0), self.outputs[0]
        passes = self.descriptor.taps(input.info)
        if self.descriptor.only_picks or not passes:
            self.pick(output, input, {taps.axis: taps.indices[:, 0] for taps in passes})
            return
        for taps in passes:
            shape = resized(input.info, taps.axis, len(taps.indices))
            target = output if taps is passes[-1] else self.scratch(shape)
            self._filter(target, input, taps)
            input = target

    def _filter(self, output: Tensor, input: Tensor, taps: Taps) -> None:
        shape, axis = output.info.shape, taps.axis
        self.launch_patches(
            "resize",
            (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])),
            input=input,
            output=output,
            indices=self.table(taps.indices, DataType.INT32),
            weights=self.table(taps.weights),
            inside=self.table(taps.inside, DataType.BOOLEAN),
            taps=taps.indices.shape[1],
            length=input.info.shape[axis],
            extrapolation=self.descriptor.extrapolation,
        )

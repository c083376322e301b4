"""Operators whose output is a view of their input."""

import numpy as np

from workloads.ops.rearrangement import VIEWS, Rearrangement, SpaceBatchDescriptor
from workloads.reference.coding import filled
from workloads.reference.copying import contiguous, copy_into
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefRearrangement(RefWorkload[Rearrangement]):
    def compute(self, x: Array) -> Array:
        return contiguous(self.descriptor.view(x)).reshape(self.output_infos[0].shape)


RefRearrangement.serve(*VIEWS)


class RefSpaceToBatchNdWorkload(RefWorkload[SpaceBatchDescriptor]):
    def compute(self, x: Array) -> Array:
        output = self.output_infos[0]
        shape, inside = self.descriptor.padded(x.shape)
        image = x
        if shape != x.shape:
            image = filled(output.with_shape(shape), 0, like=x)
            copy_into(image[inside], x)
        return contiguous(self.descriptor.view(image)).reshape(output.shape)


class RefBatchToSpaceNdWorkload(RefWorkload[SpaceBatchDescriptor]):
    def compute(self, x: Array) -> Array:
        shape, inside = self.descriptor.padded(self.output_infos[0].shape)
        image = np.empty(shape, x.dtype)
        batch = self.descriptor.view(image)
        copy_into(batch, x.reshape(batch.shape))
        return contiguous(image[inside])

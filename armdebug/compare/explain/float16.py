"""What goes wrong in float16 alone: sums that stall, and values that overflow."""

import numpy as np

from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.precision import to_float16
from workloads.ops.pooling import Pooling2dDescriptor, PoolingAlgorithm
from workloads.tensor import Array

_MOST_TERMS = 1 << 26


def summed_in_float16(operation: Operation, inputs: Inputs) -> Array | None:
    """The result if the terms are added one by one in float16, for layers that have long sums."""
    x, *others = (given.values for given in inputs if given)
    name, descriptor, shape = (
        operation.operator.name,
        operation.descriptor,
        operation.outputs[0].info.shape,
    )
    if name in ("ReduceSum", "Mean"):
        axes = descriptor.axes_of(operation.layer.input_infos[0])
    elif isinstance(descriptor, Pooling2dDescriptor) and _is_global_average(descriptor, x):
        axes = descriptor.layout.dimensions(tuple(range(x.ndim)))[1]
    elif name == "FullyConnected" and x.size * len(others[0]) <= _MOST_TERMS:
        x, axes = x.reshape(-1, 1, others[0].shape[1]) * others[0], (2,)
    else:
        return None
    terms = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, -1)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.add.accumulate(terms.astype(np.float16), -1)[..., -1].astype(np.float32)
    if name == "FullyConnected":
        return to_float16(sums + sum(others[1:]))
    return to_float16(sums if name == "ReduceSum" else sums / terms.shape[-1])


def _is_global_average(descriptor: Pooling2dDescriptor, x: Array) -> bool:
    is_global = descriptor.size == descriptor.layout.dimensions(x.shape)[1]
    is_average = descriptor.algorithm is PoolingAlgorithm.AVERAGE
    return is_global and is_average and not np.any(descriptor.padding)

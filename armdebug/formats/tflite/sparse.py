"""Constants that a file holds in a sparse format."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from workloads.errors import require
from workloads.tensor import Array, Shape


def densified(values: Array, sparsity: Any, shape: Shape) -> Array:
    """Put sparse `values` in their places among zeros.

    Each level of the format is an axis, or the inside of a block along one. A dense level has all
    of its indices under each entry of the level above; a sparse one lists those that it has.
    """
    order, blocked = (
        _vector(field).tolist() for field in (sparsity.traversalOrder, sparsity.blockMap)
    )
    levels, rank = sparsity.dimMetadata or [], len(shape)
    require(
        sorted(order) == list(range(len(levels)))
        and len(levels) == rank + len(blocked)
        and len(set(blocked) & set(range(rank))) == len(blocked),
        "its sparse format is damaged",
    )
    blocks = [1] * rank
    for n, axis in enumerate(blocked):
        blocks[axis] = levels[order.index(rank + n)].denseSize
    require(min(blocks, default=1) > 0, "its sparse blocks are empty")
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    sizes = [size // block for size, block in zip(shape, blocks, strict=True)]
    sizes += [blocks[axis] for axis in blocked]
    steps = [stride * block for stride, block in zip(strides, blocks, strict=True)]
    steps += [strides[axis] for axis in blocked]
    places = np.zeros(1, np.intp)
    for axis, level in zip(order, levels, strict=True):
        places = _descend(places, level, sizes[axis], steps[axis], math.prod(shape))
    require(len(places) == len(values), f"it has {len(values)} values for {len(places)} places")
    dense = np.zeros(shape, values.dtype)
    dense.put(places, values)
    return dense


def _descend(places: Array, level: Any, size: int, step: int, limit: int) -> Array:
    if level.format == schema.DimensionType.DENSE:
        require(len(places) * size <= limit, "it has more sparse entries than elements")
        return np.add.outer(places, np.arange(size) * step).ravel()
    counts = np.diff(_vector(getattr(level.arraySegments, "values", None)))
    indices = _vector(getattr(level.arrayIndices, "values", None))
    require(
        len(counts) == len(places)
        and (counts >= 0).all()
        and counts.sum() == len(indices)
        and ((indices >= 0) & (indices < size)).all(),
        "its sparse indices are damaged",
    )
    return np.asarray(np.repeat(places, counts) + indices * step)


def _vector(field: Any) -> Array:
    return np.array(() if field is None else field, np.intp)

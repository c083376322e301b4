"""A runtime may move a transpose up over pointwise layers, which it then dumps transposed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, Ambiguity
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer
from armdebug.runtimes.dialect import Candidates, Dialect
from workloads.ops import Trait


def undo_moved_transposes(
    alignment: Alignment, index: NetworkIndex, dialect: Dialect, absences: Absences
) -> None:
    """Give the records of those layers the model's layout again."""

    def is_gone(layer: Layer) -> bool:
        if Trait.TRANSPOSES not in layer.operator.traits:
            return False
        return layer.outputs[0] not in alignment.records and not absences.is_damaged(layer)

    for transpose in filter(is_gone, index.network.layers):
        passed, shape = dialect.moves_over(index, transpose), transpose.outputs[0].info.shape
        sources = [s for x in passed for s in x.inputs if s and s.layer not in passed]
        moved = [r for r in alignment.strays if dialect.parse(r.name).moved == transpose.name]
        if moved and all(record.shape == shape for record in moved):
            alignment.fused.add(transpose)
            alignment.strays = [record for record in alignment.strays if record not in moved]
            slots = tuple(s for s in dict.fromkeys(sources) if s.info.size == math.prod(shape))
            copies = [_untransposed(record, transpose) for record in moved]
            alignment.ambiguities.append(Ambiguity(copies, Candidates(slots, is_copy=True)))
        # A transpose that meets its inverse on the way up leaves no record.
        has_moved = bool(moved) or any(is_gone(source.layer) for source in sources)
        for slot in (layer.outputs[0] for layer in passed):
            held = alignment.records.get(slot)
            if held and held.shape == shape and (has_moved or shape != slot.info.shape):
                alignment.records[slot] = _untransposed(held, transpose)


def _untransposed(record: Record, transpose: Layer) -> Record:
    descriptor: Any = transpose.descriptor
    # Axis n of the probe has size n, so the shape that comes out lists the axes in their new order.
    order = descriptor.view(np.empty(range(len(record.shape)))).shape
    axes = tuple(np.argsort(order))
    shape = tuple(record.shape[axis] for axis in axes)
    return replace(record, shape=shape, read=lambda: record.read().transpose(axes))

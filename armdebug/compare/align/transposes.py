"""A runtime may move a transpose up over pointwise layers, which it then dumps transposed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, Ambiguity
from armdebug.compare.align.likeness import Replayer, dumped_values, nearest
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer
from armdebug.runtimes.dialect import Candidates, Dialect
from workloads.ops import Trait


def undo_moved_transposes(
    alignment: Alignment,
    index: NetworkIndex,
    dialect: Dialect,
    absences: Absences,
    replayer: Replayer,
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
        # A transpose that meets its inverse on the way up leaves no record.
        has_moved = bool(moved) or any(is_gone(source.layer) for source in sources)
        results = [layer.outputs[0] for layer in passed]
        for slot in results:
            held = alignment.records.get(slot)
            if held and held.shape == shape and (has_moved or shape != slot.info.shape):
                alignment.records[slot] = _untransposed(held, transpose)
        # A converter may come before the transpose or after it, which only its values tell.
        converted = {slot for slot in (*sources, *results) if slot in alignment.copies}
        for slot, expected in replayer.replays(alignment.records, converted):
            expected = dumped_values(alignment.records.get(slot), slot, expected)
            for place, copy in enumerate(alignment.copies[slot]):
                if copy.shape == shape and expected is not None:
                    layouts = [copy, _untransposed(copy, transpose)]
                    alignment.copies[slot][place], _ = nearest(layouts, slot, expected)
        if moved:
            alignment.fused.add(transpose)
            alignment.strays = [record for record in alignment.strays if record not in moved]
            slots = tuple(s for s in dict.fromkeys(sources) if s.info.size == math.prod(shape))
            copies = [_untransposed(r, transpose) for r in moved if r.shape == shape]
            alignment.ambiguities.append(Ambiguity(copies, Candidates(slots, is_copy=True)))


def _untransposed(record: Record, transpose: Layer) -> Record:
    descriptor: Any = transpose.descriptor
    # Axis n of the probe has size n, so the shape that comes out lists the axes in their new order.
    order = descriptor.view(np.empty(range(len(record.shape)))).shape
    axes = tuple(np.argsort(order))
    shape = tuple(record.shape[axis] for axis in axes)
    return replace(record, shape=shape, read=lambda: record.read().transpose(axes))

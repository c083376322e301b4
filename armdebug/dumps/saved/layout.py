"""A whole dump in NCHW where the model has NHWC, or the reverse."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from armdebug.dumps.record import Record
from armdebug.dumps.saved.tensors import Assumption, Saved
from armdebug.graph.evaluation import run_layer
from armdebug.graph.network import Layer, Slot
from armdebug.graph.open_shapes import OTHER_LAYOUTS
from workloads.errors import Error
from workloads.tensor import Array

#: For each other layout: the model's axes, in the order in which the dump has them.
_AXES = dict(zip((Assumption.CHANNELS_FIRST, Assumption.CHANNELS_LAST), OTHER_LAYOUTS, strict=True))
#: Where shapes do not tell, this many layers are run, as the first may be the faulty one.
_WITNESSES = 3
#: A layer's result has a correlation of 0.99 or more with its replay, even after much drift.
#: In the wrong layout, smooth images have reached 0.7.
_ALIKE = 0.9

Images = dict[Slot, Record]


def restore_layout(saved: Saved, inputs: Mapping[Slot, Array]) -> None:
    """One tensor in another layout is a fault. All but the model's ends together are not."""
    images = {
        record: slot
        for record, slot in saved.known()
        if slot.info.rank == 4 and math.prod(record.shape) == slot.info.size > 0
        if not slot.layer.is_constant and sum(size > 1 for size in slot.info.shape[1:]) > 1
    }
    is_foreign = any(record.guid for record in saved.records)
    if not images or (is_foreign and len(saved.slots) < len(saved.records)):
        return
    if layout := _by_shapes(images, saved) or _by_values(images, saved, inputs):
        saved.assumptions.append(layout)
        axes = _AXES[layout]
        saved.replace({r: _transposed(r, s, axes) for r, s in images.items() if _fits(r, s, axes)})


def _by_shapes(images: dict[Record, Slot], saved: Saved) -> Assumption | None:
    ends = {*saved.network.inputs.values(), *saved.network.outputs.values()}
    for layout, axes in _AXES.items():
        moved = {s for r, s in images.items() if len(r.shape) == 4 and r.shape != s.info.shape}
        if len(moved) > 1 and all(
            _fits(r, s, axes) or s in ends - moved for r, s in images.items()
        ):
            return layout
    return None


def _by_values(
    images: dict[Record, Slot], saved: Saved, inputs: Mapping[Slot, Array]
) -> Assumption | None:
    """Flat files, and images that are as wide as they are deep, show it only in a replay."""
    possible = {
        layout: axes
        for layout, axes in _AXES.items()
        if all(_fits(record, slot, axes) for record, slot in images.items())
    }
    if not possible:
        return None
    first = {slot: record for record, slot in saved.known() if not record.inference}
    results = [slot for slot in first if first[slot] in images and slot.layer.inputs]
    as_saved = list(islice(_agreements(results, first, inputs, saved), _WITNESSES))
    for layout, axes in possible.items() if not all(as_saved) else ():
        moved = {s: _transposed(r, s, axes) for s, r in first.items() if r in images}
        agreements = list(islice(_agreements(results, first | moved, inputs, saved), _WITNESSES))
        # With one layer to go by, the other layout may be that layer's fault.
        is_enough = len(agreements) > 1 or saved.dump.outputs_only
        if is_enough and sum(agreements) > max(sum(as_saved), len(agreements) / 2):
            return layout
    return None


def _agreements(
    results: list[Slot], records: Images, inputs: Mapping[Slot, Array], saved: Saved
) -> Iterator[bool]:
    """For each result that can be replayed, whether it is like its replay."""
    order = {layer: place for place, layer in enumerate(saved.network.layers)}
    for slot in sorted(results, key=lambda slot: order[slot.layer]):
        with suppress(Error):
            if (expected := _replayed(slot, records, inputs, order)) is not None:
                pair = [x.astype(np.float64).ravel() for x in (expected, records[slot].read())]
                with np.errstate(all="ignore"):
                    likeness = np.asarray(np.corrcoef(pair))[0, 1]
                if np.isfinite(likeness):
                    yield bool(likeness > _ALIKE)


def _replayed(
    slot: Slot, records: Images, inputs: Mapping[Slot, Array], order: dict[Layer, int]
) -> Array | None:
    """A tensor, from the nearest ones before it that are known."""
    values: dict[Slot, Array] = {}
    layers, pending = {slot.layer}, [slot.layer]
    while pending:
        for source in filter(None, pending.pop().inputs):
            if source.layer.is_constant:
                values[source] = source.layer.values()
            elif source in records and math.prod(records[source].shape) == source.info.size:
                values[source] = (
                    records[source].read_as(source.info.dtype).reshape(source.info.shape)
                )
            elif source in inputs:
                values[source] = inputs[source]
            elif not source.layer.inputs:
                return None
            elif source.layer not in layers:
                layers.add(source.layer)
                pending.append(source.layer)
    for layer in sorted(layers, key=order.__getitem__):
        arrays = run_layer(layer, [source and values[source] for source in layer.inputs])
        values |= zip(layer.outputs, arrays, strict=True)
    return values[slot]


def _fits(record: Record, slot: Slot, axes: tuple[int, ...]) -> bool:
    return len(record.shape) == 1 or record.shape == tuple(slot.info.shape[axis] for axis in axes)


def _transposed(record: Record, slot: Slot, axes: tuple[int, ...]) -> Record:
    shape = slot.info.shape

    def read() -> Array:
        return record.read().reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))

    return replace(
        record, shape=shape, info=record.info and record.info.with_shape(shape), read=read
    )

"""The pass over all the data, which adds up each block's errors and the outputs'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armdebug.accuracy.blocks import Block
from armdebug.accuracy.loops import Sum, add_errors, flat_views, widen
from armdebug.accuracy.study import Study
from armdebug.graph.network import Slot
from armdebug.graph.real import RealLayer, Values, is_real, variables
from armdebug.run.data.dataset import Sample
from workloads.tensor import Array

WORST_KEPT = 16


class Outlier(NamedTuple):
    """An input that fares badly. These sort from the best to the worst."""

    #: The outputs' noise over their signal.
    noise: float
    position: int
    #: The first output's top class in each network, if it is one vector.
    classes: tuple[int, int] | None


@dataclass
class Survey:
    """What is known of some inputs. `merge` gives what is known of more."""

    #: [block, `Sum`]
    sums: Array
    #: [block, 2]: the least and the greatest float value.
    extremes: Array
    #: [output, 4]: signal, noise, rows whose top class agrees, and rows.
    outputs: Array
    largest_errors: Array
    worst: list[Outlier]

    @classmethod
    def empty(cls, study: Study) -> "Survey":
        blocks, outputs = len(study.blocks), len(study.outputs)
        extremes = np.tile([3e38, -3e38], (blocks, 1))
        return cls(
            np.zeros((blocks, len(Sum))), extremes, np.zeros((outputs, 4)), np.zeros(outputs), []
        )

    def merge(self, other: "Survey") -> "Survey":
        both = np.stack([self.extremes, other.extremes])
        return Survey(
            self.sums + other.sums,
            np.stack([both[..., 0].min(0), both[..., 1].max(0)], axis=1),
            self.outputs + other.outputs,
            np.maximum(self.largest_errors, other.largest_errors),
            _worst([*self.worst, *other.worst]),
        )


def _worst(outliers: list[Outlier]) -> list[Outlier]:
    return sorted(outliers, key=lambda each: (-each.noise, each.position))[:WORST_KEPT]


@np.errstate(all="ignore")
def survey(study: Study, samples: Sequence[tuple[int, Sample]]) -> Survey:
    """`samples` come with their positions in the data."""
    found, stages = Survey.empty(study), _stages(study)
    positions = iter([position for position, _ in samples])
    for floats in study.stacks([sample for _, sample in samples]):
        values = study.quantized_inputs(floats)
        for stage, sums, extremes in zip(stages, found.sums, found.extremes, strict=False):
            for layer in stage.float_layers:
                layer.run(floats)
            _compare(stage.block, floats, values, sums, extremes)
            for slot in stage.expiring:
                (floats if slot in floats else values).pop(slot, None)
        _compare_outputs(study, floats, values, positions, found)
    found.worst = _worst(found.worst)
    return found


def _compare(block: Block, floats: Values, values: Values, sums: Array, extremes: Array) -> None:
    right = floats[block.partner]
    total = values[block.output] = block.store(block.compute(values))
    unrounded = stored = right
    if not block.is_lossless:
        leaves_clamp = block.clamp != block.float_clamp
        if leaves_clamp or not block.computes_as_twin:
            unrounded = block.compute_from_floats(floats)
        stored = block.store(unrounded)
    limit = block.grid.largest_rounding if block.grid else 0.0
    _, (right, unrounded, stored, total) = flat_views(right, unrounded, stored, total)
    add_errors(right, unrounded, stored, total, *block.float_clamp, limit, sums)
    widen(extremes, right)


def _compare_outputs(
    study: Study, floats: Values, values: Values, positions: Iterator[int], found: Survey
) -> None:
    ratios, classes = [], None
    for index, (float_slot, slot) in enumerate(study.outputs.values()):
        right, actual = floats[float_slot], values[slot]
        errors = errors_of(right, actual)
        signals, noises = squares(errors_of(right, None)), squares(errors)
        found.outputs[index, :2] += signals.sum(), noises.sum()
        found.largest_errors[index] = np.abs(errors).max(initial=found.largest_errors[index])
        ratios.append(np.where(noises > 0, noises / signals, 0))
        axis = study.class_axis(float_slot)
        if is_real(float_slot) and right.ndim > 1 and right.shape[axis] > 1 and right.size:
            tops = right.argmax(axis).ravel(), actual.argmax(axis).ravel()
            found.outputs[index, 2:] += np.count_nonzero(tops[0] == tops[1]), len(tops[0])
            if len(tops[0]) == len(right) and not index:
                classes = list(zip(tops[0].tolist(), tops[1].tolist(), strict=True))
    for sample, ratio in enumerate(np.mean(ratios, axis=0).tolist()):
        found.worst.append(Outlier(ratio, next(positions), classes[sample] if classes else None))


def squares(errors: Array) -> Array:
    """Their sum for each sample."""
    return np.asarray(np.square(errors).reshape(len(errors), -1).sum(axis=1))


def errors_of(right: Array, actual: Array | None) -> Array:
    """Infinite where a number is lost, and zero where there was none. A wrong integer is 1 off.

    With no `actual` values, everything is wrong, and so the errors are the signal.
    """
    if right.dtype.kind != "f":
        return np.asarray(right != actual, np.float64)
    errors = np.subtract(0 if actual is None else actual, right, dtype=np.float64)
    if np.isfinite(errors).all():
        return errors
    return np.where(np.isfinite(right), np.where(np.isnan(errors), np.inf, errors), 0)


class _Stage(NamedTuple):
    #: Those that must run before the block can be compared.
    float_layers: list[RealLayer]
    block: Block
    #: The tensors of either network that nothing reads after it.
    expiring: list[Slot]


def _stages(study: Study) -> list[_Stage]:
    """Both networks advance together, so that their tensors are compared while in the cache."""
    waiting, stages = dict(study.float_layers), []
    order = {layer: position for position, layer in enumerate(waiting)}
    last_use: dict[Slot, _Stage] = {}
    for block in study.blocks:
        pending, needed = [block.partner], []
        if block is study.blocks[-1]:
            pending += [slot for slot, _ in study.outputs.values()]
        while pending:
            if layer := waiting.pop(pending.pop().layer, None):
                needed.append(layer)
                pending += variables(layer.layer)
        stages.append(_Stage(sorted(needed, key=lambda each: order[each.layer]), block, []))
        read = [slot for layer in needed for slot in variables(layer.layer)]
        for slot in (*read, *block.inputs, *block.inputs.values(), block.output, block.partner):
            last_use[slot] = stages[-1]
    outputs = {slot for pair in study.outputs.values() for slot in pair}
    for slot, stage in last_use.items():
        if slot not in outputs:
            stage.expiring.append(slot)
    return stages

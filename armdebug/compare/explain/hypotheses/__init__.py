"""Faults that kernels have had."""

from collections.abc import Iterator

from armdebug.compare.explain.hypotheses.arithmetic import (
    half_sums,
    scales_and_zero_points,
    storing,
    unconverted,
)
from armdebug.compare.explain.hypotheses.hypothesis import Hypothesis
from armdebug.compare.explain.hypotheses.layouts import misplacements
from armdebug.compare.explain.hypotheses.parameters import activations, descriptors, operands
from armdebug.compare.replay.operation import Inputs, Operation


def hypotheses(operation: Operation, inputs: Inputs) -> Iterator[Hypothesis]:
    """Those that have no number to be fitted, the likeliest first."""
    yield from activations(operation)
    yield from descriptors(operation)
    yield from operands(operation)
    yield from scales_and_zero_points(operation)
    yield from unconverted(operation, operation.outputs[0].info)
    yield from storing(operation, operation.outputs[-1].info)
    yield from misplacements(operation)
    yield from half_sums(operation, inputs)

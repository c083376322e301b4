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
from armdebug.compare.replay.step import Inputs, Step


def hypotheses(step: Step, inputs: Inputs) -> Iterator[Hypothesis]:
    """Those that have no number to be fitted, the likeliest first."""
    yield from activations(step)
    yield from descriptors(step)
    yield from operands(step)
    yield from scales_and_zero_points(step)
    yield from unconverted(step, step.outputs[0].info)
    yield from storing(step, step.outputs[-1].info)
    yield from misplacements(step)
    yield from half_sums(step, inputs)

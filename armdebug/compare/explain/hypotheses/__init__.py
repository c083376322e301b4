"""Faults that kernels have had. A source is a function that makes hypotheses about a suspect."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from armdebug.compare.explain.fitting import Fit
from armdebug.compare.explain.hypotheses import (
    attention,
    blocks,
    lanes,
    layouts,
    memory,
    numbers,
    operands,
    options,
    overflows,
    places,
    quantization,
    types,
    weights,
)
from armdebug.compare.explain.suspect import Hypothesis, Suspect

Source = Callable[[Suspect], Iterable[Hypothesis | Fit]]
S = TypeVar("S", bound=Source)

COMMON: list[Source] = [
    options.activations,
    options.wrong_options,
    operands.misused,
    memory.holding_an_operand,
    options.other_operators,
    quantization.scales,
    quantization.zero_points,
    quantization.padding_values,
    quantization.unconverted,
    quantization.storing,
    blocks.unpacking,
    blocks.scales,
    attention.masks,
    attention.heads_and_positions,
    layouts.wrong_layouts,
    overflows.in_floats,
]
RARE: list[Source] = [
    options.wrong_padding,
    options.axis_of_one,
    weights.groups,
    operands.ignored,
    operands.not_broadcast,
    quantization.scales_along_another_axis,
    quantization.borrowed_scales,
    options.distant_operators,
    types.saturating,
    types.other_rounding,
    types.signedness,
    types.other_types,
    types.narrowed,
    overflows.in_integers,
    lanes.too_many,
    lanes.too_few,
    weights.dropped_taps,
]
MISPLACED: list[Source] = [
    operands.misread_indices,
    memory.unwritten,
    places.misplaced_output,
    memory.stale,
]
FITTED: list[Source] = [blocks.one_block, numbers.parameters, numbers.gains_and_offsets]
#: A stage is tried only if none before it explains the whole tensor.
STAGES = (COMMON, RARE, MISPLACED, FITTED, [places.misread_input, weights.one_weight])


def register_hypothesis(source: S) -> S:
    """Add to the faults that `check` and `diff` try. Use it as a decorator.

    `source` is called with a `Suspect` for each layer that may be at fault, and yields hypotheses
    made by that suspect's `if_` methods. One is reported only if its replay gives the dump.
    """
    COMMON.append(source)
    return source

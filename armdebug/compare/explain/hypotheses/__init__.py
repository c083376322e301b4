"""Faults that kernels have had. A source is a function that makes hypotheses about a suspect."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from armdebug.compare.explain.fitting import Fit
from armdebug.compare.explain.hypotheses import (
    layouts,
    numbers,
    operands,
    options,
    overflows,
    quantization,
)
from armdebug.compare.explain.suspect import Hypothesis, Suspect

Source = Callable[[Suspect], Iterable[Hypothesis | Fit]]
S = TypeVar("S", bound=Source)

COMMON: list[Source] = [
    options.activations,
    options.wrong_options,
    operands.misused,
    options.other_operators,
    quantization.scales,
    quantization.zero_points,
    quantization.unconverted,
    quantization.storing,
    layouts.wrong_layouts,
    overflows.in_floats,
]
FITTED: list[Source] = [numbers.parameters, numbers.gains_and_offsets]
#: A stage is tried only if none before it explains the whole tensor.
STAGES = (COMMON, FITTED)


def register_hypothesis(source: S) -> S:
    """Add to the faults that `check` and `diff` try. Use it as a decorator.

    `source` is called with a `Suspect` for each layer that may be at fault, and yields hypotheses
    made by that suspect's `if_` methods. One is reported only if its replay gives the dump.
    """
    COMMON.append(source)
    return source

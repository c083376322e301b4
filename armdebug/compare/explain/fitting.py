"""Finding the number in a hypothesis that has one, such as a gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from armdebug.compare.explain.causes import Cause
from armdebug.compare.explain.suspect import Hypothesis
from armdebug.compare.explain.symptom import SAMPLE, Symptom, dot, thinned
from armdebug.compare.replay.operation import Operation
from workloads.tensor import Array

#: About four fits of a layer are really different, so each needs this many more bits.
FITTED_BITS = 2
#: The search stops after this many rounds, or at one that would take away less than this share.
_ROUNDS, _LEAST_PROGRESS = 10, 1e-3


@final
@dataclass(frozen=True)
class Fit:
    """`make(start)` changes nothing. `stride` is a change that shows through rounding."""

    make: Callable[[float], Hypothesis]
    start: float
    stride: float
    is_integer: bool = False
    #: Other values to set out from, where the layer may be flat around `start`.
    others: tuple[float, ...] = ()

    @property
    def cause(self) -> Cause:
        return self.make(self.start).cause


def fitted(fit: Fit, symptom: Symptom, run: Callable[[Operation], Array]) -> Hypothesis | None:
    """The hypothesis that leaves the least squared error. `run` replays a changed layer."""
    if len(symptom.places) < 2 or symptom.is_uniform:  # many numbers would fit as well
        return None
    # A fault that is confined to a region is fitted there, and so is one that only shows there.
    regions = (np.flatnonzero(inside) for _, inside in symptom.regions)
    places = next(regions, np.arange(symptom.info.size))
    if len(symptom.places) > SAMPLE:
        places = thinned(places, 8 * SAMPLE)
    value = _least_squares(fit, lambda x: symptom.residual(run(fit.make(x).operation), places))
    value = round(value) if fit.is_integer else value
    if value == fit.start:
        return None
    return replace(fit.make(value), cost=symptom.cost_of_fitting + FITTED_BITS)


def _least_squares(fit: Fit, residual: Callable[[float], Array]) -> float:
    """By the method of Gauss and Newton."""
    tried = {value: residual(value) for value in (fit.start, *fit.others)}
    value, left = min(tried.items(), key=lambda x: dot(x[1], x[1]))
    stride = fit.stride
    for _ in range(_ROUNDS):
        slope = left - residual(value + stride)
        if not slope.any():
            break
        share = dot(slope, left) / dot(slope, slope)
        if share * dot(slope, left) < _LEAST_PROGRESS * dot(left, left):
            break
        # A clamp bends the line, so the whole change may go too far.
        changes = (stride * share * damping for damping in (1, 1 / 2, 1 / 8))
        moves = ((change, residual(value + change)) for change in changes)
        better = next((x for x in moves if dot(x[1], x[1]) < dot(left, left)), None)
        if better is None:
            break
        change, left = better
        value += change
        # The next slope is taken back along the way just come, clear of any clamp's plateau.
        stride = float(np.copysign(np.clip(abs(change), abs(stride) / 4, abs(stride)), -change))
    return value

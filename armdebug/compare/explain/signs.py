"""Causes that show in the wrong values themselves, where no replay gives those values."""

import numpy as np

from armdebug.compare.explain.causes import Cause, Input, Memory
from armdebug.compare.explain.symptom import RANGE_CHANCE, Symptom, thinned
from armdebug.compare.explain.where import InputRange
from armdebug.compare.replay.precision import peak
from workloads.ops import Kind
from workloads.tensor import Array, DataType

#: Random bits, read as float32, are this many times beyond a result of usual size two times in
#: five. No slip in arithmetic gets that far, but for a division by almost nothing.
WILD = 2.0**24
#: At least this share of the wrong values must be wild or NaN: half of what random bits give.
WILD_SHARE = 1 / 5
#: Noise jumps by √2 times its spread from one input to the next, give or take a fifth of that over
#: this many inputs. A function that jumps by under half its spread is over three such fifths below.
ROUGHNESS, LEAST_INPUTS = 1 / 2, 32


def cause_by_signs(symptom: Symptom) -> Cause | None:
    if not symptom.should_be_finite or symptom.is_uniform:
        return None
    if bad_inputs := symptom.bad_inputs(symptom.wrong):
        return _wrong_in_range(symptom, bad_inputs)
    return _function_of_input(symptom) or _small_results(symptom) or _stray_memory(symptom)


def _wrong_in_range(symptom: Symptom, bad_inputs: InputRange) -> Cause | None:
    values = symptom.actual[symptom.wrong]
    if not np.isfinite(values).all():
        return None
    if values.min() == values.max():
        return Cause(Input.CONSTANT_IN_RANGE, used=symptom.as_dumped(values[0]), within=bad_inputs)
    # Noise that grows with a value is too large from some size up, so it has a range too.
    may_be_noise = len(symptom.pointwise_inputs) == 1 and _is_noise(symptom, symptom.wrong)
    return None if may_be_noise else Cause(Input.WRONG_IN_RANGE, within=bad_inputs)


def _function_of_input(symptom: Symptom) -> Cause | None:
    """A table or a series that is too coarse is wrong in the same way for the same input."""
    if len(symptom.pointwise_inputs) != 1 or not np.isfinite(symptom.actual).all():
        return None
    ((name, x),) = symptom.pointwise_inputs.items()
    inputs = x[symptom.wrong]
    low, high = float(inputs.min()), float(inputs.max())
    if len(inputs) < LEAST_INPUTS / 2 or _is_noise(symptom, (x >= low) & (x <= high), LEAST_INPUTS):
        return None
    largest = float(np.abs(symptom.errors[symptom.places]).max())
    return Cause(Input.FUNCTION, used=largest, within=InputRange(name, low, high))


def _small_results(symptom: Symptom) -> Cause | None:
    """Fixed point shifts a tiny result by more bits than its register has."""
    if symptom.step is None or not symptom.pointwise_inputs:
        return None
    is_small = np.abs(symptom.unrounded) < symptom.step / 2
    is_far = np.abs(symptom.errors.reshape(is_small.shape)) > symptom.nearness
    count = np.count_nonzero(is_far)
    if count and is_small[is_far].all() and is_small.mean() ** count < RANGE_CHANCE:
        return Cause(Input.SMALL_RESULTS, used=float(np.abs(symptom.errors).max()))
    return None


def _is_noise(symptom: Symptom, inside: Array, least: int = 0) -> bool:
    """Whether the output or its error jumps about as the input rises, as noise does."""
    (x,) = symptom.pointwise_inputs.values()
    places = thinned(np.flatnonzero(inside), 1 << 16)
    places = places[np.argsort(x.flat[places], kind="stable")]
    if len(places) < least:
        return True
    inputs, actual = x.flat[places], symptom.actual.take(places).astype(float)
    repeats = inputs[1:] == inputs[:-1]
    if (np.abs(np.diff(actual))[repeats] > symptom.nearness / 2).any():
        return True
    if np.count_nonzero(repeats & symptom.wrong.take(places[1:])) >= LEAST_INPUTS / 2:
        return False
    return is_rough(actual) or is_rough(symptom.errors[places])


def is_rough(values: Array) -> bool:
    """The largest tenth of the jumps is left out, as a function may have steps."""
    jump, spread = (
        np.quantile(np.abs(x), 0.9) for x in (np.diff(values), values - np.median(values))
    )
    return bool(jump > ROUGHNESS * spread)


def _stray_memory(symptom: Symptom) -> Cause | None:
    """Values so huge are bits that were never these numbers."""
    if symptom.info.dtype is not DataType.FLOAT32:
        return None
    values = symptom.actual[symptom.wrong]
    wild = values[np.isfinite(values) & (np.abs(values) > WILD * max(peak(symptom.expected), 1))]
    count = len(wild) + np.count_nonzero(np.isnan(values))
    if not len(wild) or count < WILD_SHARE * len(values):
        return None
    sizes = np.abs(wild).astype(float)
    is_varied = sizes.max() > WILD * sizes.min()
    # A power or a quotient that goes wrong varies as widely, but keeps to one sign.
    if symptom.operator.kind not in (Kind.SUM, Kind.MOVE):
        is_varied = is_varied and wild.min() < 0 < wild.max()
    return Cause(Memory.STRAY, used=float(sizes.max())) if is_varied or count > len(wild) else None

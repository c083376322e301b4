"""Replaying one operation from given inputs: its results, and how far from them a device may be."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import final

import numpy as np

from armdebug.compare.replay.allowances import (
    float_allowance,
    integer_allowance,
    is_approximated,
    smooth_allowance,
    summed_error,
    unit_of,
)
from armdebug.compare.replay.estimate import Estimate, hull, loosened, widened, within
from armdebug.compare.replay.operation import Inputs, Kernel, Operation
from armdebug.compare.replay.precision import (
    UNIT,
    alike,
    fits_float16,
    is_finite,
    print_error,
    to_float16,
)
from armdebug.compare.replay.scan import Scan
from workloads.errors import Error
from workloads.ops import Kind, Trait
from workloads.reference.functions import activate
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: How many runs with other roundings measure a layer that has no formula for its error.
DRAWS = 8
#: A device may be this many times further off than the furthest run from nudged inputs. That run
#: is under a third of a deviation off once in 50,000 elements, and a device at most two.
_NUDGE_MARGIN = 6
#: The same for the runs across a gap, whose spread is pooled over a channel and so is never small.
#: The furthest of 8 is 1.8 deviations off on average, so this is over five.
_GAP_MARGIN = 3
#: In u: how far a pointwise function's input may move before its kernel's last step, as when it
#: is scaled, squared and shifted. Other layers' allowances count their own operations.
_POINTWISE_NUDGE = 4
#: Each end of each interval is tried with every other, for up to this many inputs: 27 runs.
_MOST_CORNERS = 3

Arrays = Sequence[Array | None]


@final
class Replay:
    """All results are unrounded real values, one estimate for each output.

    `kernel` is the operation's, if one has been configured for it already.
    """

    def __init__(self, operation: Operation, inputs: Inputs, kernel: Kernel | None = None):
        self.operation = operation
        self.inputs = operation.before(inputs) if operation.before else inputs
        if operation.precision is DataType.FLOAT16:
            pairs = zip(self.inputs, operation.layer.input_infos, strict=True)
            self.inputs = [given and info and self._narrowed(given, info) for given, info in pairs]
        self._arrays = [given and given.values for given in self.inputs]
        shapes = [x if x is None else x.shape for x in self._arrays]
        self.kernel = (
            kernel if kernel and kernel.shapes == shapes else Kernel(operation, self.inputs)
        )
        self._raw = self.kernel(self._arrays)

    def ending_as(self, operation: Operation) -> "Replay":
        """The replay of an operation that differs only after its kernel, with no new run."""
        other = copy(self)
        other.operation = operation
        for cached in ("results", "near", "bounded"):
            vars(other).pop(cached, None)
        return other

    @cached_property
    def results(self) -> list[Estimate]:
        """Without bounds, which cost more."""
        return [self._finished(Estimate(raw)) for raw in self._raw]

    @cached_property
    def near(self) -> list[Estimate]:
        """With bounds for the layer's own arithmetic only, which most correct layers are within."""
        pairs = zip(self._raw, self._allowances, strict=True)
        return [self._finished(Estimate(x, bounds=widened((x, x), r))) for x, r in pairs]

    @cached_property
    def bounded(self) -> list[Estimate]:
        """With bounds that also cover what is not known of the inputs."""
        given = [estimate for estimate in self.inputs if estimate]
        with np.errstate(all="ignore"):
            if self._keeps_digits and not any(e.bounds or not is_finite(e.values) for e in given):
                return [replace(e, printed=any(e.printed for e in given)) for e in self.near]
            return [self._finished(estimate) for estimate in self._inherited(given)]

    @cached_property
    def float_allowances(self) -> list[Array | float]:
        """What rounding in floats adds to each result, the replay's own included."""
        with np.errstate(all="ignore"):
            return [float_allowance(self.operation, self.kernel, self.inputs, x) for x in self._raw]

    def scan(self, index: int, actual: Array, share: float = 0.0) -> tuple[Array, Scan] | None:
        """Output `index` as stored, and how `actual` compares, if one pass can tell both."""
        stored = np.empty(actual.shape, np.float32)
        (found,) = self.operation.scan(index, self._raw[index][None], actual[None], share, stored)
        return (stored, found) if found else None

    @cached_property
    def has_finite_inputs(self) -> bool:
        """Parameters count, such as a padding of -Inf, but not the limits of a clamp."""
        numbers = (v for v in vars(self.operation.descriptor).values() if isinstance(v, float))
        is_pointwise = self.operation.operator.kind is Kind.POINTWISE
        is_filled = not (is_pointwise or all(map(math.isfinite, numbers)))
        return not is_filled and all(x is None or is_finite(x) for x in self._arrays)

    def reached_by_non_finite(self, index: int) -> Array:
        """Where output `index` may be NaN or Inf because some input is.

        An Inf that the layer absorbs, as Softmax does a mask of -Inf, reaches nothing.
        """
        raw = self._raw[index]
        if self.has_finite_inputs:
            return np.zeros(raw.shape, bool)
        return np.asarray(~np.isfinite(raw) | self._touched_by_nan(index))

    def makes_non_finite(self, index: int, values: Array) -> bool:
        """Whether `values`, as output `index`, hold a NaN or Inf that no input accounts for."""
        return not is_finite(values) and bool(
            (~np.isfinite(values) & ~self.reached_by_non_finite(index)).any()
        )

    @property
    def _keeps_digits(self) -> bool:
        """Whether values pass through as they are, so that six digits stay six digits."""
        layer = self.operation.layer
        infos = (info for info in (*layer.input_infos, *layer.output_infos) if info)
        is_float = {info.domain is Domain.FLOAT for info in infos}
        is_moved = self.operation.has(Trait.PICKS) and not self.operation.is_changed
        return is_moved and len(is_float) == 1

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def _narrowed(self, given: Estimate, info: TensorInfo) -> Estimate:
        """An input as a float16 layer sees it. One that we round may have tied the other way."""
        if info.dtype is not DataType.FLOAT32:
            return given
        narrow = replace(given.map(to_float16), printed=False)
        is_local = self.operation.operator.kind in (Kind.POINTWISE, Kind.MOVE)
        if given.bounds or not is_local or fits_float16(given.values):
            return narrow
        spacing = np.abs(given.values) * (2 * UNIT[DataType.FLOAT16])
        return replace(narrow, bounds=widened((given.values, given.values), spacing))

    @cached_property
    def _allowances(self) -> list[Array | float]:
        outputs = zip(self._raw, self.operation.outputs, self.float_allowances, strict=True)
        with np.errstate(all="ignore"):
            return [
                allowance + integer_allowance(self.operation, slot.info, raw)
                for raw, slot, allowance in outputs
            ]

    def _inherited(self, given: list[Estimate]) -> Iterator[Estimate]:
        """Each result, bounded by runs from other inputs that the device may have held."""
        operation = self.operation
        is_local = operation.operator.kind is Kind.POINTWISE or operation.has(Trait.PICKS)
        is_drawn = any(e.draws if is_local else e.bounds for e in given)
        draws = self._runs(map(self._drawn, range(DRAWS))) if is_drawn else []
        probes = self._runs(self._corners() if is_local else self._nudges())
        for index, (raw, allowance) in enumerate(zip(self._raw, self._allowances, strict=True)):
            drawn, probed = [run[index] for run in draws], [run[index] for run in probes]
            bounds = hull([raw, *probed, *drawn])
            if not is_local and raw.dtype.kind == "f":
                reach = np.fmax(_GAP_MARGIN * _pooled_reach(raw, drawn), self._summed_reach())
                bounds = widened((raw, raw), reach + _NUDGE_MARGIN * _reach(raw, probed))
            drawn = [within(widened((x, x), allowance), x, self._random) for x in drawn]
            estimate = Estimate(raw, bounds=widened(bounds, allowance), draws=tuple(drawn))
            if self._runs_without_nan:
                passes_nan = operation.has(Trait.PASSES_NAN) and not operation.activation
                is_open = np.isfinite(raw) if passes_nan else ~np.isinf(raw)
                estimate = loosened(estimate, self._touched_by_nan(index) & is_open)
            yield estimate

    def _summed_reach(self) -> Array | float:
        """How far a sum can stray with its first input. A formula cannot miss as a few runs can."""
        first = self.inputs[0] if self.operation.operator.kind is Kind.SUM else None
        if first is None or first.bounds is None or first.values.dtype.kind != "f":
            return 0.0
        moved = np.nan_to_num(_reach(first.values, first.draws or first.bounds), posinf=0)
        return summed_error(self.kernel, self.inputs, moved, is_bound=not first.draws)

    def _runs(self, inputs: Iterator[Arrays]) -> list[list[Array]]:
        runs = []
        for arrays in inputs:
            with suppress(Error):  # an index that is out of range: no device held that
                runs.append(self.kernel(arrays))
        return runs

    def _drawn(self, number: int) -> Arrays:
        return [given and given.draw(number, self._random) for given in self.inputs]

    def _corners(self) -> Iterator[Arrays]:
        """A function of few values is at its extremes at the ends of their intervals, or at 0."""
        is_nudged = (
            is_approximated(self.operation) and self.operation.outputs[0].info.dtype.is_float
        )
        choices: list[list[Array | None]] = []
        for given, info in zip(self.inputs, self.operation.layer.input_infos, strict=True):
            bounds = given and given.interval()
            if given and info and info.dtype.is_float and is_nudged:
                nudge = _POINTWISE_NUDGE * self._rounding_of(given.values)
                bounds = widened(bounds or (given.values, given.values), nudge)
            choices.append(list(bounds) if bounds else [given and given.values])
            if bounds and bounds[0].dtype.kind == "f" and ((bounds[0] < 0) & (bounds[1] > 0)).any():
                choices[-1].insert(1, np.asarray(np.clip(np.float32(0), *bounds)))
        if sum(len(ends) > 1 for ends in choices) <= _MOST_CORNERS:
            yield from product(*choices)
        else:
            yield from ([ends[side] for ends in choices] for side in (0, -1))

    def _nudges(self) -> Iterator[Arrays]:
        """Inputs moved by their print error and a rounding, to measure the layer's conditioning."""
        if self.operation.operator.kind is Kind.SUM:  # its allowance holds that already
            return
        reaches = {}
        for index, given in enumerate(self.inputs):
            if given and given.values.dtype.kind == "f":
                lost = print_error(given.values) if given.printed else 0
                reaches[index] = given.values, self._rounding_of(given.values) + lost
        for _ in range(DRAWS):
            arrays = list(self._arrays)
            for index, (x, reach) in reaches.items():
                arrays[index] = np.asarray(x + reach * self._random.standard_normal(x.shape, "f"))
            yield arrays

    def _rounding_of(self, values: Array) -> Array:
        return np.asarray(np.nan_to_num(np.abs(values), posinf=0) * unit_of(self.operation))

    @cached_property
    def _runs_without_nan(self) -> list[list[Array]]:
        """Runs with a huge value of each sign in the place of each NaN, if there is one."""
        nans = [x is not None and x.dtype.kind == "f" and np.isnan(x) for x in self._arrays]
        if not any(map(np.any, nans)):
            return []
        pairs = list(zip(self._arrays, nans, strict=True))
        return self._runs(
            [np.where(nan, huge, x) if x is not None and np.any(nan) else x for x, nan in pairs]
            for huge in (-1e30, 1e30)
        )

    def _touched_by_nan(self, index: int) -> Array:
        """Kernels differ on these results: a ReLU may pass a NaN on, or give 0."""
        runs = self._runs_without_nan
        return np.asarray(np.any([~alike(self._raw[index], run[index]) for run in runs], axis=0))

    def _finished(self, estimate: Estimate) -> Estimate:
        """The estimate after the fused activation, and after what a hypothesis does to it."""
        operation = self.operation
        if operation.after:
            estimate = operation.after(estimate)
        if activation := operation.activation:
            estimate = estimate.map(partial(activate, descriptor=activation))
            if estimate.bounds and Trait.PLAIN not in activation.traits:
                allowance = smooth_allowance(operation, estimate.values)
                estimate = replace(estimate, bounds=widened(estimate.bounds, allowance))
        return operation.last(estimate) if operation.last else estimate


def _reach(raw: Array, runs: Sequence[Array]) -> Array:
    """How far each element strays in any of the runs."""
    return hull([np.zeros_like(raw), *(np.abs(run - raw) for run in runs)])[1]


def _pooled_reach(raw: Array, runs: list[Array]) -> Array:
    """As `_reach`, but no less than is usual in the element's channel: a few runs can miss it."""
    reach = _reach(raw, runs)
    if not (runs and raw.size):
        return reach
    squares = np.square(np.nan_to_num(reach, posinf=0), dtype=np.float64)
    channels = {None, 1, raw.ndim - 1} if raw.ndim > 2 else {None}
    for channel in channels:
        others = tuple(axis for axis in range(raw.ndim) if axis != channel)
        reach = np.fmax(reach, np.sqrt(squares.mean(others, keepdims=True)).astype(np.float32))
    return reach

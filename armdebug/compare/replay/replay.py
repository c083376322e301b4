"""Replaying one step from given inputs: its results, and how far from them a device may be."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import final

import numpy as np

from armdebug.compare.replay.allowances import (
    activation_allowance,
    float_allowance,
    integer_allowance,
    is_approximated,
    passes_nan,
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
from workloads.errors import Error
from workloads.ops import Kind
from workloads.reference.functions import activate
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: How many runs with other roundings sound out a layer that has no formula for its error.
DRAWS = 8
#: A device may be this many times further off than the furthest of those runs.
_NUDGE_MARGIN, _GAP_MARGIN = 6, 3
_MOST_CORNERS = 3


@final
class Replay:
    """All results are unrounded real values, one estimate for each output."""

    def __init__(self, operation: Operation, inputs: Inputs):
        self.operation = operation
        self.inputs = operation.before(inputs) if operation.before else inputs
        if operation.precision is DataType.FLOAT16:
            pairs = zip(self.inputs, operation.layer.input_infos, strict=True)
            self.inputs = [given and info and self._narrowed(given, info) for given, info in pairs]
        self._arrays = [given and given.values for given in self.inputs]
        self._kernel = Kernel(operation, self.inputs)
        self._raw = self._kernel(self._arrays)
        self._random = np.random.default_rng(0)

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
        pairs = zip(self._raw, self._radii, strict=True)
        return [self._finished(Estimate(x, bounds=widened((x, x), r))) for x, r in pairs]

    @cached_property
    def bounded(self) -> list[Estimate]:
        """With bounds that also cover what is not known of the inputs."""
        given = [estimate for estimate in self.inputs if estimate]
        with np.errstate(all="ignore"):
            if self._only_moves and not any(e.bounds or not is_finite(e.values) for e in given):
                return [replace(e, printed=any(e.printed for e in given)) for e in self.near]
            return [self._finished(estimate) for estimate in self._inherited(given)]

    @cached_property
    def has_finite_inputs(self) -> bool:
        """Parameters count, such as a padding of -Inf."""
        numbers = [v for v in vars(self.operation.descriptor).values() if isinstance(v, float)]
        is_filled = (
            self.operation.operator.kind is not Kind.POINTWISE and not np.isfinite(numbers).all()
        )
        return not is_filled and all(x is None or is_finite(x) for x in self._arrays)

    @property
    def _only_moves(self) -> bool:
        """Whether values pass through as they are, and six digits stay six digits."""
        infos = (*self.operation.layer.input_infos, *self.operation.layer.output_infos)
        is_float = {info.domain is Domain.FLOAT for info in infos if info}
        is_changed = self.operation.before or self.operation.after or self.operation.last
        return self._kernel.workload.only_moves and len(is_float) == 1 and not is_changed

    def _narrowed(self, given: Estimate, info: TensorInfo) -> Estimate:
        """An input as a float16 layer sees it. One that we round may have tied the other way."""
        if info.dtype is not DataType.FLOAT32:
            return given
        narrow = replace(given.map(to_float16), printed=False)
        if given.bounds or self.operation.operator.kind not in (Kind.POINTWISE, Kind.MOVE):
            return narrow
        if fits_float16(given.values):
            return narrow
        reach = np.abs(given.values) * (2 * UNIT[DataType.FLOAT16])
        return replace(narrow, bounds=widened((given.values, given.values), reach))

    @cached_property
    def _radii(self) -> list[Array | float]:
        with np.errstate(all="ignore"):
            return [
                float_allowance(self.operation, self._kernel, self.inputs, raw)
                + integer_allowance(self.operation, slot.info, raw)
                for raw, slot in zip(self._raw, self.operation.outputs, strict=True)
            ]

    def _inherited(self, given: list[Estimate]) -> Iterator[Estimate]:
        is_local = (
            self.operation.operator.kind is Kind.POINTWISE or self._kernel.workload.only_moves
        )
        is_drawn = any(e.draws if is_local else e.bounds for e in given)
        draws = self._runs(self._drawn(number) for number in range(DRAWS * is_drawn))
        probes = self._runs(self._corners() if is_local else self._nudges())
        poisoned = self._runs(self._substitutes())
        for slot, (raw, radius) in enumerate(zip(self._raw, self._radii, strict=True)):
            drawn, probed = [run[slot] for run in draws], [run[slot] for run in probes]
            bounds = hull([raw, *probed, *drawn])
            if not is_local and raw.dtype.kind == "f":
                reach = np.fmax(_GAP_MARGIN * _pooled(raw, drawn), self._summed_doubt())
                bounds = widened((raw, raw), reach + _NUDGE_MARGIN * _reach(raw, probed))
            drawn = [within(widened((x, x), radius), x, self._random) for x in drawn]
            estimate = Estimate(raw, bounds=widened(bounds, radius), draws=tuple(drawn))
            if poisoned:
                is_open = np.isfinite(raw) if passes_nan(self.operation) else ~np.isinf(raw)
                touched = [~alike(raw, run[slot]) for run in poisoned]
                estimate = loosened(estimate, np.any(touched, axis=0) & is_open)
            yield estimate

    def _summed_doubt(self) -> Array | float:
        """For a sum there is a formula, which no unlucky runs can miss."""
        first = self.inputs[0] if self.operation.operator.kind is Kind.SUM else None
        if first is None or first.bounds is None or first.values.dtype.kind != "f":
            return 0.0
        moved = np.nan_to_num(_reach(first.values, first.draws or first.bounds), posinf=0)
        return summed_error(self._kernel, self.inputs, moved, is_bound=not first.draws)

    def _runs(self, inputs: Iterator[Sequence[Array | None]]) -> list[list[Array]]:
        runs = []
        for arrays in inputs:
            with suppress(Error):  # an index that is out of range: no device held that
                runs.append(self._kernel(arrays))
        return runs

    def _drawn(self, number: int) -> list[Array | None]:
        return [given and given.draw(number, self._random) for given in self.inputs]

    def _corners(self) -> Iterator[Sequence[Array | None]]:
        """A function of few values is at its extremes at the ends of their intervals, or at 0."""
        choices: list[list[Array | None]] = []
        for given, info in zip(self.inputs, self.operation.layer.input_infos, strict=True):
            bounds = given and given.interval()
            if given and info and info.dtype.is_float and is_approximated(self.operation):
                reach = (
                    self._nudge(given.values)
                    if self.operation.outputs[0].info.dtype.is_float
                    else 0
                )
                bounds = widened(bounds or (given.values, given.values), reach)
            choices.append(list(bounds) if bounds else [given and given.values])
            if bounds and bounds[0].dtype.kind == "f" and ((bounds[0] < 0) & (bounds[1] > 0)).any():
                choices[-1].insert(1, np.asarray(np.clip(np.float32(0), *bounds)))
        if sum(len(ends) > 1 for ends in choices) <= _MOST_CORNERS:
            yield from product(*choices)
        else:
            yield from ([ends[side] for ends in choices] for side in (0, -1))

    def _nudges(self) -> Iterator[Sequence[Array | None]]:
        """Inputs moved by their print error and a rounding, to feel the layer's conditioning."""
        if self.operation.operator.kind is Kind.SUM:  # its allowance holds that already
            return
        reaches = [
            self._nudge(given.values) + (print_error(given.values) if given.printed else 0)
            if given and given.values.dtype.kind == "f"
            else None
            for given in self.inputs
        ]
        for _ in range(DRAWS):
            yield [
                x
                if x is None or r is None
                else np.asarray(x + r * self._random.standard_normal(r.shape, "f"))
                for x, r in zip(self._arrays, reaches, strict=True)
            ]

    def _nudge(self, values: Array) -> Array:
        factor = 4 if self.operation.operator.kind is Kind.POINTWISE else 1
        return np.asarray(
            np.nan_to_num(np.abs(values), posinf=0) * (factor * unit_of(self.operation))
        )

    def _substitutes(self) -> Iterator[Sequence[Array | None]]:
        """Kernels differ on NaN: a ReLU may pass it on or give 0. This shows what it touches."""
        if any(x is not None and x.dtype.kind == "f" and np.isnan(x).any() for x in self._arrays):
            for value in (-1e30, 1e30):
                yield [
                    np.where(np.isnan(x), value, x) if x is not None and x.dtype.kind == "f" else x
                    for x in self._arrays
                ]

    def _finished(self, estimate: Estimate) -> Estimate:
        operation = self.operation
        estimate = operation.after(estimate) if operation.after else estimate
        if operation.activation:
            estimate = estimate.map(partial(activate, descriptor=operation.activation))
            if estimate.bounds:
                room = activation_allowance(operation, operation.activation, estimate.values)
                estimate = replace(estimate, bounds=widened(estimate.bounds, room))
        return operation.last(estimate) if operation.last else estimate


def _reach(raw: Array, runs: Sequence[Array]) -> Array:
    """How far each element strays in any of the runs."""
    return hull([np.zeros_like(raw), *(np.abs(run - raw) for run in runs)])[1]


def _pooled(raw: Array, runs: list[Array]) -> Array:
    """As `_reach`, but no less than is usual in the element's channel: a few runs can miss it."""
    reach = _reach(raw, runs)
    if not (runs and raw.size):
        return reach
    squares = np.square(np.nan_to_num(reach, posinf=0), dtype=np.float64)
    for channel in {None, *([1, raw.ndim - 1] if raw.ndim > 2 else [])}:
        others = tuple(axis for axis in range(raw.ndim) if axis != channel)
        reach = np.fmax(reach, np.sqrt(squares.mean(others, keepdims=True)).astype(np.float32))
    return reach

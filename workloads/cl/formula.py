"""The two kernels that most operators are made of: a formula at each element, and a reduction.

A formula is an OpenCL C expression in its operands `a`, `b`, `c` and so on, which broadcast. An
operand is a `float` if its tensor is float or quantized, and a `long` if it is a plain integer or
boolean. Pass parameters as operands: each distinct formula is a program to compile.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase

import numpy as np

from workloads.cl.arguments import Local
from workloads.cl.step import Stage, Step, compile_stages
from workloads.cl.view import View, merge_axes
from workloads.cl.workload import ClWorkload
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import DataType, Domain, Shape, Tensor
from workloads.workload import D

Operand = Tensor | View | float | int

_CPU_TILE = 4096  # elements for a work-item: so many that finding the first one costs little
_CPU_TRANSPOSED_RUN = 32  # keeps the cache lines of a tile that is read across its rows
_GPU_RUNS_FROM = 1 << 16  # elements: with fewer, a GPU has work-items to spare
_WIDE_ROW = 32
_SHARED_FROM = 40  # terms: on a GPU, the work-items of a group share a longer reduction
_MANY_SUMS = 4096
_FEWEST_LANES, _MOST_LANES, _TERMS_PER_LANE = 32, 256, 3


@dataclass(frozen=True)
class Fold:
    """A reduction, in OpenCL C. `LOWEST` and `HIGHEST` are the limits of the type of `total`."""

    start: str
    #: The new total, from `total` and the next `term`. It also joins partial totals.
    step: str
    #: The result, from `total`, the `count` of terms and the `place` of the term that won.
    result: str = "total"
    #: Whether `term`, at `index`, wins over `total`, at `place`.
    wins: str = "false"


SUM = Fold("0", "total + term")
MEAN = Fold("0", "total + term", "total / count")
MAXIMUM = Fold("LOWEST", "total < term ? term : total")


class FormulaWorkload(ClWorkload[D]):
    def compute(
        self,
        output: Tensor | View,
        formula: str,
        *operands: Operand,
        activation: ActivationDescriptor | None = None,
        wide: bool = False,
    ) -> None:
        """Store `formula` at each element of `output`.

        A `wide` one calls slow functions, and also holds for `float8` operands.
        """
        target = View.of(output)
        views = [self._view(operand).broadcast_to(target.shape) for operand in operands]
        if math.prod(target.shape):
            build = partial(self._build_elementwise, wide)
            self.add_step(Step(build, target, stages=[Stage(formula, views, activation)]))

    def _build_elementwise(self, wide: bool, step: Step) -> None:
        assert step.output and step.stages
        first, *later = step.stages
        defines, extras = compile_stages(later)
        count = 1 + len(first.operands)
        merged, (shape,) = merge_axes(
            [step.output, *first.operands, *extras], step.output.axes_by_stride
        )
        views, extras = merged[:count], merged[count:]
        *outer, rows, columns = (1, 1, *shape)[-max(len(shape), 2) :]
        height, width = self._tile(views, columns)
        tiles = (*outer, -(-rows // height), -(-columns // width))
        defines |= _defines(first.formula, views[1:], real=any(map(_is_real, views)))
        if not self.device.is_cpu and width > 1:
            defines |= {"RUN": width, "COUNT": len(first.operands)}
        elif wide and self.device.is_cpu and _pays_to_widen(views):
            defines |= {"WIDE": 1}
        self.launch(
            "elementwise",
            math.prod(tiles),
            work=math.prod(shape),
            defines=defines,
            output=views[0],
            operands=views[1:],
            activation=first.activation,
            extras=extras,
            tiles=tiles,
            tile=(height, width),
            size=(rows, columns),
        )

    def copy(self, output: Tensor | View, input: Tensor | View) -> None:
        """Copy bit for bit, or convert where the two are stored differently."""
        target, source = View.of(output), View.of(input)
        if target.info.with_shape(source.info.shape) == source.info:
            target, source = target.bits(), source.bits()
        self.compute(target, "a", source)

    def reduce(
        self,
        output: Tensor | View,
        fold: Fold,
        axes: Sequence[int],
        formula: str,
        *operands: Operand,
    ) -> None:
        """Fold the values of `formula` along `axes`, which `output` may keep or drop."""
        sources = [self._view(operand) for operand in operands]
        shape = _shape(sources)
        target = View.of(output).reshape(_folded(shape, axes))
        if math.prod(target.shape):
            build = partial(self._build_reduction, fold, axes, formula)
            self.add_step(Step(build, target, [view.broadcast_to(shape) for view in sources]))

    def _build_reduction(self, fold: Fold, axes: Sequence[int], formula: str, step: Step) -> None:
        assert step.output
        target, sources, shape = step.output, step.inputs, step.inputs[0].shape
        views, (kept, folded) = _split_axes([target.broadcast_to(shape), *sources], axes)
        columns = math.prod(folded[-1:])
        # With many outputs, short sums keep a GPU busy as they are.
        is_long = columns >= (_SHARED_FROM if math.prod(kept) < _MANY_SUMS else 4 * _FEWEST_LANES)
        is_shared = is_long and not self.device.is_cpu
        lanes = self._lanes(columns) if is_shared else 1
        self.launch(
            "reduction",
            math.prod(kept) * lanes,
            work=math.prod(shape),
            group=lanes if is_shared else None,
            defines={
                **_defines(formula, sources, real=any(map(_is_real, sources))),
                **{name.upper(): text for name, text in vars(fold).items()},
                "STORE": "store" if _is_real(target) else "store_integer",
                "LANES": lanes,
            },
            output=views[0],
            operands=views[1:],
            kept=(*kept, *(1 for _ in folded)),
            rows=(*folded[:-1], 1),
            row_count=math.prod(folded[:-1]),
            columns=columns,
            totals=Local(lanes),
            places=Local(lanes),
        )

    def statistic(
        self, fold: Fold, axes: Sequence[int], formula: str, *operands: Operand
    ) -> Tensor:
        """`reduce` into float32 scratch that keeps the axes, to be an operand of what follows."""
        shape = _shape(operands)
        output = self.scratch(_folded(shape, axes))
        self.reduce(output, fold, axes, formula, *operands)
        return output

    def statistics(
        self, axes: Sequence[int], folds: Sequence[tuple[Fold, str]], *operands: Operand
    ) -> list[Tensor]:
        """A `statistic` for each fold and formula. Each is the next operand of those after it."""
        results: list[Tensor] = []
        for fold, formula in folds:
            results.append(self.statistic(fold, axes, formula, *operands, *results))
        return results

    def normalize(
        self,
        output: Tensor | View,
        axes: Sequence[int],
        folds: Sequence[tuple[Fold, str]],
        formula: str,
        *operands: Operand,
    ) -> None:
        """Store `formula` of real `operands`, and of their `statistics` as the next operands."""
        target = View.of(output)
        count = math.prod(target.shape[axis] for axis in axes)
        if self.device.is_cpu or count < _SHARED_FROM:
            self.compute(target, formula, *operands, *self.statistics(axes, folds, *operands))
        else:
            views = [self._view(operand).broadcast_to(target.shape) for operand in operands]
            self.add_step(
                Step(partial(self._build_normalization, axes, folds, formula), target, views)
            )

    def _build_normalization(
        self, axes: Sequence[int], folds: Sequence[tuple[Fold, str]], formula: str, step: Step
    ) -> None:
        assert step.output
        (output, *operands), (kept, folded) = _split_axes([step.output, *step.inputs], axes)
        lanes, names = self._lanes(math.prod(folded)), ascii_lowercase[len(operands) :]
        statistics = " ".join(
            f"STATISTIC({name}, {fold.start}, ({fold.step}), ({fold.result}), ({term}))"
            for name, (fold, term) in zip(names, folds, strict=False)
        )
        self.launch(
            "normalization",
            math.prod(kept) * lanes,
            work=output.info.size,
            group=lanes,
            defines=_defines(formula, operands, real=True)
            | {"STATISTICS": statistics, "LANES": lanes},
            output=output,
            operands=operands,
            kept=(*kept, *(1 for _ in folded)),
            folded=folded,
            count=math.prod(folded),
            totals=Local(lanes),
        )

    def _lanes(self, terms: int) -> int:
        """How many work-items of a GPU share one sum: a power of two."""
        wanted = min(max(terms // _TERMS_PER_LANE, _FEWEST_LANES), _MOST_LANES, self.largest_group)
        return 1 << (wanted.bit_length() - 1)

    def _view(self, operand: Operand) -> View:
        if isinstance(operand, Tensor | View):
            return View.of(operand)
        dtype = DataType.INT64 if isinstance(operand, int) else DataType.FLOAT32
        return View.of(self.table(operand, dtype))

    def _tile(self, views: Sequence[View], columns: int) -> tuple[int, int]:
        """The rows and columns that one work-item computes."""
        if not self.device.is_cpu:
            return 1, _gpu_run(views, columns)
        transposed = any(view.strides[-2:-1] == (1,) and view.strides[-1] for view in views)
        width = min(max(columns, 1), _CPU_TRANSPOSED_RUN if transposed else _CPU_TILE)
        return _CPU_TILE // width, width


def _gpu_run(views: Sequence[View], columns: int) -> int:
    """How many elements a work-item can move at once: 16 bytes of output, if all is aligned."""
    run = 16 if views[0].info.dtype.numpy.itemsize == 1 else 4
    if math.prod(views[0].shape) < _GPU_RUNS_FROM or columns % run or not all(map(_is_real, views)):
        return 1
    return run if all(view.is_aligned(run) or not view.strides[-1] for view in views) else 1


def _pays_to_widen(views: Sequence[View]) -> bool:
    """A wide program is slow to compile, and short rows would leave most of its lanes idle."""
    shape = views[0].shape
    return all(map(_is_real, views)) and math.prod(shape) >= _CPU_TILE and shape[-1] >= _WIDE_ROW


def _split_axes(views: Sequence[View], axes: Sequence[int]) -> tuple[list[View], list[Shape]]:
    """The views with the axes that are kept first and `axes` last, and the sizes of both."""
    return merge_axes(views, [a for a in range(len(views[0].shape)) if a not in axes], axes)


def _shape(operands: Sequence[Operand]) -> Shape:
    arrays = (operand for operand in operands if isinstance(operand, Tensor | View))
    return np.broadcast_shapes(*(View.of(array).shape for array in arrays))


def _folded(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def _is_real(view: View) -> bool:
    return view.info.domain in Domain.REAL


def _defines(formula: str, operands: Sequence[View], *, real: bool) -> dict[str, object]:
    declarations = (
        f"{'REAL' if _is_real(view) else 'INTEGER'}_OPERAND({ascii_lowercase[n]}, {n})"
        for n, view in enumerate(operands)
    )
    return {"FORMULA": f"({formula})", "OPERANDS": " ".join(declarations), "IS_REAL": int(real)}

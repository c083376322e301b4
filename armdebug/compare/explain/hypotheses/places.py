"""Right values in wrong places: shifted, reversed, transposed or strided wrongly."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, pairwise, permutations, product

import numpy as np

from armdebug.compare.explain.causes import Cause, Memory, Places
from armdebug.compare.explain.patterns import VECTOR_WIDTHS, axes_of
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom, is_blank, thinned
from armdebug.compare.explain.where import Axis, Band, Pattern, Role
from workloads.ops import Kind
from workloads.tensor import Array, Shape

#: For each flat index, that of the element whose value lands there, or -1 if none does.
Move = Callable[[Array], Array]
Moves = Iterator[tuple[Cause, Move]]

#: Shifts along several axes at once are sought in a corner of the tensor that is this long.
_CORNER = 32
#: Six axes have 720 orders, which is too many to try.
_MOST_TRANSPOSED = 5
#: Slices are compared by this many elements each, along an axis of up to this length.
_COMPARED, _LONGEST_AXIS = 64, 2048
#: An order that is picked from about 2**8 needs that many more bits.
_COST = 8


def misplaced_output(suspect: Suspect) -> Iterator[Hypothesis]:
    symptom = suspect.symptom
    if symptom is None or symptom.is_uniform:
        return
    shape = symptom.info.shape
    axes = [axis for axis in axes_of(shape, symptom.layout) if axis.size > 1]
    # Of hypotheses that give the same values, the first is named, so the plainest come first.
    yield from _fitting(suspect, symptom, _interleavings(shape, axes))
    for axis in axes:
        if axis.size <= _LONGEST_AXIS:
            yield from _moved_slices(suspect, symptom, axis)
    moves = _reversals(shape, axes), _shifts(symptom, axes), _transposes(shape, axes)
    yield from _fitting(suspect, symptom, chain(*moves, _strides(shape, axes)))


def _fitting(suspect: Suspect, symptom: Symptom, moves: Moves) -> Iterator[Hypothesis]:
    """The moves that fit a few of the wrong elements, and so are worth a whole replay."""
    sample = thinned(symptom.places, _COMPARED)
    for cause, move in moves:
        if symptom.is_near(sample, move(sample)):
            yield _moved(suspect, cause, move(np.arange(symptom.info.size)), _COST)


def misread_input(suspect: Suspect) -> Iterator[Hypothesis]:
    """Where each output comes from one place, a misread input shows as a misplaced output."""
    is_unary = suspect.operator.kind is Kind.POINTWISE and len(suspect.inputs) == 1
    if suspect.symptom is None or is_unary:
        return
    most_bits = suspect.symptom.bits_of_moving
    for index, slot in enumerate(suspect.operation.layer.inputs[:3]):
        x = suspect.inputs[index]
        if x is None or slot is None or (slot.layer.is_constant and x.ndim > 1):
            continue
        axes = [axis for axis in axes_of(x.shape, suspect.symptom.layout) if axis.size > 1]
        endings = (False, True) if x.ndim == 1 else (False,)
        shifts = (
            _shift(x.shape, {a: by}, wraps) for a, by, wraps in product(axes, (1, -1), endings)
        )
        flips = (found for axis in axes for found in _reversals(x.shape, [axis]))
        for cause, move in (*shifts, *flips):
            change = partial(_rearranged, move)
            misread = replace(cause, subject=suspect.names[index])
            hypothesis = suspect.if_inputs(misread, {index: change})
            yield replace(hypothesis, cost=_COST, most_bits=most_bits)


def _moved(suspect: Suspect, cause: Cause, sources: Array, cost: float) -> Hypothesis:
    """However many digits a moved value has, it proves only that one of the tensor's was picked."""
    symptom, covers = suspect.symptom, sources.reshape(suspect.output.shape) >= 0
    assert symptom
    most_bits = np.count_nonzero(symptom.wrong & covers) * symptom.entropy
    hypothesis = suspect.if_output(cause, partial(_taken, sources))
    return replace(hypothesis, cost=cost, covers=covers, most_bits=most_bits)


def _rearranged(move: Move, x: Array) -> Array:
    return _taken(move(np.arange(x.size)), x)


def _taken(sources: Array, x: Array) -> Array:
    return np.where(sources < 0, x.dtype.type(0), x.take(sources)).reshape(x.shape)


def _viewed(shape: Shape, view: Change) -> Move:
    """The move that writes out a view of the tensor."""
    layout = view(np.empty(shape, bool))  # never filled: only its strides are of use
    start = sum(
        (1 - n) * step for n, step in zip(layout.shape, layout.strides, strict=True) if step < 0
    )

    def move(places: Array) -> Array:
        index = np.unravel_index(places, layout.shape)
        return np.asarray(start + sum(map(np.multiply, index, layout.strides)))

    return move


def _reversals(shape: Shape, axes: list[Axis]) -> Moves:
    for count in range(1, min(len(axes), _MOST_TRANSPOSED) + 1):
        for chosen in combinations(axes, count):
            flip = partial(np.flip, axis=tuple(axis.index for axis in chosen))
            yield Cause(Places.REVERSED, "output", chosen), _viewed(shape, flip)


def _transposes(shape: Shape, axes: list[Axis]) -> Moves:
    sizes, indices = tuple(axis.size for axis in axes), [axis.index for axis in axes]
    if len(axes) > _MOST_TRANSPOSED:
        return
    for order in list(permutations(range(len(axes))))[1:]:
        cause = Cause(Places.TRANSPOSED, "output", tuple(indices[i] for i in order), tuple(indices))
        yield cause, _viewed(sizes, partial(np.transpose, axes=order))
        stored = tuple(sizes[i] for i in order)
        yield cause, _viewed(stored, partial(np.transpose, axes=np.argsort(order)))
    for width in VECTOR_WIDTHS:
        if len(axes) > 1 and sizes[-1] > width and sizes[-1] % width == 0:
            blocks = math.prod(sizes[:-1]), sizes[-1] // width, width
            cause = Cause(Places.IN_BLOCKS, "output", width, (axes[-1],))
            for stored in (blocks, (blocks[1], blocks[0], width)):
                yield cause, _viewed(stored, partial(np.transpose, axes=(1, 0, 2)))


def _interleavings(shape: Shape, axes: list[Axis]) -> Moves:
    """One axis stands for two, as rows do for a batch of sequences, and those are swapped."""
    for axis in axes:
        outer, inner = math.prod(shape[: axis.index]), math.prod(shape[axis.index + 1 :])
        for count in range(2, min(axis.size, _LONGEST_AXIS)):
            if axis.size % count == 0:
                split = outer, count, axis.size // count, inner
                swap = partial(np.transpose, axes=(0, 2, 1, 3))
                yield Cause(Places.INTERLEAVED, "output", (axis,), count), _viewed(split, swap)


def _strides(shape: Shape, axes: list[Axis]) -> Moves:
    """Rows lie closer together or further apart than they should, as if padded or not."""
    size = math.prod(shape)

    def written(length: int, stride: int, places: Array) -> Array:
        row, column = np.divmod(places, stride)
        return np.where((column < length) & (row * length < size), row * length + column, -1)

    def read(length: int, stride: int, places: Array) -> Array:
        sources = places // length * stride + places % length
        return np.where(sources < size, sources, -1)

    for outer, axis in pairwise(axes):
        inner = math.prod(shape[axis.index + 1 :])
        padded = (-(-axis.size // width) * width for width in VECTOR_WIDTHS)
        for count in sorted({*range(max(axis.size - 2, 1), axis.size + 3), *padded} - {axis.size}):
            cause = Cause(Places.STRIDE, "output", (outer, count * inner), axis.size * inner)
            for move in (written, read):
                yield cause, partial(move, axis.size * inner, count * inner)


def _shifts(symptom: Symptom, axes: list[Axis]) -> Moves:
    """The shift along all axes at once, and the shift through memory, that fit best."""
    shape, size = symptom.info.shape, symptom.info.size
    if len(axes) > 1:
        corner = (slice(_CORNER),) * len(shape)
        amounts = _best_shift(symptom.tamed[corner], symptom.expected[corner])
        shifted = {axis: amounts[axis.index] for axis in axes if amounts[axis.index]}
        yield _shift(shape, shifted, wraps=True)
        yield _shift(shape, shifted)
    start = slice(_CORNER**3)
    (amount,) = _best_shift(symptom.tamed.ravel()[start], symptom.expected.ravel()[start])
    for wraps in (True, False):
        yield _shift((size,), {Axis(Role.ELEMENT, size): amount}, wraps)


def _best_shift(actual: Array, expected: Array) -> list[int]:
    """The peak of the two arrays' circular correlation, other than no shift at all."""
    spectra = [np.fft.fftn(np.nan_to_num(x, posinf=0, neginf=0)) for x in (actual, expected)]
    cross = spectra[0] * np.conj(spectra[1])
    # With every frequency given one weight, the peak is sharp even in a smooth image.
    correlation = np.fft.ifftn(cross / (np.abs(cross) + 1e-30)).real
    correlation.flat[0] = -np.inf
    peak = np.unravel_index(correlation.argmax(), correlation.shape)
    return [int(i - n if 2 * i > n else i) for i, n in zip(peak, actual.shape, strict=True)]


def _shift(shape: Shape, amounts: dict[Axis, int], wraps: bool = False) -> tuple[Cause, Move]:
    """Each value lands `amounts` further on."""

    def move(places: Array) -> Array:
        sources, is_inside = places.copy(), np.ones(len(places), bool)
        for axis, amount in amounts.items():
            stride = math.prod(shape[axis.index + 1 :])
            position = places // stride % axis.size
            origins = np.arange(axis.size) - amount
            sources += ((origins % axis.size - np.arange(axis.size)) * stride)[position]
            if not wraps:
                is_inside &= (origins == origins % axis.size)[position]
        return np.where(is_inside, sources, -1)

    mistake = Places.ROTATED if wraps else Places.SHIFTED
    return Cause(mistake, "output", tuple(amounts.items())), move


def _moved_slices(suspect: Suspect, symptom: Symptom, axis: Axis) -> Iterator[Hypothesis]:
    """Whole rows, or channels and so on, hold what belongs in others."""
    is_wrong, positions = np.asarray(_slices(symptom.wrong, axis).any(1)), np.arange(axis.size)
    distances = _distances(symptom, axis)
    holds = distances <= symptom.nearness**2
    if not holds[is_wrong].any():
        return
    for cause, origins, cost in _orders(axis, holds, is_wrong, distances):
        has_origin = (origins >= 0) & (origins < axis.size)
        is_moved = has_origin & holds[positions, origins.clip(0, axis.size - 1)]
        # The order must account for one unbroken run of slices, and half of the wrong ones.
        found = np.flatnonzero(is_moved & is_wrong)
        if 2 * len(found) < np.count_nonzero(is_wrong):
            continue
        if (is_wrong & ~is_moved)[found[0] : found[-1]].any():
            continue
        within = None if is_moved[has_origin].all() else _run_of(axis, found)
        also = _unwritten(symptom, axis, np.flatnonzero(~has_origin))
        # The other slices stay where they are if they are right, and are not predicted if wrong.
        origins = np.where(is_moved, origins, np.where(is_wrong, -1, positions))
        sources = _sources(symptom.info.shape, axis, origins)
        yield _moved(suspect, replace(cause, within=within, also=also), sources, cost)


def _slices(x: Array, axis: Axis) -> Array:
    """A row for each position along the axis."""
    return np.moveaxis(x, axis.index, 0).reshape(axis.size, -1)


def _distances(symptom: Symptom, axis: Axis) -> Array:
    """The mean squared difference of each dumped slice from each right one, on a sample."""
    columns = thinned(np.flatnonzero(_slices(symptom.wrong, axis).any(0)), _COMPARED)
    actual, expected = (
        np.nan_to_num(_slices(x, axis)[:, columns], posinf=0, neginf=0).astype(float)
        for x in (symptom.tamed, symptom.expected)
    )
    squares = np.square(actual).sum(1)[:, None] + np.square(expected).sum(1)
    return np.asarray((squares - 2 * np.einsum("ik,jk", actual, expected)) / len(columns))


def _run_of(axis: Axis, positions: Array) -> Pattern:
    return (Band(axis, range(int(positions[0]), int(positions[-1]) + 1)),)


def _unwritten(symptom: Symptom, axis: Axis, vacated: Array) -> Cause | None:
    """The slices that a shift leaves behind, if nothing was written to them."""
    values = _slices(symptom.actual, axis)[vacated]
    if not (_slices(symptom.wrong, axis)[vacated].any() and is_blank(values, symptom.info)):
        return None
    blank = symptom.as_dumped(values.flat[0])
    return Cause(Memory.UNWRITTEN, used=blank, within=_run_of(axis, vacated))


def _sources(shape: Shape, axis: Axis, origins: Array) -> Array:
    """For each element, the flat index that it comes from, given where each slice comes from."""
    sources = np.arange(math.prod(shape)).reshape(shape).take(origins, axis.index)
    np.moveaxis(sources, axis.index, 0)[origins < 0] = -1
    return sources.ravel()


def _orders(
    axis: Axis, holds: Array, is_wrong: Array, distances: Array
) -> Iterator[tuple[Cause, Array, float]]:
    """For each slice, the one whose values it may hold. `holds[i, j]` says whether it does."""
    positions, size = np.arange(axis.size), axis.size
    targets, sources = np.nonzero(holds & is_wrong[:, None])
    amount = int(np.bincount(targets - sources + size).argmax()) - size
    for turn in (amount, amount - size * int(np.sign(amount))):
        if 2 * abs(turn) <= size and holds[positions, (positions - turn) % size].all():
            yield Cause(Places.ROTATED, "output", ((axis, turn),)), (positions - turn) % size, _COST
    yield Cause(Places.SHIFTED, "output", ((axis, amount),)), positions - amount, _COST
    yield Cause(Places.REVERSED, "output", (axis,)), positions[::-1], _COST
    for count in (1, *VECTOR_WIDTHS):
        if count < size:
            yield Cause(Places.REPEATED, "output", (axis,), count), positions % count, _COST
    for stride, rule in product((2, 3, 4), (np.multiply, np.floor_divide)):
        used = stride if rule is np.multiply else 1 / stride
        yield Cause(Places.STEP, "output", (axis,), used), rule(positions, stride), _COST
    nearest = np.where(is_wrong, distances.argmin(1), positions)
    if holds[positions, nearest][is_wrong].all() and len(np.unique(nearest)) == size:
        cause = Cause(Places.PERMUTED, "output", (axis,), tuple(nearest.tolist()))
        yield cause, nearest, _COST + np.count_nonzero(is_wrong) * math.log2(size)

"""The ways to get a descriptor wrong, read off its fields, so that new operators have them too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, Field, fields, replace
from enum import Enum
from itertools import pairwise, permutations, product
from typing import Any

from armdebug.compare.explain.causes import Cause, Mask, Option, ZeroPoint
from workloads.errors import Error
from workloads.ops.window import Window
from workloads.tensor import Shape

#: A longer list has too many orders to try: five entries have 120.
MOST_PERMUTED = 4


def variations(descriptor: Any, rank: int) -> Iterator[tuple[Cause, Any]]:
    """For each field and each wrong value: the cause, and the descriptor with that value."""
    for field in fields(descriptor):
        right = getattr(descriptor, field.name)
        for wrong in dict.fromkeys(
            [_neutral(right, field), *_alternatives(field.name, right, rank)]
        ):
            if wrong != right and wrong is not MISSING:
                with suppress(Error):
                    yield _cause(field, right, wrong), replace(descriptor, **{field.name: wrong})
    # One flag of a model's file can set two choices, as `align_corners` does.
    choices = [f for f in fields(descriptor) if isinstance(f.default, Enum) and f.name != "layout"]
    for first, second in pairwise(choices):
        rights = getattr(descriptor, first.name), getattr(descriptor, second.name)
        for wrongs in product(*([x for x in type(right) if x != right] for right in rights)):
            cause, also = map(_cause, (first, second), rights, wrongs)
            changed = replace(descriptor, **{first.name: wrongs[0], second.name: wrongs[1]})
            yield replace(cause, also=also), changed


def _cause(field: Field[Any], right: Any, wrong: Any) -> Cause:
    if field.name == "zero_point":
        error = wrong - right
        return (
            Cause(ZeroPoint.WRONG, "weights", error)
            if wrong
            else Cause(ZeroPoint.IGNORED, "weights")
        )
    if field.name == "mask_value" and wrong == 0:
        return Cause(Mask.IGNORED)
    if field.name == "causal_mask" and right:
        return Cause(Mask.CAUSAL_IGNORED)
    mistake = Option.IGNORED if wrong == _neutral(right, field) else Option.WRONG
    return Cause(mistake, field.name, wrong, right)


def refitted(changed: Window, right: Window, kernel: Shape, space: Shape) -> Iterator[Window]:
    """A changed window, padded to give as many outputs: at the end only, or on both sides."""
    counts = right.positions(space, kernel)
    spans = changed.spans(getattr(changed, "size", kernel))
    totals = [
        max(0, (count - 1) * stride + span - size)
        for count, stride, span, size in zip(counts, changed.stride, spans, space, strict=True)
    ]
    befores = [[before for before, _ in changed.padding]]
    if changed.padding == right.padding:
        befores.append([total // 2 for total in totals])
    for starts in dict.fromkeys(map(tuple, befores)):
        padding = [(a, max(0, total - a)) for a, total in zip(starts, totals, strict=True)]
        yield replace(changed, padding=tuple(padding))


def _neutral(right: Any, field: Field[Any]) -> Any:
    """The value that does the least, at the length of the right one."""
    default = field.default
    if isinstance(right, tuple) and isinstance(default, tuple) and default:
        return default[:1] * len(right)
    if isinstance(right, tuple) and right and isinstance(right[0], tuple):
        return ((0, 0),) * len(right)
    return default


def _alternatives(name: str, right: Any, rank: int) -> Iterator[Any]:
    if isinstance(right, bool):
        yield not right
    elif isinstance(right, Enum):
        yield from type(right)
    elif isinstance(right, int):
        axes = (axis for axis in range(rank) if (axis - right) % rank)
        yield from axes if name == "axis" else (1, right - 1, right + 1)
    elif isinstance(right, float):
        yield from (0.0, 1.0, -right)
    elif isinstance(right, tuple) and right:
        starts = tuple(value or 0 for value in right)  # a slice may leave them open
        yield from _sequences(name, starts if name == "begin" else right, rank)


def _sequences(name: str, right: tuple[Any, ...], rank: int) -> Iterator[tuple[Any, ...]]:
    yield right[::-1]
    if isinstance(right[0], tuple):  # pairs of before and after
        yield tuple(pair[::-1] for pair in right)
        yield tuple((0, sum(pair)) for pair in right)
        yield tuple((sum(pair), 0) for pair in right)
        for shift in (1, -1):
            moved = [(before + shift, after - shift) for before, after in right]
            yield tuple(b if sum(a) else a for a, b in zip(right, moved, strict=True))
            yield tuple(moved)
            yield from ((*right[:i], moved[i], *right[i + 1 :]) for i in range(len(right)))
        return
    if len(right) <= MOST_PERMUTED:
        yield from permutations(right)
    if all(isinstance(value, int) for value in right):
        yield (0,) * len(right)
        for shift in (1, -1):
            yield tuple(value + shift for value in right)
            yield tuple(value and value + shift for value in right)  # on the axes that it affects
        for i, value in enumerate(right):
            others = range(rank) if name == "axes" else (0, 1, value - 1, value + 1)
            yield from ((*right[:i], other, *right[i + 1 :]) for other in others)

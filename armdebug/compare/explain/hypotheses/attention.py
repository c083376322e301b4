"""Faults in attention, whether it is one layer or is spelt out in several."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Attention, Cause, Mask
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from workloads.ops import Trait
from workloads.ops.attention import by_head
from workloads.tensor import Array

#: Models hide a score by adding -10,000 to it, or less.
_HIDING = -1e4


def masks(suspect: Suspect) -> Iterator[Hypothesis]:
    inputs = dict(zip(suspect.names, suspect.inputs, strict=True))
    if suspect.has(Trait.ATTENDS) and (mask := inputs.get("mask")) is not None:
        index, is_added = suspect.names.index("mask"), mask.dtype.kind == "f"
        ignored = {index: np.zeros_like if is_added else np.ones_like}
        yield suspect.if_inputs(Cause(Mask.IGNORED), ignored)
        if suspect.descriptor.causal_mask:
            descriptor = replace(suspect.descriptor, causal_mask=False)
            yield suspect.if_inputs(Cause(Mask.ALL_IGNORED), ignored, descriptor=descriptor)
        if mask.ndim == 4:
            first = {index: lambda x: np.broadcast_to(x[:1], x.shape)}
            yield suspect.if_inputs(Cause(Mask.FIRST_SAMPLE), first)
        if not is_added:
            yield suspect.if_inputs(
                Cause(Mask.INVERTED), {index: lambda x: (x == 0).astype(x.dtype)}
            )
    elif "condition" in inputs:  # it chooses between the scores and a value that hides them
        for branch, fill in zip(suspect.inputs[1:], (np.zeros_like, np.ones_like), strict=False):
            if branch is not None and branch.size and branch.max() <= _HIDING:
                yield suspect.if_inputs(Cause(Mask.IGNORED), {0: fill})


def is_mask(values: Array | None) -> bool:
    """Whether these are for adding to scores: each leaves its score as it is, or hides it."""
    if values is None or values.dtype.kind != "f":
        return False
    hides = values <= _HIDING
    return bool(hides.any() and (hides | (values == 0)).all())


def heads_and_positions(suspect: Suspect) -> Iterator[Hypothesis]:
    if not suspect.has(Trait.ATTENDS):
        return
    d = suspect.descriptor
    if 1 < d.key_heads < d.heads:
        in_turn = partial(_in_turn, d.heads, d.key_heads)
        cause, descriptor = Cause(Attention.HEADS_IN_TURN), replace(d, key_heads=d.heads)
        yield suspect.if_inputs(cause, {1: in_turn, 2: in_turn}, descriptor=descriptor)
    if "starts" in suspect.names:
        index = suspect.names.index("starts")
        yield suspect.if_inputs(Cause(Mask.FROM_FIRST_KEY), {index: np.zeros_like})
        for shift in (1, -1):
            moved = {index: partial(np.add, shift)}
            yield suspect.if_inputs(Cause(Mask.SHIFTED, used=shift), moved)


def _in_turn(heads: int, key_heads: int, x: Array) -> Array:
    return by_head(x, key_heads)[:, np.arange(heads) % key_heads]

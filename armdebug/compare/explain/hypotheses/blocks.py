"""Faults in unpacking weights that are quantized by blocks."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Block, Cause, Packing
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from workloads.ops import Kind, Trait
from workloads.tensor import Array

#: So many of a product's wrong channels are enough to tell which block has which scale.
_CHANNELS = 32


def unpacking(suspect: Suspect) -> Iterator[Hypothesis]:
    if not suspect.has(Trait.UNPACKS):
        return
    bits, weights = suspect.descriptor.bits, suspect.names.index("weights")
    if bits < 8:
        reverse = partial(_reversed_codes, bits)
        yield suspect.if_inputs(Cause(Packing.REVERSED, "weights"), {weights: reverse})
        if "offsets" in suspect.names:
            changes: dict[int, Change] = {suspect.names.index("offsets"): reverse}
            yield suspect.if_inputs(Cause(Packing.REVERSED, "zero points"), changes)
    top_bits = np.uint8(sum(1 << place for place in range(bits - 1, 8, bits)))
    yield suspect.if_inputs(Cause(Packing.SIGN), {weights: lambda x: x ^ top_bits})
    if "offsets" in suspect.names:
        changes = {suspect.names.index("offsets"): lambda x: np.full_like(x, top_bits)}
        yield suspect.if_inputs(Cause(Packing.MIDDLE_ZERO_POINT, used=2 ** (bits - 1)), changes)


def scales(suspect: Suspect) -> Iterator[Hypothesis]:
    if not suspect.has(Trait.UNPACKS):
        return
    yield _if_scales(suspect, Cause(Block.FIRST), lambda x: x[:, :1])
    yield _if_scales(suspect, Cause(Block.LAST), lambda x: x[:, -1:])
    yield _if_scales(suspect, Cause(Block.FIRST_ROW), lambda x: x[:1])
    yield _if_scales(suspect, Cause(Block.REVERSED), lambda x: x[:, ::-1])
    yield _if_scales(suspect, Cause(Block.TRANSPOSED), lambda x: x.reshape(x.shape[::-1]).T)
    yield _if_scales(suspect, Cause(Block.TRANSPOSED), lambda x: x.T.reshape(x.shape))
    yield _if_scales(suspect, Cause(Block.DOUBLED), lambda x: x[:, np.arange(x.shape[1]) // 2])
    for shift, mistake in ((1, Block.PREVIOUS), (-1, Block.NEXT)):
        # At the end of a row, a kernel may wrap around, go on to the next row, or stop.
        yield _if_scales(suspect, Cause(mistake), partial(np.roll, shift=shift, axis=1))
        yield _if_scales(suspect, Cause(mistake), partial(np.roll, shift=shift))
        yield _if_scales(suspect, Cause(mistake), partial(_shifted, shift))
        yield _if_scales(suspect, Cause(Block.OTHER_ROW), partial(np.roll, shift=shift, axis=0))


def one_block(suspect: Suspect) -> Iterator[Hypothesis]:
    """One block has another's scale, in the channels of a product that are wrong."""
    symptom = suspect.symptom
    if not (suspect.has(Trait.UNPACKS) and suspect.operator.kind is Kind.SUM and symptom):
        return
    errors = (symptom.actual - symptom.expected).reshape(-1, symptom.actual.shape[-1])
    channels = np.flatnonzero(symptom.wrong.reshape(errors.shape).any(0))
    gains = _gains(suspect, np.nan_to_num(errors), channels[:_CHANNELS])
    block, other = map(int, np.unravel_index(gains.argmax(), gains.shape))

    def moved(targets: list[int], sources: list[int], x: Array) -> Array:
        changed = x.copy()
        changed[channels[:, None], targets] = x[channels[:, None], sources]
        return changed

    for mistake, targets, sources in (
        (Block.ONE, [block], [other]),
        (Block.SWAPPED, [block, other], [other, block]),
    ):
        cause = Cause(mistake, used=other, right=block)
        hypothesis = _if_scales(suspect, cause, partial(moved, targets, sources))
        yield Hypothesis(cause, hypothesis.operation, cost=math.log2(gains.size))


def _gains(suspect: Suspect, errors: Array, channels: Array) -> Array:
    """For each pair of blocks: the squared error that goes if the first has the second's scale."""
    d, inputs = suspect.descriptor, dict(zip(suspect.names, suspect.inputs, strict=True))
    x, weights, scale = (np.asarray(inputs[name]) for name in ("input", "weights", "scales"))
    offsets, length, rows = inputs.get("offsets"), x.shape[-1], len(weights)
    if offsets is not None:
        offsets = offsets.reshape(rows, -1)[channels]
    steps = d.steps(weights.reshape(rows, -1)[channels], offsets, length)
    x, scale = x.reshape(-1, length), scale.reshape(rows, -1)[channels]
    blocks = (slice(start, start + d.block_size) for start in range(0, length, d.block_size))
    sums = np.stack([x[:, block] @ steps[:, block].T for block in blocks], axis=2)
    along, squares = (sums * errors[:, channels, None]).sum(0), np.square(sums).sum(0)
    changes = scale[:, None, :] - scale[:, :, None]
    return np.asarray((changes * (2 * along[:, :, None] - changes * squares[:, :, None])).sum(0))


def _if_scales(suspect: Suspect, cause: Cause, change: Change) -> Hypothesis:
    """`change` takes the scales as [row, block], and gives something that broadcasts to that."""
    weights = suspect.infos[suspect.names.index("weights")]
    assert weights
    rows = weights.shape[0]

    def changed(x: Array) -> Array:
        by_row = x.reshape(rows, -1)
        return np.broadcast_to(change(by_row), by_row.shape).reshape(x.shape)

    return suspect.if_inputs(cause, {suspect.names.index("scales"): changed})


def _shifted(shift: int, x: Array) -> Array:
    return x.take(np.arange(x.shape[1]) - shift, axis=1, mode="clip")


def _reversed_codes(bits: int, packed: Array) -> Array:
    result = np.zeros_like(packed)
    for place in range(0, 8, bits):
        result |= (packed >> place & (1 << bits) - 1) << (8 - bits - place)
    return result

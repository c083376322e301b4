"""Attention, and weights that are quantized by blocks."""

from functools import partial
from typing import Any

import numpy as np

from armdebug.audit.drawing import Draw
from armdebug.audit.recipes import Direct, Options
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Array, TensorInfo


def _packed(codes: Array, bits: int) -> Array:
    """Rows of codes in bytes, the first in the lowest bits."""
    per_byte = 8 // bits
    padded = np.pad(codes % 2**bits, [(0, 0), (0, -codes.shape[1] % per_byte)])
    shifted = padded.reshape(len(codes), -1, per_byte) << np.arange(0, 8, bits)
    return np.asarray(shifted.sum(2), np.uint8)


def _bytes(codes: Array, bits: int) -> Operand:
    stored = _packed(codes, bits)
    return Operand(stored, TensorInfo(stored.shape, "uint8"), constant=True, is_data=False)


def _blocks(draw: Draw, rows: int, length: int, bits: int) -> tuple[list[Any], Array, Options]:
    """Weights, scales and offsets; the real weights that they stand for; and the descriptor."""
    block_size, signed = draw.choice(5, 16, 32) if not draw.large else 32, draw.flag()
    blocks, lowest = -(-length // block_size), -(2 ** (bits - 1)) if signed else 0
    codes, points = (
        draw.rng.integers(lowest, lowest + 2**bits, (rows, n)) for n in (length, blocks)
    )
    scales = draw.tensor((rows, blocks), -(2.0**-bits), 2.0**-bits, constant=True)
    offsets, zero_point = draw.choice(_bytes(points, bits), None), int(points[0, 0])
    block = np.arange(length) // block_size
    real = (codes - (points[:, block] if offsets else zero_point)) * scales.real[:, block]
    fields = {"bits": bits, "block_size": block_size, "signed": signed, "zero_point": zero_point}
    return [_bytes(codes, bits), scales, offsets], real, fields


@case("BlockFullyConnected")
def block_fully_connected(draw: Draw) -> Recipe:
    rows, depth, channels = draw.size(9, 128), draw.size(80, 1024), draw.size(40, 1024)
    x = draw.tensor((*draw.choice((), (2,)), rows, depth), -1, 1)
    (weights, *blocks), real, fields = _blocks(draw, channels, depth, draw.choice(2, 4, 4, 8))
    bias = draw.choice(None, draw.tensor((channels,), constant=True))

    def oracle(x: Array, _: Array, bias: Array | None, *__: Array) -> Any:
        return x @ real.T + (0 if bias is None else bias)

    return Direct([x, weights, bias, *blocks], oracle, **fields)


@case("BlockGather")
def block_gather(draw: Draw) -> Recipe:
    rows, length = draw.size(9, 4096), 4 * draw.size(20, 256)
    (weights, *blocks), real, fields = _blocks(draw, rows, length, draw.choice(2, 4, 4, 8))
    indices = draw.indices((1024,) if draw.large else draw.shape(0, 2), rows, negative=True)
    return Direct(
        [weights, indices, *blocks], lambda *_: real[indices.stored], [draw.kind], **fields
    )


@case("Attention")
def attention(draw: Draw) -> Recipe:
    batch, key_heads, group = draw.size(2, 1), draw.size(2, 4), draw.size(3, 2)
    queries, depth, channels = draw.size(5, 128), draw.size(9, 64), draw.size(9, 64)
    keys, heads = queries + draw.integer(0, 20), key_heads * group
    scores = (batch, heads, queries, keys)

    def tensor(heads: int, length: int, width: int) -> Operand:
        shape = draw.choice((batch, heads, length, width), (batch, length, heads * width))
        return draw.tensor(shape, -1, 1)

    query, key = tensor(heads, queries, depth), tensor(key_heads, keys, depth)
    flags = draw.rng.random(draw.broadcastable(scores)) < 0.8
    mask = draw.choice(None, draw.given(flags), draw.tensor(draw.broadcastable(scores)))
    bias = draw.choice(None, draw.tensor(draw.broadcastable(scores)))
    starts = draw.choice(None, draw.indices((batch,), keys - queries + 1))
    fields: Options = {"heads": heads, "key_heads": key_heads, "scale": draw.number(0.1, 1)}
    fields |= {"causal_mask": draw.flag(), "window": draw.choice(0, 3)}
    fields |= {"softcap": draw.choice(0.0, 1.5), "mask_value": draw.choice(None, -3.0)}
    inputs = [query, key, tensor(key_heads, keys, channels), mask, bias, starts]
    return Direct(inputs, partial(_attended, **fields), **fields)


def _attended(*inputs: Any, heads: int, key_heads: int, **options: Any) -> Any:
    """The definition, in float64."""

    def by_head(x: Array, count: int) -> Array:
        if x.ndim == 3:
            x = x.reshape(*x.shape[:2], count, -1).transpose(0, 2, 1, 3)
        return np.repeat(x.astype(np.float64), heads // count, axis=1)

    query, key, value = map(by_head, inputs, (heads, key_heads, key_heads))
    mask, bias, starts = inputs[3:]
    scores = query @ key.mT * options["scale"]
    if cap := options["softcap"]:
        scores = cap * np.tanh(scores / cap)
    if mask is not None and mask.dtype == bool:
        mask = np.where(mask, 0, options["mask_value"] or -np.inf)
    powers = np.exp(scores + sum(x for x in (mask, bias) if x is not None))
    queries, keys = scores.shape[2:]
    for sample, row in np.ndindex(len(scores), queries) if options["causal_mask"] else ():
        end = row + 1 + (keys - queries if starts is None else starts[sample])
        powers[sample, :, row, end:] = 0
        powers[sample, :, row, : max(end - (options["window"] or end), 0)] = 0
    result = np.nan_to_num(powers / powers.sum(3, keepdims=True)) @ value
    if inputs[0].ndim == 4:
        return result
    return result.transpose(0, 2, 1, 3).reshape(len(result), queries, -1)

"""Rows for the operators that ONNX Runtime's optimizer makes of several, apart from attention."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from armdebug.formats.onnx.matrix import multiply
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require

_EPSILON = 1e-12


def skip_layer_normalization(op: Operation, *, centered: bool = True) -> Sequence[Slot | None]:
    """Its last output is the sum that it normalizes."""
    beta, bias = (op.optional(3), op.optional(4)) if centered else (None, op.optional(3))
    total = op.add("Addition", op.input(0), op.input(1))
    if bias:
        total = op.add("Addition", total, bias)
    fields = {"axis": -1, "epsilon": op.attribute("epsilon", _EPSILON), "centered": centered}
    return [op.add("LayerNormalization", total, op.input(2), beta, **fields), None, None, total]


def simplified_layer_normalization(op: Operation) -> Slot:
    op.ignore("stash_type")
    fields = {"axis": op.attribute("axis", -1), "epsilon": op.attribute("epsilon", 1e-5)}
    return op.add("LayerNormalization", op.input(0), op.input(1), centered=False, **fields)


def embed_layer_normalization(op: Operation) -> Sequence[Slot]:
    """Its second output is the length of each sequence: the count of the ones in its mask."""
    op.ignore("mask_index_type")
    batch, length = op.shape(0)
    positions = op.input(8) if op.has(8) else op.constant(np.arange(length), np.int32)
    words = op.add("Gather", op.input(2), op.input(0))
    total = op.add("Addition", words, op.add("Gather", op.input(3), positions))
    if op.has(1):
        total = op.add("Addition", total, op.add("Gather", op.input(4), op.input(1)))
    epsilon = op.attribute("epsilon", _EPSILON)
    y = op.add("LayerNormalization", total, op.input(5), op.input(6), axis=-1, epsilon=epsilon)
    if op.has(7):
        ones = op.add("Cast", op.add("Equal", op.input(7), 1), dtype=np.int32)
        return [y, op.add("ReduceSum", ones, axes=(1,)), total]
    return [y, op.add("Fill", shape=(batch,), dtype=np.int32), total]


def rotary_embedding(op: Operation) -> Slot:
    require(not op["is_packed_batching"], "its batch is packed")
    require(op.attribute("scale", 1) == 1, "it scales")
    x, positions, width = op.input(0), op.input(1), 2 * op.shape(2)[1]
    require(op["rotary_embedding_dim"] in (None, 0, width), "its tables are of another width")
    if positions.info.size == 1:  # that of the first token
        positions = positions_from(op, positions, x.info.shape[-2])
    tables = [op.add("Gather", op.input(n), positions) for n in (2, 3)]
    heads = op["num_heads"] or x.info.shape[-1] // width
    return rotated(op, x, heads, tables, bool(op["interleaved"]))


def positions_from(op: Operation, starts: Slot, length: int) -> Slot:
    """As [batch, token], from the position of each batch's first token."""
    counts = op.constant(np.arange(length), starts.info.dtype.numpy)
    return op.add("Addition", op.reshaped(starts, (starts.info.size, 1)), counts)


def rotated(op: Operation, x: Slot, heads: int, tables: Sequence[Slot], interleaved: bool) -> Slot:
    """Turn pairs of each head's first channels, by a cosine and a sine of [batch, token, pair].

    `x` is [batch, token, all heads' channels] or [batch, head, token, channel].
    """
    batch, length, pairs = tables[0].info.shape
    if x.info.rank == 4:
        whole, spread = x, (batch, 1, length, 2 * pairs)
    else:
        whole = op.reshaped(x, (*x.info.shape[:2], heads, x.info.shape[2] // heads))
        spread = batch, length, 1, 2 * pairs
    turned, rest = whole, []
    if left := whole.info.shape[3] - 2 * pairs:
        turned, *rest = op.add_layer("Splitter", whole, axis=3, sizes=(2 * pairs, left)).outputs
    channels = np.arange(2 * pairs, dtype=np.int32)
    pair, partner = (channels // 2, channels ^ 1)
    if not interleaved:
        pair, partner = channels % pairs, np.roll(channels, pairs)
    cos, sin = (op.reshaped(op.add("Gather", t, op.constant(pair), axis=2), spread) for t in tables)
    sin = op.add("Multiplication", sin, op.constant(np.sign(channels - partner), op.dtype(0)))
    across = op.add("Multiplication", op.add("Gather", turned, op.constant(partner), axis=3), sin)
    y = op.add("Addition", op.add("Multiplication", turned, cos), across)
    return op.reshaped(op.add("Concat", y, *rest, axis=3) if rest else y, x.info.shape)


def fused_mat_mul(op: Operation) -> Slot:
    operands = []
    adjoint: dict[str, Any] = {}
    for x, letter, flag in zip(op.inputs, "AB", ("adjoint_x", "adjoint_y"), strict=True):
        rank = x.info.rank
        axes = (*range(1, rank - 1), 0, rank - 1)  # the first axis holds the rows
        operands.append(op.add("Transpose", x, axes=axes) if op[f"transBatch{letter}"] else x)
        adjoint[flag] = bool(op[f"trans{letter}"]) and rank > 1
    y, alpha = multiply(op, "BatchMatMul", *operands, **adjoint), op.attribute("alpha", 1.0)
    return y if alpha == 1 else op.add("Multiplication", y, alpha)


def quick_gelu(op: Operation) -> Slot:
    return op.add("Activation", op.input(0), function="Swish", a=op.attribute("alpha", 1.702))


ROWS: dict[str, Row] = {
    "SimplifiedLayerNormalization": simplified_layer_normalization,
    "com.microsoft.SkipLayerNormalization": skip_layer_normalization,
    "com.microsoft.SkipSimplifiedLayerNormalization": partial(
        skip_layer_normalization, centered=False
    ),
    "com.microsoft.EmbedLayerNormalization": embed_layer_normalization,
    "com.microsoft.RotaryEmbedding": rotary_embedding,
    "com.microsoft.FusedMatMul": fused_mat_mul,
    "com.microsoft.QuickGelu": quick_gelu,
}

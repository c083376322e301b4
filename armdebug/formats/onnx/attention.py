"""Rows for attention: ONNX's operator, and those that ONNX Runtime's optimizer writes."""

import math
from collections.abc import Sequence

import numpy as np

from armdebug.formats.onnx.fused import positions_from, rotated
from armdebug.formats.onnx.matrix import transposed
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.attention import shape_by_head

_MASK_FILTER_VALUE = -10000.0


def standard_attention(op: Operation) -> Sequence[Slot]:
    """What this refuses is read through the function that ONNX defines it by."""
    query, key, value, mask = op.input(0), op.input(1), op.input(2), op.optional(3)
    require(not op.has(6), "it counts the keys that are not padding")
    heads, key_heads = op["q_num_heads"], op["kv_num_heads"]
    if query.info.rank == 4:
        heads, key_heads = query.info.shape[1], key.info.shape[1]
    if op.has(4) or op.wants(1) or op.wants(2):
        key, value = (_cached(op, x, op.optional(n), key_heads) for x, n in ((key, 4), (value, 5)))
    keys = shape_by_head("key", key.info, key_heads)[2]
    require(not mask or mask.info.shape[-1:] == (keys,), "its mask is shorter than its keys")
    starts = op.constant(op.shape(4)[2] if op.has(4) else 0, np.int32) if op["is_causal"] else None
    y = op.add(
        "Attention",
        *(query, key, value, mask, None, starts),
        heads=heads,
        key_heads=key_heads,
        scale=_scale(op, query, heads),
        causal_mask=bool(op["is_causal"]),
        softcap=op["softcap"],
    )
    return [y, key, value]


def projecting_attention(op: Operation) -> Sequence[Slot | None]:
    """It makes the query, the key and the value itself, from one input and one matrix."""
    require(
        not (op["do_rotary"] or op["past_present_share_buffer"]), "it rotates, or shares its past"
    )
    (batch, length, _), heads = op.shape(0), op["num_heads"]
    sizes = op["qkv_hidden_sizes"] or (op.shape(1)[1] // 3,) * 3
    rows = op.add("FullyConnected", op.input(0), transposed(op, op.input(1)), op.optional(2))
    joined = op.reshaped(rows, (batch, length, sum(sizes)))
    query, key, value = op.add_layer("Splitter", joined, axis=2, sizes=sizes).outputs
    present = None
    if op.has(4) or op.wants(1):
        new = op.add("Stack", _by_head(op, key, heads), _by_head(op, value, heads), axis=0)
        present = op.add("Concat", op.input(4), new, axis=3) if op.has(4) else new
        key, value = (op.add("Gather", present, op.constant(n, np.int32)) for n in (0, 1))
    return [_padded_attention(op, query, key, value, op.optional(3), op.optional(5)), present]


def multi_head_attention(op: Operation) -> Sequence[Slot]:
    require(not (op.has(8) or op.has(9)), "it shares its past")
    query, key, value, heads = op.input(0), op.input(1), op.input(2), op["num_heads"]
    require(query.info.rank == 3, "its query, key and value are packed together")
    if op.has(3):
        width = query.info.shape[2]
        sizes = width, width, op.shape(3)[0] - 2 * width
        biases = op.add_layer("Splitter", op.input(3), axis=0, sizes=sizes).outputs
        # A key or a value that comes split into heads has its bias already.
        query, key, value = (
            op.add("Addition", x, bias) if x.info.rank == 3 else x
            for x, bias in zip((query, key, value), biases, strict=True)
        )
    if op.has(6) or op.wants(1) or op.wants(2):
        key, value = (_cached(op, x, op.optional(n), heads) for x, n in ((key, 6), (value, 7)))
    keys = shape_by_head("key", key.info, heads)[2]
    is_own = keys == query.info.shape[1] + (op.shape(6)[2] if op.has(6) else 0)
    require(is_own or not op["unidirectional"], "it is causal across two sequences")
    return [_padded_attention(op, query, key, value, op.optional(4), op.optional(5)), key, value]


def _padded_attention(
    op: Operation, query: Slot, key: Slot, value: Slot, mask: Slot | None, bias: Slot | None
) -> Slot:
    """ONNX Runtime's mask is of 0 and 1, or else holds the length of each sequence."""
    heads = op["num_heads"]
    batch, _, keys, _ = shape_by_head("key", key.info, heads)
    if mask and mask.info.shape == (batch,):
        places = op.constant(np.arange(keys), mask.info.dtype.numpy)
        mask = op.add("Less", places, op.reshaped(mask, (batch, 1, 1, 1)))
    elif mask:
        require(mask.info.rank in (2, 3), f"its mask {mask.info} is not supported")
        mask = op.reshaped(mask, (mask.info.shape[0], 1, -1, mask.info.shape[-1]))
    return op.add(
        "Attention",
        *(query, key, value, mask, bias),
        heads=heads,
        key_heads=heads,
        scale=_scale(op, query, heads),
        causal_mask=bool(op["unidirectional"]),
        mask_value=op.attribute("mask_filter_value", _MASK_FILTER_VALUE),
    )


def group_query_attention(op: Operation) -> Sequence[Slot]:
    require(not any(op.proto.input[11:]), "its sinks, norms or quantized cache are not supported")
    require(op.attribute("causal", 1) and op.attribute("smooth_softmax", 0) != 1, "it is not plain")
    heads, key_heads, (batch, length, width) = op["num_heads"], op["kv_num_heads"], op.shape(0)
    if op.has(1):
        query, key, value = map(op.input, range(3))
    else:
        depth = width // (heads + 2 * key_heads)
        sizes = [count * depth for count in (heads, key_heads, key_heads)]
        query, key, value = op.add_layer("Splitter", op.input(0), axis=2, sizes=sizes).outputs
    total = int(op.value(6).item())
    if total == length:  # a prompt, which is padded at its end
        starts = op.constant(np.zeros(batch), np.int32)
    else:
        starts = op.add("Subtraction", op.reshaped(op.input(5), (batch,)), length - 1)
    positions = positions_from(op, starts, length)
    interleaved = bool(op["rotary_interleaved"])
    if op["do_rotary"]:
        angles = op.input(9) if op.has(9) else positions
        require(angles.info.shape == (batch, length), "its positions must be one for each token")
        tables = [op.add("Gather", op.input(n), angles) for n in (7, 8)]
        query, key = (
            rotated(op, x, n, tables, interleaved) for x, n in ((query, heads), (key, key_heads))
        )
    key, value = (
        _written(op, _by_head(op, new, key_heads), op.optional(n), starts, positions, total)
        for new, n in ((key, 3), (value, 4))
    )
    places = op.constant(np.arange(key.info.shape[2]), np.int32)
    mask = op.add("LessOrEqual", places, op.reshaped(op.input(5), (batch, 1, 1, 1)))
    y = op.add(
        "Attention",
        *(query, key, value, mask if total == length else None, op.optional(10), starts),
        heads=heads,
        key_heads=key_heads,
        scale=_scale(op, query, heads),
        causal_mask=True,
        window=max(op.attribute("local_window_size", -1), 0),
        softcap=op.attribute("softcap", 0.0),
    )
    return [y, key, value]


def _written(
    op: Operation, new: Slot, past: Slot | None, starts: Slot, positions: Slot, total: int
) -> Slot:
    """A cache that holds the past before `starts`, `new` at `positions`, and zeros after that."""
    batch, heads, length, depth = new.info.shape
    held = past.info.shape[2] if past else 0
    size = max(held, total)
    if past and held:
        padded = op.add("Pad", past, padding=[(0, 0), (0, 0), (0, size - held), (0, 0)])
        places = op.constant(np.arange(size)[:, None], np.int32)
        is_past = op.add("Less", places, op.reshaped(starts, (batch, 1, 1, 1)))
        cache = op.add("Select", is_past, padded, 0)
    else:
        cache = op.add("Fill", shape=(batch, heads, size, depth), dtype=new.info.dtype)
    places = op.add(
        "BroadcastTo", op.reshaped(positions, (batch, 1, length, 1)), shape=new.info.shape
    )
    return op.add("ScatterElements", places, new, cache, axis=2)


def _by_head(op: Operation, x: Slot, heads: int) -> Slot:
    """As [batch, head, position, channel]."""
    if x.info.rank == 4:
        return x
    batch, _, length, depth = shape_by_head("its input", x.info, heads)
    return op.add("Transpose", op.reshaped(x, (batch, length, heads, depth)), axes=(0, 2, 1, 3))


def _cached(op: Operation, new: Slot, past: Slot | None, heads: int) -> Slot:
    new = _by_head(op, new, heads)
    return op.add("Concat", past, new, axis=2) if past else new


def _scale(op: Operation, query: Slot, heads: int) -> float:
    return float(op["scale"] or 1 / math.sqrt(shape_by_head("query", query.info, heads)[3]))


ROWS: dict[str, Row] = {
    "Attention": standard_attention,
    "com.microsoft.Attention": projecting_attention,
    "com.microsoft.MultiHeadAttention": multi_head_attention,
    "com.microsoft.GroupQueryAttention": group_query_attention,
}

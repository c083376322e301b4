"""Attention: two matrix products, with a softmax between them."""

import math

import numpy as np

from workloads.ops.attention import AttentionDescriptor, by_head
from workloads.reference.functions import libm
from workloads.reference.sums import offsets, ordered_sum, pack, products
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, Shape


class RefAttentionWorkload(RefWorkload[AttentionDescriptor], operator="Attention"):
    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        mask: Array | None = None,
        bias: Array | None = None,
        starts: Array | None = None,
    ) -> Array:
        d, output = self.descriptor, np.empty(self.output_infos[0].shape, np.float32)
        if not output.size:
            return output
        scores = _products(d.grouped(query), by_head(key, d.key_heads)) * np.float32(d.scale)
        scores = scores.reshape(len(query), d.heads, *scores.shape[3:])
        if d.softcap:
            scores = libm("tanhf", scores / np.float32(d.softcap)) * np.float32(d.softcap)
        if bias is not None:
            scores += bias
        if mask is not None:
            scores = self._masked(scores, mask)
        if d.causal_mask:
            scores = np.where(self._is_seen(scores.shape, starts), scores, -np.inf)
        d.grouped(output)[...] = _products(
            d.grouped(_softmax(scores)), by_head(value, d.key_heads).mT
        )
        return output

    def _masked(self, scores: Array, mask: Array) -> Array:
        if mask.dtype.kind == "f":
            return np.asarray(scores + mask)
        gain = self.descriptor.mask_value
        return np.where(mask, scores, -np.inf if gain is None else scores + np.float32(gain))

    def _is_seen(self, shape: Shape, starts: Array | None) -> Array:
        queries, keys = shape[2:]
        first = keys - queries if starts is None else starts.astype(np.int64).reshape(-1, 1, 1, 1)
        ages = first + np.arange(queries)[:, None] - np.arange(keys)
        return np.asarray((ages >= 0) & (ages < (self.descriptor.window or np.inf)))


def _products(x: Array, weights: Array) -> Array:
    """From `x[batch, key head, head, row, term]` and `weights[batch, key head, column, term]`."""
    groups, terms = math.prod(x.shape[:2]), x.shape[-1]
    rows = offsets((x.size // terms, terms)).reshape(groups, -1)
    panels = pack(weights.reshape(groups, -1, terms))
    return products(x, rows, offsets((terms, 1)), panels).reshape(*x.shape[:-1], -1)


def _softmax(scores: Array) -> Array:
    largest = np.fmax.reduce(scores, -1, keepdims=True, initial=np.finfo(np.float32).min)
    powers = libm("expf", scores - largest)
    total = ordered_sum(powers, (scores.ndim - 1,))
    return np.asarray(powers / np.where(total == 0, np.float32(1), total))

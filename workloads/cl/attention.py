"""Attention: two matrix products, with a softmax between them."""

from functools import partial

import numpy as np

from workloads.cl.formula import MAXIMUM, SUM
from workloads.cl.matrix import transposed
from workloads.cl.view import View
from workloads.cl.weighted import WeightedWorkload
from workloads.ops.attention import AttentionDescriptor, by_head, shape_by_head
from workloads.tensor import DataType, Tensor


class ClAttentionWorkload(WeightedWorkload[AttentionDescriptor], operator="Attention"):
    def plan(self) -> None:
        d, (query, key, value) = self.descriptor, map(self.input, range(3))
        keys = shape_by_head("key", key.info, d.key_heads)[2]
        scores = self.scratch((*shape_by_head("query", query.info, d.heads)[:3], keys))
        queries, grouped, output = (
            View.of(x).through(d.grouped) for x in (query, scores, self.outputs[0])
        )

        def by_key_head(view: View) -> View:
            return view.through(partial(by_head, heads=d.key_heads))

        self.multiply(grouped, queries, key, lambda view: transposed(by_key_head(view)))
        self._adjust(scores)
        largest = self.statistic(MAXIMUM, [3], "a", scores)
        self.compute(scores, "a == -INFINITY ? 0 : exp(a - b)", scores, largest)
        total = self.statistic(SUM, [3], "a", scores)
        self.compute(scores, "b == 0 ? 0 : a / b", scores, total)
        self.multiply(output, grouped, value, by_key_head)

    def _adjust(self, scores: Tensor) -> None:
        """Scale the scores, cap them, and apply the bias and the masks."""
        d, (mask, bias, starts) = self.descriptor, (*self.inputs[3:], None, None, None)[:3]
        if d.softcap:
            self.compute(scores, "tanh(a * b / c) * c", scores, float(d.scale), float(d.softcap))
        scale = 1.0 if d.softcap else float(d.scale)
        self.compute(scores, "a * b + c", scores, scale, bias or 0.0)
        if mask and mask.info.dtype.is_float:
            self.compute(scores, "a + b", scores, mask)
        elif mask and d.mask_value is None:
            self.compute(scores, "b ? a : -INFINITY", scores, mask)
        elif mask:
            self.compute(scores, "b ? a : a + c", scores, mask, float(d.mask_value or 0))
        if d.causal_mask:
            queries, keys = scores.info.shape[2:]
            first = View.of(starts).reshape((-1, 1, 1, 1)) if starts else keys - queries
            rows = self.table(np.arange(queries)[:, None], DataType.INT32)
            columns = self.table(np.arange(keys), DataType.INT32)
            formula = "b + c < d || (e && b + c - d >= e) ? -INFINITY : a"
            self.compute(scores, formula, scores, first, rows, columns, d.window)

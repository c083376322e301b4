"""Rows for matrix products."""

import math
from typing import Any, NamedTuple

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require


def multiply(
    op: Operation, operator: str, a: Slot, b: Slot, *others: Slot | None, **options: Any
) -> Slot:
    """As `numpy.matmul`: a vector is a row on the left and a column on the right."""
    left = op.reshaped(a, (1, *a.info.shape)) if a.info.rank == 1 else a
    right = op.reshaped(b, (*b.info.shape, 1)) if b.info.rank == 1 else b
    y = op.add(operator, left, right, *others, **options)
    *batch, rows, columns = y.info.shape
    kept = [size for size, x in ((rows, a), (columns, b)) if x.info.rank > 1]
    return op.reshaped(y, batch + kept)


def gemm(op: Operation) -> Slot:
    a, b, alpha, beta = op.input(0), op.input(1), op["alpha"], op["beta"]
    c = op.optional(2) if beta else None
    a = transposed(op, a) if op["transA"] and a.info.rank > 1 else a
    weights = b if op["transB"] else transposed(op, b)
    columns, depth = weights.info.shape
    require(a.info.shape[-1] == depth, f"{a.info} and {b.info} do not make a product")
    if c and beta != 1:
        c = op.add("Multiplication", c, beta)
    is_dense = a.info.rank == 2 and depth
    is_bias = c and is_dense and alpha == 1 and c.info.shape in ((columns,), (1, columns))
    bias = op.reshaped(c, (columns,)) if c and is_bias else None
    if is_dense:
        y = op.add("FullyConnected", a, weights, bias)
    else:
        y = multiply(op, "BatchMatMul", a, weights, adjoint_y=True)
    if alpha != 1:
        y = op.add("Multiplication", y, alpha)
    return op.add("Addition", y, c) if c and not is_bias else y


def transposed(op: Operation, matrices: Slot) -> Slot:
    *batch, rows, columns = range(matrices.info.rank)
    return op.add("Transpose", matrices, axes=(*batch, columns, rows))


class _Term(NamedTuple):
    """An operand of Einsum, with a letter for each axis."""

    slot: Slot
    letters: str

    def sizes(self, letters: str) -> list[int]:
        return [self.slot.info.shape[self.letters.index(letter)] for letter in letters]

    def arranged(self, op: Operation, letters: str) -> Slot:
        """With these axes in this order, and summed over the others."""
        slot, left = self.slot, [letter for letter in self.letters if letter in letters]
        if summed := [n for n, letter in enumerate(self.letters) if letter not in letters]:
            slot = op.add("ReduceSum", slot, axes=summed)
        axes = [left.index(letter) for letter in letters]
        return slot if axes == sorted(axes) else op.add("Transpose", slot, axes=axes)


def einsum(op: Operation) -> Slot:
    sides, arrow, result = op["equation"].replace(" ", "").partition("->")
    terms = list(map(_term, op.inputs, sides.split(",")))
    require(len(op.inputs) == sides.count(",") + 1, "its equation does not fit its inputs")
    every = "".join(term.letters for term in terms)
    if not arrow:
        result = "..." + "".join(sorted(c for c in every if c.isalpha() and every.count(c) == 1))
    result = result.replace("...", "".join(sorted(set(filter(str.isdigit, every)))))
    product, *others = terms
    for number, other in enumerate(others, 1):
        kept = result + "".join(term.letters for term in others[number:])
        product = _contracted(op, product, other, kept)
    return product.arranged(op, result)


def _term(slot: Slot, text: str) -> _Term:
    """Digits stand for the axes of an ellipsis, aligned at their end."""
    spread = max(slot.info.rank - len(text.replace("...", "")), 0)
    letters = text.replace("...", "0123456789"[10 - spread :])
    require(len(letters) == slot.info.rank, f"{text!r} does not fit {slot.info}")
    require(len(set(letters)) == len(letters), f"the diagonal {text!r} is not supported")
    return _Term(slot, letters)


def _contracted(op: Operation, a: _Term, b: _Term, kept: str) -> _Term:
    batch = "".join(c for c in a.letters if c in b.letters and c in kept)
    inner = "".join(c for c in a.letters if c in b.letters and c not in kept)
    rows = "".join(c for c in a.letters if c not in b.letters and c in kept)
    columns = "".join(c for c in b.letters if c not in a.letters and c in kept)

    def matrices(term: _Term, down: str, across: str) -> Slot:
        shape = [*term.sizes(batch), math.prod(term.sizes(down)), math.prod(term.sizes(across))]
        return op.reshaped(term.arranged(op, batch + down + across), shape)

    y = op.add("BatchMatMul", matrices(a, rows, inner), matrices(b, inner, columns))
    shape = [*y.info.shape[:-2], *a.sizes(rows), *b.sizes(columns)]
    return _Term(op.reshaped(y, shape), batch + rows + columns)


ROWS: dict[str, Row] = {
    "MatMul": lambda op: multiply(op, "BatchMatMul", op.input(0), op.input(1)),
    "Gemm": gemm,
    "Einsum": einsum,
}

"""A small model that is yet to be written, in the terms of the format that it is meant for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workloads.tensor import Array, Shape, TensorInfo


@dataclass(eq=False)
class Operand:
    """A tensor with its values. Only a constant's are written to the file."""

    stored: Array
    info: TensorInfo
    constant: bool = False
    #: Whether it holds data, and not indices or a condition.
    is_data: bool = True

    @classmethod
    def of(cls, array: Array) -> "Operand":
        """A constant that sets an operator up, such as a shape or a list of axes."""
        return cls(array, TensorInfo(array.shape, array.dtype), constant=True, is_data=False)

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def rank(self) -> int:
        return self.info.rank

    @property
    def real(self) -> Array:
        return real_values(self.stored, self.info)


def real_values(stored: Array, info: TensorInfo) -> Array:
    """What stored values mean: float32, but for plain integers and booleans."""
    if info.quantization is None:
        return stored.astype(np.float32) if info.dtype.is_float else stored
    scales, offsets = info.quantization.arrays(info.rank)
    return np.asarray((stored - offsets).astype(np.float32) * scales)


@dataclass(frozen=True)
class Operation:
    #: The format's name for the operator, such as "CONV_2D" or "Conv".
    kind: str
    #: `None` stands for an optional input that is left out.
    inputs: Sequence[Operand | None]
    outputs: Sequence[Operand]
    #: The fields of TFLite's table of options, or ONNX's attributes.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The name of that table, such as "Conv2DOptions".
    table: str | None = None
    #: The version of TFLite's operator, or of ONNX's operator set.
    version: int = 1


@dataclass(frozen=True)
class Sketch:
    operations: Sequence[Operation]
    outputs: Sequence[Operand]

    @property
    def operands(self) -> list[Operand]:
        """Each tensor once, in the order in which the operations name them."""
        named = (x for step in self.operations for x in (*step.inputs, *step.outputs))
        return list(dict.fromkeys(x for x in named if x))

    @property
    def inputs(self) -> list[Operand]:
        """The tensors that are neither constant nor written by an operation."""
        written = {x for step in self.operations for x in step.outputs}
        return [x for x in self.operands if not x.constant and x not in written]

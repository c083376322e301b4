"""Quantization as ONNX has it."""

import math

import numpy as np

from workloads.ops import Descriptor
from workloads.reference.coding import decode, encode
from workloads.reference.matrix import integer_products
from workloads.reference.sums import Panels, offsets, pack, products
from workloads.reference.workload import RefWorkload, decoded, remembered
from workloads.tensor import Array, TensorInfo

_EXACT_TERMS = 2**24 // 255**2


class RefQuantizeLinearWorkload(RefWorkload[Descriptor], operator="QuantizeLinear"):
    def compute(self, x: Array) -> Array:
        return x

    def _stored_results(self) -> list[Array]:
        source, target = self.inputs[0], self.output_infos[0]
        assert source and target.quantization
        scale, offset = target.quantization.arrays(target.rank)
        with np.errstate(over="ignore"):
            return [_stored(decoded(source) / scale, offset.astype(np.float32), target)]


class RefDynamicQuantizeLinearWorkload(RefWorkload[Descriptor], operator="DynamicQuantizeLinear"):
    """`evaluate` leaves the steps unrounded, as it does for a quantized output."""

    def compute(self, x: Array) -> list[Array]:
        scale, offset = _spanning(x)
        return [np.clip(x / scale + np.rint(offset), 0, 255), scale, offset]

    def _stored_results(self) -> list[Array]:
        assert self.inputs[0]
        x, target = decoded(self.inputs[0]), self.output_infos[0]
        with np.errstate(all="ignore"):
            scale, offset = _spanning(x)
            offset = _stored(offset, np.zeros_like(offset), target)
            return [_stored(x / scale, offset, target), scale, offset]


class RefReinterpretWorkload(RefWorkload[Descriptor], operator="Reinterpret"):
    def compute(self, x: Array) -> Array:
        return decode(encode(x, self.input_info(0)), self.output_infos[0])

    def _stored_results(self) -> list[Array]:
        return [tensor.data for tensor in self.inputs if tensor]


class RefMatMulIntegerWorkload(RefWorkload[Descriptor], operator="MatMulInteger"):
    """A single matrix of weights is multiplied in float32, in runs of terms that stay exact."""

    @remembered
    def _packed(self, y: Array, offset: Array | None) -> list[tuple[Array, Panels]]:
        parts = np.split(np.arange(len(y)), range(_EXACT_TERMS, len(y), _EXACT_TERMS))
        weights = _steps(y, offset)
        return [(terms, pack(weights[terms].T[None])) for terms in parts]

    def compute(
        self, x: Array, y: Array, x_offset: Array | None = None, y_offset: Array | None = None
    ) -> Array:
        if y.ndim > 2:
            return integer_products(_steps(x, x_offset), _steps(y, y_offset))
        x, count = _steps(x, x_offset), math.prod(x.shape[:-1])
        rows, sums = offsets((count, len(y)))[None], np.zeros((count, y.shape[1]), np.int32)
        for terms, panels in self._packed(y, y_offset):
            sums += products(x, rows, terms, panels)[0].astype(np.int32)
        return sums.reshape(self.output_infos[0].shape)


def _steps(stored: Array, offset: Array | None) -> Array:
    return np.subtract(stored, 0 if offset is None else offset, dtype=np.float32)


def _spanning(x: Array) -> tuple[Array, Array]:
    """The scale, and the offset before it is rounded."""
    low, high = np.fmin.reduce(x, None, initial=0), np.fmax.reduce(x, None, initial=0)
    scale = np.where(high == low, np.float32(1), (high - low) / np.float32(255))
    return scale, np.asarray(np.clip(-low / scale, 0, 255))


def _stored(steps: Array, offset: Array, info: TensorInfo) -> Array:
    """The offset comes after the rounding, as an odd one would turn ties the other way."""
    rounded = np.rint(np.where(steps == steps, steps, np.float32(0))) + offset
    return np.asarray(np.clip(rounded, *info.dtype.limits)).astype(info.dtype.numpy)

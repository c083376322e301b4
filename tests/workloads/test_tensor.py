import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workloads import InvalidArgumentError, Quantization, Tensor, TensorInfo
from workloads.reference.coding import decode, encode


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: TensorInfo((1,) * 9), "at most 8 axes"),
        (lambda: TensorInfo((-1,)), "none negative"),
        (lambda: TensorInfo((2**16, 2**16)), "over the limit"),
        (lambda: TensorInfo((1,), "float64"), "float64 is not one of"),
        (lambda: TensorInfo((1,), "float32", Quantization(1)), "cannot be quantized"),
        (lambda: TensorInfo((1,), "uint8", Quantization(1, -1)), "offset outside 0..255"),
        (lambda: TensorInfo((3,), "int8", Quantization([1, 2], axis=0)), "one scale for each"),
        (lambda: Quantization(0), "positive and finite"),
        (lambda: Quantization(np.nan), "positive and finite"),
        (lambda: Quantization([1, 2]), "need an axis"),
    ],
)
def test_impossible_infos_are_refused(make, reason):
    with pytest.raises(InvalidArgumentError, match=reason):
        make()


def test_a_tensor_keeps_its_values_from_change():
    source = np.float32([1, 2])
    tensor = Tensor.of(source)
    source[0] = 9
    assert tensor.data.tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        tensor.data[0] = 9
    with pytest.raises(InvalidArgumentError, match=r"expected float32 \[2\], got float64"):
        tensor.data = np.zeros(2)


def test_ties_round_away_from_zero_before_the_offset():
    info = TensorInfo((7,), "int8", Quantization(1, 3))
    values = np.float32([0.5, -0.5, 2.5, 0.49999997, np.inf, -np.inf, np.nan])
    assert encode(values, info).tolist() == [4, 2, 6, 3, 127, -128, 3]


@given(st.floats(-1e5, 1e5, width=32), st.floats(2**-10, 8, width=32), st.integers(0, 255))
def test_quantizing_matches_exact_arithmetic(value, scale, offset):
    steps = Fraction(float(np.float32(value) / np.float32(scale)))
    rounded = int(math.copysign(math.floor(abs(steps) + Fraction(1, 2)), steps))
    info = TensorInfo((1,), "uint8", Quantization(scale, offset))
    assert encode(np.float32([value]), info)[0] == min(max(rounded + offset, 0), 255)


def test_each_channel_has_its_own_scale():
    info = TensorInfo((2, 2, 2), "int8", Quantization([0.5, 2], [0, 1], axis=1))
    stored = np.full(info.shape, 4, np.int8)
    assert decode(stored, info).tolist() == [[[2, 2], [6, 6]]] * 2
    assert np.array_equal(encode(decode(stored, info), info), stored)

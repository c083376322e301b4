"""The elementwise and reduction kernels, through the operators that are made of them."""

import numpy as np
import pytest

from tests.cl.agreement import (
    FLOATS,
    INTEGERS,
    QUANTIZED,
    REALS,
    assert_backends_agree,
    random_info,
    random_shape,
    random_tensor,
    run,
)
from workloads import Quantization, Tensor, TensorInfo
from workloads.cl import formula
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.ops.elementwise import ElementwiseDescriptor
from workloads.ops.movement import ReshapeDescriptor

ARITHMETIC = ("Addition", "Subtraction", "Multiplication", "Division", "Maximum", "Minimum")
SPECIAL = np.float32([np.nan, np.inf, -np.inf, -0.0, 1e-40, 3e38, -7, 0.5])


def broadcastable(rng, shape):
    return tuple(size if rng.random() < 0.7 else 1 for size in shape[rng.integers(2) :])


@pytest.mark.parametrize("kind", REALS + INTEGERS)
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic(rng, name, kind):
    for rank in (0, 2, 5):
        shape = random_shape(rng, rank, 3)
        inputs = [random_tensor(rng, broadcastable(rng, shape), kind) for _ in range(2)]
        shape = np.broadcast_shapes(*(tensor.info.shape for tensor in inputs))
        assert_backends_agree(name, inputs, [random_info(rng, shape, kind)])


def test_quantized_subtraction_saturates_and_rounds_ties_to_even():
    a = Tensor.of(np.uint8([0, 255, 11, 13, 12]), Quantization(1))
    b = Tensor.of(np.uint8([255, 0, 10, 10, 10]), Quantization(1))
    info = TensorInfo([5], "uint8", Quantization(2, 0))
    (result,) = run("GpuAcc", "Subtraction", [a, b], [info], ElementwiseDescriptor())
    assert result.tolist() == [0, 128, 0, 2, 1]


def test_integer_division_never_traps():
    lowest = np.iinfo(np.int64).min
    inputs = [Tensor.of(np.int64([lowest, 7, -7])), Tensor.of(np.int64([-1, 0, 2]))]
    (result,) = run("GpuAcc", "Division", inputs, [inputs[0].info], ElementwiseDescriptor())
    assert result.tolist() == [lowest, 0, -3]


@pytest.mark.parametrize("function", ActivationFunction)
def test_activation(rng, function):
    for kind in ("float32", "qint8"):
        x = random_tensor(rng, (3, 7), kind)
        assert_backends_agree("Activation", [x], function=function, a=1.5, b=-0.5)
        assert_backends_agree("Subtraction", [x, x], activation=ActivationDescriptor(function))
    assert_backends_agree("Activation", [Tensor.of(SPECIAL)], function=function)


@pytest.mark.parametrize("kind", QUANTIZED)
@pytest.mark.parametrize("real", FLOATS)
def test_quantize_and_dequantize(rng, real, kind):
    x = random_tensor(rng, (2, 3, 4), real)
    per_axis = TensorInfo(x.info.shape, kind[1:], Quantization([0.01, 0.1, 1], [3, 0, 9], axis=1))
    for info in (random_info(rng, x.info.shape, kind), per_axis):
        stored = Tensor.of(random_tensor(rng, info.shape, kind).data, info.quantization)
        assert_backends_agree("Quantize", [x], [info])
        assert_backends_agree("Quantize", [stored], [random_info(rng, info.shape, "qint8")])
        assert_backends_agree("Dequantize", [stored], [x.info])


def test_special_values_are_converted():
    x = Tensor.of(SPECIAL)
    assert_backends_agree("Quantize", [x], [TensorInfo(x.info.shape, "int8", Quantization(1, 5))])
    assert_backends_agree("ConvertFp32ToFp16", [x])
    assert_backends_agree("Dequantize", [x], [TensorInfo(x.info.shape, "bfloat16")])


@pytest.mark.parametrize("kind", [*REALS, "int64", "bool"])
def test_moves(rng, kind):
    for rank in (1, 4):
        shape, axis = random_shape(rng, rank, 4), int(rng.integers(-rank, rank))
        x, y = random_tensor(rng, shape, kind), random_tensor(rng, shape, kind)
        padding = rng.integers(0, 3, (rank, 2)).tolist()
        assert_backends_agree("Reshape", [x], shape=(-1, 1))
        assert_backends_agree("Pad", [x], padding=padding, value=1)
        assert_backends_agree("Concat", [x, y, x], axis=axis)
        assert_backends_agree("Splitter", [x], sizes=(1, 0, shape[axis] - 1), axis=axis)


def test_a_move_keeps_every_bit():
    bits = np.uint32([0x7FA00001, 0xFFC12345, 1, 0x80000000])
    x = Tensor.of(bits.view(np.float32))
    (result,) = run("GpuAcc", "Reshape", [x], [x.info], ReshapeDescriptor((4,)))
    assert result.view(np.uint32).tolist() == bits.tolist()


def test_empty_tensors(rng):
    empty, full = random_tensor(rng, (0, 3), "float32"), random_tensor(rng, (2, 3), "float32")
    assert_backends_agree("Addition", [empty, empty])
    assert_backends_agree("Concat", [empty, full])
    assert_backends_agree("Pad", [empty], padding=((1, 0), (0, 0)), value=2)
    assert_backends_agree("Mean", [empty], axes=(0,))


@pytest.mark.parametrize("kind", REALS)
def test_mean_and_softmax(rng, kind):
    for shape in ((), (3, 131), random_shape(rng, 4, 4)):
        x = random_tensor(rng, shape, kind)
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
        assert_backends_agree("Mean", [x], axes=axes, keep_dims=True)
        assert_backends_agree("Mean", [x])
        for axis in range(len(shape))[-2:]:
            output = random_info(rng, shape, kind, spread=1)
            assert_backends_agree("Softmax", [x], [output], beta=0.7, axis=axis)


@pytest.mark.parametrize("kind", ["float32", "float16", "quint8", "qint8"])
def test_aligned_runs(rng, kind, monkeypatch):
    monkeypatch.setattr(formula, "_GPU_RUNS_FROM", 0)
    x = random_tensor(rng, (3, 32), kind)
    for shape in ((3, 32), (32,), (3, 1)):
        assert_backends_agree("Subtraction", [x, random_tensor(rng, shape, kind)])
    assert_backends_agree("Quantize", [x], [random_info(rng, (3, 32), "qint16")])
    assert_backends_agree("Dequantize", [x])

"""Convolutions, matrix products and pooling, against CpuRef and by hand."""

import math

import numpy as np
import pytest

from tests.cl.agreement import (
    REALS,
    assert_backends_agree,
    random_info,
    random_shape,
    random_tensor,
    run,
)
from workloads import OPERATORS, Quantization, Tensor, TensorInfo, workload_class
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.matrix import FullyConnectedDescriptor
from workloads.ops.window import DataLayout

ACTIVATIONS = (None, ActivationDescriptor("ReLu"), ActivationDescriptor("BoundedReLu", 2, -1))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_window(rng, axes):
    """A descriptor's fields, a kernel, and spatial sizes that it fits."""
    kernel, dilation = random_shape(rng, axes, 3), random_shape(rng, axes, 2)
    space = tuple(
        (k - 1) * d + int(rng.integers(1, 4)) for k, d in zip(kernel, dilation, strict=True)
    )
    fields = {
        "stride": random_shape(rng, axes, 3),
        "dilation": dilation,
        "padding": rng.integers(0, 3, (axes, 2)).tolist(),
        "layout": pick(rng, list(DataLayout)),
    }
    return fields, kernel, space


def random_weights(rng, x, shape, axis):
    """Weights and a bias: constant or not, with one scale or many, and at times no bias."""
    constant, channels = bool(rng.integers(2)), shape[axis]
    if x.info.quantization is None:
        kind = str(x.info.dtype)
        weights, bias = (random_tensor(rng, s, kind, constant) for s in (shape, (channels,)))
    else:
        stored = random_tensor(rng, shape, pick(rng, ("quint8", "qint8")))
        scales = np.float32(rng.uniform(0.01, 0.04, pick(rng, (1, channels))))
        offsets = stored.info.quantization.offsets[0] + rng.integers(-3, 3, scales.size)
        weights = Tensor.of(stored.data, Quantization(scales, offsets, axis), constant=constant)
        scales = scales * np.float32(x.info.quantization.scales) * pick(rng, (1, 1, 1, 0.37))
        steps = (rng.normal(0, 2, channels) / scales).astype(pick(rng, ("i4", "i4", "i8")))
        bias = Tensor.of(steps, Quantization(scales, 0, 0), constant=constant)
    return [weights, bias if rng.random() < 0.8 else None]


def assert_sums_agree(rng, name, kind, inputs, terms, **fields):
    operator = OPERATORS[name]
    (info,) = operator.infer([t and t.info for t in inputs], operator.descriptor(**fields))
    output = random_info(rng, info.shape, kind, spread=6 * math.sqrt(terms))
    assert_backends_agree(name, inputs, [output], **fields)


def convolve(rng, name, kind, depth, filters, groups, activations=ACTIVATIONS):
    fields, kernel, space = random_window(rng, 3 if name.endswith("3d") else 2)
    layout = fields["layout"]
    if name.startswith("Transpose"):
        fields["output_padding"] = [int(rng.integers(2)) + sum(cut) for cut in fields["padding"]]
    x = random_tensor(rng, layout.shape(int(rng.integers(1, 3)), space, depth * groups), kind)
    weights = random_weights(rng, x, layout.shape(filters * groups, kernel, depth), 0)
    fields |= {"groups": groups, "activation": pick(rng, activations)}
    assert_sums_agree(rng, name, kind, [x, *weights], depth * math.prod(kernel), **fields)


@pytest.mark.parametrize("kind", REALS)
@pytest.mark.parametrize("name", ["Convolution2d", "Convolution3d", "TransposeConvolution2d"])
def test_small_convolution(rng, name, kind):
    convolve(rng, name, kind, depth=3, filters=5, groups=1)
    convolve(rng, name, kind, depth=4, filters=4, groups=2)
    convolve(rng, name, kind, depth=1, filters=2, groups=3)


@pytest.mark.parametrize("kind", REALS)
def test_small_depthwise_convolution(rng, kind):
    for channels, multiplier in ((9, 1), (1, 3), (2, 2)):
        fields, kernel, space = random_window(rng, 2)
        x = random_tensor(rng, fields["layout"].shape(2, space, channels), kind)
        weights = random_weights(rng, x, (1, *kernel, channels * multiplier), 3)
        fields["activation"] = pick(rng, ACTIVATIONS)
        assert_sums_agree(rng, "DepthwiseConvolution2d", kind, [x, *weights], 9, **fields)


@pytest.mark.parametrize("kind", REALS)
def test_small_fully_connected(rng, kind):
    for rows, terms, columns in ((1, 1, 1), (7, 21, 19), (2, 260, 4)):
        x = random_tensor(rng, (rows, terms), kind)
        inputs = [x, *random_weights(rng, x, (columns, terms), 0)]
        activation = pick(rng, (*ACTIVATIONS, ActivationDescriptor("TanH")))
        assert_sums_agree(rng, "FullyConnected", kind, inputs, terms, activation=activation)


@pytest.mark.parametrize("kind", [*REALS, "int8", "int32", "int64"])
def test_small_batch_mat_mul(rng, kind):
    for left, right in (((), ()), ((2, 3), ()), ((2, 1), (3,)), ((2, 2), (2, 1))):
        rows, terms, columns = random_shape(rng, 3, 6)
        adjoint_x, adjoint_y = rng.integers(2, size=2).astype(bool).tolist()
        x = random_tensor(rng, (*left, *((terms, rows) if adjoint_x else (rows, terms))), kind)
        y = random_tensor(
            rng, (*right, *((columns, terms) if adjoint_y else (terms, columns))), kind
        )
        fields = {"adjoint_x": adjoint_x, "adjoint_y": adjoint_y}
        result = "int32" if kind == "int8" else kind
        assert_sums_agree(rng, "BatchMatMul", result, [x, y], terms, **fields)


@pytest.mark.parametrize("kind", REALS)
@pytest.mark.parametrize("algorithm", ["Max", "Average", "L2"])
def test_small_pooling(rng, algorithm, kind):
    for axes in (2, 2, 3):
        fields, size, space = random_window(rng, axes)
        x = random_tensor(rng, fields["layout"].shape(2, space, 3), kind)
        fields |= {"count_padding": rng.random() < 0.5, "ceiling": rng.random() < 0.5}
        assert_sums_agree(
            rng, f"Pooling{axes}d", kind, [x], 1, size=size, algorithm=algorithm, **fields
        )


def test_small_integer_convolution(rng):
    x, weights = random_tensor(rng, (1, 4, 3, 3), "uint8"), random_tensor(rng, (4, 2, 2, 2), "int8")
    assert_backends_agree("Convolution2d", [x, weights], groups=2, layout="NCHW")
    weights = random_tensor(rng, (4, 1, 2, 2), "int32")
    padding = ((1, 0), (0, 1))
    assert_backends_agree("Convolution2d", [x, weights], groups=4, layout="NCHW", padding=padding)


def test_small_sums_of_nothing(rng):
    x, y = random_tensor(rng, (2, 0), "float32"), random_tensor(rng, (0, 3), "float32")
    assert_backends_agree("BatchMatMul", [x, y])
    assert_backends_agree("BatchMatMul", [y, y], adjoint_y=True)


@pytest.mark.parametrize("backend", ["CpuRef", "GpuAcc"])
def test_a_transposed_convolution_by_hand(backend):
    x = Tensor.of(np.float32([1, 10]).reshape(1, 1, 2, 1))
    weights = Tensor.of(np.float32([1, 2, 3]).reshape(1, 1, 3, 1))
    descriptor = OPERATORS["TransposeConvolution2d"].descriptor(
        stride=(1, 2), padding=((0, 0), (1, 0)), output_padding=(0, 1)
    )
    infos = [TensorInfo((1, 1, 5, 1))]
    (result,) = run(backend, "TransposeConvolution2d", [x, weights], infos, descriptor)
    assert result.ravel().tolist() == [2, 3 + 10, 20, 30, 0]


@pytest.mark.parametrize("known_bias", [True, False])
def test_requantization_rounds_twice_and_saturates(known_bias):
    """A quarter is a half, with ties up, and then a shift by one, with ties away from zero."""
    x = Tensor.of(np.int8([[1], [5], [-1], [-5], [-6], [127]]), Quantization(1))
    weights = Tensor.of(np.int8([[1], [100]]), Quantization(1))
    infos = [TensorInfo((6, 2), "int8", Quantization(4, 10))]
    inputs = [x, weights, Tensor.of(np.int32([0, 0]), Quantization(1), constant=known_bias)]
    (result,) = run("GpuAcc", "FullyConnected", inputs, infos, FullyConnectedDescriptor())
    assert (result[:, 0] - 10).tolist() == [1, 2, 0, -1, -2, 32]
    assert result[:, 1].tolist() == [35, 127, -15, -115, -128, 127]


def test_a_bias_near_its_limit_does_not_wrap_the_sum():
    x = Tensor.of(np.int8([[127]]), Quantization(1))
    weights = Tensor.of(np.int8([[127], [-127], [0]]), Quantization([1, 1, 2**-24], axis=0))
    steps = np.int32([2**31 - 1, -(2**31), 2**30])
    bias = Tensor.of(steps, Quantization([1, 1, 2**-24], axis=0), constant=True)
    infos = [TensorInfo((1, 3), "int8", Quantization(2))]
    descriptor = FullyConnectedDescriptor()
    (result,) = run("GpuAcc", "FullyConnected", [x, weights, bias], infos, descriptor)
    assert result.tolist() == [[127, -128, 32]]


@pytest.mark.parametrize("terms", [3_001, 40_001])
def test_sums_are_exact_past_24_and_32_bits(terms):
    x = Tensor.of(np.full((1, terms), 255, np.uint8), Quantization(1))
    weights = Tensor.of(np.full((1, terms), 255, np.uint8), Quantization(1))
    total, wide = 255 * 255 * terms, 255 * 255 * terms >= 2**31
    bias = None if wide else Tensor.of(np.int32([14 - total]), Quantization(1))
    infos = [TensorInfo((1, 1), "uint8", Quantization(total / 7 if wide else 2))]
    descriptor = FullyConnectedDescriptor()
    assert run("GpuAcc", "FullyConnected", [x, weights, bias], infos, descriptor)[0] == 7


def test_weights_that_are_not_constant_are_read_at_each_execution():
    x, weights = Tensor.of(np.float32([[1, 2]])), Tensor.of(np.float32([[3, 4]]))
    output = Tensor(TensorInfo((1, 1)))
    workload = workload_class("GpuAcc", OPERATORS["FullyConnected"])([x, weights], [output])
    workload.execute()
    weights.data = np.float32([[5, 6]])
    workload.execute()
    assert output.data == 17


@pytest.mark.parametrize("kind", ["float32", "quint8"])
def test_large_convolution(rng, kind):
    convolve(rng, "Convolution2d", kind, depth=300, filters=230, groups=1, activations=[None])
    convolve(rng, "Convolution2d", kind, depth=1, filters=1, groups=700)


@pytest.mark.parametrize(
    ("name", "stride"), [("Convolution2d", (1, 2**40)), ("TransposeConvolution2d", (1000, 1000))]
)
def test_a_stride_past_the_limit_is_refused(name, stride):
    info, operator = TensorInfo((1, 1, 1, 1)), OPERATORS[name]
    answer = workload_class("GpuAcc", operator).validate(
        [info, info], [info], operator.descriptor(stride=stride)
    )
    assert "over the limit" in answer.reason

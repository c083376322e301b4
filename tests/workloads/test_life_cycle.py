"""Validating, configuring and executing workloads with no graph, on both backends."""

import logging
import re

import numpy as np
import pytest

import workloads
from workloads import InvalidArgumentError, Profiler, Quantization, Tensor, TensorInfo
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.convolution import Convolution2dDescriptor
from workloads.ops.elementwise import ElementwiseDescriptor


def workload(backend, operator):
    return workloads.workload_class(backend, workloads.OPERATORS[operator])


def subtract(backend, a, b, output, descriptor=None):
    result = Tensor(output)
    workload(backend, "Subtraction")([a, b], [result], descriptor).execute()
    return result.data.tolist()


def test_subtraction_broadcasts(backend):
    a, b = Tensor.of(np.float32([[10], [20]])), Tensor.of(np.float32([1, 2, 3]))
    assert subtract(backend, a, b, TensorInfo((2, 3))) == [[9, 8, 7], [19, 18, 17]]


def test_subtraction_saturates(backend):
    q = Quantization(1, 0)
    a, b = Tensor.of(np.int8([100, -100, 5]), q), Tensor.of(np.int8([-100, 100, 3]), q)
    assert subtract(backend, a, b, a.info) == [127, -128, 2]


def test_subtraction_takes_a_fused_activation(backend):
    a, b = Tensor.of(np.float32([1, 5, 20])), Tensor.of(np.float32([3]))
    relu6 = ElementwiseDescriptor(activation=ActivationDescriptor("BoundedReLu"))
    assert subtract(backend, a, b, a.info, relu6) == [0, 2, 6]


def test_new_input_values_are_used(backend):
    a, b, result = Tensor.of(np.float32([5])), Tensor.of(np.float32([3])), Tensor(TensorInfo((1,)))
    subtraction = workload(backend, "Subtraction")([a, b], [result])
    subtraction.execute()
    first = result.data
    a.data = np.float32([10])
    subtraction.execute()
    assert (first.tolist(), result.data.tolist()) == ([2], [7])


F, U = TensorInfo((2, 3)), TensorInfo((2, 3), "uint8", Quantization(0.5, 3))
PER_AXIS = TensorInfo((2, 3), "uint8", Quantization([1, 2], 0, axis=0))


@pytest.mark.parametrize(
    ("inputs", "outputs", "reason"),
    [
        ([F], [F], "expected 2 inputs, got 1"),
        ([F, None], [F], "input2 is missing"),
        ([F, F], [F, F], "expected 1 outputs, got 2"),
        ([F, U], [F], "one type, got float32 and quantized uint8"),
        ([F, TensorInfo((2, 4))], [F], "[2, 3] and [2, 4] do not broadcast"),
        ([F, F], [TensorInfo((3, 2))], "output must have shape [2, 3], got [3, 2]"),
        ([U, U], [TensorInfo((2, 3), "uint8")], "output must be quantized uint8, got uint8"),
        ([U, PER_AXIS], [U], "input2 must have one scale"),
        ([TensorInfo((2,), "bool")] * 2, [F], "input1 must be float or quantized or integer"),
    ],
)
def test_validate_and_construction_give_the_same_reason(backend, inputs, outputs, reason):
    subtraction = workload(backend, "Subtraction")
    answer = subtraction.validate(inputs, outputs)
    assert not answer
    assert reason in answer.reason
    with pytest.raises(InvalidArgumentError, match=f"layer 'sub': {re.escape(answer.reason)}"):
        subtraction([i and Tensor(i) for i in inputs], [Tensor(o) for o in outputs], name="sub")


def test_validate_allocates_nothing(backend):
    huge = TensorInfo((2**14, 2**14), "uint8", Quantization(1))
    with Profiler() as profiler:
        assert workload(backend, "Subtraction").validate([huge, huge], [huge])
    assert not profiler.root.children


def test_scopes_are_named_after_the_class(backend):
    a = Tensor.of(np.float32([1]))
    with Profiler() as profiler:
        subtraction = workload(backend, "Subtraction")([a, a], [Tensor(a.info)])
        subtraction.execute()
    subtraction.execute()
    name = type(subtraction).__name__
    configure, execute = profiler.root.children
    assert (configure.name, configure.guid) == (f"{name}_configure", None)
    assert (execute.name, execute.guid) == (f"{name}_Execute", subtraction.guid)
    assert len(execute.kernels) == (backend == "GpuAcc")


def logged_convolution(backend, caplog, dtype, q):
    x, y = Tensor(TensorInfo((1, 6, 4, 3), dtype, q)), Tensor(TensorInfo((1, 3, 4, 2), dtype, q))
    weights = Tensor(TensorInfo((2, 1, 1, 3), dtype, q and Quantization(0.25, 1)), constant=True)
    with caplog.at_level(logging.INFO, "workloads"):
        convolution = workload(backend, "Convolution2d")
        convolution([x, weights, None], [y], Convolution2dDescriptor(stride=(2, 1)), name="conv")
    return convolution.__name__, *caplog.messages


def test_configure_logs_each_parameter_once(backend, caplog):
    name, parameters, instantiated = logged_convolution(backend, caplog, "float32", None)
    assert parameters.splitlines() == [
        f"{name}::configure() : ",
        " input: Shape=3,4,6,1,DataLayout=NHWC,DataType=F32",
        " weights: Shape=3,1,1,2,DataLayout=NHWC,DataType=F32",
        " bias: nullptr",
        " output: Shape=2,4,3,1,DataLayout=NHWC,DataType=F32",
        " descriptor: {activation=None, stride=(2, 1), padding=((0, 0), (0, 0)), dilation=(1, 1),"
        " layout=NHWC, groups=1}",
    ]
    assert instantiated == (
        f"Instantiated {name} Target {backend} Data Type: F32 Groups: 1 Input shape: 3,4,6,1"
        " Weights shape: 3,1,1,2 Output shape: 2,4,3,1 Layer: 'conv'"
    )


def test_quantization_is_logged_where_there_is_some(backend, caplog):
    _, parameters, instantiated = logged_convolution(backend, caplog, "uint8", Quantization(0.5, 3))
    assert (
        "DataType=QASYMM8, QuantizationInfo="
        "{scales.size=1, scale(s)=[0.25], offsets.size=1, offset(s)=[1]}"
    ) in parameters
    assert (
        "Groups: 1 Input QuantInfo: Scale:0.5~Offset:3 Weights QuantInfo: Scale:0.25~Offset:1"
        " Output QuantInfo: Scale:0.5~Offset:3 Input shape:"
    ) in instantiated

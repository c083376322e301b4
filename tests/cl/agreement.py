"""Random tensors, and running one operator on both backends."""

import numpy as np

from workloads import OPERATORS, DataType, Domain, Quantization, Tensor, TensorInfo, workload_class
from workloads.reference.coding import decode

FLOATS = ("float32", "float16", "bfloat16")
QUANTIZED = ("quint8", "qint8", "qint16")
REALS = FLOATS + QUANTIZED
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_ROUNDING = {DataType.FLOAT32: 1e-5, DataType.FLOAT16: 2**-10, DataType.BFLOAT16: 2**-7}


def random_shape(rng, rank, largest=5):
    return tuple(rng.integers(1, largest + 1, rank).tolist())


def random_info(rng, shape, kind, spread=4.0):
    """A `kind` that starts with "q" is quantized, to cover about `-spread` to `spread`."""
    dtype = DataType.of(kind.removeprefix("q"))
    if not kind.startswith("q"):
        return TensorInfo(shape, dtype)
    low, high = dtype.limits
    offset = (low + high) // 2 + rng.integers(-20, 21)
    scale = 2 * spread / (high - low) * rng.uniform(0.7, 1.4)
    return TensorInfo(shape, dtype, Quantization(scale, offset))


def random_tensor(rng, shape, kind, constant=False):
    info = random_info(rng, shape, kind)
    if info.dtype.is_float:
        values = rng.normal(0, 2, shape)
    elif kind == "bool":
        values = rng.integers(0, 2, shape)
    else:
        values = rng.integers(*info.dtype.limits, shape, endpoint=True)
    array = np.asarray(values).astype(info.dtype.numpy)
    return Tensor.of(array, info.quantization, constant=constant)


def run(backend, name, inputs, output_infos, descriptor):
    outputs = [Tensor(info) for info in output_infos]
    workload_class(backend, OPERATORS[name])(inputs, outputs, descriptor).execute()
    return [output.data for output in outputs]


def assert_close(actual, expected, info):
    """Within one quantization step, or float rounding. Plain integers must be equal."""
    if info.domain is Domain.QUANTIZED:
        np.testing.assert_allclose(actual.astype(np.int64), expected.astype(np.int64), 0, 1)
    elif info.domain is Domain.FLOAT:
        actual, expected = decode(actual, info), decode(expected, info)
        # A sum that cancels keeps the rounding error of the larger sums beside it.
        large = np.percentile([0, *np.abs(expected[np.isfinite(expected)])], 90, method="lower")
        np.testing.assert_allclose(actual, expected, _ROUNDING[info.dtype], 1e-5 * max(large, 1))
    else:
        np.testing.assert_array_equal(actual, expected)


def assert_backends_agree(name, inputs, output_infos=None, **fields):
    operator = OPERATORS[name]
    descriptor = operator.descriptor(**fields)
    infos = output_infos or operator.infer([t and t.info for t in inputs], descriptor)
    expected = run("CpuRef", name, inputs, infos, descriptor)
    actual = run("GpuAcc", name, inputs, infos, descriptor)
    for results in zip(actual, expected, infos, strict=True):
        assert_close(*results)

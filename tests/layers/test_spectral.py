import numpy as np
import onnx
import pytest

import armdebug
from tests.cl.agreement import random_shape
from tests.layers.running import (
    assert_imports_like_onnxruntime,
    assert_rounding,
    node_model,
    normal,
    run,
)


def by_definition(x, axes, inverse):
    numbers = x @ [1, 1j][: x.shape[-1]]
    for axis in axes:
        size = x.shape[axis]
        roots = np.exp(2j * np.pi * np.outer(range(size), range(size)) / size)
        matrix = roots / size if inverse else roots.conj()
        numbers = np.moveaxis(np.tensordot(matrix, numbers, (1, axis)), 0, axis)
    return np.stack([numbers.real, numbers.imag], axis=-1)


@pytest.mark.parametrize("size", [1, 2, 7, 8, 45, 64, 74])
def test_fft1d(backend, rng, size):
    axis, inverse = rng.integers(2, size=2).tolist()
    x = normal(rng, 2, size, rng.integers(1, 3)).swapaxes(axis, 1)
    assert_rounding(
        run(backend, "FFT1D", x, axis=axis, inverse=inverse), by_definition(x, [axis], inverse)
    )


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("axes", [(0, 2), (2, 1)])
def test_fft2d(backend, rng, axes, inverse):
    x = normal(rng, *random_shape(rng, 3, 9), 2)
    actual = run(backend, "FFT2D", x, axes=axes, inverse=inverse, real_output=inverse)
    assert_rounding(actual, by_definition(x, axes, inverse)[..., : 1 if inverse else 2])


def test_the_axis_of_parts_is_not_transformed(rng):
    with pytest.raises(armdebug.Error, match="not be the last"):
        run("CpuRef", "FFT1D", normal(rng, 4, 2), axis=-1)


@pytest.mark.parametrize("length", [None, 5, 16])
@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_onnx(backend, rng, tmp_path, inverse, onesided, length):
    points = length // 2 + 1 if length and inverse and onesided else 8
    inputs = normal(rng, 2, points, 3, 1 + inverse), length and np.array(length), np.array(1)
    options = {"inverse": inverse, "onesided": onesided, "constant": (1, 2)}
    assert_imports_like_onnxruntime(backend, tmp_path, "DFT", *inputs, **options)


@pytest.mark.parametrize("length", [5, 16])
def test_onnx_cuts_or_pads_a_half_spectrum(backend, rng, tmp_path, length):
    """ONNX Runtime reads one of another size otherwise than ONNX's reference does."""
    x = normal(rng, 2, 6, 2)
    model, feeds = node_model("DFT", [x, np.array(length)], constant=[1], inverse=1, onesided=1)
    onnx.save(model, path := tmp_path / "node.onnx")
    (actual,) = armdebug.Runtime(armdebug.load_network(path), backend).run(feeds).values()
    assert_rounding(actual[..., 0], np.fft.irfft(x @ [1, 1j], length))

"""CpuRef takes other routes for other sizes and layouts. Each must add in the same order."""

import numpy as np
import pytest

import armdebug
from workloads import Quantization, TensorInfo
from workloads.reference.coding import decode
from workloads.reference.sums import ordered_sum


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("size", "channels", "taps"), [(13, 20, 1), (3, 256, 3)])
def test_a_convolution_adds_channels_then_rows_then_columns(layout, size, channels, taps):
    x, weights, bias = normal(2, size, size, channels), normal(7, taps, taps, channels), normal(7)
    border = ((taps // 2,) * 2,) * 2
    padded, expected = np.pad(x, ((0, 0), *border, (0, 0))), np.float32(0)
    for c, dy, dx in np.ndindex(channels, taps, taps):
        expected += padded[:, dy : dy + size, dx : dx + size, c, None] * weights[:, dy, dx, c]
    expected += bias
    if layout == "NCHW":
        x, weights, expected = (np.moveaxis(a, -1, 1) for a in (x, weights, expected))
    network = armdebug.Network()
    inputs = network.input("x", x.shape), weights, bias
    network.output("y", network.add("Convolution2d", *inputs, padding=border, layout=layout))
    assert armdebug.Runtime(network).run(x)["y"].tobytes() == expected.tobytes()


@pytest.mark.parametrize("rows", [3, 3000])
def test_sums_and_decoding_do_not_depend_on_the_size(rows):
    x, expected = normal(rows, 5, 2), np.float32(0)
    for k in range(5):
        expected += x[:, k]
    assert ordered_sum(x, (1,)).tobytes() == expected.tobytes()
    stored, scales = (30 * x).astype(np.int8), np.float32([0.1, 0.2, 0.3, 0.4, 0.5])
    info = TensorInfo(x.shape, "int8", Quantization(scales, 3, axis=1))
    assert decode(stored, info).tobytes() == ((np.float32(stored) - 3) * scales[:, None]).tobytes()

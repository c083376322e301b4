"""Networks on a GPU, where the steps of neighbouring layers are fused, against CpuRef."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

import armdebug
from tests.cl.variants import variant
from workloads import ClNegWorkload, Profiler, require


def normal(rng, *shape):
    return rng.normal(0, 0.5, shape).astype(np.float32)


def kernels_of(network, rng, **options):
    """The kernels that one inference launches. Three inferences must agree with CpuRef's."""
    with variant("gpu-generic"):
        runtime = armdebug.Runtime(network, ["GpuAcc", "CpuRef"], **options)
    reference = armdebug.Runtime(network)
    profiler = Profiler()
    for context in (nullcontext(), nullcontext(), profiler):
        inputs = [normal(rng, *slot.info.shape) for slot in network.inputs.values()]
        with context:
            outputs = runtime.run(inputs)
        for name, expected in reference.run(inputs).items():
            np.testing.assert_allclose(outputs[name], expected, rtol=1e-4, atol=1e-4)
    return [kernel.label.split()[0] for event in profiler.root.walk() for kernel in event.kernels]


def convnext_block(rng):
    """In NCHW, with Gelu spelled out, as PyTorch exports it."""
    network, channels = armdebug.Network(), 40
    add, x = network.add, network.input("x", (1, channels, 3, 2))
    fields = {"layout": "NCHW", "padding": ((1, 1), (1, 1)), "groups": channels}
    y = add("Convolution2d", x, normal(rng, channels, 1, 3, 3), **fields)
    y = add("LayerNormalization", add("Transpose", y, axes=(0, 2, 3, 1)), normal(rng, channels))
    y = add("BatchMatMul", y, normal(rng, channels, channels))
    y = add("Addition", y, normal(rng, channels), name="biased")
    erf = add("Erf", add("Division", y, np.float32([1.4142])))
    y = add("Multiplication", y, add("Addition", erf, np.float32([1])))
    network.output("y", add("Addition", add("Transpose", y, axes=(0, 3, 1, 2)), x))
    return network


def test_copies_and_elementwise_layers_cost_no_launch(rng):
    assert kernels_of(convnext_block(rng), rng) == ["depthwise", "normalization", "tiled"]


def test_a_dumped_tensor_is_computed_as_it_stands(rng):
    network, records = convnext_block(rng), []
    kernels = kernels_of(network, rng, debug=records.append, layers=["x", "biased"])
    assert kernels == ["depthwise", "normalization", "tiled", "elementwise"]
    expected = []
    armdebug.Runtime(network, debug=expected.append, layers="biased").run(records[-2].data)
    np.testing.assert_allclose(records[-1].data, expected[0].data, atol=1e-4)


def random_layer(network, slots, rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    add, x = network.add, pick(slots[-3:])
    shape, axis = x.info.shape, int(rng.integers(3))
    cut = [slice(None)] * 3
    cut[axis] = pick([slice(1, None), slice(None, None, 2), slice(None, None, -1)])
    begin, end, stride = zip(*((s.start, s.stop, s.step or 1) for s in cut), strict=True)
    alike = pick([slot for slot in slots if slot.info.shape == shape])
    return pick(
        [
            lambda: add("Transpose", x, axes=rng.permutation(3).tolist()),
            lambda: add("Reshape", x, shape=rng.permutation(shape).tolist()),
            lambda: add("StridedSlice", x, begin=begin, end=end, stride=stride),
            lambda: add("Subtraction", x, alike),
            lambda: add("Subtraction", alike, x),
            lambda: add("Subtraction", x, normal(rng, shape[-1])),
            lambda: add("Concat", x, alike, axis=axis),
            lambda: add("BatchMatMul", x, normal(rng, shape[-1], 4)),
            lambda: add("BatchMatMul", x, alike, adjoint_y=True),
            lambda: add("Mean", x, axes=(axis,), keep_dims=True),
            lambda: add("CumSum", x, axis=axis),  # its kernel takes its tensors as they are
            lambda: add("Neg", x),  # which the test leaves to CpuRef
        ]
    )()


@pytest.mark.parametrize("seed", range(3))
def test_random_networks(seed):
    rng, network = np.random.default_rng(seed), armdebug.Network()
    slots = [network.input("x", (2, 3, 4))]
    while len(slots) < 14:
        if 1 < (slot := random_layer(network, slots, rng)).info.size < 200:
            slots.append(slot)
    for slot in (slots[-1], slots[-2], slots[rng.integers(len(slots))]):
        network.output("y", slot)
    refuse = classmethod(lambda *_: require(False, "not here"))
    with mock.patch.object(ClNegWorkload, "check", refuse):
        kernels_of(network, rng)

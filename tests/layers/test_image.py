import struct

import numpy as np
import pytest

import armdebug
from tests.layers.running import (
    LAYOUTS,
    assert_imports_like_onnxruntime,
    assert_rounding,
    node_model,
    normal,
    onnxruntime,
    run,
    run_image,
)
from tests.onnx_import.models import onnxruntime_outputs
from tests.support.tflite import ModelBuilder

layouts = pytest.mark.parametrize("layout", LAYOUTS)


@layouts
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_crop(backend, rng, layout, dtype):
    images = rng.integers(0, 99, (2, 3, 4, 5)).astype(dtype)
    canvas = np.pad(np.float32(images[1]), [(0, 0), (3, 3), (3, 3)], constant_values=-0.5)
    for start, end in rng.integers(-3, 7, (12, 2, 2)).tolist():
        rows, columns = (
            np.linspace(a, b, abs(b - a) + 1, dtype=int) + 3
            for a, b in zip(start, end, strict=True)
        )
        cropped = run_image(
            backend, layout, "Crop", images, start=start, end=end, index=1, value=-0.5
        )
        np.testing.assert_array_equal(cropped, canvas[None, :, rows][..., columns], strict=True)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_onnx_max_unpool(backend, rng, tmp_path, rank):
    window = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * 2 * rank}
    model, feeds = node_model("MaxPool", [normal(rng, 2, 2, *[5] * rank)], outputs=2, **window)
    pooled = onnxruntime_outputs(model.SerializeToString(), feeds)
    assert_imports_like_onnxruntime(backend, tmp_path, "MaxUnpool", *pooled, **window)


@pytest.mark.parametrize(("padding", "width"), [(1, 4), (2, 5)])
def test_tflite_max_unpooling_counts_within_each_image(backend, tmp_path, padding, width):
    m, shape = ModelBuilder(), (2, 1, 2, 1)
    m.operator("MaxUnpooling2D", [m.input(shape), m.input(shape, "int32")], [m.tensor(())])
    m.graph.operators[0].customOptions = list(struct.pack("<10i", padding, 2, 1, 3, 1, *[0] * 5))
    runtime = armdebug.Runtime(armdebug.load_network(m.save(tmp_path / "m.tflite")), backend)
    inputs = [np.float32([5, 6, 7, 8]).reshape(shape), np.int32([0, 3, 2, 2]).reshape(shape)]
    (result,) = runtime.run(inputs).values()
    assert result[:, 0, :, 0].tolist() == [[5, 0, 0, 6, 0][:width], [0, 0, 8, 0, 0][:width]]


def test_max_unpooling_refuses_an_index_outside_its_image(backend):
    values = np.ones((2, 1, 1, 1), np.float32)
    with pytest.raises(armdebug.Error, match="index 4 is out of range"):
        run(backend, "MaxUnpooling", values, np.int32([4, 0]).reshape(values.shape), size=(2, 2))


@pytest.mark.parametrize("given", [0, 3])
@pytest.mark.parametrize("axis", [0, 3])
def test_fused_weights_do_what_convolution_and_normalization_do(backend, rng, axis, given):
    x, weights, mean = normal(rng, 1, 2, 5, 5), normal(rng, 4, 2, 3, 3), normal(rng, 4)
    variance, optional = normal(rng, 4) ** 2, normal(rng, given, 4)
    bias, beta, gamma = optional if given else np.float32([[0] * 4, [0] * 4, [1] * 4])
    y = onnxruntime("Conv", x, weights, bias)
    expected = onnxruntime("BatchNormalization", y, gamma, beta, mean, variance, epsilon=0.01)
    inputs = np.moveaxis(weights, 0, axis), mean, variance, *optional
    weights, bias = run(backend, "FuseBatchNormalization", *inputs, axis=axis, epsilon=0.01)
    assert_rounding(onnxruntime("Conv", x, np.moveaxis(weights, axis, 0).copy(), bias), expected)


@layouts
def test_converted_weights_give_the_same_sums_in_the_other_layout(backend, rng, layout):
    image, weights = rng.integers(0, 9, (2, 3, 4)), rng.integers(0, 9, (5, 24), np.int8)
    flat = {"NHWC": image.ravel(), "NCHW": image.transpose(2, 0, 1).ravel()}
    converted = run(
        backend, "ConvertFullyConnectedWeights", weights, image=image.shape, trained_layout=layout
    )
    np.testing.assert_array_equal(weights @ flat.pop(layout), converted @ flat.popitem()[1])

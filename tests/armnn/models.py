"""Small models that show one habit of Arm NN each, with their inputs."""

import numpy as np

import armdebug
from armdebug.audit.models import detection
from tests.support.tflite import RELU, VALID, ModelBuilder


def integers(shape, low=-128, high=127):
    return np.random.default_rng(0).integers(low, high, shape, np.int8, endpoint=True)


def floats(*shape, low=-2, high=2, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def one_operator(path, kind, x, shape=None, scales=None, constants=(), options=None, **fields):
    """`scales` are the quantization of the input and of the output."""
    m, (q_in, q_out) = ModelBuilder(), scales or (None, None)
    inputs = [m.input(x.shape, x.dtype, q_in), *(m.constant(np.int32(c)) for c in constants)]
    m.operator(kind, inputs, [m.tensor(shape or x.shape, x.dtype, q_out)], options, **fields)
    return m.save(path), [x]


def resize(path, **fields):
    x, q = integers((1, 6, 6, 4)), (0.1, -128)
    options = "ResizeBilinearOptions"
    return one_operator(
        path, "RESIZE_BILINEAR", x, (1, 13, 13, 4), (q, q), [[13, 13]], options, **fields
    )


def padded_poolings(path):
    """Two quantized averages over a border of zeros, which CpuRef folds into each."""
    m, q = ModelBuilder(), (0.1, -128)
    x = m.input((1, 6, 6, 4), np.int8, q)
    border = m.constant(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    window = {"padding": VALID, "strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3}
    for _ in range(2):
        padded = m.operator("PAD", [x, border], [m.tensor((1, 8, 8, 4), np.int8, q)])
        pooled = m.tensor((1, 6, 6, 4), np.int8, q)
        x = m.operator("AVERAGE_POOL_2D", [padded], [pooled], "Pool2DOptions", **window)
    return m.save(path), [integers((1, 6, 6, 4))]


def rsqrt(path):
    x = np.arange(-100, 128, dtype=np.int8)
    return one_operator(path, "RSQRT", x, scales=((0.05, -128), (0.004, -128)))


def relu6(path):
    """6 is 122.45 steps of the input, and 250 of the output."""
    x = np.arange(-128, 128).astype(np.int8)
    return one_operator(path, "RELU6", x, scales=((0.049, 0), (0.024, -128)))


def mean(path, high=0, scale=0.0235):
    """Of 7x7 images with a row and a column of `high`. `scale` is the output's."""
    x = integers((1, 7, 7, 64), high=high)
    x[0, 0] = x[0, :, 0] = high
    scales = ((0.0235, -128), (scale, -128))
    return one_operator(
        path, "MEAN", x, (1, 1, 1, 64), scales, [[1, 2]], "ReducerOptions", keepDims=True
    )


def softmax(path):
    """One class is more than 128 steps above a thousand others."""
    x = np.full((1, 1001), -100, np.int8)
    x[0, 7] = 100
    scales = ((0.06, 0), (1 / 256, -128))
    return one_operator(path, "SOFTMAX", x, None, scales, (), "SoftmaxOptions", beta=1.0)


def logarithm(path):
    return one_operator(path, "LOG", floats(512, low=0.9, high=1.1))


def floor_div(path):
    m = ModelBuilder()
    m.operator("FLOOR_DIV", [m.input((24,)), m.input((24,))], [m.tensor((24,))], "FloorDivOptions")
    return m.save(path), [floats(24, low=-9, high=9), floats(24, low=1, seed=1)]


def split(path):
    """Into a part of 1, an empty one and a part of 2."""
    m = ModelBuilder()
    inputs = [m.input((3, 4)), m.constant(np.int32([1, 0, 2])), m.constant(np.int32(0))]
    parts = [m.tensor((size, 4)) for size in (1, 0, 2)]
    m.operator("SPLIT_V", inputs, parts, "SplitVOptions", numSplits=3)
    return m.save(path), [floats(3, 4)]


def transpose_conv(path):
    """With a fused ReLU, and between two other layers."""
    m, shape = ModelBuilder(), (1, 7, 7, 2)
    x = m.operator("NEG", [m.input((1, 3, 3, 4), name="x")], [m.tensor((1, 3, 3, 4))])
    inputs = [m.constant(np.int32(shape)), m.constant(floats(2, 3, 3, 4)), x]
    fields = {"strideH": 2, "strideW": 2, "padding": VALID, "fusedActivationFunction": RELU}
    y = m.operator("TRANSPOSE_CONV", inputs, [m.tensor(shape)], "TransposeConvOptions", **fields)
    m.operator("TANH", [y], [m.tensor(shape)])
    return m.save(path), [floats(1, 3, 3, 4)]


def branches(path):
    """Three outputs that are not in alphabetical order. Only CpuRef has the last operator."""
    m, shape = ModelBuilder(), (2, 6)
    x = m.input(shape, name="in/x")
    total = m.operator(
        "ADD", [x, m.constant(floats(6), name="w" * 150)], [m.tensor(shape, name="z")], "AddOptions"
    )
    halves = [m.tensor((2, 3), name="m"), m.tensor((2, 3))]
    m.operator("SPLIT", [m.constant(np.int32(1)), total], halves, "SplitOptions", numSplits=2)
    last = m.operator("CEIL", halves[1:], [m.tensor((2, 3), name="a")])
    return m.save(path, [total, halves[0], last]), [floats(*shape)]


def maximum(path):
    m, x, q = ModelBuilder(), integers((256,)), (0.000622126, -28)
    inputs = [m.input(x.shape, "int8", q), m.constant(np.int8([-100]), q)]
    m.operator("MAXIMUM", inputs, [m.tensor(x.shape, "int8", q)], "MaximumMinimumOptions")
    return m.save(path), [x]


def float16_add(path):
    """CpuAcc runs it in float32, between converters."""
    m, x = ModelBuilder(), np.float16(floats(2, 2048, low=4, high=8))
    inputs = [m.input((2048,), "float16") for _ in x]
    m.operator("ADD", inputs, [m.tensor((2048,), "float16")], "AddOptions")
    return m.save(path), list(x)


def transposed_sum(path):
    """The optimizer moves the transpose up to both inputs, and gives the two copies one name."""
    m, shape = ModelBuilder(), (2, 5, 3)
    y = m.operator("ADD", [m.input(shape), m.input(shape)], [m.tensor(shape)], "AddOptions")
    m.operator("TRANSPOSE", [y, m.constant(np.int32([1, 2, 0]))], [m.tensor((5, 3, 2))])
    return m.save(path), [floats(*shape), floats(*shape, seed=1)]


def detector(path):
    """Its 8-bit scores have only four values, so most of its boxes tie."""
    rng = np.random.default_rng(0)
    m = detection(rng, "quantized", 300, 3, max_detections=20, use_regular_nms=False)
    for tensor, shape in zip(
        m.graph.tensors[-4:], ([1, 20, 4], [1, 20], [1, 20], [1]), strict=True
    ):
        tensor.shape = shape
    m.save(path)
    boxes, scores = (slot.info.shape for slot in armdebug.load_network(path).inputs.values())
    return path, [rng.integers(0, 256, boxes, np.uint8), rng.integers(200, 204, scores, np.uint8)]

"""What ONNX's node cases leave out, against ONNX Runtime: old operator sets, its own operators."""

import numpy as np
import pytest

import armdebug
from tests.onnx_import.models import normal, onnxruntime_outputs, quantized_convnet, saved

f32, u8, i8 = np.float32, np.uint8, np.int8


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def case(nodes, x, opset=17, gives="float", **constants):
    """Nodes that make `y` from the input `x`."""
    dtype = "float" if x.dtype == f32 else x.dtype.name
    graph = f"({dtype}{list(x.shape)} x) => ({gives}[] y) {{ {nodes} }}"
    return pytest.param(graph, opset, x, constants, id=nodes[:60])


def einsum(equation, *shapes):
    others = {f"w{n}": normal(*shape) for n, shape in enumerate(shapes[1:])}
    nodes = f'y = Einsum <equation = "{equation}"> ({", ".join(["x", *others])})'
    return case(nodes, normal(*shapes[0]), **others)


TIES = np.arange(-12, 12, dtype=f32).reshape(2, 3, 4) / 4
SPECIAL = f32([np.nan, -np.inf, np.inf, -1, 0, 7])
IMAGE, SIGNAL, VOLUME = normal(2, 4, 5, 7), normal(2, 4, 9), normal(1, 4, 3, 4, 5)

EXACT = [
    case("y = Relu (x)", SPECIAL),
    case("y = Clip (x, low, high)", SPECIAL, low=f32(-0.5), high=f32(6)),
    case("y = Clip <min = -0.5> (x)", IMAGE, 10),
    case("y = Max (zero, x)", SPECIAL, zero=f32(0)),
    case("y = Slice <starts = [1], ends = [-1], axes = [3]> (x)", IMAGE, 9),
    case("y = Slice (x, a, b, c, d)", IMAGE, a=[-99], b=[-(2**62)], c=[-1], d=[-2]),
    case("y = Pad <pads = [0, 0, 1, 0, 0, 0, 2, 3], value = 1.5> (x)", IMAGE, 10),
    case('y = Pad <mode = "edge"> (x, pads)', IMAGE, pads=[0, 0, -1, 2, 0, 0, 2, -3]),
    case("a, y = Split <axis = 2, split = [2, 3]> (x)", IMAGE, 11),
    case("a = Unsqueeze <axes = [-1, 0]> (x)  y = Squeeze <axes = [0]> (a)", IMAGE, 11),
    case("y, a = TopK <k = 2> (x)", IMAGE, 9),
    case("y = Cast <to = 2> (x)", f32([0, 0.9, 7.5, 255]), gives="uint8"),
    case("y = Hardmax (x)", IMAGE, 11),
    case("y = Upsample <scales = [1.0, 1.0, 2.0, 3.0]> (x)", IMAGE, 7),
    case("y = Resize (x, scales)", IMAGE, 10, scales=f32([1, 1, 0.6, 0.45])),
    case("y = Resize (x, , scales)", normal(1, 1, 10, 10), scales=f32([1, 1, 0.7, 0.9])),
    case("y = QuantizeLinear (x, s, z)", TIES, gives="int8", s=f32(0.5), z=i8(3)),
    case("y = QuantizeLinear (x, s)", TIES, gives="uint8", s=f32([0.5, 0.01, 2])),
    case(
        "s = ReduceMax <keepdims = 0> (x)  y = QuantizeLinear (x, s, z)",
        TIES,
        gives="int8",
        z=i8(1),
    ),
    case("y, s, z = DynamicQuantizeLinear (x)", IMAGE, gives="uint8"),
    case("a = QuantizeLinear (x, s, z)  y = Cast <to = 1> (a)", TIES, s=f32(0.5), z=u8(3)),
    case(
        "a = QuantizeLinear (x, s, z)  b = Transpose (a)  y = DequantizeLinear (b, t)",
        TIES,
        s=f32(0.5),
        z=u8(3),
        t=f32(3),
    ),
    case(
        "a = Gather (table, x)  b = DequantizeLinear (a, s, z)"
        "  c = Cast <to = 1> (a)  y = Add (b, c)",
        np.array([[0, -1, 2]]),
        table=integers(u8, 4, 5),
        s=f32(0.5),
        z=u8(100),
    ),
    case(
        "a, s, z = DynamicQuantizeLinear (x)  y = MatMulInteger (a, w, z, offsets)",
        SIGNAL,
        gives="int32",
        w=integers(u8, 9, 5),
        offsets=integers(u8, 5),
    ),
    case(
        "a, s, z = DynamicQuantizeLinear (x)"
        "  y = ConvInteger <group = 2, pads = [1, 2]> (a, w, z, o)",
        SIGNAL,
        gives="int32",
        w=integers(u8, 6, 2, 3),
        o=u8(9),
    ),
    case(
        "y = MaxPool <kernel_shape = [3], pads = [1, 1]> (x)", integers(i8, 1, 2, 7), gives="int8"
    ),
]

CLOSE = [
    case("y = Softmax (x)", IMAGE, 11),
    case("y = LogSoftmax <axis = 2> (x)", IMAGE, 11),
    case("y = ReduceSum <axes = [1, -1]> (x)", IMAGE, 11),
    case("y = GroupNormalization <num_groups = 2> (x, g, b)", IMAGE, 21, g=normal(4), b=normal(4)),
    case('y = Upsample <mode = "linear"> (x, scales)', IMAGE, 9, scales=f32([1, 1, 2, 1.5])),
    case(
        "y = Conv <group = 4, strides = [2, 1]> (x, w, b)", IMAGE, w=normal(8, 1, 3, 2), b=normal(8)
    ),
    case('y = Conv <auto_pad = "SAME_LOWER", strides = [2]> (x, w)', SIGNAL, w=normal(3, 4, 4)),
    case("y = Conv <group = 2, pads = [1, 0, 0, 0, 1, 2]> (x, w)", VOLUME, w=normal(6, 2, 2, 2, 3)),
    case(
        "y = ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 0, 2]> (x, w, b)",
        IMAGE,
        w=normal(4, 3, 3, 2),
        b=normal(6),
    ),
    case(
        'y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2]> (x, w)',
        SIGNAL,
        w=normal(4, 2, 3),
    ),
    case("y = MatMul (x, w)", IMAGE, w=normal(7, 3)),
    case("y = MatMul (w, x)", IMAGE, w=normal(5)),
    case("y = com.microsoft.Gelu (x)", IMAGE),
    case("y = com.microsoft.BiasGelu (x, b)", IMAGE, b=normal(7)),
    case("y = com.microsoft.FastGelu (x, b)", IMAGE, b=normal(7)),
    einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("...ij,jk,kl", (2, 3, 4), (4, 5), (5, 2)),
    einsum("abc,cd->db", (2, 3, 4), (4, 5)),
    einsum("i,j->ij", (3,), (4,)),
    einsum("...d,...d->...", (2, 3, 4), (1, 3, 4)),
]

SCALES = {"s": f32(0.021), "z": u8(120), "t": f32(0.043), "o": u8(131)}
BYTES = integers(u8, 2, 4, 5, 7)


def quantized(nodes, x=BYTES, **constants):
    return case(f"y = {nodes}", x, gives="uint8", **SCALES, **constants)


WITHIN_A_STEP = [
    quantized("com.microsoft.QLinearMul (x, s, z, w, s, o, t, o)", w=integers(u8, 7)),
    quantized("com.microsoft.QLinearLeakyRelu <alpha = 0.3> (x, s, z, t, o)"),
    quantized("com.microsoft.QLinearAveragePool <kernel_shape = [2, 3]> (x, s, z, t, o)"),
    quantized("com.microsoft.QLinearWhere (c, x, s, z, x, t, z, t, o)", c=normal(7) > 0),
    quantized(
        "QLinearMatMul (x, s, z, w, scales, zeros, t, o)",
        w=integers(i8, 7, 3) // 2,
        scales=f32([0.01, 0.002, 0.005]),
        zeros=i8([0, 0, 0]),
    ),
    quantized(
        "QLinearConv (x, s, z, w, scales, zeros, t, o, b)",
        x=integers(u8, 1, 2, 9),
        w=integers(i8, 3, 2, 4) // 2,
        scales=f32([0.01, 0.002, 0.005]),
        zeros=i8([0, 0, 0]),
        b=np.int32([900, -4000, 0]),
    ),
]


@pytest.fixture
def both(tmp_path, backend, graph, opset, x, constants):
    path = saved(tmp_path / "m.onnx", graph, opset, **constants)
    (expected,) = onnxruntime_outputs(path, {"x": x})
    actual = armdebug.Runtime(armdebug.load_network(path), backend).run([x])["y"]
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return actual, expected


def cases(rows):
    return pytest.mark.parametrize(("graph", "opset", "x", "constants"), rows)


@cases(EXACT)
def test_equal(both):
    np.testing.assert_array_equal(*both)


@cases(CLOSE)
def test_close(both):
    np.testing.assert_allclose(*both, rtol=1e-5, atol=1e-5)


@cases(WITHIN_A_STEP)
def test_within_a_step(both):
    errors = np.abs(np.subtract(*both, dtype=int))
    assert errors.max() <= 1
    assert errors.mean() < 0.1


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantized_models_give_onnxruntimes_answer(form, backend, tmp_path):
    path, x = quantized_convnet(tmp_path, form), normal(2, 3, 12, 12)
    network = armdebug.load_network(path, shapes=[x.shape])
    assert "Reinterpret" not in [layer.operator.name for layer in network.layers]
    (expected,) = onnxruntime_outputs(path, {"x": x})
    actual = armdebug.Runtime(network, backend).run([x])["y"]
    np.testing.assert_allclose(actual, expected, atol=2 / 255)

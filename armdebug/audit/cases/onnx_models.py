"""ONNX models: the operators that networks are made of, and the chains that runtimes fuse."""

import numpy as np

from armdebug.audit.cases.elementwise import nonzero, pair
from armdebug.audit.cases.movement import pairs
from armdebug.audit.cases.windows import onnx_window
from armdebug.audit.drawing import BYTES, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Onnx, Options
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Array

REAL: Options = {"kinds": f"float32 {BYTES} float16", "compound": True}
NUMBER: Options = {"kinds": f"float32 {BYTES} float16 int32 int64", "compound": True}
FLOAT: Options = {"kinds": "float32", "compound": True}

#: ONNX's names for the operators, where they are not ours.
_NAMES = {"Addition": "Add", "Subtraction": "Sub", "Multiplication": "Mul", "Division": "Div"}
_NAMES |= {"Maximum": "Max", "Minimum": "Min", "Mean": "ReduceMean", "Power": "Pow"}
_ACTIVATIONS = "Relu LeakyRelu Sigmoid Tanh HardSigmoid HardSwish Gelu Elu Softplus Softsign Mish"


def _name(draw: Draw) -> str:
    return _NAMES.get(draw.case.operator, draw.case.operator)


def _int64(values: object) -> Array:
    return np.array(values, np.int64)


def _scalar(draw: Draw) -> Operand:
    return draw.tensor((), constant=True)


def _image(draw: Draw) -> Operand:
    return draw.tensor(
        (draw.size(2, 1), draw.size(5, 32), 2 + draw.size(4, 16), 2 + draw.size(4, 16))
    )


def _convolution(draw: Draw, x: Operand, kernel: list[int], **attributes: object) -> Onnx:
    groups = draw.choice(1, 1, x.shape[1])
    filters = groups * draw.size(3, 32 // groups)
    weights = draw.weights((filters, x.shape[1] // groups, *kernel))
    bias = draw.choice([], [draw.bias(filters, x, weights)])
    options: Options = {"group": groups, **attributes}
    return Onnx(onnx_node("Conv", **options), x, weights, *bias)


def _layer(draw: Draw, x: Operand) -> Onnx:
    """The case's operator, as one of the layers that others are fused into."""
    kernel = [draw.size(3, 3)] * 2
    pads = [draw.integer(0, kernel[0] // 2)] * 4
    if draw.case.operator == "Convolution2d":
        return _convolution(draw, x, kernel, pads=pads)
    if draw.case.operator == "BatchMatMul":
        return Onnx(onnx_node("MatMul"), x, draw.weights((x.shape[-1], draw.size(5, 32)), 1))
    kind = draw.choice("MaxPool", "AveragePool")
    counts: Options = {"count_include_pad": draw.flag()} if kind == "AveragePool" else {}
    return Onnx(onnx_node(kind, kernel_shape=kernel, pads=pads, **counts), x, like=x)


@case("Addition", "Subtraction", "Multiplication", "Division", "Maximum", "Minimum", **NUMBER)
def onnx_binary(draw: Draw) -> Recipe:
    a, b = pair(draw)
    return Onnx(onnx_node(_name(draw)), a, nonzero(draw, b))


@case("Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Exp", "Erf", "Sin", "Cos", "Atan", **REAL)
def onnx_unary(draw: Draw) -> Recipe:
    return Onnx(onnx_node(_name(draw)), draw.tensor(draw.shape()))


@case("Activation", **REAL)
def onnx_activation(draw: Draw) -> Recipe:
    return Onnx(onnx_node(draw.choice(*_ACTIVATIONS.split())), draw.tensor(draw.shape()))


@case("Softmax", "LogSoftmax", **REAL)
def onnx_softmax(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    return Onnx(onnx_node(_name(draw), axis=draw.axis(x.rank)), x)


@case("Mean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceSumSquare", **NUMBER)
@case("ReduceL2", "ReduceLogSumExp", **REAL)
def onnx_reduction(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    return Onnx(onnx_node(_name(draw), _int64(draw.axes(x.rank)), keepdims=draw.flag()), x)


@case("Convolution2d", **REAL)
def onnx_convolution(draw: Draw) -> Recipe:
    attributes, _, space, kernel = onnx_window(draw, 2)
    x = draw.tensor((draw.size(2, 1), draw.size(5, 32), *space))
    return _convolution(draw, x, kernel, **attributes)


@case("TransposeConvolution2d", **REAL)
def onnx_transpose_convolution(draw: Draw) -> Recipe:
    attributes, _, space, kernel = onnx_window(draw, 2)
    x = draw.tensor((draw.size(2, 1), draw.size(3, 32), *(size + 1 for size in space)))
    weights = draw.weights((x.shape[1], draw.size(5, 32), *kernel), 1)
    return Onnx(onnx_node("ConvTranspose", **attributes), x, weights)


@case("Pooling2d", **REAL)
def onnx_pool(draw: Draw) -> Recipe:
    attributes, _, space, kernel = onnx_window(draw, 2)
    kind, x = draw.choice("MaxPool", "AveragePool"), draw.tensor((1, draw.size(5, 32), *space))
    attributes |= {"kernel_shape": kernel, "ceil_mode": draw.flag()}
    if kind == "AveragePool":
        attributes["count_include_pad"] = draw.flag()
    if not draw.flag():
        del attributes["dilations"]
    return Onnx(onnx_node(kind, **attributes), x, like=draw.choice(x, None))


@case("BatchMatMul", **NUMBER)
def onnx_product(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(2, 4))
    shape = *draw.broadcastable(x.shape[:-2]), x.shape[-1], draw.size(5, 64)
    return Onnx(onnx_node("MatMul"), x, draw.tensor(shape, constant=draw.flag()))


@case("FullyConnected", **REAL)
def onnx_gemm(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(2))
    weights = draw.weights((draw.size(5, 64), x.shape[1]))
    alpha, beta = draw.choice(1.0, 1.0, 0.5), draw.choice(1.0, 1.0, 2.0)
    node = onnx_node("Gemm", transB=1, alpha=alpha, beta=beta)
    return Onnx(node, x, weights, draw.bias(weights.shape[0], x, weights))


@case("Pad", **NUMBER)
def onnx_pad(draw: Draw) -> Recipe:
    x, mode = draw.tensor(draw.shape(1, 4)), draw.choice("constant", "reflect", "edge", "wrap")
    padding = [pairs(draw, 1, min(size - 1, 3))[0] for size in x.shape]
    return Onnx(onnx_node("Pad", _int64(padding).T.ravel(), mode=mode), x, like=x)


@case("Resize", **REAL)
def onnx_resize(draw: Draw) -> Recipe:
    """Whole factors put no place near a tie, where rounding errors would decide."""
    x, mode = _image(draw), draw.choice("nearest", "linear", "cubic")
    scales = np.array([1, 1, draw.choice(1, 2, 4), draw.choice(2, 4)], np.float32)
    coordinates = draw.choice("asymmetric", "half_pixel", "pytorch_half_pixel")
    node = onnx_node("Resize", None, scales, mode=mode, coordinate_transformation_mode=coordinates)
    return Onnx(node, x, like=draw.choice(x, None))


@case("Convolution2d", "Pooling2d", **REAL)
def onnx_after_pad(draw: Draw) -> Recipe:
    x = _image(draw)
    padding = _int64([[0, 0], [0, 0], *pairs(draw, 2, 2)]).T.ravel()
    return _layer(draw, Onnx(onnx_node("Pad", padding), x, like=x).result(draw))


@case("Convolution2d", "BatchMatMul", **REAL)
def onnx_before_activation(draw: Draw) -> Recipe:
    x = _layer(draw, _image(draw)).result(draw, is_output=draw.choice(False, False, True))
    return Onnx(onnx_node(draw.choice(*_ACTIVATIONS.split())), x)


@case("Convolution2d", "BatchMatMul", **FLOAT)
def onnx_before_scale_or_shift(draw: Draw) -> Recipe:
    x = _layer(draw, _image(draw)).result(draw)
    kind = draw.choice("Mul", "Add", "Div", "BatchNormalization")
    if kind == "BatchNormalization":
        vectors = [draw.tensor(x.shape[1:2], low, constant=True) for low in (-4, -4, -4, 0.5)]
        return Onnx(onnx_node(kind), x, *vectors)
    other = nonzero(draw, draw.tensor(draw.broadcastable(x.shape), constant=True))
    return Onnx(onnx_node(kind), *draw.choice((x, other), (x, other), (other, x)))


@case("Activation", **REAL)
def onnx_relu_then_clip(draw: Draw) -> Recipe:
    x = Onnx(onnx_node("Relu"), draw.tensor(draw.shape(1, 4))).result(draw)
    low, high = sorted([_scalar(draw), _scalar(draw)], key=lambda limit: float(limit.real))
    return Onnx(onnx_node("Clip"), x, low, high)


@case("Transpose", **REAL)
def onnx_transposes_around_a_layer(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(2, 4))
    axes = draw.permutation(x.rank)
    x = Onnx(onnx_node("Transpose", perm=axes), x, like=x).result(draw)
    between = draw.choice(
        onnx_node("Softmax", axis=draw.axis(x.rank)),
        onnx_node("ReduceMax", _int64(draw.axes(x.rank))),
        onnx_node("Pad", _int64(pairs(draw, x.rank)).T.ravel()),
        onnx_node("Tile", _int64(draw.integers(x.rank, 1, 2))),
    )
    y = Onnx(between, x).result(draw)
    return Onnx(onnx_node("Transpose", perm=np.argsort(axes).tolist()), y, like=y)


@case("Cast", kinds="float32 int32", compound=True)
def onnx_two_casts(draw: Draw) -> Recipe:
    """The first loses something, so the two are not one. The numbers are ONNX's data types."""
    float32, int32, boolean, float16 = 1, 6, 9, 10
    x = draw.tensor(draw.shape(1, 4), -100, 100)
    narrow = Onnx(onnx_node("Cast", to=draw.choice(int32, boolean, float16)), x).result(draw)
    return Onnx(onnx_node("Cast", to=draw.choice(float32, int32)), narrow)

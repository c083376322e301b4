"""Short chains of TFLite operators, of the kinds that runtimes fuse, fold or run in place."""

import numpy as np

from armdebug.audit.cases.windows import RELU, VALID
from armdebug.audit.drawing import BYTES, Draw
from armdebug.audit.recipes import Lite, Options, int32
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand

CHAIN: Options = {"kinds": f"float32 {BYTES}", "compound": True}

_BINARY = {"Addition": "ADD", "Multiplication": "MUL", "Subtraction": "SUB"}


def _image(draw: Draw) -> Operand:
    height, width = 2 + draw.size(4, 16), 2 + draw.size(4, 16)
    return draw.tensor((draw.choice(1, 1, 2), height, width, draw.size(5, 32)))


def _binary(builtin: str, a: Operand, b: Operand, fused: int = 0) -> Lite:
    return Lite(builtin, [a, b], f"{builtin.title()}Options", fusedActivationFunction=fused)


def _per_channel(draw: Draw, x: Operand) -> Operand:
    return draw.tensor(draw.choice((1,), x.shape[-1:], x.shape[-1:]), constant=True)


def _layer(draw: Draw, operator: str, x: Operand) -> Lite:
    """One of the layers that others are fused into, on an image."""
    size, stride, channels = draw.size(3, 3), draw.size(2, 1), x.shape[-1]
    options: Options = {"strideH": stride, "strideW": stride, "padding": draw.choice(VALID, 0)}
    if operator in _BINARY:
        return _binary(_BINARY[operator], x, draw.tensor(x.shape))
    if operator == "Pooling2d":
        builtin = draw.choice("MAX_POOL_2D", "AVERAGE_POOL_2D")
        options |= {"filterHeight": size, "filterWidth": size}
        return Lite(builtin, [x], "Pool2DOptions", [x.info], **options)
    if operator == "DepthwiseConvolution2d":
        weights = draw.weights((1, size, size, channels), 3)
        inputs = [x, weights, draw.bias(channels, x, weights)]
        name = "DepthwiseConv2DOptions"
        return Lite("DEPTHWISE_CONV_2D", inputs, name, depthMultiplier=1, **options)
    filters = draw.size(5, 32)
    if operator == "FullyConnected":
        weights = draw.weights((filters, channels))
        inputs = [x, weights, draw.bias(filters, x, weights)]
        return Lite("FULLY_CONNECTED", inputs, "FullyConnectedOptions")
    weights = draw.weights((filters, size, size, channels))
    return Lite("CONV_2D", [x, weights, draw.bias(filters, x, weights)], "Conv2DOptions", **options)


def _activation(draw: Draw, x: Operand) -> Lite:
    """It is fused only if it keeps its input's quantization."""
    builtin = draw.choice("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH", "LEAKY_RELU")
    gives = [draw.choice(x.info, x.info, None)]
    if builtin == "LEAKY_RELU":
        return Lite(builtin, [x], "LeakyReluOptions", gives, alpha=0.25)
    return Lite(builtin, [x], gives=gives)


def _transpose(draw: Draw, x: Operand) -> Lite:
    return Lite("TRANSPOSE", [x, int32(draw.permutation(x.rank))], gives=[x.info])


@case("Convolution2d", "DepthwiseConvolution2d", "Pooling2d", **CHAIN)
def after_pad(draw: Draw) -> Recipe:
    x = _image(draw)
    space = draw.integers(2, 0, 2), draw.integers(2, 0, 2)
    inputs = [x, Operand.of(int32([[0, 0], *space, [0, draw.choice(0, 0, 0, 1)]]))]
    builtin = draw.choice("PAD", "PAD", "PADV2")
    if builtin == "PADV2":
        inputs.append(draw.tensor((), like=x, constant=True))
    return _layer(draw, draw.case.operator, Lite(builtin, inputs, gives=[x.info]).result(draw))


@case("Convolution2d", "DepthwiseConvolution2d", "FullyConnected", "Pooling2d", *_BINARY, **CHAIN)
def before_activation(draw: Draw) -> Recipe:
    return _activation(draw, _layer(draw, draw.case.operator, _image(draw)).result(draw))


@case("Convolution2d", "DepthwiseConvolution2d", "FullyConnected", "Addition", **CHAIN)
def before_scale_and_shift(draw: Draw) -> Recipe:
    """A batch normalization that the converter left, which is folded into the weights."""
    x = _layer(draw, draw.case.operator, _image(draw)).result(draw)
    if draw.flag():
        x = _binary("MUL", x, _per_channel(draw, x)).result(draw)
    builtin, fused = draw.choice("ADD", "MUL", "SUB"), draw.choice(0, RELU)
    return _binary(builtin, x, _per_channel(draw, x), fused)


@case("Convolution2d", "DepthwiseConvolution2d", "FullyConnected", **CHAIN)
def after_scale_or_shift(draw: Draw) -> Recipe:
    x = _image(draw)
    scaled = _binary(draw.choice("MUL", "ADD"), x, _per_channel(draw, x)).result(draw)
    return _layer(draw, draw.case.operator, scaled)


@case("Convolution2d", "Pooling2d", *_BINARY, **CHAIN)
def output_that_is_read(draw: Draw) -> Recipe:
    """A runtime that fuses the reader, or runs it in place, must still give this tensor."""
    operator, image = draw.case.operator, _image(draw)
    if operator in _BINARY and draw.choice(False, True, True):  # the end of a residual block
        weights = draw.weights((image.shape[-1], 1, 1, image.shape[-1]))
        inputs = [image, weights, draw.bias(image.shape[-1], image, weights)]
        branch = Lite("CONV_2D", inputs, "Conv2DOptions", strideH=1, strideW=1).result(draw)
        layer = _binary(_BINARY[operator], image, branch)
    else:
        layer = _layer(draw, operator, image)
    x = layer.result(draw, is_output=True)
    reader = draw.choice("ADD", "MUL", "SUM", "MEAN")
    if reader in ("SUM", "MEAN"):
        return Lite(
            reader, [x, int32(draw.choice([1, 2], [1, 2, 3]))], "ReducerOptions", keepDims=True
        )
    return _binary(reader, x, draw.tensor(x.shape, constant=draw.flag()))


@case("Convolution2d", "Addition", **CHAIN)
def read_twice(draw: Draw) -> Recipe:
    x = _layer(draw, draw.case.operator, _image(draw)).result(draw)
    other = _activation(draw, x).result(draw) if draw.flag() else x
    return _binary(draw.choice("ADD", "MUL"), x, other)


@case("Maximum", **CHAIN)
def clamp(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4))
    quartiles = np.quantile(x.stored, [[0.25], [0.75]]).astype(x.stored.dtype)
    low, high = (Operand(limit, x.info.with_shape((1,)), constant=True) for limit in quartiles)
    raised = Lite("MAXIMUM", [x, low], gives=[x.info]).result(draw)
    return Lite("MINIMUM", [raised, high], gives=[x.info])


@case("Transpose", **CHAIN)
def two_transposes(draw: Draw) -> Recipe:
    """With an operator between them, they are moved past it to cancel."""
    x = _transpose(draw, draw.tensor(draw.shape(2, 4))).result(draw)
    between = draw.choice(None, "activation", "addition")
    if between == "activation":
        x = _activation(draw, x).result(draw)
    elif between == "addition":
        x = _binary("ADD", x, draw.tensor(draw.broadcastable(x.shape))).result(draw)
    return _transpose(draw, x)


@case("Reshape", **CHAIN)
def reshapes_around_a_layer(draw: Draw) -> Recipe:
    x = _image(draw)
    rows = Lite("RESHAPE", [x, int32([-1, x.shape[-1]])], gives=[x.info]).result(draw)
    y = _layer(draw, draw.choice("Addition", "FullyConnected"), rows).result(draw)
    return Lite("RESHAPE", [y, int32([x.shape[0], -1, y.shape[-1]])], gives=[y.info])


@case("Concat", **CHAIN)
def concatenation_of_results(draw: Draw) -> Recipe:
    """The layers before it may write straight into its output."""
    x = _image(draw)
    pieces = [Lite(name, [x], gives=[x.info]).result(draw) for name in ("RELU", "RELU6")]
    return Lite("CONCATENATION", pieces, "ConcatenationOptions", [x.info], axis=draw.axis(4))


@case("Splitter", **CHAIN)
def split_before_a_layer(draw: Draw) -> Recipe:
    """The layer after it may read straight from its input."""
    shape, axis = list(draw.shape(4)), draw.integer(0, 3)
    shape[axis] *= 2
    x = draw.tensor(shape)
    split = Lite("SPLIT", [int32(axis), x], "SplitOptions", [x.info] * 2, numSplits=2)
    first, second = split.results(draw)
    return _binary("SUB", first, second)

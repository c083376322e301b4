"""Reductions and normalizations."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from armdebug.audit.cases.elementwise import Bounds, with_special_values
from armdebug.audit.drawing import BYTES, NUMBERS, QUANTIZED, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Gives, Lite, Options, int32
from armdebug.audit.samples import Recipe, add_case, case
from armdebug.formats.sketch import Operand
from workloads import Quantization, TensorInfo
from workloads.tensor import Array, Shape


def reduce(builtin: str, bounds: Sequence[Bounds], draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(), *bounds[not draw.is_real])
    axes = draw.axes(x.rank)
    repeats = draw.choice(False, False, False, True) if draw.varied else not draw.plain
    listed = int32(axes + axes[:1] if repeats else axes)
    return Lite(builtin, [x, listed], "ReducerOptions", keepDims=draw.flag())


_ROWS: list[tuple[str, str, list[Bounds], Options]] = [
    ("MEAN", "Mean", [(), ()], {"whole": "int32", "native": QUANTIZED}),
    ("SUM", "ReduceSum", [(), ()], {"native": "qint8"}),
    ("REDUCE_PROD", "ReduceProd", [(0.9, 1.1), (1, 3)], {}),
    ("REDUCE_MAX", "ReduceMax", [(), ()], {"kinds": NUMBERS, "native": "qint8", "native_steps": 0}),
    ("REDUCE_MIN", "ReduceMin", [(), ()], {"kinds": NUMBERS, "native": "qint8", "native_steps": 0}),
    ("REDUCE_ANY", "ReduceMax", [(), ()], {"kinds": "bool"}),
    ("REDUCE_ALL", "ReduceMin", [(), ()], {"kinds": "bool"}),
]
for builtin, operator, bounds, traits in _ROWS:
    add_case(builtin, operator, partial(reduce, builtin, bounds), **traits)


def _onnx_reduce(draw: Draw, x: Operand) -> Recipe:
    axes, keep = draw.axes(x.rank), draw.flag()
    oracle = onnx_node(draw.case.operator, np.array(axes, np.int64), keepdims=keep)
    return Direct([x], oracle, axes=axes, keep_dims=keep)


@case("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp", whole="float32")
def onnx_reduce(draw: Draw) -> Recipe:
    low = 0.1 if draw.case.operator == "ReduceLogSum" else None
    return _onnx_reduce(draw, draw.tensor(draw.shape(1, 5), low))


@case("ReduceMax", "ReduceMin", kinds="float32")
def nan_wins(draw: Draw) -> Recipe:
    x = with_special_values(draw, draw.tensor(draw.shape(1, 3)))
    axis, oracle = draw.axis(x.rank), getattr(np, draw.case.operator[-3:].lower())
    return Direct([x], lambda x: oracle(x, axis), axes=[axis], propagate_nan=True)


@case("ArgMinMax", whole="int32", native=BYTES, native_steps=0)
def arg_min_max(draw: Draw) -> Recipe:
    x, builtin = draw.tensor(draw.shape(1, 5)), draw.choice("ARG_MAX", "ARG_MIN")
    name, code = draw.choice(("int32", 2), ("int64", 4))
    options = f"Arg{builtin[4:].title()}Options"
    return Lite(builtin, [x, int32([draw.axis(x.rank)])], options, [name], outputType=code)


@case("ArgMinMax", kinds="float32 int32", whole="int32")
def ties(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4), -2, 2)
    x.stored = np.asarray(np.rint(x.stored), x.stored.dtype)
    axis, function, keep, last = (
        draw.axis(x.rank),
        draw.choice("Max", "Min"),
        draw.flag(),
        draw.flag(),
    )
    oracle = onnx_node(f"Arg{function}", axis=axis, keepdims=keep, select_last_index=last)
    return Direct([x], oracle, function=function, axis=axis, keep_dims=keep, last=last)


@case("TopK")
def top_k(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 2 if draw.large else 5))
    k = int32(draw.integer(1, min(x.shape[-1], 20)))
    return Lite("TOPK_V2", [x, k], gives=[x.info if draw.is_quantized else None, "int32"])


@case("TopK", kinds="float32 int32", whole="int32")
def top_k_along_any_axis(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4), -3, 3)
    axis, largest = draw.axis(x.rank), draw.flag()
    k = draw.integer(1, min(x.shape[axis], 20))
    oracle = onnx_node("TopK", np.array([k], np.int64), outputs=2, axis=axis, largest=largest)
    function = "Max" if largest else "Min"
    return Direct([x], oracle, k=k, axis=axis, function=function, index_type="int64")


@case("CumSum")
def cumulative_sum(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    flags: Options = {"exclusive": draw.flag(), "reverse": draw.flag()}
    return Lite("CUMSUM", [x, int32(draw.axis(x.rank))], "CumsumOptions", **flags)


def _fixed(draw: Draw, scale: float, offsets: dict[str, int]) -> list[Gives]:
    """The output quantization that LiteRT insists on."""
    offset = offsets.get(draw.kind)
    return [None if offset is None else TensorInfo((), draw.kind[1:], Quantization(scale, offset))]


@case("Softmax", native=BYTES)
def softmax(draw: Draw) -> Recipe:
    x, gives = draw.tensor(draw.shape(1, 5)), _fixed(draw, 1 / 256, {"quint8": 0, "qint8": -128})
    return Lite("SOFTMAX", [x], "SoftmaxOptions", gives, beta=draw.choice(1.0, 0.5, 2.0))


@case("LogSoftmax", native=BYTES)
def log_softmax(draw: Draw) -> Recipe:
    gives = _fixed(draw, 1 / 16, {"quint8": 255, "qint8": 127})
    return Lite("LOG_SOFTMAX", [draw.tensor(draw.shape(1, 5))], gives=gives)


@case("Softmax", "LogSoftmax", kinds="float32")
def along_any_axis(draw: Draw) -> Recipe:
    x, beta = draw.tensor(draw.shape(1, 5)), draw.number(0.5, 2)
    axis = draw.axis(x.rank)
    node = onnx_node(draw.case.operator, axis=axis)
    return Direct([x], lambda x: node(x * beta), axis=axis, beta=beta)


@case("L2Normalization", native=BYTES)
def l2_normalization(draw: Draw) -> Recipe:
    gives = _fixed(draw, 1 / 128, {"quint8": 128, "qint8": 0})
    return Lite("L2_NORMALIZATION", [draw.tensor(draw.shape(1, 4))], "L2NormOptions", gives)


@case("L2Normalization", kinds="float32")
def l2_normalization_nchw(draw: Draw) -> Recipe:
    return Direct([draw.tensor(draw.shape(4))], onnx_node("LpNormalization", axis=1), layout="NCHW")


@case("Normalization")
def local_response(draw: Draw) -> Recipe:
    """LiteRT's reference kernel drops the last channel of each window. Its usual one is right."""
    options: Options = {"radius": draw.integer(0, 3), "bias": draw.number(1, 2)}
    options |= {"alpha": draw.number(0.01, 1), "beta": draw.number(0.4, 0.8)}
    builtin = "LOCAL_RESPONSE_NORMALIZATION"
    x = draw.tensor(draw.shape(4))
    model = Lite(builtin, [x], "LocalResponseNormalizationOptions", **options)
    model.kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    return model


@case("Normalization", kinds="float32")
def across_channels_nchw(draw: Draw) -> Recipe:
    size, x = draw.choice(1, 3, 5), draw.tensor(draw.shape(4))
    oracle = onnx_node("LRN", size=size, alpha=0.25 * size, beta=0.75, bias=2.0)
    return Direct([x], oracle, size=size, alpha=0.25, beta=0.75, k=2, layout="NCHW")


def in_layout(draw: Draw, oracle: Callable[..., Any]) -> tuple[str, Callable[..., Any]]:
    """A layout, and for that layout an oracle that knows only NCHW."""
    if draw.flag():
        return "NCHW", oracle
    return "NHWC", lambda x, *rest: np.moveaxis(oracle(np.moveaxis(x, -1, 1), *rest)[0], 1, -1)


@case("Normalization", kinds="float32 qint8")
def within_channels(draw: Draw) -> Recipe:
    size = draw.choice(1, 3, 5)
    mean = onnx_node(
        "AveragePool", kernel_shape=[size] * 2, pads=[size // 2] * 4, count_include_pad=1
    )
    layout, oracle = in_layout(draw, lambda x: [x / (2 + 0.25 * size**2 * mean(x * x)[0]) ** 0.75])
    fields: Options = {"size": size, "alpha": 0.25, "beta": 0.75, "k": 2, "within_channel": True}
    return Direct([draw.tensor(draw.shape(4))], oracle, layout=layout, **fields)


def _per_channel(draw: Draw, x: Operand, layout: str, *bounds: float) -> Operand:
    return draw.tensor((x.shape[1 if layout == "NCHW" else -1],), *bounds, constant=True)


@case("BatchNormalization")
def batch_normalization(draw: Draw) -> Recipe:
    node = onnx_node("BatchNormalization", epsilon=0.01)
    layout, oracle = in_layout(draw, lambda x, m, v, beta, gamma: node(x, gamma, beta, m, v))
    x = draw.tensor(draw.shape(2, 5))
    parameters = [_per_channel(draw, x, layout, *bounds) for bounds in ((), (0.5, 4), (), ())]
    return Direct([x, *parameters], oracle, epsilon=0.01, layout=layout)


@case("InstanceNormalization")
def instance_normalization(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(3, 5))
    size = 2 if x.shape[1] % 2 == x.shape[-1] % 2 == 0 and draw.flag() else 1

    def by_hand(x: Array, gamma: Array, beta: Array) -> Any:
        groups = x.reshape(len(x), x.shape[1] // size, -1)
        standard = _standardized(groups, -1, 0.01).reshape(x.shape)
        return [(standard.swapaxes(1, -1) * gamma + beta).swapaxes(1, -1)]

    layout, oracle = in_layout(draw, by_hand)
    inputs = [x, _per_channel(draw, x, layout), _per_channel(draw, x, layout)]
    return Direct(inputs, oracle, epsilon=0.01, group_size=size, layout=layout)


@case("InstanceNormalization", kinds="float32")
def without_parameters(draw: Draw) -> Recipe:
    layout, oracle = in_layout(draw, lambda x: [_standardized(x, (2, 3), 0.01)])
    return Direct([draw.tensor(draw.shape(4))], oracle, epsilon=0.01, layout=layout)


def _standardized(x: Array, axis: int | Shape, epsilon: float) -> Any:
    x = x.astype(float)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


@case("LayerNormalization")
def layer_normalization(draw: Draw) -> Recipe:
    x, statistics = draw.tensor(draw.shape(1, 5)), draw.flag()
    axis = -1 if draw.large else draw.axis(x.rank)
    parameters = [draw.tensor(x.shape[axis:], constant=True) for _ in range(draw.integer(1, 2))]
    oracle = onnx_node("LayerNormalization", outputs=1 + 2 * statistics, axis=axis, epsilon=0.1)
    return Direct([x, *parameters], oracle, axis=axis, epsilon=0.1, statistics=statistics)


@case("LayerNormalization", kinds="float32")
def root_mean_square(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    oracle = onnx_node("RMSNormalization", np.ones(x.shape[-1], np.float32), opset=23)
    return Direct([x], oracle, centered=False)


@case("MeanStdDevNormalization")
def mean_std_dev(draw: Draw) -> Recipe:
    x, epsilon = draw.tensor(draw.shape(1, 2)), math.ldexp(1, draw.integer(-8, -2))
    return Direct([x], lambda x: _standardized(x, -1, epsilon), epsilon=epsilon)

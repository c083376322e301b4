"""TFLite's reductions and normalizations."""

from collections.abc import Sequence
from functools import partial

from armdebug.formats.tflite.operation import Operation, Row, plain
from armdebug.graph.network import Slot


def reduction(operator: str, prefix: str = "Reduce") -> Row:
    def build(op: Operation) -> Slot:
        x = op.input(0)
        axes = op.integers(1) if x.info.rank else ()  # LiteRT ignores the axes of a scalar
        return op.add(operator, x, axes=axes, keep_dims=op.options.keepDims)

    return Row(prefix, build, "ReducerOptions")


def arg_min_max(function: str, op: Operation) -> Slot:
    return op.add("ArgMinMax", op.input(0), function=function, axis=op.integer(1))


def top_k(op: Operation) -> Sequence[Slot]:
    index_type = op.output_infos[-1].dtype
    return op.add_layer("TopK", op.input(0), k=op.integer(1), index_type=index_type).outputs


def cumulative_sum(op: Operation) -> Slot:
    flags = {"exclusive": op.options.exclusive, "reverse": op.options.reverse}
    return op.add("CumSum", op.input(0), axis=op.integer(1), **flags)


def softmax(op: Operation) -> Slot:
    return plain("Softmax", op, beta=op.options.beta)


def l2_normalization(op: Operation) -> Slot:
    return op.activated(plain("L2Normalization", op))


def local_response_normalization(op: Operation) -> Slot:
    options = op.options
    size = 2 * options.radius + 1
    return plain(
        "Normalization", op, size=size, k=options.bias, alpha=options.alpha, beta=options.beta
    )


ROWS = {
    "MEAN": reduction("Mean", "Mean"),
    "SUM": reduction("ReduceSum"),
    "REDUCE_PROD": reduction("ReduceProd"),
    "REDUCE_MAX": reduction("ReduceMax"),
    "REDUCE_MIN": reduction("ReduceMin"),
    "REDUCE_ANY": reduction("ReduceMax"),
    "REDUCE_ALL": reduction("ReduceMin"),
    "ARG_MAX": Row("ArgMax", partial(arg_min_max, "Max")),
    "ARG_MIN": Row("ArgMin", partial(arg_min_max, "Min")),
    "TOPK_V2": Row("TopKV2", top_k),
    "CUMSUM": Row("CumSum", cumulative_sum, "CumsumOptions"),
    "SOFTMAX": Row("Softmax", softmax, "SoftmaxOptions"),
    "LOG_SOFTMAX": Row("LogSoftmax", partial(plain, "LogSoftmax")),
    "L2_NORMALIZATION": Row("L2Normalization", l2_normalization, "L2NormOptions"),
    "LOCAL_RESPONSE_NORMALIZATION": Row(
        "LRN", local_response_normalization, "LocalResponseNormalizationOptions"
    ),
}

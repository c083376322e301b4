"""The known defects of LiteRT and of TFLite Micro. docs/defects.md is made from them."""

from functools import partial

from armdebug.graph.conditions import QUANTIZED, Between, one_of
from armdebug.graph.facts import Aspect, Fact, Option
from armdebug.runtimes.known import KnownDefect

_on_gpu = partial(KnownDefect, "LiteRT 2.5's GPU accelerator")
_in_micro = partial(KnownDefect, "TFLite Micro of 2026-10-23")
_ON_CPU = "Run this layer on the CPU."
_IN_FLOAT = "Keep this layer in float32."
_INT8 = one_of(Fact.TYPE, "qint8")

GPU_DEFECTS = (
    _on_gpu(
        "Pad",
        (one_of(Fact.RANK, 3),),
        "The output is shifted, or holds zeros.",
        "Reshape to rank 4 around it.",
    ),
    _on_gpu(
        "Addition",
        (one_of(Fact.IS_OUTPUT_AND_READ, True),),
        "Where it ends a residual block and a Mean or a Sum reads it, the output is wrong.",
        "Make a copy of the tensor the output, and not the tensor itself.",
    ),
    _on_gpu(
        "TransposeConvolution2d",
        (one_of(Fact.ACTIVATION, "ReLu", "BoundedReLu"),),
        "The activation is ignored.",
        "Make the activation an operator of its own.",
    ),
    _on_gpu(
        "Convolution2d",
        (_INT8, Between(Option("stride", Aspect.LARGEST), low=2)),
        "With a 1x1 kernel, the stride is ignored.",
        "Take the stride with a slice or a pool before the layer.",
    ),
    _on_gpu(
        "Division Maximum Subtraction",
        (QUANTIZED, one_of(Fact.RANKS_DIFFER, True), one_of(Fact.CONSTANT, "")),
        "The output holds one operand.",
        "Give both inputs one rank.",
    ),
    _on_gpu(
        "CumSum",
        (one_of(Option("exclusive"), True),),
        "`exclusive` is ignored.",
        "Subtract the input from the inclusive sum.",
    ),
    _on_gpu("CumSum", (one_of(Option("reverse"), True),), "The sums are wrong.", _ON_CPU),
    _on_gpu("FullyConnected", (_INT8,), "At some shapes, values are far off.", _IN_FLOAT),
    _on_gpu(
        "Gather",
        (_INT8, one_of(Fact.FORM, "EMBEDDING_LOOKUP")),
        "Values are far off.",
        "Keep the table in float32.",
    ),
    _on_gpu(
        "Select",
        (one_of(Fact.RANK, 3), one_of(Fact.RANKS_DIFFER, True)),
        "The condition is broadcast along the wrong axis.",
        "Give the condition the rank of the other inputs.",
    ),
    _on_gpu("Softmax", (QUANTIZED, one_of(Fact.RANK, 1)), "Values are far off.", _ON_CPU),
    _on_gpu(
        "Splitter",
        (one_of(Fact.TYPE, "float32"), one_of(Fact.BEFORE, "SUB")),
        "Where one operator reads both parts, its output is all 0.",
        _ON_CPU,
    ),
    _on_gpu("TopK", (), "At many shapes the values are wrong, or the runtime crashes.", _ON_CPU),
    _on_gpu(
        "CumSum",
        (one_of(Option("axis", Aspect.HAS_NEGATIVE), True),),
        "It crashes with SIGILL.",
        "Count the axis from the front.",
        crashes=True,
    ),
    _on_gpu(
        "RightShift",
        (one_of(Fact.TYPE, "uint8"), one_of(Fact.CONSTANT, "first", "second")),
        "It crashes with SIGSEGV.",
        _ON_CPU,
        crashes=True,
    ),
)

MICRO_DEFECTS = (
    _in_micro(
        "Activation",
        (_INT8, one_of(Fact.FORM, "RELU6"), one_of(Fact.REQUANTIZES, True)),
        "Values are far off.",
        "Give the output the input's quantization, or fuse the ReLU6 into the layer before.",
    ),
    _in_micro(
        "Dequantize",
        (one_of(Fact.PER_CHANNEL, True),),
        "The first channel's scale is used for every channel.",
        "Give the tensor one scale.",
    ),
    _in_micro(
        "Division",
        (_INT8,),
        "Some quotients are far off: one near 0 can come out as the largest value.",
        _IN_FLOAT,
    ),
    _in_micro(
        "Greater",
        (one_of(Fact.TYPE, "qint16"),),
        "The output is all false.",
        "Compare in float32 or int8.",
    ),
    _in_micro(
        "SpaceToBatchNd",
        (_INT8, Between(Option("padding", Aspect.LARGEST), low=1)),
        "The padding has the wrong value.",
        "Pad with an operator of its own first.",
    ),
    _in_micro(
        "Equal GreaterOrEqual NotEqual",
        (_INT8, Between(Fact.SCALE, low=1)),
        "It aborts.",
        "Compare in float32.",
        crashes=True,
    ),
)

"""The known defects of Arm NN. docs/defects.md is made from them."""

from functools import partial

from armdebug.graph.conditions import QUANTIZED, Between, one_of
from armdebug.graph.facts import Aspect, Fact, Option
from armdebug.runtimes.known import KnownDefect

_in_23_08 = partial(KnownDefect, "Arm NN 23.08")
_ACCELERATORS, _CPUACC, _CPUREF = ("CpuAcc", "GpuAcc"), ("CpuAcc",), ("CpuRef",)
_ON_CPUREF = "Run this layer on CpuRef."
_INT32 = one_of(Fact.TYPE, "int32")

#: Those of the TFLite parser, which the delegates do not use.
PARSER_DEFECTS = (
    _in_23_08(
        "Resize",
        (one_of(Option("coordinates"), "half_pixel", "tf_half_pixel_for_nn"),),
        "The parser ignores `half_pixel_centers`. MoveNet has this.",
        "Export the model without `half_pixel_centers`, or run this layer outside Arm NN.",
    ),
    _in_23_08(
        "Resize",
        (
            one_of(Option("method"), "NearestNeighbor"),
            one_of(Option("coordinates"), "align_corners"),
        ),
        "The parser ignores `align_corners`.",
        "Export the model without `align_corners`, or run this layer outside Arm NN.",
    ),
    _in_23_08(
        "TransposeConvolution2d",
        (one_of(Fact.ACTIVATION, "ReLu", "BoundedReLu"),),
        "The parser drops the activation, which then has no record.",
        "Make the activation an operator of its own.",
    ),
    _in_23_08(
        "TransposeConvolution2d",
        (Between(Option("output_padding", Aspect.LARGEST), low=1),),
        "The output has rows or columns that no input reaches. It is shifted or all 0, "
        "or an assertion aborts.",
        "Ask for the output that the input fills, and pad that.",
    ),
    _in_23_08(
        "Pad",
        (QUANTIZED, one_of(Fact.FORM, "PADV2")),
        "The padding has the wrong value.",
        "Pad in float32, or concatenate a constant.",
    ),
    _in_23_08(
        "FloorDiv",
        (_INT32,),
        "It truncates, so a negative quotient is one too high.",
        "Divide in float32, or keep both inputs positive.",
    ),
    _in_23_08(
        "UnidirectionalSequenceLstm",
        (),
        "The parser fills the first state from stray memory. In floats that is mostly too small "
        "to matter, and passes below 6e-8. In int8 it changes the result.",
        "Unroll the LSTM when you convert the model, or run it outside Arm NN.",
    ),
    _in_23_08(
        "DetectionPostProcess",
        (one_of(Option("regular_nms"), True),),
        "With no `detections_per_class` in the file, it keeps too few boxes.",
        "Write `detections_per_class` into the model.",
    ),
    _in_23_08(
        "Stack",
        (one_of(Option("axis", Aspect.HAS_NEGATIVE), True),),
        "An assertion aborts.",
        "Count the axis from the front.",
        crashes=True,
    ),
    _in_23_08(
        "ArgMinMax Cast",
        (one_of(Fact.OUTPUT_TYPE, "int64"),),
        "An assertion aborts.",
        "Ask for int32.",
        crashes=True,
    ),
)

KERNEL_DEFECTS = (
    _in_23_08(
        "Convolution2d",
        (Between(Option("groups"), low=2),),
        "Every value is wrong, at times NaN. The other backends fall back to this.",
        "Split the channels, convolve each group, and concatenate.",
        _CPUREF,
    ),
    _in_23_08(
        "Pad",
        (one_of(Fact.RANK, 5),),
        "The output is all padding. CpuAcc falls back to this.",
        "Reshape to rank 4 around it.",
        _CPUREF,
    ),
    _in_23_08(
        "Cast",
        (one_of(Fact.OUTPUT_TYPE, "int16"),),
        "It rounds a float, where it should truncate.",
        "Make the values whole before the cast.",
        _CPUREF,
    ),
    _in_23_08(
        "Normalization",
        (QUANTIZED,),
        "Nearly every value is wrong. LiteRT has only a float kernel, which confirms this.",
        "Keep this layer in float32.",
        _CPUREF,
    ),
    _in_23_08(
        "Dequantize",
        (one_of(Fact.PER_CHANNEL, True),),
        "Most values are wrong: the channels do not get their own scales. Where the tensor is "
        "the model's input, ExecuteNetwork aborts on an assertion first.",
        "Give the tensor one scale.",
        _ACCELERATORS,
    ),
    _in_23_08(
        "GatherNd",
        (),
        "It gathers the wrong values, often zeros. MoveNet has this.",
        _ON_CPUREF,
        _ACCELERATORS,
    ),
    _in_23_08(
        "Addition Subtraction",
        (_INT32,),
        "A result that overflows saturates, where LiteRT's wraps.",
        "Keep the values within int32.",
        _ACCELERATORS,
    ),
    _in_23_08(
        "ReduceSum",
        (_INT32,),
        "A sum that overflows saturates, where LiteRT's wraps.",
        "Keep the values within int32.",
    ),
    _in_23_08(
        "Mean",
        (QUANTIZED, Between(Fact.AXIS_COUNT, low=2)),
        "The partial means are stored at the output's scale, and saturate. "
        "TensorFlow 2's MobileNetV2 was 24 steps off.",
        "Give the output the input's quantization, or use an average pool.",
        _CPUACC,
    ),
    _in_23_08(
        "ReduceProd ReduceSum",
        (QUANTIZED,),
        "Values are wrong where the output has its own scale. "
        "Over several axes, an assertion aborts.",
        _ON_CPUREF,
        _CPUACC,
    ),
    _in_23_08(
        "Softmax",
        (one_of(Fact.TYPE, "qint8"),),
        "An input more than 128 steps below the largest counts as if it were 128 below. "
        "With 1,001 classes, MobileNetV2's top score was 22 steps low.",
        _ON_CPUREF,
        _CPUACC,
    ),
    _in_23_08(
        "DepthwiseConvolution2d",
        (QUANTIZED, one_of(Fact.BEFORE, "HARD_SWISH", "LEAKY_RELU")),
        "The activation is fused in, and runs as a ReLU.",
        "Give the activation's output another scale than its input, so that it is not fused.",
        _CPUACC,
    ),
    _in_23_08(
        "Pad",
        (one_of(Fact.RANK, 5),),
        "Values land in the wrong place along the first axis, or are left as padding.",
        "Reshape to rank 4 around it.",
        ("GpuAcc",),
    ),
    _in_23_08(
        "Splitter",
        (one_of(Option("sizes", Aspect.HAS_ZERO), True),),
        "The part after the empty one is shifted.",
        "Leave the empty part out.",
        ("GpuAcc",),
    ),
    _in_23_08(
        "Mean ReduceMax ReduceMin ReduceProd ReduceSum",
        (one_of(Fact.RANK, 5),),
        "An assertion aborts.",
        "Reshape to rank 4 around it.",
        crashes=True,
    ),
)

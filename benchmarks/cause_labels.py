"""The right causes of real defects, by runtime and operator. They are model-labelled.

Each was judged from the defect's reproducer. An empty list means that no cause that armdebug knows
is the right one, so that any is wrong.
"""

from armdebug.compare.explain.causes import (
    Activation,
    Input,
    Memory,
    Operand,
    Option,
    Overflow,
    Scale,
)

LABELS = {
    ("armnn-CpuAcc", "DepthwiseConvolution2d"): [Activation.WRONG, Activation.OPTION_WRONG],
    ("armnn-CpuAcc", "Dequantize"): [Scale.WRONG_AXIS, Scale.FIRST],
    ("armnn-CpuAcc", "GatherNd"): [Operand.INDICES_MISREAD],
    ("armnn-CpuAcc", "Mean"): [Overflow.PARTIAL_RESULTS],
    ("armnn-CpuAcc", "Pad"): [Option.VALUE_UNQUANTIZED],
    ("armnn-CpuAcc", "ReduceProd"): [Scale.OUTPUT_AS_INPUT],
    ("armnn-CpuAcc", "ReduceSum"): [Scale.OUTPUT_AS_INPUT],
    ("armnn-CpuAcc", "Resize"): [Option.IGNORED],
    ("armnn-CpuAcc", "TransposeConvolution2d"): [Activation.FUSED_IGNORED],
    ("armnn-CpuAcc", "UnidirectionalSequenceLstm"): [Memory.STATE_NOT_CLEARED],
    ("tflite-micro", "Dequantize"): [Scale.FIRST],
    ("tflite-micro", "Division"): [Input.SMALL_RESULTS],
    ("tflite-micro", "Greater"): [],
    ("tflite-micro", "SpaceToBatchNd"): [Option.PADDING_STORED_ZERO],
}

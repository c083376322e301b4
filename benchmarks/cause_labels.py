"""The right causes of real defects, by runtime and operator. They are model-labelled.

Each was judged from the defect's reproducer. An empty list means that no cause that armdebug knows
is the right one, so that any is wrong.
"""

from armdebug.compare.explain.causes import (
    Activation,
    Input,
    InputRounding,
    Lanes,
    Memory,
    Operand,
    Option,
    Overflow,
    Places,
    Saturation,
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
    ("armnn-CpuAcc", "Addition"): [Saturation.SATURATES],
    ("armnn-CpuAcc", "Softmax"): [Overflow.DIFFERENCE],
    ("armnn-CpuRef", "Cast"): [InputRounding.NEAREST, InputRounding.TIES_AWAY],
    ("armnn-CpuRef", "Convolution2d"): [Option.IGNORED],
    ("armnn-CpuRef", "DetectionPostProcess"): [Option.WRONG],
    ("armnn-CpuRef", "FloorDiv"): [Option.OTHER_OPERATOR],
    ("armnn-CpuRef", "Normalization"): [Scale.OUTPUT_AS_INPUT],
    ("armnn-CpuRef", "Pad"): [Memory.UNWRITTEN],
    ("armnn-GpuAcc", "Splitter"): [Places.SHIFTED],
    ("litert-gpu", "Addition"): [Memory.OPERAND],
    ("litert-gpu", "Convolution2d"): [Option.IGNORED],
    ("litert-gpu", "CumSum"): [Option.IGNORED],
    ("litert-gpu", "Division"): [Memory.OPERAND],
    ("litert-gpu", "FullyConnected"): [Places.INTERLEAVED, Operand.TAKEN_AS],
    ("litert-gpu", "Gather"): [],
    ("litert-gpu", "Maximum"): [Memory.OPERAND],
    ("litert-gpu", "Pad"): [Places.SHIFTED],
    ("litert-gpu", "Select"): [Operand.TAKEN_AS],
    ("litert-gpu", "Softmax"): [Option.AXIS_OF_ONE],
    ("litert-gpu", "Splitter"): [Operand.REPEATED],
    ("litert-gpu", "Subtraction"): [Memory.OPERAND],
    ("litert-gpu", "TopK"): [Lanes.SHORT_ROWS],
    ("litert-gpu", "TransposeConvolution2d"): [Activation.FUSED_IGNORED],
    ("tflite-micro", "Dequantize"): [Scale.FIRST],
    ("tflite-micro", "Division"): [Input.SMALL_RESULTS],
    ("tflite-micro", "Greater"): [],
    ("tflite-micro", "SpaceToBatchNd"): [Option.PADDING_STORED_ZERO],
}

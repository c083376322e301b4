"""What ONNX Runtime can tell of a model's tensors."""

import re
from collections.abc import Iterable

import onnx
from onnx import helper

_FATAL_ONLY = 4


def add_outputs(model: onnx.ModelProto, tensors: Iterable[str]) -> None:
    """They have no type, as ONNX Runtime works it out."""
    at_hand = {"", *(value.name for value in model.graph.output)}
    for name in dict.fromkeys(name for name in tensors if name not in at_hand):
        model.graph.output.add(name=name)


def output_types(model: onnx.ModelProto, tensors: Iterable[str]) -> dict[str, onnx.TypeProto]:
    """The types of those that are tensors. It shows a scalar as it does an unknown shape.

    What ONNX Runtime refuses comes out as a `ValueError`.
    """
    import onnxruntime

    add_outputs(model, tensors)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # its exceptions share no other base
        raise ValueError(str(error)) from None
    return {
        output.name: helper.make_tensor_type_proto(
            onnx.TensorProto.DataType.Value(element[1].upper()), output.shape or None
        )
        for output in session.get_outputs()
        if (element := re.fullmatch(r"tensor\((\w+)\)", output.type))
    }

"""The defects of Arm NN 23.08 that docs/armnn.md lists, and LiteRT's word on a layer."""

import tempfile
from pathlib import Path

import numpy as np

from armdebug.formats.format import format_named
from tests.support.oracles import litert_outputs


def _is_quantized(layer):
    return layer.input_infos[0].quantization is not None


def _gives(dtype):
    return lambda layer: layer.outputs[0].info.dtype == dtype


def _has_several_axes(layer):
    return len(layer.descriptor.axes_of(layer.input_infos[0])) > 1


#: For each row of that table, the kinds of operator and which of their layers it may strike.
DEFECTS = {
    "Add, Sub and Sum, int32": ("ADD SUB SUM", _gives("int32")),
    "Cast from float to int16": ("CAST", _gives("int16")),
    "Conv2D in groups": ("CONV_2D", lambda x: x.descriptor.groups > 1),
    "Dequantize with a scale per channel": (
        "DEQUANTIZE",
        lambda x: x.input_infos[0].quantization.axis is not None,
    ),
    "DetectionPostProcess": (
        "TFLite_Detection_PostProcess CUSTOM",
        lambda x: x.descriptor.regular_nms,
    ),
    "FloorDiv, int32": ("FLOOR_DIV", _gives("int32")),
    "GatherNd": ("GATHER_ND", lambda x: True),
    "LocalResponseNormalization, quantized": ("LOCAL_RESPONSE_NORMALIZATION", _is_quantized),
    "LSTM's first state": ("UNIDIRECTIONAL_SEQUENCE_LSTM", lambda x: True),
    "Mean, quantized": ("MEAN", lambda x: _is_quantized(x) and _has_several_axes(x)),
    "Pad at rank 5": ("PAD PADV2", lambda x: x.input_infos[0].rank == 5),
    "PadV2, quantized": ("PADV2", _is_quantized),
    "ReduceProd and Sum, quantized": ("REDUCE_PROD SUM", _is_quantized),
    "Resize": (
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        lambda x: x.descriptor.coordinates != "asymmetric",
    ),
    "Softmax, int8": ("SOFTMAX", lambda x: x.input_infos[0].dtype == "int8"),
    "SplitV with an empty part": ("SPLIT_V", lambda x: 0 in x.descriptor.sizes),
    "TransposeConv with an activation": ("TRANSPOSE_CONV", lambda x: x.outputs[0].tensor is None),
    "TransposeConv with spare rows": ("TRANSPOSE_CONV", lambda x: any(x.descriptor.output_padding)),
}


def defect_of(report, fault):
    """The listed defect that a fault may be, or None."""
    layer = fault.row.layer
    if layer and layer.is_constant:
        readers = (x for x in report.network.layers if layer.outputs[0] in x.inputs)
        layer = next((x for x in readers if x.operator.stateful), None)
    if layer is None or layer.node is None:
        return None
    fitting = (
        name
        for name, (kinds, applies) in DEFECTS.items()
        if layer.node.kind in kinds.split() and applies(layer)
    )
    return next(fitting, None)


def litert_confirms(report, fault):
    """Whether LiteRT's reference kernel for the layer is far nearer to us than to the device.

    None if it cannot run the layer, or cannot be given the device's state.
    """
    if not fault.read_evidence or fault.row.is_constant or fault.row.layer.operator.stateful:
        return None
    evidence = fault.read_evidence()
    nodes = {layer.node for layer in evidence.layers if layer.node}
    content, slots = format_named("tflite").excerpt(report.network, nodes, evidence.output)
    inputs = [evidence.inputs[s].astype(s.info.dtype.numpy).reshape(s.info.shape) for s in slots]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "layer.tflite").write_bytes(content)
        try:
            (theirs,) = litert_outputs(Path(folder, "layer.tflite"), inputs)
        except (RuntimeError, ValueError):
            return None
    ours, device = (
        np.abs(np.float64(x).ravel() - theirs.ravel()).max()
        for x in (evidence.expected, evidence.actual)
    )
    return not device <= 2 * ours

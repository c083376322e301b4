"""Changes that keep a model's meaning, and make ONNX Runtime compute exactly that."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from armdebug.formats.onnx.file import OnnxFile, array_of, kind_of
from workloads.tensor import DataType

#: For each product of bytes, the places of the weights and of their zero point among its inputs.
_WEIGHTS = {
    "MatMulInteger": (1, 3),
    "ConvInteger": (1, 3),
    "QLinearMatMul": (3, 5),
    "QLinearConv": (3, 5),
    "com.microsoft.QGemm": (3, 5),
}


def round_halves(file: OnnxFile, dtypes: Mapping[str, DataType]) -> None:
    """Pass each float16 tensor through an Identity, which must be among the outputs.

    Otherwise the next node reads the float32 values that it was rounded from, which no dump holds.
    """
    graph = file.model.graph
    for node in list(graph.node):
        for position, name in enumerate(node.output):
            if dtypes.get(name) is DataType.FLOAT16:
                node.output[position] = unrounded = f"{name}:unrounded"
                graph.node.append(helper.make_node("Identity", [unrounded], [name]))


def unsign_weights(file: OnnxFile, dtypes: Mapping[str, DataType]) -> None:
    """Add 128 to int8 weights and to their zero points, where they meet uint8 values.

    On x86 without VNNI, ONNX Runtime adds pairs of such mixed products in 16 bits, which saturate.
    """
    graph = file.model.graph
    for number, node in enumerate(graph.node):
        places = _WEIGHTS.get(kind_of(node))
        if not places or dtypes.get(next(iter(node.input), "")) is not DataType.UINT8:
            continue
        names = [*node.input, *[""] * (max(places) + 1 - len(node.input))]
        zero = numpy_helper.from_array(np.zeros((), np.int8))
        tensors = [file.initializers.get(names[n]) if names[n] else zero for n in places]
        if all(getattr(tensor, "data_type", None) == TensorProto.INT8 for tensor in tensors):
            for place, tensor in zip(places, filter(None, tensors), strict=True):
                names[place] = f"{names[place]}:unsigned:{number}"
                shifted = np.asarray(array_of(tensor).view(np.uint8) ^ 128)
                graph.initializer.append(numpy_helper.from_array(shifted, names[place]))
            node.input[:] = names

"""A model loaded in ONNX Runtime, with every node run as it stands."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import onnx
from onnx import helper

from workloads.tensor import Array

_FATAL_ONLY = 4


def add_outputs(model: onnx.ModelProto, tensors: Iterable[str]) -> None:
    """They have no type, as ONNX Runtime works it out."""
    at_hand = {"", *(value.name for value in model.graph.output)}
    for name in dict.fromkeys(name for name in tensors if name not in at_hand):
        model.graph.output.add(name=name)


class Session:
    """For models of a node or a few. What ONNX Runtime refuses comes out as a `ValueError`."""

    def __init__(self, model: onnx.ModelProto, tensors: Iterable[str]):
        """The `tensors` named are added to the model's outputs."""
        import onnxruntime

        add_outputs(model, tensors)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = 1  # a network may hold hundreds of sessions
        with _refusals():
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        names = [output.name for output in self._session.get_outputs()]
        with _refusals():
            return dict(zip(names, self._session.run(names, inputs), strict=True))

    def output_types(self) -> dict[str, onnx.TypeProto]:
        """Those of the outputs that are tensors. It shows a scalar as it does an unknown shape."""
        return {
            output.name: helper.make_tensor_type_proto(
                onnx.TensorProto.DataType.Value(element[1].upper()), output.shape or None
            )
            for output in self._session.get_outputs()
            if (element := re.fullmatch(r"tensor\((\w+)\)", output.type))
        }


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its exceptions share no other base
        words = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))
        raise ValueError(" ".join(words.split())) from None

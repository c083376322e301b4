"""A model loaded in ONNX Runtime, with every node run as it stands."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import onnx
from onnx import helper

from workloads.tensor import Array

_FATAL_ONLY = 4


class Session:
    """What ONNX Runtime refuses comes out as a `ValueError`."""

    def __init__(self, model: onnx.ModelProto, tensors: Iterable[str]):
        """The `tensors` named are added to the model's outputs."""
        import onnxruntime

        at_hand = {"", *(value.name for value in model.graph.output)}
        for name in dict.fromkeys(name for name in tensors if name not in at_hand):
            model.graph.output.add(name=name)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        # Idle threads would otherwise spin on the cores that write the dump.
        options.add_session_config_entry("session.force_spinning_stop", "1")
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
        raise ValueError(re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))) from None

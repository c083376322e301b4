"""Expected values from outside our code: LiteRT's reference kernels, and ONNX Runtime."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.formats.format import format_named
from armdebug.formats.sketch import Operand, Operation, Sketch
from armdebug.graph.network import Network
from workloads.tensor import Array, TensorInfo


def litert_outputs(
    model: Path | bytes, *inferences: Sequence[Array], kernels: str = "BUILTIN_REF"
) -> list[Array]:
    """What LiteRT's reference kernels give for the last of the lists of inputs, run in turn."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    interpreter = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType[kernels]
    )
    interpreter.allocate_tensors()
    for arrays in inferences:
        for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
    return [
        interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()
    ]


def onnxruntime_outputs(model: bytes, inputs: Sequence[Array] = ()) -> list[Array]:
    """What ONNX Runtime gives when it runs every node as it stands."""
    import onnx
    import onnxruntime

    parsed = onnx.load_from_string(model)
    for output in parsed.graph.output:  # a sketch may not know them yet
        output.ClearField("type")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(parsed.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


@np.errstate(all="ignore")
def evaluated_outputs(model: bytes, inputs: Sequence[Array]) -> list[Array]:
    """What the evaluator in the `onnx` package gives. It is written in NumPy."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model)
    outputs = evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))
    return [np.asarray(output) for output in outputs]


@dataclass(frozen=True)
class OnnxNode:
    """One ONNX operator, as a function of its first inputs."""

    kind: str
    #: The rest of its inputs, with `None` for one that is left out.
    constants: Sequence[Any]
    outputs: int
    opset: int
    attributes: Mapping[str, Any]

    def operation(self, inputs: Sequence[Operand | None], results: Sequence[Operand]) -> Operation:
        rest = _constants(self.constants)
        return Operation(self.kind, [*inputs, *rest], results, self.attributes, version=self.opset)

    def __call__(self, *arrays: Array | None) -> list[Array]:
        results = [Operand(np.empty(0, np.float32), TensorInfo(())) for _ in range(self.outputs)]
        sketch = Sketch([self.operation(_constants(arrays), results)], results)
        return onnxruntime_outputs(format_named("onnx").write(sketch))


def _constants(arrays: Sequence[Any]) -> list[Operand | None]:
    return [None if x is None else Operand.of(np.asarray(x)) for x in arrays]


def onnx_node(
    kind: str, *constants: Any, outputs: int = 1, opset: int = 21, **attributes: Any
) -> OnnxNode:
    return OnnxNode(kind, constants, outputs, opset, attributes)


def random_inputs(network: Network, seed: int = 0) -> list[Array]:
    """Floats in [0, 1) and integers over all their range, for each of the network's inputs."""
    rng = np.random.default_rng(seed)
    infos = [slot.info for slot in network.inputs.values()]
    return [
        rng.random(info.shape).astype(info.dtype.numpy)
        if info.dtype.is_float
        else rng.integers(*info.dtype.limits, info.shape, info.dtype.numpy, endpoint=True)
        for info in infos
    ]

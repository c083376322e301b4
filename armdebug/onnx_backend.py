"""An `onnx.backend` adapter. The device "CPU" is CpuRef, and "CUDA" is GpuAcc, on any driver.

>>> from armdebug import onnx_backend
>>> outputs = onnx_backend.prepare(onnx.load("model.onnx"), "CPU").run([x])
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep

import workloads
from armdebug.formats.onnx.file import OnnxFile
from armdebug.formats.onnx.reader import draft
from armdebug.formats.onnx.writing import type_proto
from armdebug.formats.refusals import ModelError
from armdebug.formats.request import Request
from armdebug.graph.network import INPUT, Inference, Network, Slot
from armdebug.run.runtime import Runtime
from armdebug.runtimes.executor import Inputs
from workloads.errors import Error, require
from workloads.tensor import Array, TensorInfo

_BACKENDS = {"CPU": "CpuRef", "CUDA": "GpuAcc"}


class Prepared(BackendRep):
    """Reads the model anew for each run, when the inputs' shapes and values are known."""

    def __init__(self, model: onnx.ModelProto, backend: str):
        self._content, self._backend = model.SerializeToString(), backend

    def run(self, inputs: Inputs, **options: Any) -> tuple[Array, ...]:
        file = OnnxFile(self._content)
        names = [value.name for value in file.inputs]
        if not isinstance(inputs, Mapping):
            arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
            require(len(arrays) == len(names), f"expected the inputs {names}, got {len(arrays)}")
            inputs = dict(zip(names, arrays, strict=True))
        require(inputs.keys() == set(names), f"expected the inputs {names}, got {list(inputs)}")
        network = _network(file, inputs)
        runtime = Runtime(network, self._backend, **options)
        return tuple(runtime.run({name: inputs[name] for name in network.inputs}).values())


def _network(file: OnnxFile, inputs: Mapping[str, Array]) -> Network:
    """Of our own workloads only: ONNX's test cases are to test those, and not ONNX Runtime."""
    shapes = [getattr(inputs[value.name], "shape", ()) for value in file.inputs]

    def values(slot: Slot) -> Array | None:
        return np.asarray(inputs[slot.layer.name]) if slot.layer.operator is INPUT else None

    request, network = Request(shapes, Inference(shapes, values), may_borrow=False), Network()
    try:
        graph = draft(file, request)
    except Error as error:
        raise ModelError(str(request.refusals or error)) from None
    if request.refusals:
        raise ModelError(str(request.refusals))
    graph.finish(network)
    return network


class ArmDebugBackend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **_: Any) -> Prepared:
        require(cls.supports_device(device), f"the device {device!r} is not available")
        return Prepared(model, _BACKENDS[device])

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", *_: Any, **options: Any
    ) -> tuple[Array, ...]:
        """`inputs` go in the node's order. The option `opset_version` defaults to the newest."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        sources = [helper.make_value_info(name, type_proto(x)) for name, x in arrays.items()]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = options.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", sources, results),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        if device != "CUDA":
            return device in _BACKENDS
        info = TensorInfo(())
        return bool(workloads.ClSubtractionWorkload.validate([info, info], [info]))


prepare = ArmDebugBackend.prepare
run_model = ArmDebugBackend.run_model
run_node = ArmDebugBackend.run_node
supports_device = ArmDebugBackend.supports_device

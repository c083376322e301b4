"""Running a `.onnx` file on ONNX Runtime."""

from collections.abc import Callable

from armdebug.golden.runner import GoldenRunner
from armdebug.graph.network import Model
from workloads.tensor import Array


class OnnxRuntimeRunner(GoldenRunner):
    executor, title, format = "onnxruntime", "ONNX Runtime", "onnx"

    def _load(self, model: Model, tensors: list[tuple[int, str]]) -> None:
        # Not above: given another kind of model, it must say so even without the extra.
        from armdebug.importers.onnx.file import OnnxFile
        from armdebug.importers.onnx.session import Session

        proto = OnnxFile(model.path.read_bytes(), model.path).model
        readable = {output.name for output in proto.graph.output} | self.network.inputs.keys()
        for name in dict.fromkeys(name for _, name in tensors if name not in readable):
            proto.graph.output.add(name=name)
        self._session = Session(proto)

    def _invoke(self, inputs: list[Array]) -> Callable[[tuple[int, str]], Array]:
        arrays = dict(zip(self.network.inputs, inputs, strict=True))
        arrays |= self._session.run(arrays)
        return lambda tensor: arrays[tensor[1]]

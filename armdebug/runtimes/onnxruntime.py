"""Running a `.onnx` file on ONNX Runtime."""

from collections.abc import Callable

from armdebug.graph.network import Model
from armdebug.runtimes.runner import GoldenRunner
from workloads.tensor import Array, DataType


class OnnxRuntimeRunner(GoldenRunner):
    executor, title, format = "onnxruntime", "ONNX Runtime", "onnx"

    def _load(self, model: Model, tensors: list[tuple[int, str]]) -> None:
        # Not above: given another kind of model, it must say so even without the extra.
        from armdebug.formats.onnx.file import OnnxFile
        from armdebug.formats.onnx.mending import round_halves, unsign_weights
        from armdebug.formats.onnx.session import Session

        for name, slot in self.network.outputs.items():
            if not slot.layer.is_constant and not slot.tensor:
                raise ValueError(f"output {name!r} has a type that is unknown or not supported")
        file = OnnxFile(model.path.read_bytes(), model.path)
        slots = (slot for layer in self.network.layers for slot in layer.outputs)
        dtypes = {slot.tensor[1]: slot.info.dtype for slot in slots if slot.tensor}
        round_halves(file, dtypes)
        unsign_weights(file, dtypes)
        halves = [name for name, dtype in dtypes.items() if dtype is DataType.FLOAT16]
        self._session = Session(file.model, [*(name for _, name in tensors), *halves])

    def _invoke(self, inputs: list[Array]) -> Callable[[tuple[int, str]], Array]:
        arrays = dict(zip(self.network.inputs, inputs, strict=True))
        arrays |= self._session.run(arrays)
        return lambda tensor: arrays[tensor[1]]

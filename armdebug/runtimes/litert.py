"""Running a `.tflite` file on LiteRT's reference kernels."""

from collections.abc import Callable

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from armdebug.formats.tflite.writing import for_litert
from armdebug.graph.network import Model
from armdebug.runtimes.runner import GoldenRunner
from workloads.tensor import Array


class LiteRtRunner(GoldenRunner):
    executor, title, format = "tflite", "LiteRT", "tflite"

    def _load(self, model: Model, tensors: list[tuple[int, str]]) -> None:
        kernels = OpResolverType.BUILTIN_REF
        if any(layer.operator.name == "Normalization" for layer in self.network.layers):
            # The reference kernel for LRN leaves the last channel out of each window.
            kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = interpreter = Interpreter(
            model_content=for_litert(model),
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors=True,
        )
        self._inputs = [details["index"] for details in interpreter.get_input_details()]
        for index, slot in zip(self._inputs, self.network.inputs.values(), strict=True):
            interpreter.resize_tensor_input(index, slot.info.shape)
        interpreter.allocate_tensors()

    def _invoke(self, inputs: list[Array]) -> Callable[[tuple[int, str]], Array]:
        for index, array in zip(self._inputs, inputs, strict=True):
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return lambda tensor: self._interpreter.get_tensor(tensor[0])

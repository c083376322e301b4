"""The ONNX importer. Layers take the nodes' names, and tensors keep the model's layout."""

from armdebug.importers.refusals import ModelError

try:
    from armdebug.importers.onnx.reader import read
except ModuleNotFoundError as error:
    raise ModelError(
        f"ONNX models need the module {error.name}: pip install onnx onnxruntime"
    ) from None

__all__ = ["read"]

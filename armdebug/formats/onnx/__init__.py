"""The `.onnx` format. Layers take the nodes' names, and tensors keep the model's layout."""

from armdebug.formats.format import Format
from armdebug.formats.refusals import ModelError
from workloads.ops.window import DataLayout

try:
    from armdebug.formats.onnx.excerpt import excerpt
    from armdebug.formats.onnx.instrument import instrument
    from armdebug.formats.onnx.reader import open_file
    from armdebug.formats.onnx.writing import write
except ModuleNotFoundError as error:
    raise ModelError(
        f"ONNX models need the module {error.name}: pip install onnx onnxruntime"
    ) from None

FORMAT = Format(
    open_file,
    excerpt,
    instrument,
    write,
    DataLayout.NCHW,
    reference="onnxruntime",
    names_nodes=True,
)

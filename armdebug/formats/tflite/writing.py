"""Writing `.tflite` files that LiteRT accepts."""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.file import TfLiteFile, integers


def for_litert(content: bytes, subgraph: int = 0) -> bytes:
    """A file, with the chosen subgraph first and without what only LiteRT objects to."""
    file = TfLiteFile(content, subgraph)
    mended = [mend(tensor) for tensor in file.subgraph.tensors]
    if not subgraph and not any(mended):
        return content
    if subgraph:
        file.model.subgraphs, file.model.signatureDefs = [file.subgraph], None
    return repacked(file)


def repacked(file: TfLiteFile) -> bytes:
    """The file's model as it now is."""
    for index in range(len(file.subgraph.tensors)):
        file.model.buffers[file.tensor(index).buffer] = own_buffer(file, index)
    return packed(file.model)


def mend(tensor: Any) -> bool:
    """Some converters give a bias the quantized dimension of its weights."""
    parameters = tensor.quantization
    if parameters and parameters.quantizedDimension and len(integers(tensor.shape)) == 1:
        parameters.quantizedDimension = 0
        return True
    return False


def own_buffer(file: TfLiteFile, tensor: int) -> Any:
    """A buffer that holds the tensor's bytes itself, wherever the file kept them."""
    buffer, data = schema.BufferT(), file.buffer(tensor)
    buffer.data = data if len(data) else None
    return buffer


def packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())

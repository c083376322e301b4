"""Reading networks from model files."""

from os import PathLike
from pathlib import Path

from armdebug.formats.format import FORMATS, Reader, format_named
from armdebug.formats.refusals import ModelError
from armdebug.formats.refusals import Shapes as Shapes
from armdebug.formats.request import Request
from armdebug.formats.storage import content_of, sha256_of
from armdebug.graph.network import Fit, Inference, Model, Network
from armdebug.plugins import load_plugins
from workloads.errors import Error


def load_network(
    path: str | PathLike[str],
    *,
    shapes: Shapes = (),
    subgraph: int | str = 0,
    parse_unsupported: bool = False,
) -> Network:
    """Read the `.tflite` or `.onnx` file at `path`.

    `shapes` are those of the inputs, by name or in order, in place of the model's own.
    `subgraph` is the number of a TFLite subgraph, or the name of a signature.
    Operators that neither we nor the model's reference runtime can run are refused, all at once.
    With `parse_unsupported` they become StandIn layers instead, which `check` can pass over.
    """
    load_plugins()
    path = Path(path)
    if path.suffix.lower() == ".armnn":
        raise ModelError(f"{path}: give the .tflite or .onnx file that this was serialized from")
    kind = next((name for name in FORMATS if path.suffix.lower() == f".{name}"), FORMATS[0])
    try:
        content = content_of(path)
        model = Model(path, sha256_of(path, content), kind)
        reader = format_named(kind).open(content, path, subgraph)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except Error as error:
        raise ModelError(f"{path}: {error}") from None
    return _read(reader, model, Request(shapes), parse_unsupported)


def _read(reader: Reader, model: Model, request: Request, parse_unsupported: bool) -> Network:
    network, refusals = Network(model), request.refusals
    try:
        reader(network, request)
    except Error as error:
        # What goes wrong after a refused operator is most likely its consequence.
        raise ModelError(f"{model.path}: {refusals or error}") from None
    if refusals and not parse_unsupported:
        raise ModelError(f"{model.path}: {refusals}")

    def reread(inference: Inference) -> Network:
        return _read(reader, model, Request(inference.shapes, inference), parse_unsupported)

    network.fit = Fit(reread, request.open_inputs, request.asked_values, request.asked_shapes)
    request.forget()
    return network

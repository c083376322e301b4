"""Reading networks from model files."""

import hashlib
from os import PathLike
from pathlib import Path

from armdebug.formats.format import FORMATS, format_named
from armdebug.formats.refusals import ModelError, Refusals
from armdebug.formats.refusals import Shapes as Shapes
from armdebug.graph.network import Model, Network
from armdebug.plugins import load_plugins
from workloads.errors import Error

MAX_MODEL_BYTES = 16 * 2**30


def load_network(
    path: str | PathLike[str],
    *,
    shapes: Shapes = (),
    subgraph: int = 0,
    parse_unsupported: bool = False,
) -> Network:
    """Read a `.tflite` or `.onnx` file.

    Operators that cannot be run are refused, all at once. With `parse_unsupported` they become
    StandIn layers instead, which `check` can pass over.
    """
    load_plugins()
    path = Path(path)
    if path.suffix.lower() == ".armnn":
        raise ModelError(f"{path}: give the .tflite or .onnx file that this was serialized from")
    content = _content(path)
    kind = next((name for name in FORMATS if path.suffix.lower() == f".{name}"), FORMATS[0])
    network = Network(Model(path, hashlib.sha256(content).hexdigest(), kind, subgraph))
    refusals = Refusals()
    try:
        format_named(kind).read(content, network, shapes, refusals)
    except Error as error:
        # What goes wrong after a refused operator is most likely its consequence.
        raise ModelError(f"{path}: {refusals or error}") from None
    if refusals and not parse_unsupported:
        raise ModelError(f"{path}: {refusals}")
    return network


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MAX_MODEL_BYTES:
            return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    raise ModelError(f"{path}: over the limit of {MAX_MODEL_BYTES // 2**30} GiB for a model")

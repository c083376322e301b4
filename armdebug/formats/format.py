"""All that differs between kinds of model file."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from armdebug.formats.request import Request
from armdebug.formats.sketch import Sketch
from armdebug.formats.storage import Content
from armdebug.graph.network import Network, Node, Slot
from workloads.ops.window import DataLayout

#: Each is a file's suffix, and a package beside this module that has a `FORMAT`.
#: A file with any other suffix is read as the first.
FORMATS = ("tflite", "onnx")

#: Fills an empty network, and notes in the request the operators that cannot be run.
Reader = Callable[[Network, Request], None]


@dataclass(frozen=True)
class Format:
    #: Parses a file's bytes, once for all the shapes that it is then read for. It also takes
    #: the file's path, and the subgraph that the user chose.
    open: Callable[[Content, Path, int | str], Reader]
    #: Gives a file of these nodes alone, with this output, and the slots that are its inputs.
    excerpt: Callable[[Network, Collection[Node], Slot], tuple[bytes, list[Slot]]]
    #: Gives the file with some slots as further outputs. Those of the second set are copied first.
    instrument: Callable[[Network, Sequence[Slot], Collection[Slot]], bytes]
    #: Gives a new file.
    write: Callable[[Sketch], bytes]
    #: Where images have their channels, unless a layer says otherwise.
    layout: DataLayout
    #: The runtime, as `-T` names it, whose results define what a model means.
    reference: str
    #: Whether the file names its nodes. Then a node's last layer has that name, and no runtime
    #: dumps the layers before it.
    names_nodes: bool


def format_named(name: str) -> Format:
    """Import a format when it is first needed, as its libraries may be slow or absent."""
    found: Format = import_module(f"armdebug.formats.{name}").FORMAT
    return found

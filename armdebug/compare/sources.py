"""Opening what a comparison is given: dumps in any form, and a model or its file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armdebug.dumps.dump import Dump
from armdebug.dumps.read.loading import load
from armdebug.dumps.record import Record
from workloads.tensor import Shape

if TYPE_CHECKING:
    from armdebug.graph.network import Network

#: None is the folder of `-F`.
DumpSource = str | PathLike[str] | Dump | Iterable[Record] | None
#: Goes through items, each of the weight that the function gives, and may show how far it is.
Progress = Callable[[Sequence[Any], Callable[[Any], int]], Iterator[Any]]


def quietly(items: Sequence[Any], _: Callable[[Any], int]) -> Iterator[Any]:
    return iter(items)


def open_dump(source: DumpSource, label: str) -> Dump:
    if source is None or isinstance(source, str | PathLike | Dump):
        return load(source)
    return Dump(source, Path(f"<{label}>"))


def open_model(
    model: "Network | str | PathLike[str]",
    dump: Dump,
    shapes: Sequence[Shape] = (),
    subgraph: int | None = None,
    inputs: Sequence[str | PathLike[str]] = (),
) -> "Network":
    """Read a model as it was run: its subgraph is the manifest's, and open shapes the dump's."""
    from armdebug.formats import load_network
    from armdebug.run.inputs import stored_shapes

    if not isinstance(model, str | PathLike):
        return model
    if subgraph is None:
        subgraph = dump.provenance.subgraph if dump.provenance else 0

    def find(names: Sequence[str]) -> dict[str, Shape]:
        return {**stored_shapes(inputs)(names), **stored_shapes(dump)(names)}

    return load_network(model, shapes=shapes or find, subgraph=subgraph, parse_unsupported=True)


def model_name(network: "Network") -> str:
    return str(network.model.path) if network.model else "the network"

"""Opening what a comparison is given: dumps in any form, and a model or its file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from armdebug.dumps.dump import Dump
from armdebug.dumps.read.loading import from_arrays
from armdebug.dumps.record import Record
from armdebug.runtimes.loading import load
from workloads.errors import Error
from workloads.tensor import Array, Shape

if TYPE_CHECKING:
    from armdebug.graph.network import Layer, Network

ModelSource = Union["Network", str, PathLike[str]]
#: None is the folder of `-F`.
DumpSource = str | PathLike[str] | Dump | Mapping[Any, Array] | Iterable[Record] | None
#: Goes through items, each of the weight that the function gives, and may show how far it is.
Progress = Callable[[Sequence[Any], Callable[[Any], int]], Iterator[Any]]


def quietly(items: Sequence[Any], _: Callable[[Any], int]) -> Iterator[Any]:
    return iter(items)


def weight(item: tuple[int, "Layer"]) -> int:
    """The work for one layer in one inference, as progress counts it."""
    return sum(info.size for info in item[1].output_infos)


def open_dump(source: DumpSource, label: str) -> Dump:
    if source is None or isinstance(source, str | PathLike | Dump):
        return load(source)
    if isinstance(source, Mapping):
        return from_arrays(source, Path(f"<{label}>"))
    return Dump(source, Path(f"<{label}>"))


def open_model(
    model: ModelSource,
    dump: Dump,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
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


def named_model(
    dump: Dump, shapes: Sequence[Shape], subgraph: int | str | None
) -> "Network | None":
    """The model that the dump's manifest names, if that file is still as it was."""
    provenance = dump.provenance
    if provenance and provenance.model_path and Path(provenance.model_path).is_file():
        with suppress(Error, OSError):
            network = open_model(provenance.model_path, dump, shapes, subgraph)
            if network.model and network.model.sha256 == provenance.model_sha256:
                return network
    return None


def require_named_model(
    dump: Dump, shapes: Sequence[Shape], subgraph: int | str | None
) -> "Network":
    if network := named_model(dump, shapes, subgraph):
        return network
    if dump.provenance and dump.provenance.model_path:
        cause = f"its model, {dump.provenance.model_path}, is gone or changed"
    else:
        cause = "it has no manifest that names its model"
    raise Error(f"{dump.path}: {cause}: give the model with -m")


def model_name(network: "Network") -> str:
    return str(network.model.path) if network.model else "the network"

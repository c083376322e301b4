"""What every way to run a network shares: taking inputs, dumping tensors, counting inferences."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from os import PathLike
from typing import TYPE_CHECKING, Self

import numpy as np

from armdebug.dumps.record import Origin, Provenance, Record
from armdebug.graph.fitting import open_shape
from armdebug.graph.network import Network, Slot
from armdebug.runtimes.armnn.names import parse
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, TensorInfo

if TYPE_CHECKING:
    from armdebug.dumps.write.sinks import Sink

#: "stdout", a folder, or a callable that gets each record and may keep it.
DebugTarget = str | PathLike[str] | Callable[[Record], object]
Inputs = Mapping[str, Array] | Sequence[Array] | Array


class Executor(ABC):
    """Runs a network, and dumps its tensors if `debug` says where to.

    `layers` holds globs for the layers to dump; one that starts with `!` leaves layers out.
    With `inferences`, a dump that ends before that many counts as unfinished.
    """

    def __init__(
        self,
        network: Network,
        debug: DebugTarget | None = None,
        *,
        dump_format: str = "text",
        layers: str | Sequence[str] = (),
        inferences: int | None = None,
    ):
        self.network = network
        self._globs = (layers,) if isinstance(layers, str) else tuple(layers)
        self._inference = 0
        self._one_at_a_time = threading.Lock()
        self._sink: Sink | None = None
        how = with_model(self._prepare(debug is not None), network)
        self.provenance = replace(how, layers=self._globs, inferences=inferences)
        if debug is not None:  # last, so that a network that is refused leaves no trace
            from armdebug.dumps.write.sinks import open_sink

            self._sink = open_sink(debug, self.provenance, dump_format)

    @abstractmethod
    def _prepare(self, dumping: bool) -> Provenance:
        """Get ready to run, or refuse. Say how the network will be run."""

    @abstractmethod
    def _fit(self, inputs: list[Array]) -> None:
        """Get ready for these inputs, whose shapes may be new. It may replace `network`."""

    @abstractmethod
    def _infer(self, inputs: list[Array]) -> list[Array]:
        """Run one inference, calling `_dump` for each tensor that is `_wanted`."""

    def run(self, inputs: Inputs = ()) -> dict[str, Array]:
        """Run one inference. Inputs go by name or in order; outputs come by name.

        An input whose shape the model leaves open may have another one each time. Threads
        that share an executor take turns, as its tensors and its state are shared too.
        """
        with self._one_at_a_time:
            return self._run_alone(inputs)

    def _run_alone(self, inputs: Inputs) -> dict[str, Array]:
        arrays = bind_inputs(self.network, inputs)
        if self._sink:  # records outlive this call, and the caller may reuse its arrays
            arrays = [array.copy() for array in arrays]
        self._fit(arrays)
        try:
            outputs = self._infer(arrays)
        except BaseException:
            self.close()  # what was dumped so far gets out, as an unfinished inference
            raise
        finally:
            self._inference += 1
        if self._sink:
            self._sink.end_inference()
        return dict(zip(self.network.outputs, outputs, strict=True))

    def close(self) -> None:
        """Put out the records still waiting. After a `run` that returned, there are none."""
        if self._sink:
            self._sink.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wanted(self, name: str) -> bool:
        return selected(name, self._globs)

    def _dump(self, slot: Slot, guid: int, origin: Origin, data: Array) -> None:
        assert self._sink
        name, info = slot.layer.name, slot.info
        if data.shape != info.shape:  # a StandIn's shape is only what the file declares
            info = info.with_shape(data.shape)
        self._sink.write(
            Record(name, slot.index, self._inference, guid, info.shape, lambda: data, info, origin)
        )


def selected(name: str, globs: Sequence[str]) -> bool:
    """Whether `--layers` lets a layer through. A fused layer also goes by its parts' names."""
    if not globs:
        return True
    names = (name, *parse(name).parts)

    def matches(glob: str) -> bool:
        return glob in names or any(fnmatchcase(each, glob) for each in names)

    included = [glob for glob in globs if not glob.startswith("!")]
    excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    return (not included or any(map(matches, included))) and not any(map(matches, excluded))


def require_selected(network: Network, globs: Sequence[str]) -> None:
    is_any = any(selected(layer.name, globs) for layer in network.layers)
    require(is_any, f"no layer's name matches {' '.join(globs)}")


def bind_inputs(network: Network, inputs: Inputs) -> list[Array]:
    """One array for each of the network's inputs, in order, or a refusal."""
    names = list(network.inputs)
    if isinstance(inputs, Mapping):
        require(inputs.keys() == set(names), f"expected inputs {names}, got {list(inputs)}")
        inputs = [inputs[name] for name in names]
    arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
    if len(arrays) != len(names):
        raise InvalidArgumentError(f"expected {len(names)} inputs {names}, got {len(arrays)}")
    bound = []
    for (name, slot), array in zip(network.inputs.items(), map(np.asarray, arrays), strict=True):
        shapes = open_shape(network, name)
        info = (
            slot.info.with_shape(array.shape) if shapes and shapes.takes(array.shape) else slot.info
        )
        bound.append(fit_input(name, info, array))
    return bound


def fit_input(name: str, info: TensorInfo, array: Array) -> Array:
    """`array` in native byte order, if it has the input's dtype and shape. A scalar may be [1]."""
    dtype = info.dtype.numpy
    if array.dtype.type is not dtype.type and array.dtype.name != dtype.name:
        hint = " (a quantized input takes the stored integers)" if info.quantization else ""
        raise InvalidArgumentError(f"input {name!r} must be {info.dtype}, got {array.dtype}{hint}")
    if (array.shape or (1,)) != (info.shape or (1,)):
        raise InvalidArgumentError(
            f"input {name!r} must have shape {list(info.shape)}, got {list(array.shape)}"
        )
    return array.astype(dtype, copy=False).reshape(info.shape)


def origin_of(slot: Slot, backend: str) -> Origin:
    layer = slot.layer
    inputs = tuple((source.layer.name, source.index) for source in layer.inputs if source)
    return Origin(layer.operator.name, backend, inputs)


def with_model(provenance: Provenance, network: Network) -> Provenance:
    if (model := network.model) is None:
        return provenance
    return replace(
        provenance,
        model_path=str(model.path.absolute()),
        model_sha256=model.sha256,
        subgraph=model.subgraph,
    )

"""`diff`: two dumps, tensor by tensor. With a model, each side's own errors tell who is wrong."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from armdebug.compare.findings import Finding, ModelNotUsed, OtherModelFile
from armdebug.compare.report import Comparison
from armdebug.compare.sources import (
    DumpSource,
    ModelSource,
    Progress,
    named_model,
    open_dump,
    open_model,
    quietly,
)
from armdebug.dumps.dump import Dump
from armdebug.dumps.folder import last_two_runs
from workloads.errors import Error, require
from workloads.tensor import Shape

if TYPE_CHECKING:
    from armdebug.graph.network import Network


@np.errstate(all="ignore")  # NaN and Inf are findings here, not accidents
def diff(
    a: DumpSource = None,
    b: DumpSource = None,
    model: ModelSource | Sequence[ModelSource] | None = None,
    *,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Comparison:
    """As `armdebug.diff`, but with findings as data alone."""
    from armdebug.compare.preprocessing.watch import with_input_changes

    require((a is None) == (b is None), "give two dumps, or none for the last two runs of -F")
    sources = last_two_runs() if a is None else (a, b)
    dumps = [open_dump(source, label) for source, label in zip(sources, "ab", strict=True)]
    return with_input_changes(_Runs(dumps, shapes, subgraph, layers, progress).compare(model))


@dataclass(frozen=True)
class _Runs:
    dumps: list[Dump]
    shapes: Sequence[Shape]
    subgraph: int | str | None
    layers: Sequence[str]
    progress: Progress

    def compare(self, model: ModelSource | Sequence[ModelSource] | None) -> Comparison:
        dumps = self.dumps
        if isinstance(model, list | tuple):
            require(len(model) == 2, "give one model, or one for each dump")
            pairs = zip(model, dumps, strict=True)
            return self._of_two_models([open_model(*x, self.shapes, self.subgraph) for x in pairs])
        given = cast("ModelSource | None", model)
        made_from = {dump.provenance and dump.provenance.model_sha256 for dump in dumps}
        if len(made_from - {None}) == 2 and (found := self._mixed(list(map(self._named, dumps)))):
            return found
        if given is not None:
            first = min(dumps, key=lambda dump: not dump.provenance)
            network = open_model(given, _beside(first, dumps), self.shapes, self.subgraph)
            return self._of_one_model(network, is_given=True)
        described = (_beside(dump, dumps) for dump in dumps if dump.provenance)
        if named := next(filter(None, map(self._named, described)), None):
            return self._of_one_model(named, is_given=False)
        paths = [(d.path, d.provenance.model_path) for d in dumps if d.provenance]
        gone = [OtherModelFile(dump, path, is_gone=True) for dump, path in paths if path]
        return self._by_names(dumps, gone)

    def _named(self, dump: Dump) -> "Network | None":
        return named_model(dump, self.shapes, self.subgraph)

    def _of_one_model(self, network: "Network", is_given: bool) -> Comparison:
        from armdebug.compare.align.run import OtherModelError, OtherTypeError
        from armdebug.compare.two_runs.by_model import diff_by_model

        dumps = self.dumps
        try:
            return diff_by_model(network, dumps[0], dumps[1], self.layers, self.progress)
        except OtherModelError as error:
            other = self._named(error.dump) or _float_stand_in(network, error.dump)
            if found := self._mixed([other if dump is error.dump else network for dump in dumps]):
                return found
            is_mixed = isinstance(error, OtherTypeError) and _is_typed(error.dump, network)
            if is_given and not is_mixed:
                if isinstance(error, OtherTypeError):
                    error.args = (f"{error} (if it is quantized, give its model with another -m)",)
                raise
            if is_mixed:
                dumps = [d if d is error.dump else d.described_by(network) for d in dumps]
            return self._by_names(dumps, [ModelNotUsed(str(error))])

    def _mixed(self, networks: Sequence["Network | None"]) -> Comparison | None:
        """As `_of_two_models`, for models that are only a guess."""
        with suppress(Error):
            if all(networks):
                return self._of_two_models(list(filter(None, networks)))
        return None

    def _of_two_models(self, networks: list["Network"]) -> Comparison:
        from armdebug.compare.two_runs.by_counterparts import diff_by_counterparts
        from armdebug.graph.counterparts import find_counterparts
        from armdebug.graph.real import is_quantized

        kinds = list(map(is_quantized, networks))
        require(sum(kinds) == 1, "of two models, one must be float and the other quantized")
        side = kinds.index(False)
        pairs = find_counterparts(networks[side], networks[1 - side])
        return diff_by_counterparts(pairs, self.dumps, side, self.layers, self.progress)

    def _by_names(self, dumps: list[Dump], findings: Sequence[Finding]) -> Comparison:
        from armdebug.compare.two_runs.by_names import diff_by_names

        return diff_by_names(dumps[0], dumps[1], self.layers, list(findings), self.progress)


def _float_stand_in(network: "Network", dump: Dump) -> "Network | None":
    """Only where layers are named by their places can the float model's names be foreseen."""
    from armdebug.formats.format import format_named
    from armdebug.graph.dequantization import dequantized

    if network.model is None or format_named(network.model.format).names_nodes:
        return None
    floats = dequantized(network)
    names = {layer.name for layer in floats.layers}
    for slot in floats.inputs.values():  # converters rename these, as from x to x_int8
        if not dump.named(slot.layer.name):
            fitting = (r.name for r in dump if r.shape == slot.info.shape and r.name not in names)
            slot.layer.name = next(fitting, slot.layer.name)
            names.add(slot.layer.name)
    return floats


def _beside(dump: Dump, dumps: list[Dump]) -> Dump:
    """`dump` with the other's records too, as either may be the one that holds the inputs."""
    others = (record for other in dumps if other is not dump for record in other)
    return Dump([*dump, *others], dump.path, dump.provenance)


def _is_typed(dump: Dump, network: "Network") -> bool:
    """Whether real values can be had of a dump whose types are not the model's."""
    is_quantized = any(info.quantization for layer in network.layers for info in layer.output_infos)
    return is_quantized or any(record.info for record in dump)

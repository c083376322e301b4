"""What all CpuRef workloads share: decode, compute in float32, and encode once."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from workloads.ops import Kind, Trait
from workloads.reference.coding import decode, encode
from workloads.reference.functions import activate
from workloads.reference.tables import Table, pays_to_tabulate
from workloads.tensor import Array, Domain, Tensor, TensorInfo
from workloads.workload import D, Workload

Method = TypeVar("Method", bound=Callable[..., Any])


class RefWorkload(Workload[D]):
    """A subclass gives `compute`: a pure function from decoded inputs to unrounded outputs."""

    backend = "CpuRef"
    #: Another implementation's result. A recurrent layer then starts each time step from that
    #: result's step before, so that a comparison sees the rounding of one step and not of all.
    #: A detector takes boxes of equal score in that result's order.
    observed: Array | None = None
    #: What a layer that unpacks its weights does to them next. With `np.abs` here and on its other
    #: inputs, a sum gives the sizes of its terms, which bound its rounding.
    change_unpacked: Callable[[Array], Array] | None = None

    @abstractmethod
    def compute(self, *inputs: Any, **unused: Any) -> Array | list[Array]: ...

    def evaluate(self, *inputs: Array | None) -> list[Array]:
        """The outputs, activated but not yet encoded, for decoded inputs of the right shapes."""
        with np.errstate(all="ignore"):  # NaN and Inf are results here, not accidents
            results = self.compute(*inputs)
            if activation := getattr(self.descriptor, "activation", None):
                results = activate(np.asarray(results), activation)
        return [np.asarray(r) for r in (results if isinstance(results, list) else [results])]

    def run(self) -> None:
        for output, stored in zip(self.outputs, self._stored_results(), strict=True):
            output.data = stored

    def _stored_results(self) -> list[Array]:
        if (recodings := self._recodings) is not None:
            pairs = zip(self.inputs, recodings, strict=True)
            return self.evaluate(*(tensor and recode(tensor.data) for tensor, recode in pairs))
        if self._table and self.inputs[0]:
            return [self._table(self.inputs[0].data)]
        results = self.evaluate(*(tensor and decoded(tensor) for tensor in self.inputs))
        return [encode(r, info) for r, info in zip(results, self.output_infos, strict=True)]

    @property
    def only_moves(self) -> bool:
        """Whether each output is one of the input values, or a constant."""
        return Trait.PICKS in self.operator.traits_with(self.descriptor)

    @cached_property
    def _recodings(self) -> list[Callable[[Array], Array]] | None:
        """If values can move without being decoded: how each input is stored as the outputs are."""
        target = self.output_infos[0]

        def differs(info: TensorInfo) -> bool:
            is_alike = (info.dtype, info.quantization) == (target.dtype, target.quantization)
            return info.domain in Domain.REAL and not is_alike

        if not self.only_moves or any(map(differs, self.output_infos)):
            return None
        if not all(pays_to_tabulate(i, target) for i in self.input_infos if i and differs(i)):
            return None
        return [
            Table(np.asarray, info, target) if info and differs(info) else np.asarray
            for info in self.input_infos
        ]

    @cached_property
    def _table(self) -> Table | None:
        """For a function of one large 8-bit tensor."""
        if self.operator.kind is not Kind.POINTWISE or len(self.inputs) != 1:
            return None
        sides = self.input_info(0), self.output_infos[0]
        return Table(lambda x: self.evaluate(x)[0], *sides) if pays_to_tabulate(*sides) else None


def decoded(tensor: Tensor) -> Array:
    """A tensor's real values. A constant is decoded once, and always gives the same array."""
    if not tensor.constant:
        return decode(tensor.data, tensor.info)
    if decode not in tensor.prepared:
        tensor.prepared[decode] = decode(tensor.data, tensor.info)
    values: Array = tensor.prepared[decode]
    return values


def remembered(method: Method) -> Method:
    """A method that runs again only for other arguments, so constants are packed once.

    Its result must follow from those and the descriptor. One that is made of constants alone stays
    with the first of them, where a workload of the same name for other shapes finds it.
    """

    def call(workload: RefWorkload[Any], *arguments: object) -> Any:
        constants = {id(t.prepared.get(decode)): t for t in workload.inputs if t and t.constant}
        sources = [constants.get(id(x)) for x in arguments if isinstance(x, np.ndarray)]
        first = sources[0] if sources and all(sources) else None
        kept: dict[Any, Any] = first.prepared if first else vars(workload)
        key, given = f"{method.__qualname__} of {workload.name}", (workload.descriptor, *arguments)
        if key not in kept or not all(map(_is_same, given, kept[key][0])):
            kept.pop(key, None)  # first, so that two copies of large weights are never held
            kept[key] = given, method(workload, *arguments)
        return kept[key][1]

    return cast(Method, call)


def _is_same(a: object, b: object) -> bool:
    """Arrays are never written to, so the same object has the same values."""
    return a is b or (not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray) and a == b)

"""One layer as the device ran it, and a way to compute it on CpuRef."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.scan import Scan, Storing, scan, storing_of
from armdebug.graph.network import Layer, Slot
from workloads.errors import InvalidArgumentError, require
from workloads.ops import Operator, Trait
from workloads.ops.activation import ActivationDescriptor
from workloads.reference.functions import activate
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, DataType, Shape, Tensor, TensorInfo
from workloads.workload import workload_class

Inputs = list[Estimate | None]

#: A hypothesis may make a result this many times too large, as by ignoring two strides of 4.
_MOST_SPARE = 16


@dataclass(frozen=True, eq=False)
class Operation:
    """A layer and any activation that was fused into it. A hypothesis is a changed copy."""

    layers: tuple[Layer, ...]
    operator: Operator
    #: Without its activation, so that errors can be bounded before that.
    descriptor: Any
    activation: ActivationDescriptor | None
    #: The float type that the device computed in.
    precision: DataType = DataType.FLOAT32
    #: Whether the device quantized the layer's float input on the fly.
    is_hybrid: bool = False
    #: Where this runtime's correct kernel is coarser than ours: how many steps off it may be,
    #: all one way too. Or what it may add to a float's tolerance, as a share and as an amount.
    most_steps: float = 0.0
    extra_share: float = 0.0
    extra_absolute: float = 0.0
    #: For each input that is a constant, the tensor that keeps its packed form, if one does.
    constants: tuple[Tensor | None, ...] = ()
    #: What earlier inferences left in the inputs that hold state, by index.
    state: dict[int, Estimate] = field(default_factory=dict)
    #: The dump's result, from which a recurrent layer starts each step and a detector breaks ties.
    observed: Array | None = None
    #: What a hypothesis does to the inputs, to the result before its activation, and after it.
    before: Callable[[Inputs], Inputs] | None = None
    after: Callable[[Estimate], Estimate] | None = None
    last: Callable[[Estimate], Estimate] | None = None

    @classmethod
    def of(cls, *layers: Layer) -> Operation:
        base = layers[0]
        descriptor: Any = base.descriptor
        activation: Any = getattr(descriptor, "activation", None)
        if activation:
            descriptor = replace(descriptor, activation=None)
        elif len(layers) > 1:
            activation = layers[-1].descriptor
        return cls(layers, base.operator, descriptor, activation)

    @property
    def layer(self) -> Layer:
        return self.layers[0]

    @property
    def outputs(self) -> tuple[Slot, ...]:
        return self.layers[-1].outputs

    @property
    def is_changed(self) -> bool:
        """Whether a hypothesis has changed its inputs or its results."""
        return bool(self.before or self.after or self.last)

    @cached_property
    def _storings(self) -> list[Storing | None]:
        """For each output, how a scan stores its result, if it can."""
        if self.precision is not DataType.FLOAT32 or self.is_changed:
            return [None] * len(self.outputs)
        return [storing_of(slot.info, self.activation) for slot in self.outputs]

    def scan(
        self,
        index: int,
        results: Array,
        actuals: Array,
        share: float = 0.0,
        stored: Array | None = None,
    ) -> list[Scan | None]:
        """As `scan`, for a stack of the kernel's results for output `index`, if the type suits."""
        storing = self._storings[index]
        if not (storing and results.dtype == actuals.dtype == np.float32):
            return [None] * len(results)
        if self.activation and not storing.is_activation:
            results = activate(results, self.activation)
        return scan(results, actuals, storing, share, stored)

    def has(self, traits: Trait) -> bool:
        """Whether the operator, with this descriptor, has any of these traits."""
        return bool(traits & self._traits)

    @cached_property
    def _traits(self) -> Trait:
        return self.operator.traits_with(self.descriptor)

    def gather(self, values: dict[Slot, Estimate]) -> Inputs | None:
        """The inputs, or None if one of them is not known."""
        if any(slot and slot not in values for slot in self.layer.inputs):
            return None
        return [
            self.state.get(i, slot and values[slot]) for i, slot in enumerate(self.layer.inputs)
        ]


class Kernel:
    """An operation's workload on CpuRef, configured for inputs of these shapes.

    With `batch`, they hold that many inferences along their first axis, and so do the outputs.
    """

    def __init__(self, operation: Operation, inputs: Inputs, batch: int = 1):
        infos = [
            info and given and _shaped(info, given.values.shape)
            for info, given in zip(operation.layer.input_infos, inputs, strict=True)
        ]
        self.shapes = [None if x is None else x.values.shape for x in inputs]
        self._wanted = outputs = operation.layer.output_infos
        if batch > 1:
            outputs = [x.with_shape((batch * x.shape[0], *x.shape[1:])) for x in outputs]
            self._wanted = outputs
        elif operation.before or operation.descriptor is not operation.layer.descriptor:
            inferred = operation.operator.infer(infos, operation.descriptor)
            require(len(inferred) == len(outputs), "another number of outputs")
            outputs = [_shaped(a, b.shape) for a, b in zip(outputs, inferred, strict=True)]
            for info, wanted in zip(outputs, self._wanted, strict=True):
                require(_covers(info, wanted), "another shape of output")
        kind = workload_class("CpuRef", operation.operator)
        if kind is None or not issubclass(kind, RefWorkload):
            raise InvalidArgumentError(f"CpuRef has no {operation.operator.name} workload")
        tensors = [info and Tensor(info) for info in infos]
        if not operation.before and operation.descriptor == operation.layer.descriptor:
            tensors = [kept or own for own, kept in zip_longest(tensors, operation.constants)]
        results = list(map(Tensor, outputs))
        self._workload = kind(tensors, results, operation.descriptor, name=operation.layer.name)
        self._workload.observed = operation.observed
        #: Threads may share a kernel, and its workload may be a plug-in's or another runtime's.
        self._running = threading.RLock()

    def __call__(self, arrays: Sequence[Array | None]) -> list[Array]:
        """The unrounded results, before any activation."""
        with self._running:
            results = self._workload.evaluate(*arrays)
        return list(map(_fitted, results, self._wanted))

    def summed(self, arrays: Sequence[Array | None], change: Callable[[Array], Array]) -> Array:
        """The size of a sum, with `change` made to its two factors and to its bias.

        Any later inputs are for unpacking the weights, which are changed after that.
        """
        changed = [change(x) if x is not None and x.dtype.kind == "f" else x for x in arrays[:3]]
        with self._running:
            self._workload.change_unpacked = change
            try:
                return np.asarray(np.abs(self([*changed, *arrays[3:]])[0]))
            finally:
                self._workload.change_unpacked = None


def _shaped(info: TensorInfo, shape: Shape) -> TensorInfo:
    return info if info.shape == shape else info.with_shape(shape)


def _covers(info: TensorInfo, wanted: TensorInfo) -> bool:
    """Whether a changed layer gives enough to fill the tensor, and not much more."""
    return info.size == wanted.size or (
        info.rank == wanted.rank
        and all(a >= b for a, b in zip(info.shape, wanted.shape, strict=True))
        and info.size <= _MOST_SPARE * wanted.size
    )


def _fitted(result: Array, info: TensorInfo) -> Array:
    """A kernel with wrong parameters still fills a tensor of the right shape."""
    if result.shape == info.shape:
        return result
    if result.size == info.size:
        return result.reshape(info.shape)
    return result[tuple(map(slice, info.shape))]

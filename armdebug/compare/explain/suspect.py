"""A layer under suspicion, and hypotheses about it: a cause, and the layer as it would then run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, final

from armdebug.compare.explain.causes import Cause
from armdebug.compare.explain.symptom import Symptom
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.replay import Replay
from workloads.tensor import Array

#: Takes real values, and gives what a faulty kernel would have in their place.
Change = Callable[[Array], Array]
Overrun = Callable[..., Array]


@final
@dataclass(frozen=True)
class Hypothesis:
    cause: Cause
    operation: Operation
    #: If it was picked to suit the dump: log2 of how many others it was picked from.
    cost: float = 0
    #: The most bits of evidence that its predictions can be worth.
    most_bits: float = math.inf
    #: Which elements it predicts, if not all, as when the others come from stray memory.
    covers: Array | None = None
    #: The same with other values in stray memory. It predicts only the elements that stay the same.
    twin: Operation | None = None


@final
class Suspect:
    """One layer that may have made a wrong tensor. Each `if_` method makes a hypothesis.

    Their `cause` is a `Cause`, or a phrase for the report such as "it drops the last tap".
    """

    def __init__(self, replay: Replay, symptom: Symptom, last: Operation):
        self.operation = operation = replay.operation
        self.operator, self.descriptor = operation.operator, operation.descriptor
        self.has = operation.has
        #: The inputs' names, types and real values. One that is left out is None.
        self.names = operation.operator.input_names(len(operation.layer.inputs))
        self.infos = operation.layer.input_infos
        self.inputs = [given and given.values for given in replay.inputs]
        #: The wrong tensor, if this layer wrote it. None for an earlier layer of a gap.
        self.symptom = symptom if operation is last else None
        #: The layer that wrote the wrong tensor.
        self.last = last
        self.output = symptom.info if self.symptom else operation.outputs[-1].info

    def if_run_with(self, cause: Cause | str, **fields: Any) -> Hypothesis:
        """The layer runs with other `fields` of its `Operation`, such as another `activation`."""
        cause = Cause(cause) if isinstance(cause, str) else cause
        return Hypothesis(cause, replace(self.operation, **fields))

    def if_options(self, cause: Cause | str, **options: Any) -> Hypothesis:
        """The layer runs with other `options` in its descriptor."""
        return self.if_run_with(cause, descriptor=replace(self.descriptor, **options))

    def if_inputs(
        self, cause: Cause | str, changes: Mapping[int, Change], **fields: Any
    ) -> Hypothesis:
        """The layer reads other values: `changes` has a function for the index of each input."""

        def before(inputs: Inputs) -> Inputs:
            return [x.map(changes[i]) if x and i in changes else x for i, x in enumerate(inputs)]

        return self.if_run_with(cause, before=before, **fields)

    def if_overrun(
        self, cause: Cause | str, changes: Mapping[int, Overrun], **fields: Any
    ) -> Hypothesis:
        """As `if_inputs`, for a layer that reads past the end of an input.

        Each change also takes the value that lies `beyond`. What depends on it may be anything.
        """
        hypothesis, other = (
            self.if_inputs(cause, {i: partial(f, beyond=x) for i, f in changes.items()}, **fields)
            for x in (0, 100)
        )
        return replace(hypothesis, twin=other.operation)

    def if_result(self, cause: Cause | str, change: Change) -> Hypothesis:
        """`change` is made to the result, before any fused activation."""
        return self.if_run_with(cause, after=self._on_output(change))

    def if_output(self, cause: Cause | str, change: Change) -> Hypothesis:
        """`change` is made to the result after any fused activation, just before it is stored."""
        return self.if_run_with(cause, last=self._on_output(change))

    def result_of(self, inputs: list[Array | None]) -> Array:
        """What the layer makes of other real values, before any fused activation."""
        plain = replace(self.operation, activation=None)
        return Replay(plain, [x if x is None else Estimate(x) for x in inputs]).results[-1].values

    def _on_output(self, change: Change) -> Callable[[Estimate], Estimate]:
        """A layer's other outputs are left as they are."""
        return lambda y: y.map(change) if y.values.shape == self.output.shape else y

"""What a comparison found, as data. Errors are in real values wherever those are known."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

from armdebug.compare.explain.causes import Cause
from armdebug.compare.explain.where import Where
from armdebug.compare.findings import Advice, Doubt, Finding, Unjudged
from armdebug.runtimes.known import KnownDefect
from workloads.tensor import Array, Shape, TensorInfo

if TYPE_CHECKING:
    from armdebug.dumps.record import Provenance
    from armdebug.graph.network import Layer, Network, Slot

#: Marks a field that leads to the model or the dump's files. A pickled copy has None there.
_LINK = {"link": True}


class _Picklable:
    __slots__ = ()

    def __reduce__(self: Any) -> tuple[type, tuple[Any, ...]]:
        values = (None if f.metadata else getattr(self, f.name) for f in fields(self))
        return type(self), tuple(values)


class Verdict(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    DIFFERENT = "different"
    NON_FINITE = "non-finite"
    INPUTS_DIFFER = "inputs-differ"
    #: No fault was found, but one could hide in what was not judged.
    INCONCLUSIVE = "inconclusive"


class Status(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    #: The layer is right, but its inputs were already off.
    INHERITED = "inherited"
    DIFFERENT = "different"
    #: The dump holds the tensor, but nothing can vouch for it.
    INCONCLUSIVE = "inconclusive"
    #: The layer is part of another, and is judged with that one.
    FUSED = "fused"
    #: The dump lacks the tensor, or it was left out.
    MISSING = "missing"

    @property
    def is_compared(self) -> bool:
        return self not in (Status.INCONCLUSIVE, Status.FUSED, Status.MISSING)


@final
@dataclass(frozen=True)
class Metrics:
    """How far one tensor is from another. The sizes of errors leave NaN and Inf out."""

    size: int
    mismatches: int = 0
    max_abs_error: float = 0.0
    #: The largest error over the largest expected magnitude.
    relative_error: float = 0.0
    #: The largest error in quantization steps, for a quantized tensor.
    steps: float | None = None
    #: In decibels.
    sqnr: float = math.inf
    cosine: float = 1.0
    worst_index: Shape | None = None
    nan_mismatches: int = 0
    inf_mismatches: int = 0


@dataclass(eq=False, slots=True)
class LayerReport(_Picklable):
    """One tensor in one inference. Expected is A or the layer's replay; actual is B or the dump.

    Its *own* error is what the layer added to the inputs that the dump gave it. Its *total* error
    is all that has built up: B against A, or the dump against a whole run on CpuRef.
    """

    #: The model's name for the tensor. That of a fused layer is its activation's.
    name: str
    slot: int
    inference: int
    status: Status
    shape: Shape
    info: TensorInfo | None = None
    #: Actual against expected: the own error in `check`, and the total in `diff`.
    metrics: Metrics | None = None
    #: The total error in both.
    total: Metrics | None = None
    #: The largest own error, against the unrounded replay. None without a model.
    own_error: float | None = None
    #: How large the own error (without a model, the total) could be and still be rounding.
    tolerance: float | None = None
    #: Why it was not compared, or what else there is to say of it.
    findings: tuple[Finding, ...] = ()
    #: The findings in words, which a `Report` fills in.
    note: str = ""
    #: The record's name, where that is not `name`.
    dumped_as: str | None = None
    #: The operator of the layer that does the work, which for a fused layer is its base.
    operator: str = ""
    #: For a layer that was fused with the activation after it, the name of that base.
    base: str | None = None
    is_constant: bool = False
    is_input: bool = False
    has_nan: bool = False
    #: The name and slot of each of the layer's inputs, where they are known.
    inputs: tuple[tuple[str, int], ...] = ()
    #: The model's layer that does the work, and the tensor.
    layer: Layer | None = field(default=None, repr=False, metadata=_LINK)
    tensor: Slot | None = field(default=None, repr=False, metadata=_LINK)
    #: These read or replay anew at each call, and give real values of the row's `shape`.
    read_actual: Callable[[], Array] | None = field(default=None, repr=False, metadata=_LINK)
    read_expected: Callable[[], Array] | None = field(default=None, repr=False, metadata=_LINK)

    @property
    def total_error(self) -> float | None:
        return self.total and self.total.max_abs_error

    @property
    def unjudged(self) -> Unjudged | None:
        return next((x for x in self.findings if isinstance(x, Unjudged)), None)

    @property
    def max_abs_error(self) -> float | None:
        return self.metrics and self.metrics.max_abs_error

    @property
    def own_ratio(self) -> float | None:
        """The own error over the tolerance: above 1 is a fault. It may be 0 or infinite."""
        return self._ratio(self.own_error)

    @property
    def total_ratio(self) -> float | None:
        """The total error over the tolerance. Drift alone can take it far above 1."""
        return self._ratio(self.total_error)

    def _ratio(self, error: float | None) -> float | None:
        if error is None or self.tolerance is None:
            return None
        return error / self.tolerance if self.tolerance else math.inf if error else 0.0


@dataclass(frozen=True)
class Evidence:
    """What it takes to show a fault to someone else. Values are stored ones, not real ones."""

    #: The model's layers from the dumped inputs to the wrong tensor, in order: one, or a base and
    #: its activation, or more where the dump has a gap.
    layers: tuple[Layer, ...]
    #: Each tensor that those layers read from outside, constants included.
    inputs: dict[Slot, Array]
    output: Slot
    expected: Array
    actual: Array
    #: Whether the device ran these layers in float16.
    fp16: bool
    #: How the dump was made, if it says.
    provenance: Provenance | None = None


@dataclass(frozen=True)
class Fault(_Picklable):
    """A faulty layer, as it shows in the first inference in which it is wrong."""

    #: For a fused layer, its base.
    name: str
    slot: int
    inference: int
    #: The cause, given only if a replay with that fault reproduces the dump.
    diagnosis: Cause | None
    #: Which elements are wrong.
    pattern: Where
    #: Every layer that it could be, where the dump has a gap.
    span: tuple[str, ...]
    #: The tensor in which the fault shows.
    row: LayerReport = field(repr=False)
    #: The worst element, or the first NaN or Inf.
    index: Shape | None = None
    #: False for the suspect of a `diff` without a model.
    certain: bool = True
    #: None without a model, and where the culprit is a constant or a layer that the model lacks.
    read_evidence: Callable[[], Evidence] | None = field(default=None, repr=False, metadata=_LINK)
    #: What to do next, where the fault is not certain.
    remedy: Advice | None = None
    #: Every inference in which the layer is wrong.
    inferences: tuple[int, ...] = ()
    #: Whether the span holds more than the layers of one operator.
    has_gap: bool = False
    #: The dump that shows it.
    dump: Path | None = None
    #: A defect of the runtime that such a layer is known to set off.
    known_defect: KnownDefect | None = None


@dataclass(frozen=True)
class Output:
    """What became of one of the network's outputs, in one inference."""

    row: LayerReport
    #: For a row of scores: the top class that was expected, and the one that came.
    classes: tuple[int, int] | None = None


@dataclass(frozen=True)
class Comparison(_Picklable):
    #: "check" or "diff".
    command: str
    verdict: Verdict
    #: What is expected and what is actual: the names of A and B, or of the model and the dump.
    sources: tuple[str, str]
    #: In order of execution, one inference after another.
    layers: list[LayerReport] = field(repr=False)
    #: One for each faulty layer, in the model's order.
    faults: Sequence[Fault] = ()
    #: The fault that the verdict rests on: the first NaN or Inf, or else the first of all.
    culprit: Fault | None = None
    outputs: Sequence[Output] = field(default=(), repr=False)
    #: The inputs that are not the same on both sides.
    differing_inputs: Sequence[LayerReport] = field(default=(), repr=False)
    findings: Sequence[Finding] = ()
    #: Whether layers were replayed, which tells their own errors from what they inherit.
    has_model: bool = True
    #: Whether no layer's output could be set beside anything, which is refused.
    is_empty: bool = False
    network: Network | None = field(default=None, repr=False, metadata=_LINK)

    @property
    def compared(self) -> int:
        return sum(row.status.is_compared for row in self.layers)

    @property
    def doubts(self) -> list[Doubt]:
        return [finding for finding in self.findings if isinstance(finding, Doubt)]

    @property
    def passed(self) -> bool:
        return self.exit_status() == 0

    def exit_status(self, exact: bool = False) -> int:
        """As `diff(1)`: 0 nothing wrong, 1 a difference or fault, 2 trouble."""
        if self.verdict is Verdict.INCONCLUSIVE:
            return 2
        is_rounding = self.verdict is Verdict.ROUNDING and not exact
        return 0 if self.verdict is Verdict.IDENTICAL or is_rounding else 1

"""What a comparison found. Errors are in real values wherever the quantization is known."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, final

from workloads.tensor import Array, Shape, TensorInfo

if TYPE_CHECKING:
    from armdebug.graph.network import Layer, Network, Slot


class Verdict(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    DIFFERENT = "different"
    NON_FINITE = "non-finite"
    INPUTS_DIFFER = "inputs-differ"


class Status(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    #: The layer is right, but its inputs were already off.
    INHERITED = "inherited"
    DIFFERENT = "different"
    #: Not compared, for the reason in the row's `note`.
    MISSING = "missing"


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


@dataclass(eq=False)
class LayerReport:
    """One tensor in one inference. Expected is A or the layer's replay; actual is B or the dump."""

    #: The model's name for the tensor. That of a fused layer is its activation's.
    name: str
    slot: int
    inference: int
    status: Status
    shape: Shape
    info: TensorInfo | None = None
    #: Actual against expected; None if they were not compared.
    metrics: Metrics | None = None
    #: What the layer itself added, against its unrounded replay. None without a model.
    own_error: float | None = None
    #: All that has built up: B against A, or the dump against a whole run on CpuRef.
    total_error: float | None = None
    #: How large the own error (without a model, the total) could be and still be rounding.
    tolerance: float | None = None
    #: Why it was not compared, or what else there is to say of it.
    note: str = ""
    #: The record's name, where that is not `name`.
    dumped_as: str | None = None
    #: The name and slot of each of the layer's inputs, where they are known.
    inputs: tuple[tuple[str, int], ...] = ()
    #: The model's layer that does the work, which for a fused layer is its base, and the tensor.
    layer: Layer | None = field(default=None, repr=False)
    tensor: Slot | None = field(default=None, repr=False)
    #: These read or replay anew at each call, and give real values of the row's `shape`.
    read_actual: Callable[[], Array] | None = field(default=None, repr=False)
    read_expected: Callable[[], Array] | None = field(default=None, repr=False)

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


@dataclass(frozen=True)
class Culprit:
    #: For a fused layer, its base.
    name: str
    slot: int
    inference: int
    #: A sentence, given only if a replay with that fault reproduces the dump.
    cause: str | None
    #: A sentence on which elements are wrong.
    where: str
    #: Every layer that it could be, where the dump has a gap.
    span: tuple[str, ...]
    #: The tensor in which the fault shows.
    row: LayerReport = field(repr=False)
    #: The worst element, or the first NaN or Inf.
    index: Shape | None = None
    #: False for the suspect of a `diff` without a model.
    certain: bool = True
    #: None without a model, and where the culprit is a constant or a layer that the model lacks.
    read_evidence: Callable[[], Evidence] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Report:
    #: "check" or "diff".
    command: str
    verdict: Verdict
    culprit: Culprit | None
    #: In order of execution, one inference after another.
    layers: list[LayerReport] = field(repr=False)
    #: One sentence, with the verdict and how many tensors were compared.
    headline: str
    #: What to do next, if anything.
    advice: str | None
    #: Every remark, the `problems` first.
    warnings: list[str]
    #: Cut records, unfinished runs and unexplained absences. With any, nothing passes.
    problems: list[str]
    #: What is expected and what is actual: the names of A and B, or of the model and the dump.
    sources: tuple[str, str]
    network: Network | None = field(default=None, repr=False)

    @property
    def compared(self) -> int:
        return sum(row.status is not Status.MISSING for row in self.layers)

    @property
    def passed(self) -> bool:
        return self.exit_status() == 0

    def exit_status(self, exact: bool = False) -> int:
        """As `diff(1)`: 0 nothing wrong, 1 a difference or fault, 2 trouble."""
        if self.verdict not in (Verdict.IDENTICAL, Verdict.ROUNDING):
            return 1
        return 2 if self.problems else int(exact and self.verdict is Verdict.ROUNDING)

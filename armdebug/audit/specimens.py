"""A specimen is one small model with its inputs. A trial is what came of running it."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from armdebug.audit.inference import Witness
from armdebug.audit.recipes import sketched
from armdebug.audit.samples import Case, Sample
from armdebug.audit.variety import VariedDraw
from armdebug.compare.report import Fault
from armdebug.formats.sketch import Sketch, real_values
from armdebug.graph.facts import Fact, Facts, facts_of, power_below
from armdebug.graph.network import Layer, Network
from armdebug.runtimes.jobs import Failed, Finished, Job
from workloads.ops import Kind
from workloads.ops.traits import Trait

#: A larger sample costs time and finds no more.
_MOST_ELEMENTS = 40_000
_VARIANT_WEIGHT = 0.6


@dataclass(frozen=True)
class Origin:
    """How to draw a sample again."""

    case: Case
    kind: str
    seed: int
    choices: Sequence[int] = ()


@dataclass(eq=False)
class Specimen:
    sample: Sample
    #: The layer under test, and the kind of its data.
    layer: Layer
    kind: str
    #: None for a layer that was cut out of a model.
    origin: Origin | None = None
    #: The name of that layer in the model.
    layer_name: str | None = None
    #: Whether it was made to be like one that failed.
    is_variant: bool = False

    @property
    def operator(self) -> str:
        return self.layer.operator.name

    @property
    def job(self) -> Job:
        return Job(self.sample.network, [self.sample.inputs])

    @property
    def elements(self) -> int:
        """In all its tensors."""
        layers = self.sample.network.layers
        return sum(info.size for layer in layers for info in layer.output_infos)

    @cached_property
    def facts(self) -> Facts:
        network, inputs = self.sample.network, self.sample.inputs
        fed = map(real_values, inputs, (slot.info for slot in network.inputs.values()))
        largest = max((np.abs(x.astype(float)).max(initial=0) for x in fed), default=0)
        return facts_of(network, self.layer) | {Fact.LARGEST_INPUT: power_below(largest)}

    @property
    def witness(self) -> Witness:
        return Witness(self.facts, _VARIANT_WEIGHT if self.is_variant else 1)

    def discard(self) -> None:
        if self.sample.model and self.sample.sketch:
            self.sample.model.unlink(missing_ok=True)


class Result(StrEnum):
    PASSED = "passed"
    WRONG = "wrong"
    CRASHED = "crashed"
    HUNG = "hung"
    #: Further off than `check` allows, but only slightly, and for no known cause.
    IMPRECISE = "imprecise"
    #: The runtime refused the model.
    UNSUPPORTED = "unsupported"
    #: Some of it ran elsewhere than on the backend under test.
    FELL_BACK = "fell back"
    #: `check` could not tell.
    INCONCLUSIVE = "inconclusive"
    #: It failed, but no second reference agrees with ours.
    UNCONFIRMED = "unconfirmed"

    @property
    def is_failure(self) -> bool:
        return self in (Result.WRONG, Result.CRASHED, Result.HUNG)


@dataclass(eq=False)
class Trial:
    specimen: Specimen = field(repr=False)
    result: Result
    outcome: Finished | Failed | None = field(default=None, repr=False)
    #: What `check` found, for a wrong result.
    fault: Fault | None = field(default=None, repr=False)
    #: The second reference that agrees with ours.
    confirmed_by: str = ""

    @property
    def cause(self) -> Hashable:
        """Equal for trials that fail in one known way. None where the cause is unknown."""
        return self.fault.diagnosis.kind if self.fault and self.fault.diagnosis else None


class Workshop:
    """Makes specimens, with their files in `folder`. With a `format`, each is a file of it."""

    def __init__(self, folder: Path, format: str | None):
        self.format = format
        self._stems = (folder / str(number) for number in count())

    def path(self, format: str) -> Path:
        return next(self._stems).with_suffix(f".{format}")

    def can_draw(self, case: Case) -> bool:
        """Whether the case makes the kind of file that is needed."""
        return (
            not self.format
            or case.function(VariedDraw(case, case.kinds[0], 0)).format == self.format
        )

    def draw(self, origin: Origin) -> Specimen | None:
        """None for a sample that is undefined, too large, or refused by its oracle or by us."""
        case, kind = origin.case, origin.kind
        draw = VariedDraw(case, kind, origin.seed, origin.choices)
        try:
            with np.errstate(all="ignore"):
                recipe = case.function(draw)
                if self.format not in (None, recipe.format):
                    return None
                sample = recipe.sample(draw, next(self._stems))
        except Exception:  # the oracles' exceptions share no other base
            return None
        layers = (x for x in sample.network.layers if x.operator.name == case.operator)
        layer = next(layers, None) or main_layer(sample.network)
        if layer is None:
            return None
        specimen = Specimen(sample, layer, kind, Origin(case, kind, origin.seed, draw.choices))
        if specimen.elements <= _MOST_ELEMENTS and is_defined(sample):
            return specimen
        specimen.discard()
        return None

    def links(self, specimen: Specimen) -> Iterator[Specimen]:
        """Each operator of a chain on its own, with the inputs that it had there."""
        model = specimen.sample.network.model
        for sketch, expected in specimen.sample.links:
            assert model
            sample = sketched(_with_input(sketch), expected, self.path(model.format))
            if layer := main_layer(sample.network):
                yield Specimen(sample, layer, specimen.kind)


def _with_input(sketch: Sketch) -> Sketch:
    """An operator that reads only constants is fed the first, or it would be worked out ahead."""
    first, *later = sketch.operations
    data, *others = first.inputs
    if sketch.inputs or data is None:
        return sketch
    fed = replace(first, inputs=[replace(data, constant=False), *others])
    return Sketch([fed, *later], sketch.outputs)


def is_defined(sample: Sample) -> bool:
    """Runtimes are free to differ on empty tensors, and on what their types cannot hold."""
    infos = [info for layer in sample.network.layers for info in layer.output_infos]
    limit = min(_largest_number(info.dtype.numpy) for info in infos)
    is_finite = all((np.abs(values.astype(float)) <= limit).all() for values in sample.expected)
    # A recurrent layer's first output may be a scratch buffer, which is empty.
    has_state = any(layer.operator.stateful for layer in sample.network.layers)
    return is_finite and (has_state or all(values.size for values in sample.expected))


def _largest_number(dtype: np.dtype[np.generic]) -> float:
    return float(np.finfo(np.float16).max) if dtype == np.float16 else math.ldexp(1, 100)


def main_layer(network: Network, layers: Sequence[Layer] = ()) -> Layer | None:
    """Of the layers that one operator became, the one that does its work."""

    def importance(layer: Layer) -> tuple[bool, ...]:
        operator = layer.operator
        converts = operator.family in ("conversion", "linear")
        is_plain = Trait.ACTIVATES not in operator.traits and operator.kind is not Kind.MOVE
        return operator.kind is Kind.SUM, not converts, is_plain, operator.name != "Reshape"

    working = [layer for layer in layers or network.layers if layer.operator.family]
    return max(working, key=importance, default=None)

"""What `check` has to say of its runs on a target. `reports/probe.py` puts each in words."""

from dataclasses import dataclass

from armdebug.compare.findings import Advice, Doubt, Note
from armdebug.runtimes.target import Target


class TargetNote(Note):
    """A note of this module."""


@dataclass(frozen=True)
class RanOn(TargetNote):
    target: Target
    version: str
    fell_back: bool | None


@dataclass(frozen=True)
class TappedInBatches(TargetNote):
    batches: int


@dataclass(frozen=True)
class Untappable(TargetNote):
    """The target fails when one of these is an output, so each is judged with its readers."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class OnlyUnderTaps(TargetNote):
    """These layers go wrong when they are tapped, but not in the model as it is."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class ReadersGotRightValues(TargetNote):
    """These outputs of the model are wrong, though the layers that read them are right."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class NeedsFusion(TargetNote):
    """The fault vanishes if a tensor between these layers is tapped."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class HiddenByDebugLayers(TargetNote):
    """The outputs are wrong only while the runtime does not dump its tensors."""


@dataclass(frozen=True)
class FusionRounds(TargetNote):
    """Taps move the outputs, but only because fused layers round in another way."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class TapsChangeOutputs(TargetNote, Doubt):
    """Every tapped tensor is right, but the model as it is gives other outputs."""

    advice = Advice.TRY_ANOTHER_BACKEND
    #: The layers that must be fused for that, where they are known.
    names: tuple[str, ...]

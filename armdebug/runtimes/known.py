"""The form of a known defect. Each runtime's list is beside it, and its `Dialect` names it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from armdebug.graph.conditions import Condition, is_met
from armdebug.graph.facts import facts_of
from armdebug.graph.network import Layer, Network


@dataclass(frozen=True)
class KnownDefect:
    """One that an audit found, and that a second reference confirmed."""

    #: The runtime and the version in which it was found, such as "Arm NN 23.08".
    runtime: str
    #: As `armdebug ops` lists them, with spaces between.
    operators: str
    condition: Condition
    #: A sentence on what happens, and one on what to do instead.
    effect: str
    remedy: str
    #: Empty if every backend has it.
    backends: tuple[str, ...] = ()
    #: Whether the runtime crashes, and so leaves nothing for `check` to blame.
    crashes: bool = False


def known_defect(
    defects: Iterable[KnownDefect],
    network: Network,
    layers: Sequence[Layer],
    backends: Collection[str] = (),
) -> KnownDefect | None:
    """The first that one of the `layers` sets off. `backends` may have run them; none means any."""
    for defect in defects:
        is_elsewhere = backends and defect.backends and set(backends).isdisjoint(defect.backends)
        if defect.crashes or is_elsewhere:
            continue
        suspects = (layer for layer in layers if layer.operator.name in defect.operators.split())
        if any(is_met(defect.condition, facts_of(network, layer)) for layer in suspects):
            return defect
    return None

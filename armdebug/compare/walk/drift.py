"""A whole run on CpuRef beside the dump, to show how far the two have drifted apart."""

from contextlib import suppress
from dataclasses import replace

from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.judgement import Finding
from armdebug.compare.replay.precision import prints_as, step_of
from armdebug.compare.replay.step import Step
from armdebug.compare.replay.trial import Trial
from armdebug.compare.report import Metrics, Status
from armdebug.compare.walk.inference import Visit, Walk
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.tensor import DataType


class Drift:
    """It takes the dump's values at inputs, after what cannot run, and while the two agree."""

    def __init__(self, walk: Walk, earlier: "Drift | None"):
        self._walk = walk
        self._state: dict[Slot, Estimate] = earlier._state if earlier else {}
        self._values: dict[Slot, Estimate] = {}
        self._agreed: set[Slot] = set()

    def follow(self, visits: list[Visit], findings: list[Finding | None]) -> list[Metrics | None]:
        """Run the layer of these visits, and give the total error of each."""
        own = [(v, f) for v, f in zip(visits, findings, strict=True) if not v.place.is_copy]
        step = self._walk.steps.get(own[0][0].place.slot) if own else None
        if step and not (self._has_agreed_inputs(step) and all(_is_exact(*pair) for pair in own)):
            self._run(step)
        for visit, finding in own:
            self._adopt(visit, finding)
        totals = list(map(self._total, visits))
        for slot in self._walk.expired:
            self._values.pop(slot, None)
        return totals

    def _adopt(self, visit: Visit, finding: Finding | None) -> None:
        slot = visit.place.slot
        known = self._walk.values.get(slot) or visit.dumped
        if slot.layer.data is not None and finding and known is visit.dumped:
            known = self._walk.declared(slot)  # the dump's constant is not quite the model's
        elif slot not in self._values:
            self._agreed.add(slot)
        if known:
            self._values.setdefault(slot, known)

    def _has_agreed_inputs(self, step: Step) -> bool:
        is_plain = step.precision is DataType.FLOAT32 and not step.operator.stateful
        return is_plain and self._agreed.issuperset(filter(None, step.layer.inputs))

    def _run(self, step: Step) -> None:
        carried = step.operator.carried(step.descriptor)
        slots = {index: step.outputs[carried[index]] for index in step.state}
        state = {index: self._state[slot] for index, slot in slots.items() if slot in self._state}
        plain = replace(step, precision=DataType.FLOAT32, state=state, observed=None)
        if (inputs := plain.gather(self._values)) is not None:
            with suppress(Error):
                for slot, result in zip(step.outputs, Trial(plain, inputs).results, strict=True):
                    self._values[slot] = Estimate(
                        rounded(result.values, slot.info, plain.precision)
                    )
                self._state |= {
                    step.outputs[i]: self._values[step.outputs[i]] for i in carried.values()
                }

    def _total(self, visit: Visit) -> Metrics | None:
        slot, dumped = visit.place.slot, visit.dumped
        expected = self._values.get(slot)
        if dumped is None or expected is None:
            return None
        if expected is dumped or (dumped.printed and prints_as(expected.values, dumped.values)):
            return no_error(slot.info.size, step_of(slot.info))
        return measure(expected.values, dumped.values, step_of(slot.info))


def _is_exact(visit: Visit, finding: Finding | None) -> bool:
    """Whether the dump holds just what the replay gives, with no digit lost."""
    is_same = finding and finding.status is Status.IDENTICAL
    return bool(is_same and visit.dumped and not visit.dumped.printed)

"""Looking can change the result, so a model runs both as it is and with taps.

A tap keeps a runtime from fusing the layers around it, which can hide a fault or cause one. Where
the two runs agree, the taps' verdict stands. Otherwise further runs find out which to believe.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from armdebug.compare.findings import Assumed, Drawn, Finding
from armdebug.compare.report import Comparison, Verdict
from armdebug.compare.sources import Progress, quietly
from armdebug.graph.network import Network, Slot
from armdebug.probe import notes
from armdebug.probe.bench import Bench, Look
from armdebug.probe.fusion import Narrowing, layers_around
from armdebug.probe.outputs import ROUNDING, distance, drifts_alike, holds_same_fault
from armdebug.runtimes.batches import Batch, with_sources
from armdebug.runtimes.executor import require_selected, selected
from armdebug.runtimes.jobs import Job, tappable
from armdebug.runtimes.runner import finished, run_jobs, runner_of
from armdebug.runtimes.target import Target
from workloads.tensor import Array


def check_target(
    network: Network,
    target: Target,
    inputs: Sequence[Sequence[Array]],
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Comparison:
    """Run the network's file on `target`, and judge the layers that the globs `layers` select."""
    asked = [s for layer in network.layers if selected(layer.name, layers) for s in layer.outputs]
    require_selected(network, layers)
    bench = Bench(target, Job(network, inputs), layers, progress)
    return _Probe(bench, with_sources(asked, tappable(network))).conclude()


class _Probe:
    def __init__(self, bench: Bench, taps: list[Slot]):
        self._bench, runner = bench, runner_of(bench.target)
        self._has_debug_layers = runner.has_debug_layers(bench.job.network)
        job = runner.tapped(bench.job, taps)
        outcomes = run_jobs(bench.target, [bench.job, job] if job.taps else [job])
        self._plain = finished(outcomes[0], bench.job, bench.target)
        if self._has_debug_layers:
            finished(outcomes[-1], job, bench.target)
        self._look = bench.look_at(job, outcomes[-1])
        self._notes: list[Finding] = []

    def conclude(self) -> Comparison:
        if self._look.faulty and not self._has_debug_layers:
            self._tap_otherwise()
        comparison = self._of_faults() if self._look.comparison.faults else self._of_no_fault()
        batches, plain = self._look.batches, self._plain
        if len(batches) > 1:
            self._notes.append(notes.TappedInBatches(len(batches)))
        tapped = {slot for batch in batches for slot in batch.job.taps}
        if lacking := tuple(s.layer.name for s in self._look.job.taps if s not in tapped):
            self._notes.append(notes.Untappable(lacking))
        assumed = dict.fromkeys(x for batch in batches for x in batch.result.assumptions)
        self._notes += (Assumed(plain.dump.path, assumption) for assumption in assumed)
        ran = notes.RanOn(
            self._bench.target, plain.version, plain.fell_back or batches[0].result.fell_back
        )
        return replace(comparison, findings=[*self._notes, *comparison.findings, ran])

    @cached_property
    def _of_outputs(self) -> Comparison:
        """What the outputs of the model as it is tell by themselves."""
        return self._bench.judge(self._plain)

    def _tap_otherwise(self) -> None:
        """Where taps may have caused a fault, read those tensors through copies, or not at all."""
        first, taps = self._look, self._look.job.taps
        around = with_sources(first.faulty, taps)
        # A tap that shows other values than its readers got makes them look faulty too.
        is_chained = _has_faulty_reader([s for s in taps if s in first.faulty], first.faulty)
        copied = [slot for slot in taps if slot in around or slot in first.job.copied]
        if len(copied) > len(first.job.copied) and (is_chained or not self._is_faithful(first)):
            look = self._bench.look(taps, copied)
            if set(look.faulty) < set(first.faulty):
                self._look = look
        if self._look.faulty and not self._is_faithful(self._look):
            self._leave_untapped()
        if cleared := [f.name for f in first.comparison.faults if self._is_cleared(f.row.tensor)]:
            self._notes.append(notes.OnlyUnderTaps(tuple(cleared)))

    def _leave_untapped(self) -> None:
        job, faulty = self._look.job, self._look.faulty
        around = with_sources(faulty, job.taps)
        own = tuple(slot for slot in around if slot in faulty)
        sources = tuple(slot for slot in around if slot not in faulty)
        for untapped in filter(None, dict.fromkeys([own, sources, tuple(around)])):
            taps = [slot for slot in job.taps if slot not in untapped]
            look = self._bench.look(taps, [slot for slot in taps if slot in job.copied])
            if len(look.faulty) < len(faulty) and self._is_better(look):
                self._look = look
                return

    def _is_better(self, look: Look) -> bool:
        """Fewer taps leave a gap, in which a real fault must not get lost."""
        if look.comparison.verdict is Verdict.INCONCLUSIVE:
            return not drifts_alike(self._look.comparison, look.comparison)
        return look.comparison.passed or self._is_faithful(look)

    def _is_cleared(self, slot: Slot | None) -> bool:
        suspects = {name for fault in self._look.comparison.faults for name in fault.span}
        return (
            slot is not None and slot not in self._look.faulty and slot.layer.name not in suspects
        )

    def _is_faithful(self, look: Look) -> bool:
        """Whether the taps left the outputs as the model as it is has them."""
        if _is_random(look.comparison):
            return True
        results = (batch.result for batch in look.batches)
        return all(holds_same_fault(self._plain, result, look.comparison) for result in results)

    def _of_faults(self) -> Comparison:
        comparison = self._look.comparison
        if self._is_faithful(self._look) or not self._of_outputs.passed:
            return self._without_misread_outputs()
        self._notes.append(notes.OnlyUnderTaps(tuple(fault.name for fault in comparison.faults)))
        return self._of_outputs

    def _without_misread_outputs(self) -> Comparison:
        """The readers of a wrong output are not to blame if they were given the right values."""
        look = self._look
        outputs = [slot for slot in self._bench.job.results if slot in look.faulty]
        if self._has_debug_layers or not _has_faulty_reader(outputs, look.faulty):
            return look.comparison
        apart = look.judged_apart(outputs)
        if len(apart.faults) >= len(look.comparison.faults):
            return look.comparison
        self._notes.append(notes.ReadersGotRightValues(tuple(s.layer.name for s in outputs)))
        return apart

    def _of_no_fault(self) -> Comparison:
        """Every tapped tensor is right. That clears the model as it is if its outputs are alike."""
        comparison, plain = self._look.comparison, self._plain
        if _is_random(comparison):
            return comparison
        tapped = max(self._look.batches, key=lambda batch: distance(plain, batch.result))
        if distance(plain, tapped.result) <= ROUNDING or self._of_outputs.passed:
            return comparison
        if not self._has_debug_layers:
            return self._of_fused(tapped)
        if self._of_outputs.faults:
            self._notes.append(notes.HiddenByDebugLayers())
            return self._of_outputs
        return self._in_doubt(())

    def _of_fused(self, tapped: Batch) -> Comparison:
        narrowing = Narrowing(self._bench.target, self._plain, tapped)
        # Between a Dequantize and a Quantize, a runtime fuses everything into one integer kernel.
        floats = [slot for slot in tapped.job.taps if slot.info.dtype.is_float]
        if 0 < len(floats) < len(tapped.job.taps):
            fused = narrowing.without(floats)
            is_alike = fused and distance(self._plain, fused.result) <= ROUNDING
            if fused and is_alike and (comparison := self._look.judge(fused)).passed:
                return comparison
        group = narrowing.smallest_group()
        fused, names = narrowing.without(group), layers_around(tapped.job.network, group)
        assert fused
        comparison = self._look.judge(fused)
        if comparison.faults:
            self._notes.append(notes.NeedsFusion(names))
            return comparison
        is_rounding = comparison.passed or drifts_alike(self._of_outputs, self._look.comparison)
        if self._of_outputs.faults or not is_rounding:
            return self._in_doubt(names)
        self._notes.append(notes.FusionRounds(names))
        return self._look.comparison

    def _in_doubt(self, names: tuple[str, ...]) -> Comparison:
        self._notes.append(notes.TapsChangeOutputs(names))
        if self._of_outputs.faults:
            return self._of_outputs
        return replace(self._look.comparison, verdict=Verdict.INCONCLUSIVE)


def _is_random(comparison: Comparison) -> bool:
    """Whether the model draws random numbers, so that no two runs have the same outputs."""
    return any(isinstance(finding, Drawn) for finding in comparison.findings)


def _has_faulty_reader(slots: Sequence[Slot], faulty: Sequence[Slot]) -> bool:
    return any(source is not slot for slot in faulty for source in with_sources([slot], slots))

"""Judging outcomes with `check`, and asking a second reference before any failure counts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from armdebug.audit.drawing import stored_values
from armdebug.audit.oracles import evaluated_outputs, onnxruntime_outputs
from armdebug.audit.probes import Probe, Result, Trial
from armdebug.audit.subjects import OWN
from armdebug.compare.check import check
from armdebug.compare.report import Comparison
from armdebug.dumps.dump import Dump
from armdebug.runtimes.jobs import Failed, Failure, Finished, Outcome, by_slot, dump_of
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target
from workloads.errors import Error
from workloads.tensor import Array

LITERT = Target("tflite", timeout=60)

_RESULTS = {
    Failure.REFUSED: Result.UNSUPPORTED,
    Failure.CRASHED: Result.CRASHED,
    Failure.HUNG: Result.HUNG,
}


def judge(probe: Probe, outcome: Outcome) -> Trial:
    if isinstance(outcome, Failed):
        return Trial(probe, _RESULTS[outcome.kind], outcome)
    if outcome.fell_back:
        return Trial(probe, Result.FELL_BACK)
    comparison = _checked(probe, outcome.dump)
    if comparison and comparison.culprit:
        return Trial(probe, Result.WRONG, outcome, comparison.culprit)
    return Trial(probe, Result.PASSED if comparison and comparison.passed else Result.INCONCLUSIVE)


def _checked(probe: Probe, dump: Dump) -> Comparison | None:
    try:
        return check(probe.sample.network, dump)
    except Error:
        return None


class References:
    """The implementations, other than ours, that can say what a model means."""

    def __init__(self, target: Target):
        self._target = target
        self._litert: dict[Probe, Outcome] = {}

    def needs_litert(self, probe: Probe) -> bool:
        """Whether LiteRT's reference kernels have the last word on it.

        If they refuse a TFLite file, it has no meaning for another runtime to keep to.
        """
        model = probe.sample.network.model
        is_apart = self._target.runtime not in (OWN, LITERT.runtime) or self._target.via
        return bool(model and model.format == "tflite" and (is_apart or not probe.sample.expected))

    def allowed(self, probes: Sequence[Probe]) -> list[Probe]:
        """Those whose models are valid. It runs LiteRT, in one trip, where that is needed."""
        asked = [x for x in probes if self.needs_litert(x) and x not in self._litert]
        self._litert |= zip(asked, run_jobs(LITERT, [x.job for x in asked]), strict=True)
        return [x for x in probes if not isinstance(self._litert.get(x), Failed)]

    def confirm(self, trials: Sequence[Trial]) -> None:
        """Name the reference that agrees with ours on each failure, or call it unconfirmed."""
        failures = [trial for trial in trials if trial.result.is_failure]
        self.allowed([trial.probe for trial in failures])
        for trial in failures:
            for name, dump in self._opinions(trial.probe):
                if (comparison := _checked(trial.probe, dump)) and comparison.passed:
                    trial.confirmed_by = name
                    break
            else:
                trial.result = Result.UNCONFIRMED
        self._litert.clear()

    def _opinions(self, probe: Probe) -> Iterator[tuple[str, Dump]]:
        sample, model = probe.sample, probe.sample.network.model
        if self.needs_litert(probe):
            if isinstance(outcome := self._litert[probe], Finished):
                yield "LiteRT's reference kernels", outcome.dump
        elif model and model.format == "onnx":
            oracles: dict[str, Callable[..., list[Array]]] = {
                "ONNX Runtime with no optimization": onnxruntime_outputs,
                "ONNX's reference evaluator": evaluated_outputs,
            }
            for name, oracle in oracles.items():
                outputs = None
                with suppress(Exception):  # their exceptions share no other base
                    outputs = oracle(model.path.read_bytes(), sample.inputs)
                if outputs:
                    yield name, _dump(probe, outputs)
        else:
            infos = [slot.info for slot in sample.network.outputs.values()]
            name = "LiteRT's reference kernels, in a wide type" if model else "the case's oracle"
            yield name, _dump(probe, list(map(stored_values, sample.expected, infos)))


def _dump(probe: Probe, outputs: Sequence[Array]) -> Dump:
    job = probe.job
    return dump_of(job, Target("oracle"), by_slot(job.results, [outputs]))

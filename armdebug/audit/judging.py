"""Judging outcomes with `check`, and asking a second reference before any failure counts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from armdebug.audit.drawing import stored_values
from armdebug.audit.oracles import evaluated_outputs, onnxruntime_outputs
from armdebug.audit.specimens import Result, Specimen, Trial
from armdebug.compare.check import check
from armdebug.compare.explain.causes import Gain
from armdebug.compare.findings import LacksLayers
from armdebug.compare.report import Comparison, Fault
from armdebug.dumps.dump import Dump
from armdebug.graph.facts import Fact
from armdebug.run.executors import is_ours
from armdebug.runtimes.jobs import Failed, Failure, Finished, Outcome, by_slot, dump_of
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target
from workloads.errors import Error
from workloads.ops import Trait
from workloads.tensor import Array, DataType

LITERT = Target("tflite", timeout=60)

#: Errors that vendors' own tests commonly allow: in steps, and as a share of the largest value.
_SLIGHT_STEPS = 1
_SLIGHT_SHARES = {DataType.FLOAT32: 1e-4, DataType.FLOAT16: 2e-3}
#: A runtime may run a quantized chain in floats, and round nothing inside it.
_SLIGHT_STEPS_OF_CHAIN = 8
_RESULTS = {
    Failure.REFUSED: Result.UNSUPPORTED,
    Failure.CRASHED: Result.CRASHED,
    Failure.HUNG: Result.HUNG,
}


def judge(specimen: Specimen, outcome: Outcome) -> Trial:
    if isinstance(outcome, Failed):
        return Trial(specimen, _RESULTS[outcome.kind], outcome)
    if outcome.fell_back:
        return Trial(specimen, Result.FELL_BACK)
    comparison = _checked(specimen, outcome.dump)
    if comparison and comparison.culprit:
        if _is_slight(comparison.culprit, specimen):
            return Trial(specimen, Result.IMPRECISE)
        return Trial(specimen, Result.WRONG, outcome, comparison.culprit)
    return Trial(specimen, Result.PASSED if _passes(comparison) else Result.INCONCLUSIVE)


def _is_slight(fault: Fault, specimen: Specimen) -> bool:
    """So small a gain, or a cause that holds only in part, is just how a kernel approximates."""
    metrics, info = fault.row.metrics, fault.row.info
    if not (metrics and info) or metrics.nan_mismatches or metrics.inf_mismatches:
        return False
    cause = fault.diagnosis
    if cause and not (cause.within or isinstance(cause.mistake, Gain)):
        return False
    if metrics.steps is not None:
        return round(metrics.steps) <= (_SLIGHT_STEPS_OF_CHAIN if fault.has_gap else _SLIGHT_STEPS)
    share = _SLIGHT_SHARES.get(info.dtype, 0)
    # An activation may multiply its input by a gate, such as 1 + erf, that is off by one rounding.
    is_gated = info.dtype is DataType.FLOAT16 and Trait.ACTIVATES in specimen.layer.operator.traits
    if is_gated and metrics.max_abs_error <= share * specimen.facts[Fact.LARGEST_INPUT]:
        return True
    return metrics.relative_error <= share


def _passes(comparison: Comparison | None) -> bool:
    """A chain runs as it is, so its dump lacks what lies inside. Its outputs must be judged."""
    if comparison is None or comparison.faults or not comparison.outputs:
        return False
    is_judged = all(output.row.status.is_compared for output in comparison.outputs)
    return is_judged and all(type(doubt) is LacksLayers for doubt in comparison.doubts)


def _checked(specimen: Specimen, dump: Dump) -> Comparison | None:
    try:
        return check(specimen.sample.network, dump)
    except Error:
        return None


class References:
    """The implementations, other than ours, that can say what a model means."""

    def __init__(self, target: Target):
        self._target = target
        self._litert: dict[Specimen, Outcome] = {}

    def needs_litert(self, specimen: Specimen) -> bool:
        """Whether LiteRT's reference kernels have the last word on it.

        If they refuse a TFLite file, it has no meaning for another runtime to keep to.
        """
        model = specimen.sample.network.model
        is_apart = not is_ours(self._target) and self._target.flags() != LITERT.flags()
        return bool(
            model and model.format == "tflite" and (is_apart or not specimen.sample.expected)
        )

    def allowed(self, specimens: Sequence[Specimen]) -> list[Specimen]:
        """Those whose models are valid. It runs LiteRT, in one trip, where that is needed."""
        asked = [x for x in specimens if self.needs_litert(x) and x not in self._litert]
        self._litert |= zip(asked, run_jobs(LITERT, [x.job for x in asked]), strict=True)
        return [x for x in specimens if not isinstance(self._litert.get(x), Failed)]

    def confirm(self, trials: Sequence[Trial]) -> None:
        """Name the reference that agrees with ours on each failure, or call it unconfirmed."""
        failures = [trial for trial in trials if trial.result.is_failure]
        self.allowed([trial.specimen for trial in failures])
        for trial in failures:
            for name, dump in self._opinions(trial.specimen):
                if _passes(_checked(trial.specimen, dump)):
                    trial.confirmed_by = name
                    break
            else:
                trial.result = Result.UNCONFIRMED
        self._litert.clear()

    def _opinions(self, specimen: Specimen) -> Iterator[tuple[str, Dump]]:
        sample, model = specimen.sample, specimen.sample.network.model
        if self.needs_litert(specimen):
            if isinstance(outcome := self._litert[specimen], Finished):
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
                    yield name, _dump(specimen, outputs)
        else:
            infos = [slot.info for slot in sample.network.outputs.values()]
            name = "LiteRT's reference kernels, in a wide type" if model else "the case's oracle"
            yield name, _dump(specimen, list(map(stored_values, sample.expected, infos)))


def _dump(specimen: Specimen, outputs: Sequence[Array]) -> Dump:
    job = specimen.job
    return dump_of(job, Target("oracle"), by_slot(job.results, [outputs]))

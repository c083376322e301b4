"""`run` on a target: one trip for all the inferences, which are then given out one by one."""

import logging
from collections.abc import Sequence
from typing import Any

from armdebug.dumps.record import Provenance, Record
from armdebug.graph.network import Network
from armdebug.runtimes.batches import merged, tap_in_batches
from armdebug.runtimes.executor import DebugTarget, Executor, require_selected
from armdebug.runtimes.jobs import Failed, Job, provenance_of, tappable
from armdebug.runtimes.runner import finished, run_jobs, runner_of
from armdebug.runtimes.target import Target
from workloads.tensor import Array

log = logging.getLogger(__name__)


class Playback(Executor):
    """Making one runs `inputs` on the target. Call `run` with each of them in turn."""

    def __init__(
        self,
        network: Network,
        target: Target,
        inputs: Sequence[Sequence[Array]],
        debug: DebugTarget | None = None,
        **options: Any,
    ):
        self._target, self._job = target, Job(network, inputs)
        super().__init__(network, debug, **options)

    def _prepare(self, dumping: bool) -> Provenance:
        network, target, runner = self.network, self._target, runner_of(self._target)
        job = plain = self._job
        if dumping:
            require_selected(network, self._globs)
            job = runner.tapped(plain, tappable(network, self._globs))
        [outcome] = run_jobs(target, [job])
        if isinstance(outcome, Failed) and job.taps and not runner.has_debug_layers(network):
            finished(run_jobs(target, [plain])[0], plain, target)
            batches = tap_in_batches(target, job, outcome)
            log.warning("%s cannot give every tensor at once: %d batches", target, len(batches))
            outcome = merged(job, target, batches)
            if lacking := [slot.layer.name for slot in job.taps if slot not in outcome.values]:
                log.warning("%s cannot give the outputs of %s", target, ", ".join(lacking))
        self._result = finished(outcome, job, target)
        if self._result.fell_back:
            log.warning("%s left some layers to the CPU's plain kernels", target)
        self._records: list[list[Record]] = [[] for _ in job.inputs]
        for record in self._result.dump.described_by(network) if dumping else ():
            if self._wanted(record.name):
                self._records[record.inference].append(record)
        return provenance_of(target, network)

    def _fit(self, inputs: list[Array]) -> None:
        """The target has run them already."""

    def _infer(self, inputs: list[Array]) -> list[Array]:
        for record in self._records[self._inference]:
            assert self._sink
            self._sink.write(record)
        return [array.copy() for array in self._result.outputs[self._inference]]

"""Fewer and faster launches on a GPU, by changing the tensors that nothing outside it reads.

Three passes go over the steps of a whole network:

1. The readers of a copy, such as a Reshape or a Transpose, read its source instead.
2. An elementwise step becomes a stage of the step that made its operand.
3. A tensor is laid out in the order in which its kernel writes it, so NCHW becomes NHWC.

A Debug layer reads its tensor from outside, so all that is dumped is computed as it stands.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from typing import Any

from workloads.cl.commands import Commands
from workloads.cl.step import Step
from workloads.cl.view import Relocation, View
from workloads.cl.workload import ClWorkload
from workloads.tensor import DataType, Domain, Tensor
from workloads.workload import Turn, Workload

_MOST_STAGES = 16  # bounds a kernel's arguments and its time to compile


def fuse(workloads: Sequence[Workload[Any]], outputs: Iterable[Tensor]) -> list[Workload[Any]]:
    """Change the plans of workloads that are not built yet. Returns those that still have work."""
    on_device = [w for w in workloads if isinstance(w, ClWorkload) and not w.device.is_cpu]
    if not on_device:
        return list(workloads)
    plan = _Plan(workloads, outputs)
    for step in plan.steps():
        plan.bypass(step)
    # From the end, so that `x * sigmoid(x)` is one reader of `x` by the time its maker is reached.
    for step in reversed(plan.steps()):
        while plan.absorb(step):
            pass
    for step in plan.steps():
        plan.lay_out(step)
    shared = {tensor for w in workloads for tensor in (*w.inputs, *w.outputs) if tensor}
    # A network that compiles programs for its large layers may as well do so for the small ones.
    largest = max((tensor.info.size for w in on_device for tensor in w.outputs), default=0)
    for workload in on_device:
        workload.keep_steps(
            [step for step in workload.steps if step in plan.position], shared, largest
        )
    return [w for w in workloads if not isinstance(w, ClWorkload) or w.steps]


def join(turns: Iterable[Turn]) -> list[Turn]:
    """The same turns, with one for each run of built workloads that only queue kernels."""
    joined: list[Turn] = []
    for only_queues, run in groupby(turns, lambda turn: _only_queues(turn[0])):
        if only_queues:
            workloads, expiring = zip(*run, strict=True)
            commands = Commands.joined([workload.commands for workload in workloads])
            joined.append((commands, list(chain(*expiring))))
        else:
            joined += run
    return joined


def _only_queues(workload: object) -> bool:
    if not isinstance(workload, ClWorkload):
        return False
    return not (workload.operator.stateful or workload.commands.guards)


class _Plan:
    """The steps in order, with the readers and the writers of each tensor."""

    def __init__(self, workloads: Sequence[Workload[Any]], outputs: Iterable[Tensor]):
        self.position: dict[Step, int] = {}
        self._readers: defaultdict[Tensor, set[Step]] = defaultdict(set)
        self._writers: defaultdict[Tensor, set[Step]] = defaultdict(set)
        #: The tensors that must stay as they are.
        self._fixed = set(outputs)
        for workload in workloads:
            if workload.operator.stateful:  # its first execution reads the state on the host
                self._fixed.update(workload.tensors())
            on_host = Step(lambda _: None, fixed=workload.tensors())
            for step in workload.steps if isinstance(workload, ClWorkload) else [on_host]:
                self.position[step] = len(self.position)
                self._fixed.update(step.fixed)
                self._enter(step)
                for tensor in step.fixed:
                    is_input = step.output or tensor in workload.inputs
                    (self._readers if is_input else self._writers)[tensor].add(step)

    def steps(self) -> list[Step]:
        """The steps whose output is known."""
        return [step for step in self.position if step.output]

    def bypass(self, copy: Step) -> None:
        """Let the readers of a copy read its source."""
        assert copy.output
        if _is_copy(copy) and self._is_private(copy):
            (source,) = copy.views()
            if self._is_ready(source.tensor, copy) and self._move_readers(copy.output, source):
                self._leave(copy)
                del self.position[copy]

    def absorb(self, step: Step) -> bool:
        """Take in the elementwise step that alone reads the result, if there is one."""
        assert step.output
        tensor = step.output.tensor
        if not self._is_private(step) or len(self._readers[tensor]) > 1:
            return False
        (reader,) = self._readers[tensor]
        if not (self._can_run_early(reader, step) and (_is_copy(reader) or _fits(reader, step))):
            return False
        assert reader.output and reader.stages
        whole, *again = {view for view in reader.views() if view.tensor is tensor}
        if again or not whole.is_whole:
            return False
        moved = {v: Relocation(whole, v).of(step.output) for v in (reader.output, *reader.views())}
        if _is_copy(reader):
            moved[reader.output] = Relocation(whole, reader.output).keeping_type(step.output)
        if not all(moved.values()):
            return False
        self._leave(step)
        self._leave(reader)
        del self.position[reader]
        step.output = moved[reader.output]
        if not _is_copy(reader):
            assert step.stages is not None
            reader.stages[0].source = tensor
            for stage in reader.stages:
                stage.operands = [moved.get(view) or view for view in stage.operands]
            step.stages += reader.stages
        self._enter(step)
        return True

    def lay_out(self, step: Step) -> None:
        """Make the innermost axis of the output the one along which its kernel works."""
        output = step.output
        assert output
        # Elementwise kernels follow an operand. The others work along the channels, which are last.
        guides = (v for v in step.views() if v.shape == output.shape and v.is_whole)
        guide = next(guides, None) if step.is_elementwise or step.stages is None else None
        home = output.laid_out_like(guide)
        is_better = home.innermost_axis != output.innermost_axis
        if is_better and self._is_private(step) and self._move_readers(output, home):
            step.output = home

    def _is_private(self, step: Step) -> bool:
        """Whether the step alone writes all of its output, and only later steps read it."""
        assert step.output
        tensor = step.output.tensor
        first_read = min(map(self.position.__getitem__, self._readers[tensor]), default=-1)
        return (
            tensor not in self._fixed
            and self._writers[tensor] == {step}
            and first_read > self.position[step]
            and step.output.is_whole
        )

    def _is_ready(self, tensor: Tensor, step: Step) -> bool:
        """Whether the tensor has its final values before `step` runs."""
        return all(self.position[writer] < self.position[step] for writer in self._writers[tensor])

    def _can_run_early(self, reader: Step, step: Step) -> bool:
        """Whether `reader` is elementwise, and can do its work in the place of `step`."""
        if not (reader.is_elementwise and reader.output and step.output):
            return False
        result, operands = reader.output.tensor, {view.tensor for view in reader.views()}
        return (
            self._writers[result] == {reader}
            and all(self.position[later] > self.position[reader] for later in self._readers[result])
            and all(self._is_ready(tensor, step) for tensor in operands - {step.output.tensor})
        )

    def _move_readers(self, whole: View, home: View) -> bool:
        """Have all readers of `whole`'s tensor find its elements at `home`, if all can."""
        relocation, readers = Relocation(whole, home), list(self._readers[whole.tensor])
        moved = {
            view: relocation.keeping_type(view)
            for reader in readers
            for view in reader.views()
            if view.tensor is whole.tensor
        }
        if not all(moved.values()):
            return False
        for reader in readers:
            self._leave(reader)
            for views in reader.operand_lists():
                views[:] = [moved.get(view) or view for view in views]
            self._enter(reader)
        return True

    def _enter(self, step: Step) -> None:
        for view in step.views():
            self._readers[view.tensor].add(step)
        if step.output:
            self._writers[step.output.tensor].add(step)

    def _leave(self, step: Step) -> None:
        for view in step.views():
            if view.tensor not in step.fixed:
                self._readers[view.tensor].discard(step)
        if step.output:
            self._writers[step.output.tensor].discard(step)


def _is_copy(step: Step) -> bool:
    if not (step.is_elementwise and step.stages and step.output):
        return False
    stage, *later = step.stages
    if later or stage.formula != "a" or stage.activation or len(stage.operands) != 1:
        return False
    source, target = stage.operands[0].info, step.output.info
    return (source.dtype, source.quantization) == (target.dtype, target.quantization)


def _fits(reader: Step, step: Step) -> bool:
    """Whether `reader` can be stages of `step`. They pass their results on as float32."""
    assert step.output and reader.output and reader.stages
    passed = [step.output, *(v for v in reader.views() if v.tensor is step.output.tensor)]
    return (
        step.stages is not None
        and len(step.stages) + len(reader.stages) <= _MOST_STAGES
        and all(view.info.dtype is DataType.FLOAT32 for view in passed)
        and all(view.info.domain in Domain.REAL for view in (reader.output, *reader.views()))
    )

"""What every GpuAcc workload is: a list of launches, bound once and queued at each execution."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import numpy.typing as npt

from workloads.cl.commands import NO_REPORT, Commands
from workloads.cl.device import choose_device, driver_errors, open_device
from workloads.cl.launch import GroupTooLargeError, Launch
from workloads.cl.step import Step, tensors_in
from workloads.errors import Error, require
from workloads.tensor import DataType, Shape, Tensor, TensorInfo
from workloads.workload import D, Workload


class ClWorkload(Workload[D]):
    """A subclass's `plan` adds the steps that compute its outputs, such as by `launch`."""

    backend = "GpuAcc"

    @classmethod
    def check(
        cls, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: D
    ) -> None:
        limit = choose_device().max_mem_alloc_size
        for info in filter(None, [*inputs, *outputs]):
            require(info.nbytes <= limit, f"{info} is over the device's limit of {limit:,} bytes")

    def configure(self) -> None:
        self.device = open_device()
        #: The most work-items that a step may put in a work-group.
        self.largest_group = self.device.largest_group
        self.steps: list[Step] = []
        self.commands = Commands(self.device, list(filter(None, self.inputs)), list(self.outputs))
        self._is_building = self._runs_once = False
        self._copies: dict[Tensor, Tensor] = {}
        self._least_work = 0
        if any(info.size for info in self.output_infos):
            with driver_errors:
                self.plan()

    def tensors(self) -> list[Tensor]:
        return [*(tensor for step in self.steps for tensor in step.tensors()), *self.outputs]

    def keep_steps(self, steps: list[Step], shared: set[Tensor], least_work: int) -> None:
        """Take these steps after fusion. They may now use `shared` tensors of other workloads.

        Their programs are chosen as if each had at least `least_work`.
        """
        self.steps, self._least_work = steps, least_work
        sources, results = self.commands.sources, self.commands.results
        written = [step.output.tensor for step in steps if step.output]
        results += [tensor for tensor in written if tensor in shared and tensor not in sources]
        sources += [t for t in self.tensors() if t in shared and t not in results]

    def build(self) -> None:
        try:
            with driver_errors:
                for step in self.steps:
                    self._build(step)
        except Error as error:
            error.layer = self.name
            raise
        self.steps.clear()
        self._copies.clear()
        bound = {tensor for launch in self.commands.launches for tensor in launch.tensors}
        self.commands.sources = [t for t in dict.fromkeys(self.commands.sources) if t in bound]

    def _build(self, step: Step) -> None:
        """Add a step's launches, with smaller work-groups if a kernel cannot have the device's."""
        first, was_building = len(self.commands.launches), self._is_building
        self._is_building = True
        try:
            step.build(step)
        except GroupTooLargeError as error:
            self.largest_group = min(error.limit, self.largest_group // 2)
            require(self.largest_group, "the device's work-groups are too small")
            del self.commands.launches[first:]
            self._build(step)
        self._is_building = was_building

    def add_step(self, step: Step) -> None:
        if self._is_building or self._runs_once:
            self._build(step)
        else:
            self.steps.append(step)

    @abstractmethod
    def plan(self) -> None:
        """Add the launches. It is not called when all outputs are empty."""

    def input(self, index: int) -> Tensor:
        """An input that is known to be present."""
        tensor = self.inputs[index]
        assert tensor
        return tensor

    def launch(
        self,
        kernel: str,
        items: int,
        /,
        *,
        work: int | None = None,
        group: int | None = None,
        defines: Mapping[str, object] | None = None,
        **values: Any,
    ) -> None:
        """Add a `Launch`, with a value for each of the kernel's parameters.

        `work` is about how many elements it reads, if that is not `items`. Each set of `defines`
        costs a program of its own.
        """
        work = 0 if self._runs_once else max(work or items, self._least_work)

        def build(_: Step | None = None) -> None:
            launch = Launch(self.device, kernel, items, values, work, group, defines or {})
            self.commands.launches.append(launch)

        if items and self._is_building:
            build()
        elif items:
            self.add_step(Step(build, fixed=list(tensors_in(values))))

    def scratch(self, shape: Shape, dtype: DataType = DataType.FLOAT32) -> Tensor:
        """Room of this workload's own, which keeps its values between executions."""
        return Tensor(TensorInfo(shape, dtype))

    def zeros(self, shape: Shape, dtype: DataType = DataType.FLOAT32) -> Tensor:
        """Scratch that starts out as zeros."""
        tensor = self.scratch(shape, dtype)
        self.device.upload(tensor)
        tensor.written_on_device()
        return tensor

    def quantization(self, info: TensorInfo) -> list[Tensor]:
        """Tables of the scales and the offsets, which broadcast over a tensor with this info."""
        arrays = info.quantization.arrays(info.rank) if info.quantization else (1, 0)
        return [self.table(array) for array in arrays]

    def table(self, values: npt.ArrayLike, dtype: DataType = DataType.FLOAT32) -> Tensor:
        """Scratch that starts out holding `values`."""
        with np.errstate(over="ignore"):
            tensor = Tensor.of(np.asarray(values, dtype.numpy), constant=True)
        self.device.upload(tensor)
        return tensor

    def guard(self, message: str) -> Tensor:
        """The argument for a `Guard`. An execution that reports to it raises `message`.

        `{}` in it stands for the largest value reported. Each execution waits for the device.
        """
        guard = self.table(NO_REPORT, DataType.INT32)
        self.commands.guards.append((guard, message))
        return guard

    @contextmanager
    def preparing(self, tensor: Tensor) -> Iterator[Tensor]:
        """For launches that read only the input `tensor`, through the handle that this gives.

        If it is constant they run once, now, and it takes no room on the device afterwards.
        """
        if not tensor.constant:
            yield tensor
            return
        if tensor not in self._copies:
            self._copies[tensor] = copy = Tensor(tensor.info)
            copy.data = tensor.data
            self.device.upload(copy)
        first, ran_once = len(self.commands.launches), self._runs_once
        self._runs_once = True  # so they share generic programs, which cost no compiling
        yield self._copies[tensor]
        self._runs_once = ran_once
        for launch in self.commands.launches[first:]:
            launch.enqueue()
        del self.commands.launches[first:]

    def run(self) -> None:
        self.commands.execute()

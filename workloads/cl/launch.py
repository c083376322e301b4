"""A kernel with its arguments bound, ready to be queued."""

import ctypes
import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyopencl as cl

from workloads.cl.arguments import ENUMS, Arguments
from workloads.cl.device import Device
from workloads.cl.program import build_program
from workloads.cl.source import Build, read_source
from workloads.profiling import KernelTime
from workloads.tensor import Tensor

_SMALL_WORK = 4096  # elements: for fewer, a program of their own would gain microseconds
_GROUP = 128
_CPU_GROUPS_PER_CORE = 16  # enough to even out the load

# Through pyopencl's extension, so that it is the OpenCL loader that pyopencl itself calls.
_enqueue_in_c = ctypes.CDLL("OpenCL" if os.name == "nt" else cl._cl.__file__).clEnqueueNDRangeKernel


def choose_build(device: Device, work: int) -> Build:
    """CPUs need only the types to vectorise. GPUs divide slowly, and gain from knowing shapes."""
    if work < _SMALL_WORK:
        return Build.GENERIC
    return Build.TYPED if device.is_cpu else Build.SHAPED


def _preferred_group(device: Device, items: int) -> int:
    if device.is_cpu:
        return min(-(-items // (device.units * _CPU_GROUPS_PER_CORE)), _GROUP)
    return _GROUP


class GroupTooLargeError(Exception):
    """A kernel, as compiled, needs so many registers that its work-groups have a lower `limit`."""

    def __init__(self, limit: int):
        self.limit = limit


class Launch:
    """`items` work-items of the kernel named `file.kernel`, or of `file.file`.

    A kernel whose work-items cooperate names the size of its `group`, which divides `items`.
    """

    def __init__(
        self,
        device: Device,
        name: str,
        items: int,
        values: Mapping[str, Any],
        work: int,
        group: int | None,
        defines: Mapping[str, object],
    ):
        self._device = device
        source, self._name = read_source(name.partition(".")[0]), name.rpartition(".")[2]
        arguments = Arguments(source, choose_build(device, work))
        entry_point = arguments.entry_point(self._name, values, None if group else items)
        if group:
            entry_point = f"__attribute__((reqd_work_group_size({group}, 1, 1)))\n{entry_point}"
        macros = "".join(f"#define {macro} {text}\n" for macro, text in defines.items())
        program = build_program(device, ENUMS + macros + source.text + entry_point)
        self._kernel = cl.Kernel(program, f"run_{self._name}")
        #: Held here, as a kernel does not keep its buffers alive.
        self.tensors = [value for value in arguments.values if isinstance(value, Tensor)]
        for index, value in enumerate(arguments.values):
            argument = device.buffer(value) if isinstance(value, Tensor) else value
            self._kernel.set_arg(index, argument)
        limit = self._kernel.get_work_group_info(
            cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle
        )
        if group and group > limit:
            raise GroupTooLargeError(limit)
        group = group or min(_preferred_group(device, items), limit, device.largest_group)
        self._sizes = (-(-items // group) * group,), (group,)
        sizes = ((ctypes.c_size_t * 1)(*size) for size in self._sizes)
        #: What `clEnqueueNDRangeKernel` takes after the queue.
        self.c_arguments = ctypes.c_void_p(self._kernel.int_ptr), 1, None, *sizes, 0, None, None

    def enqueue(self) -> cl.Event:
        return cl.enqueue_nd_range_kernel(self._device.queue, self._kernel, *self._sizes)

    def enqueue_timed(self) -> KernelTime:
        self._device.time_kernels()
        event = self.enqueue()

        def duration() -> float:
            event.wait()
            return (event.profile.end - event.profile.start) / 1000

        (items,), (group,) = self._sizes
        return KernelTime(f"{self._name} GWS[{items},1,1] LWS[{group},1,1]", duration)


def enqueue(device: Device, launches: Iterable[Launch]) -> None:
    """Queue launches with no events. pyopencl makes one for each, which costs a GPU 2 µs."""
    queue = ctypes.c_void_p(device.queue.int_ptr)
    for launch in launches:
        if _enqueue_in_c(queue, *launch.c_arguments):
            launch.enqueue()  # fails again, and raises the error

"""The OpenCL device: choosing it, its queue, its memory and its errors."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyopencl as cl

from workloads.cl.pinned import PinnedPool
from workloads.errors import BackendUnavailableError, Error
from workloads.tensor import Array, Tensor, TensorInfo, Transfer

# Left alone, PoCL compiles each kernel again for every size of work-group and of grid.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


class ClError(Error):
    """A failure of the OpenCL driver, with its `code`."""

    def __init__(self, error: cl.Error):
        self.code = error.code
        super().__init__(f"CL error: {str(error).strip()}. Error code: {error.code}")


class _DriverErrors:
    """A class, as `contextlib.contextmanager` would add half the cost of a launch to each one."""

    #: Whether this process was forked from one that had started the driver, whose threads it lacks.
    is_orphaned = False

    def __enter__(self) -> None:
        if self.is_orphaned:
            raise BackendUnavailableError(
                "GpuAcc cannot run in a process that was forked after OpenCL started: "
                "use multiprocessing's start method 'spawn' or 'forkserver'"
            )

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, cl.Error):
            raise ClError(error) from error


#: Inside `with driver_errors:`, the driver's errors become ours.
driver_errors = _DriverErrors()


@cache
def _refuse_in_forks() -> None:
    os.register_at_fork(after_in_child=partial(setattr, driver_errors, "is_orphaned", True))


def list_devices() -> dict[str, cl.Device]:
    """Every device that can build kernels, under the `PYOPENCL_CTX` that names it."""
    devices: dict[str, cl.Device] = {}
    _refuse_in_forks()
    with suppress(cl.Error):  # how the loader says that there is no driver
        for number, platform in enumerate(cl.get_platforms()):
            with suppress(cl.Error):  # one broken driver must not hide the others
                devices |= {
                    f"{number}:{index}": device
                    for index, device in enumerate(platform.get_devices())
                    if _builds_kernels(device)
                }
    return devices


def _is_bundled(device: cl.Device) -> bool:
    """`pyopencl[pocl]` installs PoCL 3.0, a last resort for machines with no driver."""
    return " PoCL 3.0" in device.platform.version


def _builds_kernels(device: cl.Device) -> bool:
    # The bundled compiler calls a CPU that is newer than itself "generic", and then refuses that.
    is_too_old = _is_bundled(device) and device.version.endswith("-generic")
    return device.available and device.compiler_available and not is_too_old


def _rank(device: cl.Device) -> tuple[bool, bool, bool]:
    simulated = device.platform.name == "Oclgrind"
    return simulated, not device.type & cl.device_type.GPU, _is_bundled(device)


@cache
def choose_device() -> cl.Device:
    """The device that `PYOPENCL_CTX` names, or else the best one."""
    devices = list_devices()
    if not devices:
        raise BackendUnavailableError(
            "GpuAcc found no OpenCL driver that works here: install your GPU's, or for the CPU "
            "your system's pocl-opencl-icd or pip's 'pyopencl[pocl]', which lacks the newest CPUs"
        )
    if not (wanted := os.environ.get("PYOPENCL_CTX")):
        return min(devices.values(), key=_rank)
    try:
        return cl.choose_devices(interactive=False, answers=wanted.split(":"))[0]
    except (RuntimeError, cl.Error):
        raise BackendUnavailableError(
            f"PYOPENCL_CTX={wanted} names no OpenCL device: see `armdebug devices`"
        ) from None


class Device:
    """A context and the one queue on which all work runs, in order."""

    def __init__(self, handle: cl.Device):
        self.handle = handle
        self.context = cl.Context([handle])
        self.queue = cl.CommandQueue(self.context)
        self.is_cpu = not handle.type & cl.device_type.GPU
        self.pinned = PinnedPool(self.context)
        self.local_memory = handle.local_mem_size
        self.has_local_memory = handle.local_mem_type == cl.device_local_mem_type.LOCAL
        self.units = handle.max_compute_units
        self.largest_group = min(handle.max_work_group_size, handle.max_work_item_sizes[0])

    def time_kernels(self) -> None:
        """Record kernels' times from now on. That slows each launch, so it waits to be asked."""
        timed = cl.command_queue_properties.PROFILING_ENABLE
        if not self.queue.properties & timed:
            self.queue.finish()
            self.queue = cl.CommandQueue(self.context, properties=timed)

    def buffer(self, tensor: Tensor) -> cl.Buffer:
        """The room behind `tensor`, allocated on first use."""
        block = tensor.block
        if not isinstance(block.memory, Memory):
            block.memory = Memory(self, block.nbytes)
        return block.memory.buffer

    def upload(self, tensor: Tensor) -> None:
        if tensor.info.size:
            stored = tensor.data.reshape(-1).view(np.uint8)  # buffers have no code for bfloat16
            cl.enqueue_copy(self.queue, self.buffer(tensor), stored)
        tensor.on_device = True


@cache
def open_device() -> Device:
    """The device that this process's workloads share."""
    with driver_errors:
        return Device(choose_device())


class Memory:
    """A buffer on the device."""

    def __init__(self, device: Device, nbytes: int):
        self.device = device
        self.buffer = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, max(nbytes, 1))

    def fetch(self, info: TensorInfo) -> Transfer:
        if not (nbytes := info.nbytes):
            return Transfer(np.empty(info.shape, info.dtype.numpy))
        device = self.device
        with driver_errors:
            room = device.pinned.take(nbytes)
            event = cl.enqueue_copy(device.queue, room, self.buffer, is_blocking=False)
            device.queue.flush()
        array = room.view(info.dtype.numpy).reshape(info.shape)
        array.setflags(write=False)
        return Download(array, event)


@dataclass
class Download(Transfer):
    event: cl.Event

    def has_arrived(self) -> bool:
        return self.event.command_execution_status <= cl.command_execution_status.COMPLETE

    def wait(self) -> Array:
        with driver_errors:
            self.event.wait()
        return self.array

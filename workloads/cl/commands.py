"""What one execution queues on the device, for one workload or for several in a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from workloads.cl.device import Device, driver_errors
from workloads.cl.launch import Launch, enqueue
from workloads.errors import InvalidArgumentError
from workloads.profiling import current_event
from workloads.tensor import Tensor

#: A guard before any report: whether there was one, and the largest value reported.
NO_REPORT = np.array([0, np.iinfo(np.int32).min], np.int32)


@dataclass
class Commands:
    device: Device
    #: The tensors that are copied to the device first, unless they are there.
    sources: list[Tensor]
    results: list[Tensor]
    launches: list[Launch] = field(default_factory=list)
    #: Each guard, with the message to raise if a kernel reports to it.
    guards: list[tuple[Tensor, str]] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: Sequence[Commands]) -> Commands:
        """Parts with no guards, as one. A GPU runs small kernels faster than Python queues them."""
        results = dict.fromkeys(tensor for part in parts for tensor in part.results)
        sources = dict.fromkeys(t for part in parts for t in part.sources if t not in results)
        launches = [launch for part in parts for launch in part.launches]
        return cls(parts[0].device, list(sources), list(results), launches)

    def execute(self) -> None:
        with driver_errors:
            for tensor in self.sources:
                if not tensor.on_device:
                    self.device.upload(tensor)
            if event := current_event.get():
                event.kernels += [launch.enqueue_timed() for launch in self.launches]
            else:
                enqueue(self.device, self.launches)
            for tensor in self.results:
                tensor.written_on_device()
            for guard, message in self.guards:
                self._check_guard(guard, message)

    def _check_guard(self, guard: Tensor, message: str) -> None:
        guard.written_on_device()
        reported, value = guard.data
        if reported:
            guard.data = NO_REPORT
            self.device.upload(guard)
            raise InvalidArgumentError(message.format(value))

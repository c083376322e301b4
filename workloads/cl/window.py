"""A sliding window, as the kernels take it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from workloads.cl.device import Device
from workloads.cl.view import View
from workloads.ops.window import DataLayout, Window
from workloads.tensor import Shape, Tensor

_CPU_RUN = 256  # channels for a work-item: their sums stay in the nearest cache


@dataclass(frozen=True)
class Sweep:
    """Each tuple has an entry for each spatial axis. With none, the window is a single element."""

    kernel: Shape = ()
    stride: Shape = ()
    dilation: Shape = ()
    #: Before the image. What follows the image is padding as far as the output needs.
    padding: Shape = ()

    @classmethod
    def of(cls, window: Window, kernel: Shape) -> Sweep:
        padding = tuple(before for before, _ in window.padding)
        return cls(kernel, window.stride, window.dilation, padding)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    def over(self, image: Shape) -> dict[str, Shape]:
        """The argument for a `Window`, over a channels-last image of this shape."""
        return {
            "size": image,
            "taps": (*self.kernel, 1),
            "stride": (*self.stride, 1),
            "dilation": (*self.dilation, 1),
            "padding": (*self.padding, 0),
        }


def channels_last(tensor: Tensor, layout: DataLayout) -> View:
    return View.of(tensor).through(layout.channels_last)


def channel_runs(device: Device, output: View) -> tuple[int, int, dict[str, Any]]:
    """For a kernel that takes a run of channels at a time: `RUN`, its items, and its arguments."""
    *positions, channels = output.shape
    run = _CPU_RUN if device.is_cpu else 1
    runs = (*positions, -(-channels // run))
    return run, math.prod(runs), {"output": output, "runs": runs, "channels": channels}

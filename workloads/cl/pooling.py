"""Pooling."""

import math
from dataclasses import replace
from typing import TypeVar

from workloads.cl.step import Step
from workloads.cl.window import Sweep, channels_last, share_out
from workloads.cl.workload import ClWorkload
from workloads.ops.pooling import Pooling2dDescriptor, Pooling3dDescriptor, PoolingAlgorithm

_D = TypeVar("_D", bound=Pooling2dDescriptor)


class Pooling(ClWorkload[_D]):
    def plan(self) -> None:
        d = self.descriptor
        image, output = (channels_last(t, d.layout) for t in (self.input(0), self.outputs[0]))
        self.add_step(Step(self._build_pooling, output, [image]))

    def _build_pooling(self, step: Step) -> None:
        assert step.output
        d, output, (image,) = self.descriptor, step.output, step.inputs
        sweep = Sweep.of(d, d.size)
        window = counted = sweep.over(image.shape)
        if d.count_padding:
            space = zip(image.shape[1:-1], d.padding, strict=True)
            padded = (image.shape[0], *(size + sum(pair) for size, pair in space), image.shape[-1])
            counted = replace(sweep, padding=()).over(padded)
        items, defines, shares = share_out(self.device, output)
        self.launch(
            "pooling",
            items,
            work=math.prod(output.shape) * sweep.taps,
            defines=defines,
            output=output,
            image=image,
            window=window,
            counted=counted,
            algorithm=list(PoolingAlgorithm).index(d.algorithm),
            shares=shares,
        )


class ClPooling2dWorkload(Pooling[Pooling2dDescriptor], operator="Pooling2d"): ...


class ClPooling3dWorkload(Pooling[Pooling3dDescriptor], operator="Pooling3d"): ...

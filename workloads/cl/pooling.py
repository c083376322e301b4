"""Pooling."""

import math
from dataclasses import replace

from workloads.cl.window import Sweep, channels_last, share_out
from workloads.cl.workload import ClWorkload
from workloads.ops.pooling import Pooling2dDescriptor, PoolingAlgorithm


class Pooling(ClWorkload[Pooling2dDescriptor]):
    def plan(self) -> None:
        d = self.descriptor
        image, output = (channels_last(t, d.layout) for t in (self.input(0), self.outputs[0]))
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


Pooling.serve("Pooling2d", "Pooling3d")

"""Pooling."""

import math
from dataclasses import replace

from workloads.cl.window import Sweep, channel_runs, channels_last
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
        run, items, arguments = channel_runs(self.device, output)
        self.launch(
            "pooling",
            items,
            work=math.prod(output.shape) * sweep.taps,
            defines={"RUN": run},
            image=image,
            window=window,
            counted=counted,
            algorithm=list(PoolingAlgorithm).index(d.algorithm),
            **arguments,
        )


Pooling.serve("Pooling2d", "Pooling3d")

"""Operators that read an image at places that come from data."""

import math
from typing import Any, TypeVar

from workloads.cl.view import View
from workloads.cl.workload import ClWorkload
from workloads.ops.sampling import (
    BAD_IMAGE,
    CropResizeDescriptor,
    ImageDescriptor,
    RemapDescriptor,
    ROIAlignDescriptor,
    ROIPoolingDescriptor,
)

_D = TypeVar("_D", bound=ImageDescriptor)


class Sampling(ClWorkload[_D]):
    def sample(self, kernel: str, **values: Any) -> None:
        """Launch a kernel of `sampling.cl`. The descriptor's other fields are arguments too."""
        fields = dict(vars(self.descriptor))
        layout, outside, _ = fields.pop("layout"), fields.pop("value", 0), fields.pop("size", None)
        input = View.of(self.input(0)).through(layout.channels_last)
        output = View.of(self.outputs[0]).through(layout.channels_last)
        count, height, width, channels = input.shape
        images = {"count": count, "size": (height, width), "channels": channels}
        self.launch(
            f"sampling.{kernel}",
            math.prod(output.shape[:3]),
            work=output.info.size,
            output=output,
            pixels=(*output.shape[:3], 1),
            images={"view": input, "outside": outside, **images},
            **fields,
            **values,
        )


class ClRemapWorkload(Sampling[RemapDescriptor], operator="Remap"):
    def plan(self) -> None:
        self.sample("remap", x=self.input(1), y=self.input(2))


class Regions(Sampling[_D]):
    kernel: str

    def plan(self) -> None:
        regions, indices = View.of(self.input(1)), next(iter(self.inputs[2:]), None)
        columns = {"indices": View.of(indices or regions[:, 0]), "corners": regions[:, -4:]}
        self.sample(self.kernel, regions=columns, guard=self.guard(BAD_IMAGE))


class ClCropResizeWorkload(Regions[CropResizeDescriptor], operator="CropResize"):
    kernel = "crop_resize"


class ClROIAlignWorkload(Regions[ROIAlignDescriptor], operator="ROIAlign"):
    kernel = "roi_align"


class ClROIPoolingWorkload(Regions[ROIPoolingDescriptor], operator="ROIPooling"):
    kernel = "roi_pooling"

"""The Debug operator, which shows a tensor and passes it on."""

from dataclasses import dataclass

from workloads.ops.operator import Descriptor, Kind, operator
from workloads.tensor import Domain, TensorInfo


@dataclass(frozen=True)
class DebugDescriptor(Descriptor):
    """Names the layer that produced the tensor."""

    guid: int = 0
    layer_name: str = ""
    slot: int = 0


@operator(
    "Debug",
    descriptor=DebugDescriptor,
    takes=Domain.ANY,
    kind=Kind.MOVE,
    per_axis=("input", "output"),
)
def debug(_: DebugDescriptor, input: TensorInfo) -> TensorInfo:
    return input

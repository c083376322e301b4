"""Pooling."""

from dataclasses import dataclass
from enum import StrEnum

from workloads.ops.operator import Kind, operator, require_rank
from workloads.ops.traits import Trait
from workloads.ops.window import Window, Window3d
from workloads.tensor import TensorInfo


class PoolingAlgorithm(StrEnum):
    MAX = "Max"
    AVERAGE = "Average"
    L2 = "L2"  #: the root of the mean square


@dataclass(frozen=True)
class Pooling2dDescriptor(Window):
    size: tuple[int, ...] = (1, 1)
    algorithm: PoolingAlgorithm = PoolingAlgorithm.MAX
    #: Whether padding counts in an average's divisor. It never takes part in a maximum.
    count_padding: bool = False
    #: Whether the output's size is rounded up.
    ceiling: bool = False

    @property
    def traits(self) -> Trait:
        if self.algorithm is PoolingAlgorithm.AVERAGE:
            return Trait.SLIDES | Trait.AVERAGES
        if self.algorithm is PoolingAlgorithm.MAX:
            return Trait.SLIDES | Trait.TAKES_MAXIMUM
        return Trait.SLIDES


@dataclass(frozen=True)
class Pooling3dDescriptor(Window3d, Pooling2dDescriptor):
    size: tuple[int, ...] = (1, 1, 1)


@operator("Pooling2d", descriptor=Pooling2dDescriptor, kind=Kind.SUM, traits=Trait.POOLS)
@operator("Pooling3d", descriptor=Pooling3dDescriptor, kind=Kind.SUM, traits=Trait.POOLS)
def pooling(d: Pooling2dDescriptor, input: TensorInfo) -> TensorInfo:
    """A window that holds only padding gives 0."""
    require_rank(5 if isinstance(d, Window3d) else 4, input=input)
    batch, space, channels = d.layout.dimensions(input.shape)
    positions = d.positions(space, d.size, ceiling=d.ceiling)
    return input.with_shape(d.layout.shape(batch, positions, channels))

"""The geometry of a window that slides over an image: shared by convolution and pooling."""

from dataclasses import dataclass
from enum import StrEnum

from workloads.errors import require
from workloads.ops.operator import Descriptor
from workloads.ops.traits import Trait
from workloads.tensor import Array, Shape

#: For each axis, the elements added before and after.
Padding = tuple[tuple[int, int], ...]

_LARGEST = 2**24  # stride, dilation, size or padding: kernels add them up in 32 bits


class DataLayout(StrEnum):
    """Whether channels come last or right after the batch, at any number of spatial axes."""

    NHWC = "NHWC"
    NCHW = "NCHW"

    def dimensions(self, shape: Shape) -> tuple[int, Shape, int]:
        """The batch, the spatial sizes and the channels."""
        if self is DataLayout.NHWC:
            return shape[0], shape[1:-1], shape[-1]
        return shape[0], shape[2:], shape[1]

    def shape(self, batch: int, space: Shape, channels: int) -> Shape:
        return (batch, *space, channels) if self is DataLayout.NHWC else (batch, channels, *space)

    def channels_last(self, x: Array) -> Array:
        """A view of an array in this layout, as if in NHWC."""
        return x if self is DataLayout.NHWC else x.transpose(0, *range(2, x.ndim), 1)


@dataclass(frozen=True)
class Window(Descriptor):
    """Each tuple has an entry for each spatial axis, outermost first: height, then width."""

    stride: tuple[int, ...] = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    dilation: tuple[int, ...] = (1, 1)
    layout: DataLayout = DataLayout.NHWC

    @property
    def traits(self) -> Trait:
        return Trait.SLIDES

    def check(self, space: Shape, kernel: Shape) -> None:
        for name in ("stride", "padding", "dilation"):
            value = getattr(self, name)
            require(
                isinstance(value, tuple) and len(value) == len(space) == len(kernel),
                f"{name} and the window need {len(space)} entries, got {value} and {kernel}",
            )
        require(
            min(*self.stride, *self.dilation, *kernel) > 0,
            f"stride {self.stride}, dilation {self.dilation} and window {kernel} must be positive",
        )
        require(min(map(min, self.padding)) >= 0, f"padding {self.padding} is negative")
        largest = max(*self.stride, *self.dilation, *kernel, *map(max, self.padding))
        require(largest <= _LARGEST, f"a window's {largest:,} is over the limit of {_LARGEST:,}")

    def positions(self, space: Shape, kernel: Shape, *, ceiling: bool = False) -> Shape:
        """How often the window fits along each axis.

        With `ceiling`, a last window may hang over the end, if it starts before the padding there.
        """
        self.check(space, kernel)
        counts = []
        for size, span, step, (before, after) in zip(
            space, self.spans(kernel), self.stride, self.padding, strict=True
        ):
            count, left = divmod(before + size + after - span, step)
            if ceiling and left and (count + 1) * step < before + size:
                count += 1
            require(count >= 0, f"window {kernel} does not fit in the padded input {space}")
            counts.append(count + 1)
        return tuple(counts)

    def spans(self, kernel: Shape) -> Shape:
        """The extent of the dilated window."""
        return tuple((k - 1) * d + 1 for k, d in zip(kernel, self.dilation, strict=True))


@dataclass(frozen=True)
class Window3d(Window):
    """Depth, then height, then width."""

    stride: tuple[int, ...] = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dilation: tuple[int, ...] = (1, 1, 1)


def same_padding(space: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Padding:
    """The padding that gives `ceil(size / stride)` outputs, with the odd element at the end."""
    require(min(stride) > 0, f"stride {stride} must be positive")
    totals = (
        max(0, (-(-size // step) - 1) * step + (k - 1) * d + 1 - size)
        for size, k, step, d in zip(space, kernel, stride, dilation, strict=True)
    )
    return tuple((total // 2, total - total // 2) for total in totals)

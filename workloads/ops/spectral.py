"""Fourier transforms. A last axis of size 2 holds real and imaginary parts; of size 1, the real."""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.convolution import Convolution2dDescriptor, convolution
from workloads.ops.operator import Descriptor, axis_of, operator
from workloads.tensor import Domain, TensorInfo


@dataclass(frozen=True)
class FourierDescriptor(Descriptor):
    #: The inverse is divided by the number of points.
    inverse: bool = False
    #: Whether to give only the real part.
    real_output: bool = False


@dataclass(frozen=True)
class FFT1DDescriptor(FourierDescriptor):
    axis: int = -2

    @property
    def axes(self) -> tuple[int, ...]:
        return (self.axis,)


@dataclass(frozen=True)
class FFT2DDescriptor(FourierDescriptor):
    axes: tuple[int, ...] = (-3, -2)


@operator("FFT1D", descriptor=FFT1DDescriptor, takes=Domain.FLOAT)
def fft(d: FFT1DDescriptor | FFT2DDescriptor, input: TensorInfo) -> TensorInfo:
    require(input.shape[-1:] in ((1,), (2,)), f"the last axis of {input} must have size 1 or 2")
    axes = {axis_of(input, axis) for axis in d.axes} - {input.rank - 1}
    require(len(axes) == len(d.axes), f"axes {d.axes} must differ, and not be the last")
    return input.with_shape((*input.shape[:-1], 1 if d.real_output else 2))


@operator("FFT2D", descriptor=FFT2DDescriptor, takes=Domain.FLOAT)
def fft2d(d: FFT2DDescriptor, input: TensorInfo) -> TensorInfo:
    require(len(d.axes) == 2, f"it needs two axes, got {d.axes}")
    return fft(d, input)


@operator("FFTConvolution", descriptor=Convolution2dDescriptor, takes=Domain.FLOAT)
def fft_convolution(
    d: Convolution2dDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Convolution2d by way of the spectra, so rounding errors scale with the largest result."""
    require(d.groups == 1, f"it takes no groups, got {d.groups}")
    return convolution(d, input, weights, bias)

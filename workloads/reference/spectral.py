"""Fourier transforms, by NumPy. There is no Arm NN order to follow."""

from typing import TypeVar

import numpy as np

from workloads.ops.convolution import Convolution2dDescriptor
from workloads.ops.spectral import FFT1DDescriptor, FFT2DDescriptor
from workloads.reference.convolution import RefConvolution
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=FFT1DDescriptor | FFT2DDescriptor)


class RefFourier(RefWorkload[_D]):
    def compute(self, x: Array) -> Array:
        d, output = self.descriptor, self.output_infos[0]
        parts = np.zeros((*x.shape[:-1], 2), np.float32)
        parts[..., : x.shape[-1]] = x
        if x.size:
            transform = np.fft.ifftn if d.inverse else np.fft.fftn
            numbers: Array = parts.view(np.complex64)
            transform(numbers, axes=d.axes, out=numbers)
        return parts[..., : output.shape[-1]]


class RefFFT1DWorkload(RefFourier[FFT1DDescriptor], operator="FFT1D"): ...


class RefFFT2DWorkload(RefFourier[FFT2DDescriptor], operator="FFT2D"): ...


class RefFFTConvolutionWorkload(RefConvolution[Convolution2dDescriptor], operator="FFTConvolution"):
    """The spectra are only a way to a convolution's sums, so this adds them up directly."""

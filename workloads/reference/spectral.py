"""Fourier transforms, by NumPy. There is no Arm NN order to follow."""

import numpy as np

from workloads.ops.spectral import FFT1DDescriptor, FFT2DDescriptor
from workloads.reference.convolution import RefConvolution2dWorkload
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefFourier(RefWorkload[FFT1DDescriptor | FFT2DDescriptor]):
    def compute(self, x: Array) -> Array:
        d, output = self.descriptor, self.output_infos[0]
        parts = np.zeros((*x.shape[:-1], 2), np.float32)
        parts[..., : x.shape[-1]] = x
        if x.size:
            transform = np.fft.ifftn if d.inverse else np.fft.fftn
            numbers: Array = parts.view(np.complex64)
            transform(numbers, axes=d.axes, out=numbers)
        return parts[..., : output.shape[-1]]


RefFourier.serve("FFT1D", "FFT2D")
RefConvolution2dWorkload.serve("FFTConvolution")  # the sums that the spectra are a way to

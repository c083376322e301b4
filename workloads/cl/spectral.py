"""Fourier transforms of any length. A large prime factor costs time in proportion to itself."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import TypeVar

import numpy as np

from workloads.cl.formula import SUM, FormulaWorkload
from workloads.cl.view import View
from workloads.ops.convolution import Convolution2dDescriptor
from workloads.ops.spectral import FFT1DDescriptor, FFT2DDescriptor
from workloads.tensor import Shape, Tensor
from workloads.workload import D

_D = TypeVar("_D", bound=FFT1DDescriptor | FFT2DDescriptor)


class Fourier(FormulaWorkload[D]):
    def spectrum(
        self,
        x: View,
        shape: Shape,
        place: tuple[slice, ...],
        axes: Sequence[int],
        inverse: bool = False,
    ) -> View:
        """The transform of complex zeros of `shape` with `x` at `place` among them."""
        numbers = self.scratch((*shape, 2))
        if numbers.info.size > math.prod(x.shape):
            self.compute(numbers, "a", 0.0)
        self.copy(View.of(numbers)[(*place, ..., slice(x.shape[-1]))], x)
        return self.transform(numbers, axes, inverse)

    def transform(self, numbers: Tensor, axes: Sequence[int], inverse: bool) -> View:
        """The unscaled transform of float32 scratch, which it uses up."""
        shape = numbers.info.shape
        spare = self.scratch(shape)
        for axis in axes:
            size, inner, done = shape[axis], math.prod(shape[axis:-1][1:]), 1
            angles = np.arange(size) * ((2 if inverse else -2) * math.pi / size)
            roots = self.table(np.stack([np.cos(angles), np.sin(angles)], axis=-1))
            for radix in _factors(size):
                self.launch(
                    "spectral",
                    numbers.info.size // (2 * radix),
                    output=spare,
                    input=numbers,
                    roots=roots,
                    size=size,
                    inner=inner,
                    radix=radix,
                    done=done,
                    length=size // (done * radix),
                )
                numbers, spare, done = spare, numbers, done * radix
        return View.of(numbers)


class Transform(Fourier[_D]):
    def plan(self) -> None:
        d, x, output = self.descriptor, View.of(self.input(0)), self.outputs[0]
        spectrum = self.spectrum(x, x.shape[:-1], (), d.axes, d.inverse)
        if x.shape[-1] == 1:  # a real signal's points that are their own mirror image are real
            own = spectrum[..., 1]
            for axis in (axis % len(x.shape) for axis in d.axes):
                size = x.shape[axis]
                own = own[(*[slice(None)] * axis, slice(0, size, size // math.gcd(size, 2)))]
            self.compute(own, "a", 0.0)
        points = math.prod(x.shape[axis] for axis in d.axes) if d.inverse else 1
        self.compute(output, "a / b", spectrum[..., : output.info.shape[-1]], float(points))


class ClFFT1DWorkload(Transform[FFT1DDescriptor], operator="FFT1D"): ...


class ClFFT2DWorkload(Transform[FFT2DDescriptor], operator="FFT2D"): ...


class ClFFTConvolutionWorkload(Fourier[Convolution2dDescriptor], operator="FFTConvolution"):
    def plan(self) -> None:
        d, output = (
            self.descriptor,
            View.of(self.outputs[0]).through(self.descriptor.layout.channels_last),
        )
        space = d.layout.dimensions(self.input_info(0).shape)[1]
        inside = [
            slice(before, before + n) for n, (before, _) in zip(space, d.padding, strict=True)
        ]
        grid = [_smooth(n + sum(pair)) for n, pair in zip(space, d.padding, strict=True)]
        x = self._images(self.input(0), grid, inside)[:, :, :, None]
        kernel = d.layout.dimensions(self.input_info(1).shape)[1]
        with self.preparing(self.input(1)) as weights:
            taps = [
                slice(0, span, step) for span, step in zip(d.spans(kernel), d.dilation, strict=True)
            ]
            w = self._images(weights, grid, taps).transpose((1, 2, 0, 3, 4))
        # The weights' conjugate, as a network's convolution does not mirror them.
        product = self.scratch((output.shape[0], *grid, output.shape[3], 2))
        real, imaginary = View.of(product)[..., 0], View.of(product)[..., 1]
        self.reduce(real, SUM, [4], "a * b + c * d", x[..., 0], w[..., 0], x[..., 1], w[..., 1])
        self.reduce(
            imaginary, SUM, [4], "a * b - c * d", x[..., 1], w[..., 0], x[..., 0], w[..., 1]
        )
        sums = self.transform(product, (1, 2), inverse=True)[:, :: d.stride[0], :: d.stride[1]]
        bias = next(iter(self.inputs[2:]), None) or 0.0
        operands = sums[:, : output.shape[1], : output.shape[2], :, 0], float(math.prod(grid)), bias
        self.compute(output, "a / b + c", *operands, activation=d.activation)

    def _images(self, tensor: Tensor, grid: list[int], place: list[slice]) -> View:
        """The spectrum of each channel, with its pixels at `place` on the grid."""
        x = View.of(tensor).through(self.descriptor.layout.channels_last)[..., None]
        return self.spectrum(x, (x.shape[0], *grid, x.shape[3]), (slice(None), *place), (1, 2))


def _factors(size: int) -> Iterator[int]:
    """Fours come first, as one pass of four is faster than two of two."""
    for factor in chain([4, 2], range(3, math.isqrt(size) + 1, 2)):
        while size % factor == 0:
            size //= factor
            yield factor
    if size > 1:
        yield size


def _smooth(size: int) -> int:
    """The first length from `size` on that has only small factors."""
    return next(n for n in count(max(size, 1)) if max(_factors(n), default=1) <= 5)

"""Convolutions."""

from functools import partial
from typing import TypeVar

from workloads.cl.view import View
from workloads.cl.weighted import WeightedWorkload
from workloads.cl.window import Sweep, channels_last
from workloads.ops.convolution import (
    Convolution2dDescriptor,
    Convolution3dDescriptor,
    DepthwiseConvolution2dDescriptor,
    TransposeConvolution2dDescriptor,
)

_D = TypeVar("_D", bound=Convolution2dDescriptor)


class Convolution(WeightedWorkload[_D]):
    def plan(self) -> None:
        d, weights = self.descriptor, self.input(1)
        image, output = (channels_last(t, d.layout) for t in (self.input(0), self.outputs[0]))
        _, kernel, depth = d.layout.dimensions(weights.info.shape)
        sweep = Sweep.of(d, kernel)
        if depth == 1 and d.groups > 1:

            def arrange(view: View) -> View:
                return view.reshape((-1, sweep.taps)).move_axis(0, 1)

            self.multiply_depthwise(output, image, weights, arrange, self.bias, d.activation, sweep)
        else:
            image, output = _by_group(image, d.groups), _by_group(output, d.groups)
            filters = partial(_filters, d, ())
            self.multiply(output, image, weights, filters, self.bias, d.activation, sweep)


class ClConvolution2dWorkload(Convolution[Convolution2dDescriptor], operator="Convolution2d"): ...


class ClConvolution3dWorkload(Convolution[Convolution3dDescriptor], operator="Convolution3d"): ...


class ClTransposeConvolution2dWorkload(
    WeightedWorkload[TransposeConvolution2dDescriptor], operator="TransposeConvolution2d"
):
    def plan(self) -> None:
        d, weights = self.descriptor, self.input(1)
        image, output = (
            _by_group(channels_last(tensor, d.layout), d.groups)
            for tensor in (self.input(0), self.outputs[0])
        )
        _, kernel, _ = d.layout.dimensions(weights.info.shape)
        for down, across in d.phases(kernel, output.shape[2:4]):
            sweep = Sweep(
                kernel=(down.count, across.count),
                stride=(1, 1),
                dilation=(down.step, across.step),
                padding=(-down.start, -across.start),
            )
            filters = partial(_filters, d, (down.taps, across.taps))
            part = output[:, :, down.outputs, across.outputs]
            self.multiply(part, image, weights, filters, self.bias, d.activation, sweep)


class ClDepthwiseConvolution2dWorkload(
    WeightedWorkload[DepthwiseConvolution2dDescriptor], operator="DepthwiseConvolution2d"
):
    def plan(self) -> None:
        d, weights = self.descriptor, self.input(1)
        image, output = (channels_last(t, d.layout) for t in (self.input(0), self.outputs[0]))
        sweep = Sweep.of(d, weights.info.shape[1:3])
        arrange = partial(View.reshape, shape=(sweep.taps, -1))
        self.multiply_depthwise(output, image, weights, arrange, self.bias, d.activation, sweep)


def _by_group(view: View, groups: int) -> View:
    """[..., channel] as [group, ..., channel of the group]."""
    return view.reshape((*view.shape[:-1], groups, view.shape[-1] // groups)).move_axis(-2, 0)


def _filters(d: Convolution2dDescriptor, taps: tuple[slice, ...], weights: View) -> View:
    """Some taps, or all, as [group, tap..., channel, filter]."""
    return _by_group(weights.through(d.layout.channels_last).move_axis(0, -1)[taps], d.groups)

"""Faults to plant in a layer, written with no help from `armdebug.compare`.

A planter takes a layer and a random generator. It gives a stand-in for the layer's kernel, or
None if the fault does not suit the layer. `CAUSES` has the words that its diagnosis must hold.
"""

from dataclasses import replace

import numpy as np

from armdebug.graph.evaluation import run_layer
from armdebug.graph.network import Slot
from tests.compare.device import changed, tampered
from workloads import Quantization, TensorInfo
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.window import same_padding

WEIGHTED = ("Convolution2d", "DepthwiseConvolution2d", "FullyConnected")
PLANTERS, CAUSES = {}, {}


def fault(cause=None):
    def register(planter):
        PLANTERS[planter.__name__], CAUSES[planter.__name__] = planter, cause
        return planter

    return register


def real(stored, info):
    if info.quantization is None:
        return stored.astype(np.float32)
    scales, offsets = info.quantization.arrays(info.rank)
    return np.float32((stored - offsets) * scales)


def in_steps(values, info):
    return values / info.quantization.scales[0] + info.quantization.offsets[0]


def store(values, info):
    if info.quantization is None:
        return values
    return np.clip(np.rint(in_steps(values, info)), *info.dtype.limits)


def retyped(layer, inputs=(), output=None):
    """The layer with other infos: `inputs` maps an index to one."""
    infos = dict(inputs)
    slots = [s and Slot(s.layer, s.index, infos.get(i, s.info)) for i, s in enumerate(layer.inputs)]
    outputs = [Slot(layer, s.index, output or s.info) for s in layer.outputs]
    return replace(layer, inputs=tuple(slots), outputs=tuple(outputs))


def unrounded(change):
    """A kernel that computes in floats, and stores `change(real result, output's info)`."""

    def run(layer, arrays):
        info = layer.outputs[0].info
        floats = {i: TensorInfo(s.info.shape) for i, s in enumerate(layer.inputs) if s}
        reals = [s and real(x, s.info) for x, s in zip(arrays, layer.inputs, strict=True)]
        operator = layer.operator
        if operator.name in ("Quantize", "Dequantize"):
            return change(reals[0], info)
        return change(run_layer(retyped(layer, floats, TensorInfo(info.shape)), reals)[0], info)

    return run


def _is_plain(layer):
    """One output, and only real numbers in and out."""
    infos = [info for info in (*layer.input_infos, *layer.output_infos) if info]
    is_real = all(info.quantization or info.dtype.is_float for info in infos)
    return is_real and len(layer.outputs) == 1 and layer.outputs[0].info.size >= 8


def _is_quantized(layer):
    return _is_plain(layer) and layer.outputs[0].info.quantization


def _is_image(layer):
    info = layer.outputs[0].info
    return _is_plain(layer) and info.rank == 4 and min(info.shape[1:]) > 2


def _has_window(layer):
    return layer.operator.name in WEIGHTED[:2] and np.any(layer.descriptor.padding)


def _moved(info, steps=0, gain=1):
    q = info.quantization
    low, high = info.dtype.limits
    steps = steps if low <= q.offsets[0] + steps <= high else -steps
    return replace(info, quantization=Quantization(q.scales[0] * gain, q.offsets[0] + steps))


def _with(**changes):
    return lambda layer, arrays: run_layer(retyped(layer, **changes), arrays)


@fault("dilation")
def dilation(layer, _):
    if _has_window(layer):
        d, (image, weights) = layer.descriptor, layer.input_infos[:2]
        wrong = (2, 2) if d.dilation == (1, 1) else (1, 1)
        padding = same_padding(image.shape[1:3], weights.shape[1:3], d.stride, wrong)
        return changed(dilation=wrong, padding=padding)
    return None


@fault("padding")
def padding_at_the_end(layer, _):
    if _has_window(layer) or layer.operator.name == "Pad":
        pairs = layer.descriptor.padding
        return changed(padding=[(0, a + b) if a else (b, 0) for a, b in pairs])
    return None


@fault("axis")
def axis(layer, _):
    if layer.operator.name == "Softmax" and layer.outputs[0].info.rank > 1:
        return changed(axis=0)
    return None


@fault("beta|gain")
def softmax_beta(layer, rng):
    return layer.operator.name == "Softmax" and changed(beta=float(rng.uniform(0.2, 0.7)))


@fault("coordinates")
def resize_flags(layer, _):
    if layer.operator.name == "Resize":
        is_plain = layer.descriptor.coordinates == "asymmetric"
        return changed(coordinates="align_corners" if is_plain else "asymmetric")
    return None


@fault("algorithm")
def pooling_algorithm(layer, _):
    if layer.operator.name == "Pooling2d":
        return changed(algorithm="Average" if layer.descriptor.algorithm == "Max" else "Max")
    return None


@fault("activation")
def activation(layer, rng):
    wrong = [ActivationDescriptor("Linear"), ActivationDescriptor("BoundedReLu", 1, -1)]
    descriptor = wrong[rng.integers(2)]
    is_activation = layer.operator.name == "Activation"
    return is_activation and (
        lambda x, arrays: run_layer(replace(x, descriptor=descriptor), arrays)
    )


@fault("bias")
def bias_missing(layer, _):
    has_bias = layer.operator.name in WEIGHTED and len(layer.inputs) > 2 and layer.inputs[2]
    return has_bias and (lambda layer, arrays: run_layer(layer, [*arrays[:2], None]))


@fault("one scale")
def one_scale(layer, _):
    infos = layer.input_infos if layer.operator.name in WEIGHTED else []
    many = {
        i: x
        for i, x in enumerate(infos)
        if x and x.quantization and x.quantization.axis is not None
    }
    return many and _with(inputs={index: _moved(info) for index, info in many.items()})


@fault("zero point")
def input_zero_point(layer, rng):
    if _is_quantized(layer) and layer.operator.name in WEIGHTED:
        return _with(inputs={0: _moved(layer.input_infos[0], rng.integers(1, 30))})
    return None


@fault("zero point")
def output_zero_point(layer, rng):
    return _is_quantized(layer) and _with(output=_moved(layer.output_infos[0], rng.integers(2, 30)))


@fault("saturate")
def wrap_around(layer, _):
    return _is_quantized(layer) and unrounded(lambda y, x: np.rint(in_steps(y, x)).astype(np.int64))


@fault("truncates")
def floor(layer, _):
    def floored(y, info):
        return np.clip(np.floor(in_steps(y, info)), *info.dtype.limits)

    return _is_quantized(layer) and layer.operator.name in WEIGHTED and unrounded(floored)


@fault("layout")
def nchw(layer, _):
    return _is_image(layer) and tampered(lambda y: y.transpose(0, 3, 1, 2).reshape(y.shape))


@fault("gain")
def gain(layer, rng):
    factor = 1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-2.7, -0.3)
    return _is_plain(layer) and unrounded(lambda y, info: store(y * factor, info))


@fault("gain")
def gain_after_storing(layer, rng):
    factor, info = rng.uniform(0.5, 0.97), layer.outputs[0].info
    return _is_plain(layer) and tampered(lambda y: store(real(y, info) * factor, info))


@fault("offset")
def offset(layer, rng):
    share = rng.choice([-1, 1]) * 10 ** rng.uniform(-2.7, -1)
    return _is_plain(layer) and unrounded(lambda y, info: store(y + share * np.ptp(y), info))


def _spoiled(layer, rng, choose):
    """A kernel that adds noise, from just large enough to count, where `choose` says."""
    info, seed, size = layer.outputs[0].info, rng.integers(1 << 30), 10 ** rng.uniform(0, 1.3)

    def spoil(y):
        random, values = np.random.default_rng(seed), real(y, info)
        unit = 2 * info.quantization.scales[0] if info.quantization else np.ptp(values) / 900
        place = choose(y.shape, random)
        shape = np.shape(values[place])
        values[place] += unit * size * random.choice([-1, 1], shape) * random.uniform(1, 1.2, shape)
        return store(values, info)

    return tampered(spoil)


@fault()
def noise(layer, rng):
    return _is_plain(layer) and _spoiled(layer, rng, lambda *_: ...)


@fault()
def one_element(layer, rng):
    return _is_plain(layer) and _spoiled(layer, rng, lambda shape, r: tuple(r.integers(shape)))


@fault()
def one_channel(layer, rng):
    return _is_image(layer) and _spoiled(layer, rng, lambda shape, r: (..., r.integers(shape[-1])))


@fault()
def last_columns(layer, rng):
    return _is_image(layer) and _spoiled(layer, rng, lambda *_: np.s_[:, :, -2:])


@fault("shifted")
def shifted(layer, _):
    return _is_plain(layer) and tampered(lambda y: np.roll(y, 3))


@fault("never written")
def never_written(layer, _):
    return _is_plain(layer) and tampered(np.zeros_like)


def counts(right, wrong, info, share=1e-3):
    """Whether a fault moves a value by two steps, or by a share of a float tensor's range."""
    largest = np.abs(wrong.astype(float) - right).max()
    if info.quantization:
        return bool(largest >= 2)
    return not largest <= share * np.ptp(right.astype(float))

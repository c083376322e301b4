"""A stand-in for a device: it runs a network layer by layer, wrongly where it is told to.

Nothing here uses `armdebug.compare`.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import armdebug
from armdebug.graph.evaluation import run_layer
from armdebug.graph.fp16 import reduce_to_float16
from armdebug.graph.network import INPUT


def record(name, values, slot=0, inference=0, guid=0, info=None):
    values = np.asarray(values)
    return armdebug.Record(name, slot, inference, guid, values.shape, lambda: values, info)


def simulate(network, *inferences, faults=None, kernel=run_layer):
    """The records of a run, with no constants among them.

    `faults` maps a layer's name to `(layer, stored inputs) -> stored outputs`.
    """
    records = []
    for inference, inputs in enumerate(inferences):
        values = dict(zip(network.inputs.values(), inputs, strict=True))
        for guid, layer in enumerate(network.layers):
            if layer.data is not None:
                values[layer.outputs[0]] = layer.data
                continue
            if layer.operator is not INPUT:
                run = (faults or {}).get(layer.name, kernel)
                results = run(layer, [slot and values[slot] for slot in layer.inputs])
                results = results if isinstance(results, list) else [results]
                for slot, result in zip(layer.outputs, results, strict=True):
                    values[slot] = np.asarray(result).astype(slot.info.dtype.numpy)
            records += [
                record(layer.name, values[s], s.index, inference, guid) for s in layer.outputs
            ]
    return records


def changed(**fields):
    """A fault: the layer runs with other values in its descriptor."""
    return lambda layer, arrays: run_layer(
        replace(layer, descriptor=replace(layer.descriptor, **fields)), arrays
    )


def tampered(change):
    """A fault: `change` is given a copy of the right output, to edit or to replace."""

    def run(layer, arrays):
        first, *rest = run_layer(layer, arrays)
        copy = first.copy()
        result = change(copy)
        return [copy if result is None else result, *rest]

    return run


def write_log(path, records):
    """The text that Arm NN's `-p` would print."""
    lines = (armdebug.format_record(r.read(), r.guid, r.name, r.slot) for r in records)
    Path(path).write_bytes(b"".join(lines))
    return path


def write_folder(path, records):
    """The files that Arm NN's `-F` would leave: the last of each name, and none with a slash."""
    path.mkdir()
    for each in records:
        if "/" not in each.name:
            write_log(path / f"{each.name}.numpy", [each])
    return path


def recorded(executor, network, *inferences, **options):
    """The records of a run on `armdebug.Runtime` or on a golden runner."""
    records = []
    with executor(network, debug=records.append, **options) as runner:
        for inputs in inferences:
            runner.run(inputs)
    return records


def summing_in_float16(network, *inferences, lanes=1, faults=None):
    """A run in float16 that also sums in float16, as a Mali GPU does, in so many partial sums."""

    def kernel(layer, arrays):
        terms = _TERMS.get(layer.operator.name)
        is_half = layer.outputs[0].info.dtype == "float16"
        if (
            not (terms and is_half)
            or getattr(layer.descriptor, "algorithm", "Average") != "Average"
        ):
            return run_layer(layer, arrays)
        partial = [np.float16(0)] * lanes
        with np.errstate(all="ignore"):
            for number, term in enumerate(terms(layer, *arrays[:2])):
                partial[number % lanes] = partial[number % lanes] + term
            total = sum(partial[1:], partial[0])
            if layer.operator.name in ("Mean", "Pooling2d"):
                total = total.astype(np.float32) / _count(layer, number + 1)
            if len(arrays) > 2 and arrays[2] is not None:
                total = total + arrays[2]
            return total.astype(np.float16).reshape(layer.outputs[0].info.shape)

    return simulate(reduce_to_float16(network), *inferences, faults=faults, kernel=kernel)


def _taps(layer, x, size):
    """For each place in the window, what lies there for every output."""
    d = layer.descriptor
    padded = np.pad(x, [(0, 0), *d.padding, (0, 0)])
    windows = sliding_window_view(padded, d.spans(size), axis=(1, 2))
    windows = windows[:, :: d.stride[0], :: d.stride[1], :, :: d.dilation[0], :: d.dilation[1]]
    return [(row, column, windows[..., row, column]) for row, column in np.ndindex(*size)]


def _count(layer, terms):
    if layer.operator.name == "Mean":
        return terms
    ones = np.ones(layer.inputs[0].info.shape, np.float32)
    return sum(tap for _, _, tap in _taps(layer, ones, layer.descriptor.size))


def _convolution(layer, x, weights):
    for row, column, tap in _taps(layer, x, weights.shape[1:3]):
        yield from (tap[..., [c]] * weights[:, row, column, c] for c in range(x.shape[-1]))


def _depthwise(layer, x, weights):
    x = x.repeat(weights.shape[-1] // x.shape[-1], axis=-1)
    return (tap * weights[0, r, c] for r, c, tap in _taps(layer, x, weights.shape[1:3]))


def _fully_connected(_, x, weights):
    rows = x.reshape(-1, weights.shape[1])
    return (rows[:, [k]] * weights[:, k] for k in range(weights.shape[1]))


def _reduction(layer, x):
    axes = layer.descriptor.axes_of(layer.inputs[0].info)
    return np.moveaxis(x, axes, range(len(axes))).reshape(-1, layer.outputs[0].info.size)


_TERMS = {
    "Convolution2d": _convolution,
    "DepthwiseConvolution2d": _depthwise,
    "FullyConnected": _fully_connected,
    "Pooling2d": lambda layer, x: (tap for _, _, tap in _taps(layer, x, layer.descriptor.size)),
    "Mean": _reduction,
    "ReduceSum": _reduction,
}

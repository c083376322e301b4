"""A closer look at a few inputs: how each block's values spread, and which channels go wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armdebug.accuracy.blocks import Block, store
from armdebug.accuracy.study import Study
from armdebug.accuracy.trials import requantized_twin, run_requantized
from armdebug.graph.real import RealLayer, Values
from armdebug.run.data.dataset import Sample
from workloads.ops.window import DataLayout
from workloads.tensor import Array

BINS = 96
_COUNTED = 20_000  # values of one tensor that go into its histogram


@dataclass
class Channels:
    """For each of a block's output channels."""

    #: The largest float value, whatever its sign.
    peaks: Array
    #: [3, channel]: the squared error from its weights as they are, and from weights that are
    #: quantized anew, with a scale for each channel and with one scale.
    errors: Array
    #: How many inputs that is the sum over.
    inputs: int

    def merge(self, other: "Channels") -> "Channels":
        peaks = np.maximum(self.peaks, other.peaks)
        return Channels(peaks, self.errors + other.errors, self.inputs + other.inputs)


@dataclass
class Evidence:
    #: [block, bin], each between the block's extremes.
    histograms: Array
    #: For the suspects, by position.
    channels: dict[int, Channels]

    def merge(self, other: "Evidence") -> "Evidence":
        channels = {n: each.merge(other.channels[n]) for n, each in self.channels.items()}
        return Evidence(self.histograms + other.histograms, channels)


@np.errstate(all="ignore")
def gather(
    study: Study, samples: Sequence[Sample], extremes: Array, suspects: Sequence[int]
) -> Evidence:
    found = Evidence(np.zeros((len(study.blocks), BINS), np.int64), {})
    twins = {position: _twins(study.blocks[position]) for position in suspects}
    for floats in study.float_runs(samples):
        for block, counts, (low, high) in zip(
            study.blocks, found.histograms, extremes, strict=True
        ):
            values = floats[block.partner].ravel("K")
            # An odd stride visits every channel, as their number is mostly a power of two.
            places = (values[:: block.partner.info.size // _COUNTED | 1] - low) * (
                BINS / (high - low or 1)
            )
            places = places[(places >= -1) & (places <= BINS + 1)].astype(np.intp)
            counts += np.bincount(places.clip(0, BINS - 1), minlength=BINS)
        for position, layers in twins.items():
            new = _channels(study, study.blocks[position], layers, floats)
            earlier = found.channels.get(position)
            found.channels[position] = earlier.merge(new) if earlier else new
    return found


def _twins(block: Block) -> list[list[RealLayer]]:
    if not (block.weighted and block.twin):
        return []
    return [requantized_twin(block, per_channel=each) for each in (True, False)]


def _channels(study: Study, block: Block, twins: list[list[RealLayer]], floats: Values) -> Channels:
    right = floats[block.partner]
    results = [store(block.compute_from_floats(floats), None, block.float_clamp)]
    results += [run_requantized(layers, block, floats) for layers in twins] or [right, right]
    errors = [rows(study, block, result.astype(np.float64) - right) for result in results]
    peaks = np.abs(rows(study, block, right)).max(0, initial=0)
    return Channels(peaks, np.square(errors).sum(1), len(right))


def rows(study: Study, block: Block, values: Array) -> Array:
    """A block's result as [place, channel]."""
    layout = getattr(block.main.descriptor, "layout", None)
    axis = study.class_axis(block.partner)
    if isinstance(layout, DataLayout) and values.ndim > 3:
        axis = -1 if layout is DataLayout.NHWC else 2
    values = np.moveaxis(values if values.ndim > 1 else values[:, None], axis, -1).astype(
        np.float64
    )
    return values.reshape(-1, values.shape[-1])

"""Faults in the weights of a convolution or a dense layer: their groups, taps or a single one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Cause, Lanes, Operand, Option
from armdebug.compare.explain.hypotheses.options import kernel_axes
from armdebug.compare.explain.patterns import as_dumped
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom, thinned
from armdebug.compare.replay.estimate import rounded, widened
from armdebug.compare.replay.precision import PRINTED
from workloads.ops import Trait
from workloads.ops.window import DataLayout
from workloads.tensor import Array, DataType

#: The search for a single wrong weight replays the layer at most this often.
MOST_PROBES = 128


def groups(suspect: Suspect) -> Iterator[Hypothesis]:
    count, (x, weights, *_) = (
        getattr(suspect.descriptor, "groups", 1),
        [*suspect.inputs, None, None],
    )
    if x is None or weights is None or not suspect.has(Trait.SLIDES):
        return
    axis = channel_axis(suspect)
    channels = x.shape[axis]
    if suspect.has(Trait.DEPTHWISE) and 1 < channels < weights.shape[-1]:
        order = np.arange(weights.shape[-1]) % channels
        yield suspect.if_inputs(
            Cause(Option.GROUPS_INTERLEAVED, "groups"),
            {0: partial(np.take, indices=order, axis=axis)},
        )
    if count == 1:
        return
    first = np.arange(channels) % (channels // count)
    cause = Cause(Option.FIRST_GROUP, "groups")
    yield suspect.if_inputs(cause, {0: partial(np.take, indices=first, axis=axis)})

    def ungrouped(weights: Array, beyond: float) -> Array:
        """Each filter takes its share of every channel, so the weights run out."""
        shape = list(weights.shape)
        shape[axis] = channels
        extra = weights.size * (count - 1)
        return np.pad(weights.ravel(), (0, extra), constant_values=beyond).reshape(shape)

    cause = Cause(Option.IGNORED, "groups", 1, count)
    yield suspect.if_overrun(
        cause, {1: ungrouped}, descriptor=replace(suspect.descriptor, groups=1)
    )


def dropped_taps(suspect: Suspect) -> Iterator[Hypothesis]:
    """A loop over the kernel starts late or ends early."""
    if (
        suspect.has(Trait.SLIDES)
        and suspect.names[1:2] == ["weights"]
        and (info := suspect.infos[1])
    ):
        for axis in (axis for axis in kernel_axes(suspect) if info.shape[axis] > 1):
            for position in (0, info.shape[axis] - 1):
                cause = Cause(Lanes.TAPS_DROPPED, "weights", position, axis)
                yield suspect.if_inputs(cause, {1: partial(_without, axis, position)})


def _without(axis: int, position: int, weights: Array) -> Array:
    weights = weights.copy()
    np.moveaxis(weights, axis, 0)[position] = 0
    return weights


def one_weight(suspect: Suspect) -> Iterator[Hypothesis]:
    """The errors of one output channel are in proportion to the inputs that one weight meets."""
    symptom = suspect.symptom
    if symptom is None or suspect.names[1:2] != ["weights"] or not suspect.has(Trait.MULTIPLIES):
        return
    axis, weights = channel_axis(suspect) % symptom.info.rank, suspect.inputs[1]
    channels = np.unravel_index(symptom.places, symptom.info.shape)[axis]
    if weights is None or weights.dtype.kind != "f" or channels.min() != channels.max():
        return
    # A result that is clamped says nothing of how far off it was.
    in_channel = np.arange(symptom.info.size).reshape(symptom.info.shape).take(channels[0], axis)
    actual = symptom.actual.take(in_channel)
    places = thinned(in_channel[(actual > symptom.actual.min()) & (actual < symptom.actual.max())])
    taps = _taps(suspect, symptom, int(channels[0]), places)
    if taps is None or len(places) < 2:
        return
    errors = symptom.actual.take(places) - suspect.result_of(suspect.inputs).take(places)
    changes = taps @ errors / np.fmax(np.square(taps).sum(1), 1e-30)
    tap = int(np.square(errors - changes[:, None] * taps).sum(1).argmin())
    index = _weight_index(suspect, weights, int(channels[0]), tap)
    changed = weights.copy()
    changed[index] += changes[tap]
    info = suspect.infos[1]
    assert info
    changed = rounded(changed, info, DataType.FLOAT32)
    values = [as_dumped(x, index, info) for x in (changed, weights)]
    cause = Cause(Operand.ONE_ELEMENT, "weights", (index, values[0]), values[1])
    room = 4 * PRINTED * float(np.abs(actual).max())  # the weight is fitted to six digits
    hypothesis = suspect.if_inputs(
        cause,
        {1: lambda _: changed},
        after=lambda y: replace(y, bounds=y.bounds and widened(y.bounds, room)),
    )
    yield replace(hypothesis, cost=math.log2(len(taps)) + symptom.cost_of_fitting)


def channel_axis(suspect: Suspect) -> int:
    """Where the channels lie in the input and the output of a layer with weights."""
    return 1 if getattr(suspect.descriptor, "layout", None) is DataLayout.NCHW else -1


def _weight_index(suspect: Suspect, weights: Array, channel: int, tap: int) -> tuple[int, ...]:
    if suspect.has(Trait.DEPTHWISE):
        return *map(int, np.unravel_index(tap, weights.shape[:-1])), channel
    return channel, *map(int, np.unravel_index(tap, weights.shape[1:]))


def _taps(suspect: Suspect, symptom: Symptom, channel: int, places: Array) -> Array | None:
    """For each of a channel's weights, the input that it meets at each of the places.

    A layer whose only weight is a 1 gives that. Channels that read the same inputs try one each.
    """
    x, weights, *others = suspect.inputs
    biases = [bias if bias is None else np.zeros_like(bias) for bias in others]
    assert weights is not None
    shape, axis = symptom.info.shape, channel_axis(suspect) % symptom.info.rank
    group = (
        1
        if suspect.has(Trait.DEPTHWISE)
        else shape[axis] // getattr(suspect.descriptor, "groups", 1)
    )
    peers, count = np.arange(group) + channel // group * group, weights.size // shape[axis]
    if count > MOST_PROBES * group:
        return None
    stride, taps = math.prod(shape[axis + 1 :]), []
    for start in range(0, count, group):
        probe = np.zeros_like(weights)
        used = peers[: count - start]
        for tap, peer in enumerate(used, start):
            probe[_weight_index(suspect, weights, peer, tap)] = 1
        result = suspect.result_of([x, probe, *biases])
        taps.append(result.take(places + (used[:, None] - channel) * stride))
    return np.concatenate(taps).astype(float)

"""From sums to the figures that a report gives."""

import math

from armdebug.accuracy.blocks import Block
from armdebug.accuracy.evidence import Evidence
from armdebug.accuracy.grids import Steps
from armdebug.accuracy.loops import Sum
from armdebug.accuracy.results import Histogram, LayerAccuracy, OutputAccuracy, Scheme, WorstInput
from armdebug.accuracy.study import Study
from armdebug.accuracy.survey import Survey
from armdebug.accuracy.weights import by_channel, has_one_scale, levels
from armdebug.graph.real import weights_of
from armdebug.run.data.dataset import DataSet

_WORST_LISTED = 10


def decibels(signal: float, noise: float) -> float:
    """Both are sums of squares. Noise that is NaN comes of a number that was lost."""
    if noise == 0:
        return math.inf
    if not noise < math.inf or signal == 0:
        return -math.inf
    return 10 * math.log10(signal / noise)


def output_accuracies(study: Study, found: Survey) -> list[OutputAccuracy]:
    return [
        OutputAccuracy(name, decibels(signal, noise), largest, agreeing / rows if rows else None)
        for name, (signal, noise, agreeing, rows), largest in zip(
            study.outputs, found.outputs.tolist(), found.largest_errors.tolist(), strict=True
        )
    ]


def worst_inputs(found: Survey, data: DataSet) -> list[WorstInput]:
    return [
        WorstInput(each.position, data.label(each.position), decibels(1, each.noise), each.classes)
        for each in found.worst[:_WORST_LISTED]
        if each.noise
    ]


def layer_accuracy(
    block: Block,
    found: Survey,
    evidence: Evidence,
    position: int,
    harm: float,
    trials: int,
    all_noise: float,
) -> LayerAccuracy:
    """`harm` is the outputs' noise from this block alone, and `all_noise` that from all."""
    sums = found.sums[position].tolist()
    least, most = found.extremes[position].tolist()
    if least > most:  # it has no values
        least = most = 0
    bounds, used = block.grid.bounds if block.grid else None, None
    if bounds:
        used = max(min(most, bounds[1]) - max(least, bounds[0]), 0) / (bounds[1] - bounds[0])
    twin = block.twin or [block.partner.layer]
    return LayerAccuracy(
        name=block.main.name,
        float_name=next((layer for layer in twin if weights_of(layer)), twin[0]).name,
        operator=block.main.operator.name,
        shape=block.output.info.shape,
        harm_sqnr_db=decibels(1, harm),
        harm_share=1 if harm == math.inf else harm / (all_noise or math.inf),
        trials=trials,
        own_sqnr_db=decibels(sums[Sum.SIGNAL], sums[Sum.OWN]),
        weights_sqnr_db=decibels(sums[Sum.SIGNAL], sums[Sum.WEIGHTS]),
        rounding_sqnr_db=decibels(sums[Sum.SIGNAL], sums[Sum.ROUNDING]),
        clipping_sqnr_db=decibels(sums[Sum.SIGNAL], sums[Sum.CLIPPING]),
        total_sqnr_db=decibels(sums[Sum.SIGNAL], sums[Sum.TOTAL]),
        clipped_share=sums[Sum.CLIPPED_COUNT] / max(sums[Sum.COUNT], 1),
        range=bounds,
        range_used=used,
        values=(least, most),
        histogram=Histogram(least, most, tuple(evidence.histograms[position].tolist())),
    )


def scheme_of(study: Study) -> Scheme:
    """What most of the layers with weights have."""
    blocks = [block for block in study.blocks if block.weighted] if study.quantized else []
    counts, with_one_scale = [], 0
    for block in blocks:
        weights = by_channel(block.main)
        counts.append(levels(weights))
        with_one_scale += has_one_scale(weights)
    bits = [block.grid.bits for block in study.blocks if isinstance(block.grid, Steps)]
    return Scheme(
        activation_bits=max(set(bits), key=bits.count, default=None),
        weight_bits=4 if 2 * sum(count <= 8 for count in counts) > len(counts) else 8,
        is_per_channel=2 * with_one_scale <= len(blocks),
        is_hybrid=any(block.main.node and block.main.node.hybrid for block in blocks),
    )

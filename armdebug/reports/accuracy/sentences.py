"""The causes and the remedies of `accuracy`, in words."""

import math
from typing import assert_never

from armdebug.accuracy import results
from armdebug.accuracy.results import Diagnosis, LayerAccuracy
from armdebug.graph.real import Bounds
from armdebug.reports.words import listed


def decibels(value: float) -> str:
    if math.isfinite(value):
        return f"{value:.1f} dB"
    return "exact" if value > 0 else "NaN/Inf"


def percent(share: float) -> str:
    """Small shares keep a digit, and nothing short of all is rounded to 100%."""
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def span(bounds: Bounds | None) -> str:
    assert bounds
    return f"{bounds[0] + 0:.4g} to {bounds[1]:.4g}"


def gain(decibel: float) -> str:
    if decibel == math.inf:
        return "made the outputs exact, or finite again"
    return f"gained {decibel:.1f} dB at the outputs"


def cause_sentence(diagnosis: Diagnosis) -> str:
    layer, cause = diagnosis.layer, diagnosis.cause
    match cause:
        case results.RangeTooNarrow():
            return f"Its range is too narrow: {_holds(layer)}, so {_clipped(layer)}."
        case results.RangeShifted():
            return (
                f"Its zero point is off, which shifts its range: {_holds(layer)}, "
                f"so {_clipped(layer)}."
            )
        case results.RangeTooWide():
            used = percent(layer.range_used or 0)
            return f"Its range is too wide: {_holds(layer)}, so only {used} of it is used."
        case results.RareValues(usual):
            return (
                f"Rare outliers make its range too wide for the rest: it holds "
                f"{span(layer.range)}, and 99.9% of its values lie within {span(usual)}."
            )
        case results.OutlierChannel(of_weights, channel, ratio):
            owner = "weights have" if of_weights else "result has"
            return (
                f"Its {owner} an outlier channel under one scale: channel {channel} is "
                f"{ratio:,.0f} times as wide as the median one, which leaves the others few steps."
            )
        case results.WrongWeights(channel):
            which = "Its weights" if channel is None else f"The weights of its channel {channel}"
            return (
                f"{which} are further from the float model's than rounding takes them: "
                "a scale, a zero point or the weights themselves are wrong."
            )
        case results.WrongBias(channel, expected, actual, saturates):
            values = f"it is {actual:.4g}, where the float model has {expected:.4g}"
            if saturates:
                return (
                    f"The bias of its channel {channel} saturates: {values}. It counts in steps of "
                    "the input's scale times the weights', and those are too small for 32 bits."
                )
            return f"The bias of its channel {channel} is wrong: {values}."
        case results.Overflow(of_weights):
            if of_weights:
                return "Its weights or constants overflow float16, which holds up to 65,504."
            peak = max(map(abs, layer.values))
            return f"Its values overflow float16: they reach {peak:,.0f}, and it holds 65,504."
        case results.Underflow():
            return (
                f"Its values underflow float16: they span {span(layer.values)}, "
                "and below 6.1e-05 it loses bits."
            )
        case results.CoarseWeights(is_dynamic):
            what = "its weights and of its input" if is_dynamic else "its weights"
            return (
                f"Nothing is amiss in it, but the outputs are sensitive to the rounding of {what}."
            )
        case results.CoarseValues(bits):
            return (
                "Its range fits its values, but the outputs are sensitive to their rounding "
                f"to {bits} bits."
            )
        case _:
            assert_never(cause)


def _holds(layer: LayerAccuracy) -> str:
    return f"it holds {span(layer.range)}, and its values span {span(layer.values)}"


def _clipped(layer: LayerAccuracy) -> str:
    return f"{percent(layer.clipped_share)} of them are clipped"


def advice_sentence(diagnosis: Diagnosis) -> str:
    match diagnosis.remedy:
        case results.SetRange(bounds, tensors):
            shared = ", with the tensors that share its scale" if tensors[1:] else ""
            step = f"Calibrate on data like this, or set its range to {span(bounds)}{shared}"
        case results.QuantizePerChannel():
            step = "Quantize its weights again from the float model, with a scale for each channel"
        case results.KeepInFloat(layers):
            step = f"Keep {listed(layers, 8)} in float"
            if layers != (diagnosis.layer.name,):
                step += ", as a quantized layer rounds what it reads"
        case None:
            return "No change to this layer alone was measured to help: others hide the gain."
    if diagnosis.gain_db <= 0:
        return f"{step}. That helps only once the other layers are mended too."
    return f"{step}. In a trial, that {gain(diagnosis.gain_db)}."

"""The cause of a fault in words, and the advice that it carries."""

from string import Formatter
from typing import Any

from armdebug.compare.explain.causes import (
    Activation,
    Bias,
    Broadcast,
    Cause,
    Gain,
    Input,
    Layout,
    Mistake,
    Offset,
    Operand,
    Option,
    Overflow,
    Rounding,
    Saturation,
    Scale,
    ZeroPoint,
)
from armdebug.compare.explain.where import InputRange
from armdebug.compare.findings import Advice
from armdebug.reports.where import pattern_phrase, range_phrase
from armdebug.reports.words import spelled
from workloads.ops.activation import USUALLY_FUSED, ActivationDescriptor
from workloads.tensor import DataType

_RUNS = "the layer runs with {used}, not {right}"
_NEAREST = "where it should round to nearest"
_UNSATURATED = "it fails to saturate to {used}: results"
_LAYOUT = "in the wrong layout: as {used}, not {right}"
_EXPONENTIALS = "its exponentials overflow or vanish in {used}"

#: The fields in braces are those of the `Cause`.
PHRASES: dict[Mistake, str] = {
    Option.IGNORED: "`{subject}` is ignored: " + _RUNS,
    Option.WRONG: "`{subject}` is wrong: " + _RUNS,
    Option.OTHER_OPERATOR: "it computes {used} in place of {right}",
    Option.PADDING_IN_MAXIMUM: "the padding takes part in the maximum, as 0",
    Option.PADDING_STORED_ZERO: "the padding holds a stored 0 where it should hold the zero point",
    Activation.IGNORED: "the activation is ignored: its input passes through unchanged",
    Activation.WRONG: "the activation is wrong: the layer applies {used}",
    Activation.FUSED_IGNORED: "the fused activation is ignored: the layer applies no activation",
    Activation.FUSED_WRONG: "the fused activation is wrong: the layer applies {used}",
    Activation.EXTRA: "it applies {used}, a fused activation that the model does not have",
    Activation.OPTION_IGNORED: "the activation's `{subject}` is ignored: " + _RUNS,
    Activation.OPTION_WRONG: "the activation's `{subject}` is wrong: " + _RUNS,
    Activation.PARAMETER: "the activation's parameter `{subject}` is wrong: " + _RUNS,
    Activation.FUSED_PARAMETER: "the fused activation's parameter `{subject}` is wrong: " + _RUNS,
    Bias.MISSING: "the {subject} is missing",
    Bias.DOUBLED: "the {subject} is added twice",
    Bias.CONSTANT_ZEROED: "the bias of {right} is missing: the device holds zeros",
    Operand.IGNORED: "its {subject} is ignored",
    Operand.SWAPPED: "its two inputs are swapped",
    Broadcast.FIRST_VALUE: "one value of its {subject}, the first, is used for every channel",
    Scale.FIRST: "one scale, the first channel's, is used for every channel",
    Scale.LAST: "one scale, the last channel's, is used for every channel",
    Scale.LARGEST: "one scale, the largest, is used for every channel",
    Scale.SMALLEST: "one scale, the smallest, is used for every channel",
    ZeroPoint.IGNORED: "the zero point of its {subject} is ignored",
    ZeroPoint.WRONG: "the zero point of its {subject} is wrong by {used:+g}",
    ZeroPoint.OPERAND_IGNORED: "the zero point in its input {subject} is ignored",
    ZeroPoint.NOT_REQUANTIZED: (
        "it does not requantize: stored values are copied to another scale or zero point"
    ),
    Rounding.TOWARD_ZERO: f"it truncates toward zero {_NEAREST}",
    Rounding.DOWN: f"it truncates downward (floor) {_NEAREST}",
    Rounding.TOWARD_STORED_ZERO: (
        f"it truncates toward zero, after adding the zero point, {_NEAREST}"
    ),
    Rounding.UP: f"it rounds up (ceiling) {_NEAREST}",
    Saturation.WRAPS: f"{_UNSATURATED} out of range wrap around",
    Saturation.WRAPS_ABOVE: f"{_UNSATURATED} above its range wrap around",
    Saturation.ZEROES: f"{_UNSATURATED} out of range become 0",
    Saturation.ZEROES_ABOVE: f"{_UNSATURATED} above its range become 0",
    Offset.CONSTANT: "its output has a constant offset of {used:+.4g}",
    Offset.ZERO_POINT_IGNORED: "the zero point of its output is ignored",
    Offset.ZERO_POINT_WRONG: (
        "the zero point of its output is wrong: a constant offset of {used:+g} steps"
    ),
    Gain.OUTPUT: "its output has a constant gain of {used}",
    Gain.OUTPUT_SCALE: "its output has a constant gain of {used}, as from a wrong scale",
    Gain.INPUT: "there is a constant gain of {used} on its {subject}, as from a wrong scale",
    Gain.INPUT_OR_WEIGHTS: (
        "there is a constant gain of {used} on its input or weights, as from a wrong scale"
    ),
    Layout.WRITES: f"it writes its output {_LAYOUT}",
    Layout.READS: f"it reads its input {_LAYOUT}",
    Layout.RUNS: f"it runs {_LAYOUT}",
    Layout.WEIGHTS: "it reads its weights in the wrong layout",
    Layout.WEIGHTS_FLIPPED: "it reads its weights flipped in space",
    Overflow.RESULT: "it overflows float16 ({right:exact} > 65,504): keep this layer in float32",
    Overflow.RESULT_CLAMPED: "it overflows float16, and stops at 65,504",
    Overflow.STALLED_SUM: (
        "its sum stalls in float16, where the running total grows too large for the terms to "
        "move it; keep the layer in float32"
    ),
    Overflow.SUM: "its running sum overflows {used}",
    Overflow.SQUARES: "the sum of squares inside it overflows or vanishes in {used}",
    Overflow.PRODUCT: "a product inside it overflows {used}",
    Overflow.EXPONENTIALS: _EXPONENTIALS,
    Overflow.UNSHIFTED_EXPONENTIALS: f"{_EXPONENTIALS}, as the maximum is not subtracted first",
    Input.OUTSIDE_DOMAIN: (
        "{subject} of {used:inputs} is {right:exact} on CpuRef too: the kernel is right"
    ),
    Input.NON_FINITE_IN_RANGE: (
        "it makes {used:exact} of every {within}, though the right result, {right:exact}, fits"
    ),
}
#: The overflows whose phrase is whole as it stands.
_PLAIN_OVERFLOWS = (Overflow.RESULT, Overflow.RESULT_CLAMPED, Overflow.STALLED_SUM)
_ACTIVATIONS = dict(zip(USUALLY_FUSED, ("ReLU", "ReLU6", "a clamp to -1..1", "TanH"), strict=True))


def cause_sentence(cause: Cause) -> str:
    text = "; or, to the same effect, ".join(map(_phrase, (cause, *cause.rivals)))
    return f"{text[:1].upper()}{text[1:]}."


def cause_advice(cause: Cause) -> Advice | None:
    """What the cause calls for, if it is not a report to the vendor."""
    if cause.mistake is Input.OUTSIDE_DOMAIN:
        return Advice.GUARD_INPUT
    if isinstance(cause.mistake, Overflow) and cause.used is DataType.FLOAT16:
        return Advice.KEEP_FLOAT32
    return cause_advice(cause.also) if cause.also else None


def _phrase(cause: Cause) -> str:
    if isinstance(cause.mistake, Input):  # its phrase holds its range, and `also` is the reason
        text = _Fields().format(PHRASES[cause.mistake], **vars(cause))
        return f"{text}: {_phrase(cause.also)}" if cause.also else text
    if isinstance(cause.mistake, Mistake):
        text = _Fields().format(PHRASES[cause.mistake], **vars(cause))
    else:
        text = cause.mistake
    if isinstance(cause.mistake, Overflow) and cause.mistake not in _PLAIN_OVERFLOWS:
        if cause.right is not None:
            text += f", though the right result, {spelled(cause.right)}, fits"
        if cause.used is DataType.FLOAT16:
            text += ": keep this layer in float32"
    if isinstance(cause.within, InputRange):
        text = f"for every {range_phrase(cause.within)}, {text}"
    elif cause.within:
        text = f"in {pattern_phrase(cause.within)}, {text}"
    return f"{text}, and {_phrase(cause.also)}" if cause.also else text


class _Fields(Formatter):
    """Adds two formats: `exact` for all of a value's digits, and `inputs` for a function's."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "exact":
            return spelled(value)
        if format_spec == "inputs":
            return _inputs(value)
        return format(value, format_spec) if format_spec else _shown(value)


def _inputs(values: tuple[float, ...]) -> str:
    if not values:
        return "the input's values"
    noun = "value" if len(values) == 1 else "values"
    return f"the input's {noun}, {' and '.join(map(spelled, values))},"


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, InputRange):
        return range_phrase(value)
    if isinstance(value, ActivationDescriptor):
        return _ACTIVATIONS.get(value, value.function)
    return f"{value:.4g}" if isinstance(value, float) else str(value)

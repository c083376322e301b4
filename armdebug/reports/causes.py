"""The cause of a fault in words, and the advice that it carries."""

from collections.abc import Callable
from string import Formatter
from typing import Any

from armdebug.compare.explain.causes import (
    Activation,
    Attention,
    Bias,
    Block,
    Broadcast,
    Cause,
    Gain,
    Gap,
    Input,
    InputRounding,
    Lanes,
    Layout,
    Mask,
    Memory,
    Mistake,
    Offset,
    Operand,
    Option,
    Overflow,
    Packing,
    Places,
    Rounding,
    Saturation,
    Scale,
    Type,
    ZeroPoint,
)
from armdebug.compare.explain.where import Axis, InputRange
from armdebug.compare.findings import Advice
from armdebug.reports.where import pattern_phrase, positions_phrase, range_phrase
from armdebug.reports.words import counted, spelled
from workloads.ops.activation import USUALLY_FUSED, ActivationDescriptor
from workloads.tensor import DataType

_RUNS = "the layer runs with {used}, not {right}"
_NEAREST = "where it should round to nearest"
_OTHER_RULE = "which is not this operator's rule"
_UNSATURATED = "it fails to saturate to {used}: results"
_LAYOUT = "in the wrong layout: as {used}, not {right}"
_TOO_MANY = "it reads {used:lanes} too many along axis {right} of its input"
_BLOCK = "it uses the wrong block's scale"
_EXPONENTIALS = "its exponentials overflow or vanish in {used}"

#: The fields in braces are those of the `Cause`.
PHRASES: dict[Mistake, str] = {
    Option.IGNORED: "`{subject}` is ignored: " + _RUNS,
    Option.WRONG: "`{subject}` is wrong: " + _RUNS,
    Option.OTHER_OPERATOR: "it computes {used} in place of {right}",
    Option.PADDING_IN_MAXIMUM: "the padding takes part in the maximum, as 0",
    Option.PADDING_STORED_ZERO: "the padding holds a stored 0 where it should hold the zero point",
    Option.PADDING_MODE: "the padding repeats the image's own values ({used} mode)",
    Option.VALUE_UNQUANTIZED: (
        "the padding `value` is not quantized: the real value, {right}, is stored as {used}"
    ),
    Option.VALUE_QUANTIZED_TWICE: "the padding `value`, {right}, is quantized twice",
    Option.AXIS_OF_ONE: "`axis` is wrong: it works along an axis of length 1, on each value alone",
    Option.FIRST_GROUP: "`groups` is ignored: every group reads the input channels of the first",
    Option.GROUPS_INTERLEAVED: (
        "the depth multiplier is misread: neighbouring outputs read different input channels"
    ),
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
    Operand.TAKEN_AS: "the values of its {subject} are ignored, and taken as {used}",
    Operand.REORDERED: "it takes its inputs in the wrong order: {used}",
    Operand.REPEATED: "its {subject} is ignored: it reads its {used} in that one's place too",
    Operand.ONE_ELEMENT: "one of its weights is wrong: {used[0]} is {used[1]}, not {right}",
    Operand.INDICES_MISREAD: (
        "it misreads its {subject}: it picks other elements of its input, or gives 0 as for an "
        "index that is out of range"
    ),
    Operand.STATE_LOST: "its state is lost: each inference starts from zero again",
    Broadcast.ONE_LANE: (
        "its {subject} is not broadcast across channels: it fills one of every four, and the "
        "other three read {used}"
    ),
    Broadcast.WRONG_AXIS: "its {subject} is broadcast along the wrong axis",
    Broadcast.NONE: "its {subject} is not broadcast: the layer reads on past its end",
    Broadcast.FIRST_VALUE: "one value of its {subject}, the first, is used for every channel",
    Scale.FIRST: "one scale, the first channel's, is used for every channel",
    Scale.LAST: "one scale, the last channel's, is used for every channel",
    Scale.LARGEST: "one scale, the largest, is used for every channel",
    Scale.SMALLEST: "one scale, the smallest, is used for every channel",
    Scale.OUTPUT_AS_INPUT: (
        "the scale and zero point of its output are ignored: it uses those of its {subject}"
    ),
    Scale.INPUT_AS_OTHER: (
        "the scale and zero point of its {subject} are ignored: it uses those of its {used}"
    ),
    Scale.WRONG_AXIS: "the scales of its {subject} are applied along the wrong axis, {used}",
    ZeroPoint.HYBRID_IGNORED: (
        "it quantizes its {subject} on the fly, and drops the term for that input's zero point"
    ),
    ZeroPoint.IGNORED: "the zero point of its {subject} is ignored",
    ZeroPoint.WRONG: "the zero point of its {subject} is wrong by {used:+g}",
    ZeroPoint.OPERAND_IGNORED: "the zero point in its input {subject} is ignored",
    ZeroPoint.NOT_REQUANTIZED: (
        "it does not requantize: stored values are copied to another scale or zero point"
    ),
    Packing.REVERSED: "the nibbles of its {subject} are swapped: it unpacks each byte from the top",
    Packing.SIGN: (
        "the sign of its weights is misread: it takes two's complement for codes with a zero "
        "point in the middle, or the reverse"
    ),
    Packing.MIDDLE_ZERO_POINT: "its blocks' zero points are ignored: it uses {used} for all",
    Block.FIRST: f"{_BLOCK}: the first one's serves the whole row",
    Block.LAST: f"{_BLOCK}: the last one's serves the whole row",
    Block.PREVIOUS: f"{_BLOCK}: each block has that of the one before",
    Block.NEXT: f"{_BLOCK}: each block has that of the next",
    Block.REVERSED: f"{_BLOCK}: a row's scales are in reverse order",
    Block.DOUBLED: f"{_BLOCK}: it takes the blocks for twice as long",
    Block.TRANSPOSED: f"{_BLOCK}: the scales are read transposed",
    Block.FIRST_ROW: f"{_BLOCK}: the first row's scales serve every row",
    Block.OTHER_ROW: f"{_BLOCK}: each row has those of its neighbour",
    Block.ONE: _BLOCK + ": block {right} has that of block {used}",
    Block.SWAPPED: _BLOCK + ": blocks {right} and {used} have each other's",
    Mask.IGNORED: "the mask is ignored",
    Mask.CAUSAL_IGNORED: "the causal mask is ignored: a query also sees the keys after it",
    Mask.ALL_IGNORED: "the mask is ignored, and so is the causal mask",
    Mask.INVERTED: "the mask is inverted",
    Mask.FIRST_SAMPLE: "the first sample's mask is used for the whole batch",
    Mask.FROM_FIRST_KEY: "the causal mask starts at the first key, as if there were no past",
    Mask.SHIFTED: "the causal mask is off by {used:+} positions",
    Attention.HEADS_IN_TURN: (
        "the query's heads take the key's heads in turn, where each should serve a run of them"
    ),
    Rounding.TOWARD_ZERO: f"it truncates toward zero {_NEAREST}",
    Rounding.DOWN: f"it truncates downward (floor) {_NEAREST}",
    Rounding.TOWARD_STORED_ZERO: (
        f"it truncates toward zero, after adding the zero point, {_NEAREST}"
    ),
    Rounding.UP: f"it rounds up (ceiling) {_NEAREST}",
    Saturation.WRAPS: f"{_UNSATURATED} out of range wrap around",
    Saturation.WRAPS_ABOVE: f"{_UNSATURATED} above its range wrap around",
    Saturation.SATURATES: "results that overflow {used} saturate, where they should wrap around",
    InputRounding.NEAREST: f"it rounds to nearest, {_OTHER_RULE}",
    InputRounding.DOWN: f"it rounds down, {_OTHER_RULE}",
    InputRounding.TOWARD_ZERO: f"it rounds toward zero, {_OTHER_RULE}",
    InputRounding.TIES_AWAY: f"it rounds to nearest with ties away from zero, {_OTHER_RULE}",
    InputRounding.TIES_UP: f"it rounds to nearest with ties up, {_OTHER_RULE}",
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
    Places.SHIFTED: "its {subject} is shifted: values land {used:shift}",
    Places.ROTATED: "its {subject} is shifted: values land {used:shift}, and wrap around",
    Places.REVERSED: "its {subject} has its {used:axes} reversed",
    Places.TRANSPOSED: "its {subject} is transposed: the axes {right} lie in the order {used}",
    Places.INTERLEAVED: "its {subject} has {right} runs of {used:axes} interleaved",
    Places.IN_BLOCKS: "its {subject} has the wrong layout, with {right:axes} in blocks of {used}",
    Places.STRIDE: (
        "its {subject} has a wrong stride: {used[0]:axis} lie {used[1]} elements apart, not {right}"
    ),
    Places.STEP: (
        "its {subject} has a wrong stride: it steps through {used:axes} by {right}, not 1"
    ),
    Places.REPEATED: "its {subject} repeats the first {right} of its {used:axes} in all the others",
    Places.PERMUTED: "its {subject} has its {used:axes} permuted: they hold {right}",
    Lanes.EXTRA_ZEROS: f"{_TOO_MANY}, which hold zeros",
    Lanes.EXTRA_REPEATS: f"{_TOO_MANY}, which repeat the last value",
    Lanes.EXTRA_NEXT: f"{_TOO_MANY}, from what follows in memory",
    Lanes.TAIL_DROPPED: "it leaves out a tail of {used:lanes} along axis {right} of its input",
    Lanes.SHORT_ROWS: "it takes axis {right} of its input to be {used:lanes} shorter than it is",
    Lanes.TAPS_DROPPED: "it leaves out the taps at position {used} of axis {right} of its weights",
    Type.READ_AS: "it reads the bytes of its {subject} as {used}, not {right}",
    Type.WRITTEN_AS: "it writes its output as {used}, not {right}",
    Type.RUN_AS: "it runs on {used}, not {right}: bytes are taken as the other signedness",
    Type.NARROWED: "it passes {right} values through {used}, which cannot hold them",
    Memory.UNWRITTEN: "it holds only {used:exact}, as if it were never written",
    Memory.LAST_INFERENCE: "its output is stale: it holds the values of the inference before",
    Memory.OPERAND: "its output holds one operand, {subject}, unchanged",
    Memory.OTHER_TENSOR: "its output is stale: it holds what {used} left in memory",
    Memory.STATE_NOT_CLEARED: (
        "the {subject} of {right} starts from stray memory, where the model has zeros"
    ),
    Gap.BLANK: "a layer that was not dumped gave only zeros",
    Memory.STRAY: (
        "it reads or holds stray memory: values of up to {used} cannot come from these inputs"
    ),
    Overflow.WRAPPED_SUM: "its accumulator overflows {used}, and wraps around",
    Overflow.SATURATED_SUM: "its accumulator overflows {used}, and saturates",
    Overflow.DIFFERENCE: (
        "each input less the largest overflows {used} and saturates, so small ones count too much"
    ),
    Overflow.PARTIAL_RESULTS: (
        "it reduces one axis at a time, and the partial results overflow the output's {used}"
    ),
    Input.CONSTANT_IN_RANGE: "it gives {used:exact} for every {within}, and is right for others",
    Input.WRONG_IN_RANGE: "it is wrong for every {within}, and right for the others",
    Input.SMALL_RESULTS: (
        "it goes wrong only where the result is under half a step: those are off by up to {used}"
    ),
    Input.FUNCTION: (
        "its error is a function of the input alone, as from a coarse table or formula: it is off "
        "by up to {used} for an {within}"
    ),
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
_MOST_SHOWN = 16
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
    joint = "; " if cause.also and cause.also.within else ", and "
    return f"{text}{joint}{_phrase(cause.also)}" if cause.also else text


class _Fields(Formatter):
    """Adds the formats in `_FORMATS`. With none, a value is shown in few digits."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return format(value, format_spec)


def _shift(amounts: tuple[tuple[Axis, int], ...]) -> str:
    """Such as "1 row too early and 2 columns too late"."""
    parts = []
    for axis, by in amounts:
        places = positions_phrase(axis, is_plural=abs(by) > 1)
        parts.append(f"{abs(by)} {places} too {'late' if by > 0 else 'early'}")
    return " and ".join(parts)


def _inputs(values: tuple[float, ...]) -> str:
    if not values:
        return "the input's values"
    noun = "value" if len(values) == 1 else "values"
    return f"the input's {noun}, {' and '.join(map(spelled, values))},"


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        shown = [*map(_shown, value[:_MOST_SHOWN]), "..."][: len(value)]
        return f"[{', '.join(shown)}]"
    if isinstance(value, InputRange):
        return range_phrase(value)
    if isinstance(value, ActivationDescriptor):
        return _ACTIVATIONS.get(value, value.function)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


_FORMATS: dict[str, Callable[[Any], str]] = {
    "": _shown,
    "exact": spelled,
    "inputs": _inputs,
    "shift": _shift,
    "axis": positions_phrase,
    "axes": lambda axes: " and ".join(map(positions_phrase, axes)),
    "lanes": lambda count: counted(count, "lane"),
}

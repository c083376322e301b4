"""A defect's condition in words, such as "at rank 3, on any axis but the last"."""

import math
from collections.abc import Hashable, Sequence

from armdebug.graph.conditions import QUANTIZED, Between, Clause, Condition
from armdebug.graph.facts import Aspect, Fact, Option
from armdebug.reports.words import spelled

#: For a fact that is true or false, a phrase for each. Otherwise one that takes its values, and
#: one for "" if it may be that.
_PHRASES: dict[Fact | Aspect, tuple[str, ...]] = {
    Fact.TYPE: ("in {}",),
    Fact.FORM: ("as {}",),
    Fact.RANK: ("at rank {}",),
    Fact.ACTIVATION: ("with a fused {}", "with no fused activation"),
    Fact.AFTER: ("after {}", "with no operator before it"),
    Fact.BEFORE: ("before {}", "with no operator after it"),
    Fact.IS_OUTPUT_AND_READ: ("as an output that is also read", "unless it is read as an output"),
    Fact.PER_CHANNEL: ("with a scale per channel", "with one scale"),
    Fact.BROADCAST: ("with {} broadcast", "with no broadcasting"),
    Fact.RANKS_DIFFER: ("with inputs of different ranks", "with inputs of one rank"),
    Fact.CONSTANT: ("with {} constant", "with no constant input"),
    Fact.AXIS_COUNT: ("where the axes number {}",),
    Fact.ON_LAST_AXIS: ("on the last axis", "not on the last axis"),
    Fact.ON_EARLIER_AXIS: ("on any axis but the last", "on no axis but the last"),
    Fact.ON_FIRST_AXIS: ("on the first axis", "not on the first axis"),
    Fact.OUTPUT_TYPE: ("giving {}",),
    Fact.REQUANTIZES: ("to another quantization", "to the same quantization"),
    Fact.HAS_ZERO_POINT: ("with a zero point other than 0", "with a zero point of 0"),
    Fact.BATCH: ("where the first axis has a length of {}",),
    Fact.WHOLE_VECTORS: ("on a multiple of 4 channels", "on channels that are no multiple of 4"),
    Fact.WHOLE_OUTPUT_VECTORS: (
        "giving a multiple of 4 channels",
        "giving channels that are no multiple of 4",
    ),
    Fact.INPUT_COUNT: ("where the inputs number {}",),
    Fact.OUTPUT_RANK: ("giving rank {}",),
    Fact.CHANNELS: ("on {} channels",),
    Fact.OUTPUT_CHANNELS: ("giving {} channels",),
    Fact.SCALE_RATIO: ("where the input's scale over the output's is {}",),
    Fact.SCALE: ("where an input's scale is {}",),
    Fact.ELEMENTS: ("on {} elements",),
    Fact.LARGEST_INPUT: ("where the largest input is {}",),
    Aspect.VALUE: ("where `{name}` is {}",),
    Aspect.IS_SET: ("with `{name}` set", "with `{name}` at its default"),
    Aspect.LARGEST: ("where the largest of `{name}` is {}",),
    Aspect.HAS_NEGATIVE: (
        "with a negative number in `{name}`",
        "with no negative number in `{name}`",
    ),
    Aspect.HAS_ZERO: ("with a 0 in `{name}`", "with no 0 in `{name}`"),
    Aspect.HAS_REPEAT: ("with a repeat in `{name}`", "with no repeat in `{name}`"),
    Aspect.IS_UNEVEN: ("with unequal numbers in `{name}`", "with equal numbers in `{name}`"),
}
#: These are rounded down, so that 4 stands for all from 4 to just under 8.
_POWERS_OF_TWO = (Fact.SCALE, Fact.SCALE_RATIO, Fact.LARGEST_INPUT)
_OPERANDS = {"first": "the first input", "second": "the second input", "both": "both inputs"}


def conditions_phrase(conditions: Sequence[Condition]) -> str:
    """Empty for a defect that needs no condition."""
    return "; or ".join(", ".join(map(_clause, condition)) for condition in conditions)


def kind_name(kind: str) -> str:
    return f"quantized {kind[1:]}" if kind.startswith("q") else kind


def _clause(clause: Clause) -> str:
    if clause == QUANTIZED:
        return "quantized"
    fact = clause.fact
    phrases, name = (
        (_PHRASES[fact.aspect], fact.name) if isinstance(fact, Option) else (_PHRASES[fact], "")
    )
    if isinstance(clause, Between):
        return phrases[0].format(_range(clause), name=name)
    if len(phrases) > 1 and isinstance(clause.values[0], bool):
        return " or ".join(phrases[0 if value else 1] for value in clause.values).format(name=name)
    values = " or ".join(_value(fact, value) for value in clause.values if value != "")
    parts = [phrases[0].format(values, name=name)] if values else []
    return " or ".join([*parts, phrases[-1]] if "" in clause.values else parts)


def _range(clause: Between) -> str:
    if clause.high == math.inf:
        return f"{spelled(clause.low)} or more"
    if clause.low == -math.inf and clause.fact in _POWERS_OF_TWO:
        return f"under {spelled(2 * clause.high)}"
    if clause.low == -math.inf:
        return f"at most {spelled(clause.high)}"
    return f"{spelled(clause.low)} to {spelled(clause.high)}"


def _value(fact: Fact | Option, value: Hashable) -> str:
    if fact in (Fact.TYPE, Fact.OUTPUT_TYPE):
        return kind_name(str(value))
    if fact in (Fact.BROADCAST, Fact.CONSTANT):
        return _OPERANDS[str(value)]
    return str(value).lower() if isinstance(value, bool) else str(value)

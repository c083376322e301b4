"""Which elements of a tensor are wrong, in words."""

from armdebug.compare.explain.where import (
    Axis,
    Band,
    Border,
    InputRange,
    NonFinite,
    Pattern,
    Role,
    Where,
    WrongShape,
    WrongValues,
)
from armdebug.reports.words import spelled

_NOUNS = {
    Role.BATCH_ITEM: "batch item",
    Role.ROW: "row",
    Role.COLUMN: "column",
    Role.CHANNEL: "channel",
    Role.UNKNOWN: "position",
    Role.ELEMENT: "element",
}
_COUNTS = dict(enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight"), 1))


def where_sentence(where: Where) -> str:
    if isinstance(where, WrongShape):
        return f"Its shape is {list(where.actual)}, not {list(where.expected)}."
    if isinstance(where, NonFinite):
        return _non_finite(where)
    if where.constant:
        role, reader = where.constant
        return f"This constant, the {role} of {reader}, is not the model's. {_wrong_values(where)}"
    return _wrong_values(where)


def pattern_phrase(pattern: Pattern) -> str:
    """Such as "the last 2 columns (6 to 7) and channel 3"."""
    return " and ".join(
        f"the border, {part.width} wide" if isinstance(part, Border) else _band(part)
        for part in pattern
    )


def range_phrase(inputs: InputRange) -> str:
    """Such as "input from 6 up"."""
    low, high = (end if end is None else spelled(end) for end in (inputs.low, inputs.high))
    if low and high:
        ends = f"{low} to {high}"
    elif inputs.is_size:
        ends = f"{low} or more" if low else f"{high} or less"
    else:
        ends = f"{low} up" if low else f"{high} down"
    return f"{inputs.operand} {'of size' if inputs.is_size else 'from'} {ends}"


def positions_phrase(axis: Axis, positions: str = "", is_plural: bool = True) -> str:
    """Such as "rows 1 to 3", "positions 1 to 3 of axis 2", or with no positions "rows"."""
    words = [f"{_NOUNS[axis.role]}s" if is_plural else _NOUNS[axis.role], positions]
    if axis.role is Role.UNKNOWN:
        words.append(f"of axis {axis.index}")
    elif axis.role is Role.ELEMENT:
        words.append("in memory")
    return " ".join(filter(None, words))


def _wrong_values(where: WrongValues) -> str:
    word = "wrong" if where.is_certain else "off"
    worst = f"{list(where.index)} is {spelled(where.actual)}, not {spelled(where.expected)}"
    if where.count == 1:
        return f"One element of {where.size:,} is {word}: {worst}."
    share = "All" if where.count == where.size else f"{where.count:,} of"
    if where.is_uniform:
        pattern = f": the whole tensor is {spelled(where.actual)}"
    elif where.pattern:
        pattern = f", all in {pattern_phrase(where.pattern)}"
    else:
        pattern = ", scattered" if where.count < where.size else ""
    return f"{share} {where.size:,} elements are {word}{pattern}. At worst, {worst}."


def _non_finite(where: NonFinite) -> str:
    made = spelled(where.actual)
    text = f"The first {made} is at {list(where.index)}, in inference {where.inference}; "
    text += f"{where.count:,} of {where.size:,} elements are not finite"
    if where.pattern and where.count > 1:
        text += f", all in {pattern_phrase(where.pattern)}"
    if where.expected is not None:
        right = spelled(where.expected)
        text += f". The layer makes {made} there though the right result, {right}, fits"
    return f"{text}."


def _band(band: Band) -> str:
    axis, positions = band.axis, band.positions
    first, last = positions[0], positions[-1]
    if band.period:
        return _lanes(band)
    if len(positions) == 1:
        text = positions_phrase(axis, str(first), is_plural=False)
        return f"{text} (the last {_NOUNS[axis.role]})" if first == axis.size - 1 else text
    if not isinstance(positions, range):
        text = positions_phrase(axis, ", ".join(map(str, positions)))
        is_border = axis.role in (Role.ROW, Role.COLUMN) and positions == (0, axis.size - 1)
        return f"{text} (the border)" if is_border else text
    if first == 0 or last == axis.size - 1:
        side = "first" if first == 0 else "last"
        return f"the {side} {len(positions)} {positions_phrase(axis)} ({first} to {last})"
    return positions_phrase(axis, f"{first} to {last}")


def _lanes(band: Band) -> str:
    axis, lanes, period = band.axis, band.positions, band.period
    if len(lanes) == 1:
        return f"one {positions_phrase(axis, f'in {period}', is_plural=False)}, from {lanes[0]}"
    count, every = (_COUNTS.get(number, number) for number in (len(lanes), period))
    is_run = len(lanes) > 2 and lanes[-1] - lanes[0] + 1 == len(lanes)
    which = f"{lanes[0]} to {lanes[-1]}" if is_run else ", ".join(map(str, lanes))
    return f"{count} of every {every} {positions_phrase(axis)} (lanes {which})"

"""Where one inference of a log ends and the next begins. The text does not say."""

from array import array
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from armdebug.dumps.read.header_table import HeaderTable
from workloads.tensor import Array

#: Whether a layer of this name is an input, and so begins an inference.
IsInput = Callable[[str], bool]


def split_inferences(table: HeaderTable, is_input: IsInput) -> list[range]:
    """Names repeat within an inference, but a guid and slot come again only in the next one."""
    keys, names = table.by_guid(), np.asarray(table.names)
    has_guids = len(np.unique(np.asarray(table.guids)[names > 0])) > 1
    starts = [0]
    last_rows = array("q", [-1]) * len(table)
    for row, key in enumerate(keys.data):
        if last_rows[key] >= starts[-1] and table.names[row]:
            starts.append(row)
        if has_guids or row == starts[-1]:  # with no guids, only the first record marks a start
            last_rows[key] = row
    inferences = _ranges(starts, len(table))
    if has_guids and len(inferences) > 1:
        inferences = _regroup(inferences, table, keys, is_input)
    layers = table.by_shape()
    return [part for rows in inferences for part in _split_reloads(rows, layers, names)]


def _ranges(starts: Sequence[int], stop: int) -> list[range]:
    return [range(*ends) for ends in pairwise([*starts, stop])]


def _regroup(
    inferences: list[range], table: HeaderTable, keys: Array, is_input: IsInput
) -> list[range]:
    """An inference that lost its first records has taken those of the next: give them back.

    Otherwise its layers would be judged on another inference's input.
    """
    fullest = [row for row in max(inferences, key=len) if table.names[row]]
    is_shifted = len(inferences[-1]) < len(fullest)
    inputs = (place for place, row in enumerate(fullest) if is_input(table[row].name or ""))
    first = next(inputs, 0) if is_shifted else 0
    place_of_key = np.full(len(table), -1)
    place_of_key[keys[fullest]] = (np.arange(len(fullest)) - first) % len(fullest)
    places = place_of_key[keys]
    rows = np.flatnonzero(places >= 0)
    starts = [0, *rows[1:][np.diff(places[rows]) <= 0].tolist()]
    # Another count means that the layers keep no one order, which then tells nothing.
    return _ranges(starts, len(table)) if len(starts) == len(inferences) else inferences


def _split_reloads(rows: range, layers: Array, names: Array) -> list[range]:
    """A network that is loaded again has new guids, but repeats its layers from first to last."""
    part = slice(rows.start, rows.stop)
    period = _period(layers[part].data)
    if len(rows) < max(2 * period, 2) or names[part].min() == names[part].max():
        return [rows]
    return _ranges(rows[::period], rows.stop)


def _period(keys: Sequence[int]) -> int:
    """The shortest shift that maps a sequence onto itself, by Knuth, Morris and Pratt."""
    borders = array("I", [0]) * (len(keys) + 1)
    for end in range(1, len(keys)):
        border = borders[end]
        while border and keys[end] != keys[border]:
            border = borders[border]
        borders[end + 1] = border + (keys[end] == keys[border])
    return len(keys) - borders[-1]

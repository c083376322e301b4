"""The table of TFLite operators: the prefix that Arm NN's parser gives each, and its layers."""

from functools import partial

from armdebug.formats.custom import CUSTOM_OPERATORS
from armdebug.formats.tflite import (
    custom,
    elementwise,
    indexing,
    movement,
    recurrent,
    reduction,
    windows,
)
from armdebug.formats.tflite.operation import Row

_FAMILIES = elementwise, windows, movement, indexing, reduction, recurrent, custom
ROWS = {kind: row for family in _FAMILIES for kind, row in family.ROWS.items()}

#: What to do about custom operators that users are likely to meet.
HINTS = {
    "ethos-u": "compiled for an NPU: give the model from before Vela",
    "edgetpu-custom-op": "compiled for an Edge TPU: give the model from before that",
}


def row_for(kind: str) -> Row | None:
    if operator := CUSTOM_OPERATORS.get(kind):
        return Row(operator, partial(custom.registered, operator))
    return ROWS.get(kind)

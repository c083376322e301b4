"""The table of ONNX operators. One that is not here is read through its function, if it has one."""

from armdebug.formats.onnx import (
    elementwise,
    matrix,
    movement,
    normalization,
    quantized,
    recurrent,
    reduction,
    regions,
    resize,
    shapes,
    spectral,
    windows,
)
from armdebug.formats.onnx.operation import Row

ROWS: dict[str, Row] = {
    **elementwise.ROWS,
    **matrix.ROWS,
    **movement.ROWS,
    **normalization.ROWS,
    **quantized.ROWS,
    **recurrent.ROWS,
    **reduction.ROWS,
    **regions.ROWS,
    **resize.ROWS,
    **shapes.ROWS,
    **spectral.ROWS,
    **windows.ROWS,
}

_FAMILIES = {
    "control flow": ("If", "Loop", "Scan"),
    "sequences": ("Sequence", "SplitToSequence", "ConcatFromSequence", "Optional"),
    "strings": ("String", "RegexFullMatch", "TfIdfVectorizer"),
    "random": ("Random", "Bernoulli", "Multinomial"),
    "its shape depends on the inputs' values": ("NonMaxSuppression", "Unique"),
}


def hint(kind: str) -> str:
    """Why an operator is left out, where there is a reason to give."""
    return next((why for why, prefixes in _FAMILIES.items() if kind.startswith(prefixes)), "")

"""The table of ONNX operators. One that is not here is read through its function, if it has one."""

from armdebug.formats.onnx import (
    attention,
    blocks,
    elementwise,
    fused,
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
    **attention.ROWS,
    **blocks.ROWS,
    **elementwise.ROWS,
    **fused.ROWS,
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

#: The rows of these take the usual cases. The others are read through the function.
PARTLY_READ = ("Attention",)
#: These are not read through their functions: no dump holds the numbers that are drawn inside.
RANDOM_FUNCTIONS = ("Bernoulli",)
